"""Relative links and images that lead nowhere."""

import os
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

from runsheets.runbook.lint.finding import Finding
from runsheets.runbook.markdown import new_parser
from runsheets.runbook.model import Runbook, Step


def broken_links(runbook: Runbook) -> Iterator[Finding]:
    for step in runbook.documents.values():
        for line, target in _targets(step):
            try:
                parts = urlsplit(target)
            except ValueError:
                continue
            relative = parts.path and not (parts.scheme or parts.netloc or parts.path.startswith("/"))
            if relative and not os.path.exists(os.path.normpath(step.path.parent / unquote(parts.path))):
                yield Finding(step.path, line, f"the link to {unquote(parts.path)} leads to no file")


def _targets(step: Step) -> Iterator[tuple[int, str]]:
    line = step.body_line
    for token in new_parser().parse(step.body):
        line = step.body_line + token.map[0] if token.map else line
        for child in token.children or ():
            line += child.type in ("softbreak", "hardbreak")
            if target := child.attrGet("href") or child.attrGet("src"):
                yield line, str(target)
