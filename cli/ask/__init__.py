"""The ask page. Its routes and limits are listed in docs/ask.md."""
