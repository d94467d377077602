"""What a system does to answer: the untrained baseline, and the check of each sentence."""
