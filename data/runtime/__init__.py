"""How work is run: stages, checkpoints, ranks, progress, and code that loads late."""
