"""The local page: routes, guards, live updates, and markdown as HTML."""
