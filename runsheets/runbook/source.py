"""One markdown file, read and split into front matter and body."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from runsheets.errors import RunbookError, Unparsable
from runsheets.runbook import front_matter
from runsheets.runbook.model import short_hash
from runsheets.runbook.outline import Outline, plain_outline
from runsheets.runbook.secret_defaults import blank_bytes
from runsheets.runbook.stamps import Stamps
from runsheets.textfile import WINDOWS, TextError, decode
from runsheets.yaml_text import Fields, YamlError


@dataclass
class Source:
    path: Path
    name: str  # The path relative to the outermost runbook's directory.
    stamps: Stamps  # Of the load that read it.
    data: bytes = field(repr=False)
    public: bytes  # The file with its secret defaults blanked.
    fields: Fields
    fields_line: int  # The line of the file, from 1, on which the YAML starts.
    body: str
    body_line: int
    warnings: list[str]
    unreadable: YamlError | None = None  # Why `fields` is empty, when the front matter is at fault.
    left_open: bool = False  # The front matter has no closing `---`.

    def error(self, message: str, line: int) -> RunbookError:
        return RunbookError(f"{message} ({self.path}:{line})")

    def key_error(self, key: str, message: str) -> RunbookError:
        return self.error(f"{self.path.name}: {message}", self.fields_line + self.fields.line(key) - 1)

    def check_front_matter(self, prefix: str = "") -> None:
        if problem := self.unreadable:
            raise self.error(f"{prefix}front matter {problem}", self.fields_line + problem.line - 1)

    def outline(self, text: str, first_line: int) -> Outline:
        """The outline of a part of this file."""
        try:
            return read_outline(text, first_line)
        except Unparsable as error:
            raise self.error(str(error), first_line + error.line) from None


def read_source(path: Path, name: str, stamps: Stamps) -> Source:
    try:
        data = stamps.read(os.fspath(path))
        decoded = decode(data)
    except TextError as error:
        raise RunbookError(f"{path} {error}") from None
    text = decoded.text
    warnings = []
    if decoded.encoding == WINDOWS:
        warnings.append(f"{name} is not UTF-8, so it was read as Windows-1252; save it as UTF-8")
    span = front_matter.find_front_matter(text)
    public = blank_bytes(data, decoded) if span else data
    source = Source(path, name, stamps, data, public, Fields(), 1, text, 1, warnings)
    if span and span.closed:
        source.fields_line = text.count("\n", 0, span.start) + 1
        source.body, source.body_line = text[span.body :], text.count("\n", 0, span.end) + 2
        try:
            source.fields = front_matter.parse(text[span.start : span.end])
        except YamlError as error:
            source.unreadable = error
    elif span:
        source.left_open = True
        warnings.append(f"{name}: its front matter has no closing --- line, so it is read as prose")
        source.body = decode(source.public).text  # Blanked, as the front matter will be shown as prose.
    return source


def read_outline(text: str, first_line: int = 1) -> Outline:
    """Lines are counted from `first_line`, and by LF alone. Raises Unparsable."""
    if not text.endswith("\n"):
        text += "\n"
    if found := plain_outline(text, first_line):
        return found
    from runsheets.runbook.markdown import parsed_outline  # Importing markdown-it slows `--run`.

    return parsed_outline(text, first_line)


def locate(path: Path, name: str, written: str) -> tuple[Path, str]:
    """The path and name of what a file refers to. The name is the same wherever the library is."""
    written = os.path.expanduser(written.strip())
    found = Path(os.path.normpath(path.parent / written))
    return found, os.path.normpath(os.path.join(os.path.dirname(name), written))


def record_name(name: str) -> str:
    """Where a record keeps its copy of a file. One from outside the runbook's directory must stay inside."""
    if not name.startswith(("../", "/")):
        return name
    return f"included/{short_hash(name)[:8]}/{os.path.basename(name)}"


def check_name(name: str) -> str:
    """A file's name becomes a slug, so it must be valid UTF-8 for records and links."""
    try:
        name.encode()
    except UnicodeEncodeError:
        raise RunbookError(f"the name {name!a} is not UTF-8; rename it") from None
    return name
