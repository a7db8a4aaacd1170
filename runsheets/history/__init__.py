"""Questions about stored runs, answered without a server."""
