"""Episodes that need no trained model."""
