"""Tools other than the browser, and the loops that call them."""
