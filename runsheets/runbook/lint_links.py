"""Lint for links that lead to no file, or to no heading."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from runsheets.errors import RunbookError
from runsheets.runbook.anchors import heading_ids
from runsheets.runbook.ignored import suggestion
from runsheets.runbook.lint_finding import Finding
from runsheets.runbook.lint_mappings import texts_of
from runsheets.runbook.markdown import new_parser
from runsheets.runbook.model import Runbook, Step
from runsheets.runbook.source import read_source
from runsheets.runbook.stamps import Stamps

# An HTML tag's id or name, and the `{#id}` of site generators.
_EXPLICIT = re.compile(r"""(?:\s(?:id|name)\s*=\s*["']?|\{:? ?#)([^\s"'<>{}]+)""", re.IGNORECASE)
# The top of the page, a range of lines, a footnote and a search for text.
_NEEDS_NO_HEADING = re.compile(r"(?i:top)|L[0-9]+(?:C[0-9]+)?(?:-L[0-9]+(?:C[0-9]+)?)?|fn(?:ref)?-.*|.*:~:.*")


class Links:
    """It reads each linked file once, however many runbooks link to it."""

    def __init__(self) -> None:
        self._parser = new_parser()
        self._anchors: dict[Path, list[str] | None] = {}

    def findings(self, runbook: Runbook) -> Iterator[Finding]:
        for text in texts_of(runbook):
            for line, target in self._targets(text):
                yield from self._check(text.path, line, target, runbook.stamps.renewed())

    def _targets(self, text: Step) -> Iterator[tuple[int, str]]:
        line = text.body_line
        for token in self._parser.parse(text.body):
            line = text.body_line + token.map[0] if token.map else line
            for child in token.children or ():
                line += child.type in ("softbreak", "hardbreak")
                if target := child.attrGet("href") or child.attrGet("src"):
                    yield line, str(target)

    def _check(self, path: Path, line: int, target: str, stamps: Stamps) -> Iterator[Finding]:
        try:
            parts = urlsplit(target)
        except ValueError:
            return
        if parts.scheme or parts.netloc or parts.path.startswith("/"):
            return
        name, fragment = unquote(parts.path), unquote(parts.fragment)
        linked = Path(os.path.normpath(path.parent / name)) if name else path
        if not stamps.may_read(os.fspath(linked)):
            return
        if linked != path and not os.path.exists(linked):
            yield Finding(path, line, f"the link to {name} leads to no file", "dead-link")
        elif fragment and linked.suffix.lower() in (".md", ".markdown"):
            anchor = fragment.removeprefix("user-content-")
            if linked not in self._anchors:
                self._anchors[linked] = self._read_anchors(linked, stamps)
            known = self._anchors[linked]
            if known is not None and anchor.lower() not in known and not _NEEDS_NO_HEADING.fullmatch(anchor):
                advice = f"; did you mean #{meant}?" if (meant := suggestion(anchor, known)) else ""
                text = f"the link to {name}#{fragment} leads to no heading{advice}"
                yield Finding(path, line, text, "dead-anchor")

    def _read_anchors(self, path: Path, stamps: Stamps) -> list[str] | None:
        try:
            body = read_source(path, path.name, stamps).body
            tokens = self._parser.parse(body)
        except RunbookError:
            return None
        anchors = [anchor for _, _, anchor in heading_ids(tokens)]
        prose = "\n".join(token.content for token in tokens if token.type in ("inline", "html_block"))
        return anchors + [each.lower().removeprefix("user-content-") for each in _EXPLICIT.findall(prose)]
