"""Rewriting a markdown file's links and image paths as URLs on this server."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlsplit


def is_markdown(name: str) -> bool:
    return name.lower().endswith((".md", ".markdown", ".md.erb"))


@dataclass(frozen=True)
class Links:
    root: Path
    file: Path
    # Returns the page that holds a given anchor of this file.
    page_with: Callable[[str], str | None] = lambda anchor: None

    def link(self, url: str) -> str | None:
        if (parts := _split(url)) is None:
            return None
        if parts.scheme or parts.netloc:
            return url  # The sanitiser checks its scheme.
        anchor = f"#{parts.fragment}" if parts.fragment else ""
        if not parts.path:
            return (self.page_with(unquote(parts.fragment)) or "") + anchor
        if (path := self._under_root(parts.path)) is None:
            return None
        if url.startswith("/") and not os.path.exists(self.root / path):
            return url  # One of the server's own pages, such as /verify.
        if is_markdown(path) or os.path.isdir(self.root / path):
            return f"/docs/{_quoted(path)}{anchor and f'?at={quote(unquote(parts.fragment))}'}{anchor}"
        return f"/files/{_quoted(path)}{anchor}"

    def image(self, url: str) -> str | None:
        if (parts := _split(url)) is None:
            return None
        if parts.scheme or parts.netloc:
            return url
        path = self._under_root(parts.path)
        return path and f"/files/{_quoted(path)}"

    def _under_root(self, path: str) -> str | None:
        """As on GitHub, a leading slash means the root of the served directory."""
        base = self.root if path.startswith("/") else self.file.parent
        relative = os.path.relpath(os.path.join(base, unquote(path).replace("\0", "").lstrip("/")), self.root)
        return None if relative.partition("/")[0] == ".." else "" if relative == "." else relative


def _split(url: str) -> SplitResult | None:
    try:
        return urlsplit(url)
    except ValueError:
        return None


def _quoted(path: str) -> str:
    return quote(path, errors="replace")
