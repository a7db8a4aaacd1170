"""Load a runbook from text, as if it were a file of a library. The text cannot be trusted."""

import os
from pathlib import Path

from runsheets import limits
from runsheets.errors import RunbookError
from runsheets.runbook.assembly import Origin
from runsheets.runbook.library import is_record
from runsheets.runbook.load import file_stem, read_runbook
from runsheets.runbook.model import Runbook
from runsheets.runbook.secret_defaults import public_bytes, public_yaml
from runsheets.runbook.stamps import Stamps

_OUTSIDE = "a draft can use only files that are in the library, and none that is hidden or in a record"


def load_draft(text: str, library: Path, name: str, *, adopt: bool = False) -> Runbook:
    """`name` is its path in the library. Nothing is written, and nothing outside the library is read."""
    path, data = Path(os.path.normpath(library / name)), text.encode(errors="replace")
    stamps = _DraftStamps(library, os.fspath(path), data)
    if not (name.isprintable() and name.endswith(".md") and stamps.may_read(os.fspath(path))):
        raise RunbookError("a draft's path must be that of a .md file in the library, as in db/failover.md")
    if len(data) > limits.DRAFT:
        raise RunbookError(f"the draft is over the limit of {limits.format_limit(limits.DRAFT)}")
    return read_runbook(Origin(path, file_stem(path.name), True, adopt), stamps)


def _is_closed(path: Path) -> bool:
    return path.name.startswith(".") or is_record(lambda name: os.path.lexists(path / name))


class _DraftStamps(Stamps):
    def __init__(self, library: Path, path: str, data: bytes) -> None:
        super().__init__()
        self._library, self._path, self._data = Path(os.path.realpath(library)), path, data

    def renewed(self) -> Stamps:
        return self

    def may_read(self, path: str) -> bool:
        try:
            inside = Path(os.path.realpath(path)).relative_to(self._library)
        except ValueError:
            return False
        return not any(_is_closed(self._library / each) for each in (inside, *inside.parents) if each.name)

    def read(self, path: str) -> bytes:
        """Secret values are blanked, or a draft's `pattern` could be used to guess them."""
        if path == self._path:
            return self._data
        self._require_inside(path)
        return public_yaml(path) if path.lower().endswith((".yml", ".yaml")) else public_bytes(path)

    def exists(self, path: str) -> bool:
        self._require_inside(path)
        return path == self._path or os.path.lexists(path)

    def markdown_in(self, directory: str) -> list[str]:
        self._require_inside(directory)
        return super().markdown_in(directory)

    def _require_inside(self, path: str) -> None:
        if not self.may_read(path):
            raise RunbookError(_OUTSIDE)
