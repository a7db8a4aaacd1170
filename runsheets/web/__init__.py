"""The local page and its HTTP routes."""
