"""Markdown runbooks, run with a true record."""

import lazy_loader

# Each package lists its exports in `__init__.pyi`. They load on first use, to keep start-up quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
