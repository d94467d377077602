"""Improving a cloned policy against a reward. `stage.py` is the way in."""
