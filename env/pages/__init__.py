"""From bytes to a page."""
