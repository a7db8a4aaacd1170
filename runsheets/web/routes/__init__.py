"""What each route does. Handlers are plain functions, which run off the event loop."""
