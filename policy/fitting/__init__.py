"""What every stage that trains a model shares."""
