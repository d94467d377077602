"""The samplers, and the attention and layers that make them fast."""
