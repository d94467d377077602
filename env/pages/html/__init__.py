"""From HTML to a page. `page.py` has the steps, in order."""
