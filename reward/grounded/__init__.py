"""The `grounded` method: a head that scores each token, given its support in the quotes."""
