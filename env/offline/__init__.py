"""Search that needs no service."""
