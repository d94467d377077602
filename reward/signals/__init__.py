"""The named measurements that a reward model can add to its backbone."""
