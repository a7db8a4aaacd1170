"""The tools that an AI assistant gets over MCP. It needs the `mcp` extra."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
