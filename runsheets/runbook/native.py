"""Rewrite a plain markdown file as a native runbook, leaving its prose as it is."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from runsheets.errors import RunbookError
from runsheets.runbook.adopt.blocks import Fence
from runsheets.runbook.adopt.load import PlainFile, find_title, flags_a_block
from runsheets.runbook.adopt.native_blocks import Flagger, Rewrite
from runsheets.runbook.assembly import Origin
from runsheets.runbook.blocks import KINDS
from runsheets.runbook.front_matter import find_front_matter
from runsheets.runbook.load import file_stem, load_runbook
from runsheets.runbook.outline import Outline
from runsheets.runbook.source import Source, read_source
from runsheets.runbook.stamps import Stamps
from runsheets.textfile import decode

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_OPENING = re.compile(r"([ \t>*+\d.)-]*+)(`{3,}|~{3,})")
_NOT_IN_A_COMMENT = re.compile(r"<!--|--!?>")


class Native(NamedTuple):
    original: bytes
    data: bytes  # In the original's encoding, and with its line ends.
    flagged: int
    unflagged: int  # The blocks that got a comment.
    warnings: tuple[str, ...]  # Of loading the result.


def as_native(path: str | os.PathLike[str]) -> Native:
    """Nothing is run, and the file is not changed."""
    path = Path(os.path.abspath(path))
    source = read_source(path, path.name, Stamps())
    source.check_front_matter()
    if source.left_open:
        raise RunbookError(f"{path}: its front matter has no closing --- line; add one")
    outline = source.outline(source.body, source.body_line)
    if flags_a_block(outline):
        raise RunbookError(f"{path} already has a flagged block, so there is nothing to adopt")
    title = find_title(source, outline, file_stem(path.name))
    plain = PlainFile(Origin(path, file_stem(path.name), True, True), title, source, outline)
    flagger = Flagger(plain.adopted, plain.runbook(), source.fields)

    decoded = decode(source.data)
    text = _Text(decoded.exact)
    rewrites = [flagger.rewrite(each) for each in plain.adopted]
    for fence, rewrite in zip(plain.fences, rewrites, strict=True):
        if not fence.disabled:  # It is hidden, or has no end for a comment to follow.
            text.rewrite(fence, rewrite)
    if plain.is_one_step:
        text.add_heading(source, outline)
    fields = {"title": title, "carry": True, "inputs": [*flagger.inputs.values()], "targets": flagger.targets}
    exact = text.with_front_matter(
        {key: each for key, each in fields.items() if each and key not in source.fields}
    )
    try:
        data = decoded.encode(exact)
    except UnicodeEncodeError:
        raise RunbookError(f"{path} is not UTF-8, and its title needs that; save it as UTF-8") from None
    flagged, unflagged = (
        sum(bool(each.info) for each in rewrites),
        sum(bool(each.comment) for each in rewrites),
    )
    return Native(source.data, data, flagged, unflagged, _check(path, data, flagged))


def _check(path: Path, data: bytes, flagged: int) -> tuple[str, ...]:
    """Load the result, and return its warnings."""
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory, path.name)
        copy.write_bytes(data)
        try:
            runbook = load_runbook(copy, slug=file_stem(path.name))
        except RunbookError as error:
            cause = str(error).replace(str(copy), "the result")
            raise RunbookError(f"{path} would not load as a runbook: {cause}") from None
    if sum(block.kind in KINDS and not block.disabled for block in runbook.blocks.values()) != flagged:
        raise RunbookError(f"{path} would lose blocks as a runbook: {'; '.join(runbook.warnings)}")
    return runbook.warnings


def _comment(text: str) -> str:
    return f"<!-- {_NOT_IN_A_COMMENT.sub(lambda found: ' '.join(found[0]), text)} -->"


class _Text:
    """A file's lines. An edit fills the entries of the lines that it replaces, so no number changes."""

    def __init__(self, exact: str) -> None:
        self._lines = _LINE.findall(exact)
        first = self._lines[0] if self._lines else ""
        self._newline = first[len(first.rstrip("\r\n")) :] or "\n"
        if self._lines and not exact.endswith(("\r", "\n")):
            self._lines[-1] += self._newline

    def rewrite(self, fence: Fence, rewrite: Rewrite) -> None:
        line, end, code = fence.line, fence.end, fence.code
        first = self._lines[line - 1]
        if opening := _OPENING.match(first) if end - line > code.count("\n") else None:
            start, marker = opening.groups()
        else:  # Indented code.
            start, marker = (
                first.expandtabs(4).partition(code.split(maxsplit=1)[0] if code.strip() else "\n")[0],
                "",
            )
            start = start[: max(0, len(start) - 4 - (len(code) - len(code.lstrip(" "))))]
        margin = re.sub(r"[^>\t]", " ", start)
        if rewrite.comment:
            why = _comment(f"Not flagged to run, because {rewrite.comment}.")
            self._lines[end - 2] += self._joined(margin, [why])
        elif rewrite.info:
            body = rewrite.code.removesuffix("\n").split("\n")
            shown = ["", f"{marker}text", *rewrite.left_out, marker] if rewrite.left_out else []
            # Beside a flag, another tool's attributes would be unknown flags.
            old = [_comment(f"Before it was flagged, this fence said {fence.info}")] * fence.has_attributes
            rest = self._joined(margin, [*body, marker, *old, *shown])
            new = f"{start}{marker}{rewrite.info}{self._newline}{rest}"
            self._lines[line - 1 : end - 1] = [new, *[""] * (end - line - 1)]

    def add_heading(self, source: Source, outline: Outline) -> None:
        """A native runbook has a step for each `##` heading, and needs one."""
        limit = min((fence.line for fence in outline.fences), default=len(self._lines) + 1)
        titles = (
            each for each in outline.headings[:1] if each.level == 1 and each.at_margin and not each.hidden_in
        )
        if title := next((each for each in titles if each.line < limit), None):
            self._lines[title.line - 1] += self._joined("", ["", "## Steps"])
        else:
            self._lines.insert(source.body_line - 1, self._joined("", ["## Steps", ""]))

    def with_front_matter(self, fields: dict[str, Any]) -> str:
        text = "".join(self._lines)
        dumped = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=2**30) if fields else ""
        added = dumped.replace("\n", self._newline)
        if (span := find_front_matter(text)) and span.closed:
            return text[: span.end] + added + text[span.end :]
        return f"---{self._newline}{added}---{self._newline * 2}{text}"

    def _joined(self, margin: str, lines: list[str]) -> str:
        return "".join((margin + line if line else margin.rstrip()) + self._newline for line in lines)
