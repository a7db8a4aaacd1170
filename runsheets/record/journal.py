"""`record.jsonl`: one JSON object a line, each holding the hash of the line before."""

import contextlib
import hashlib
import json
import os
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from runsheets import limits
from runsheets.errors import RecordError, UnknownFormat, cause
from runsheets.record import layout
from runsheets.record.entries import Closed, Entry, Open, parse
from runsheets.record.files import closing, fits_in_record, open_stored, sync_file, too_large, write_all

FORMATS = (1, 2)  # A run has the second if a reader of the first would misread it.


def line_digest(line: bytes) -> str:
    return hashlib.sha256(line.removesuffix(b"\n")).hexdigest()


@dataclass(frozen=True)
class Contents:
    entries: list[Entry]
    digest: str | None  # Of the last whole line. Once closed, this is the run's final digest.
    size: int  # Of the whole lines.
    torn: bool  # A last line was begun and not finished, so it was never acknowledged.
    broken_at: int | None  # The first line, from 1, that does not follow from the one before.

    @property
    def closing(self) -> Closed | None:
        last = self.entries[-1] if self.entries else None
        return last if last and (last["type"] == "closed" or last["type"] == "interrupted") else None

    @property
    def opening(self) -> Open | None:
        return first if self.entries and (first := self.entries[0])["type"] == "open" else None


def read_journal(run_dir: Path) -> Contents | None:
    """None for a run that has no journal, as the gem's have not."""
    path = run_dir / layout.JOURNAL
    entries: list[Entry] = []
    digest, size, broken_at = None, 0, None
    try:
        with open_stored(path) as file:
            while (line := file.readline(limits.RECORD_FILE)).endswith(b"\n"):
                entries.append(entry := _parse(line, path, len(entries) + 1))
                if broken_at is None and (entry.get("seq"), entry.get("prev")) != (len(entries), digest):
                    broken_at = len(entries)
                digest, size = line_digest(line), size + len(line)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise RecordError(f"cannot read the journal: {cause(error)}") from error
    if len(line) == limits.RECORD_FILE:
        raise RecordError(f"{path} has a line over the limit of {limits.format_limit(limits.RECORD_FILE)}")
    return Contents(entries, digest, size, bool(line), broken_at)


def _parse(line: bytes, path: Path, number: int) -> Entry:
    try:
        raw = json.loads(line)
        if number == 1 and isinstance(raw, dict) and raw.get("format") not in FORMATS:
            kind = UnknownFormat if isinstance(raw.get("format"), int) else RecordError
            raise kind(f"{path} is not in format 1 or 2; a newer runsheets may be able to read it")
        if ((entry := parse(raw))["type"] == "open") != (number == 1):
            raise ValueError("the run is opened by the first line, and by no other")
    except (ValueError, RecursionError) as error:
        raise RecordError(f"{path} line {number} is not a journal entry: {error}") from error
    return entry


class Journal:
    """Appends to a journal. It is opened for each entry, so one that has vanished is an error, not a void."""

    def __init__(self, run_dir: Path, contents: Contents | None = None) -> None:
        self._path = run_dir / layout.JOURNAL
        self._count = len(contents.entries) if contents else 0
        self._size = contents.size if contents else 0
        self._torn = bool(contents and contents.torn)
        self._owed: deque[Entry] = deque()
        self.digest = contents.digest if contents else None

    def append(self, entry: Entry) -> None:
        """For what has not happened yet: on an OSError the entry is not there, and the action must not be."""
        if not fits_in_record(len(json.dumps(entry))):
            raise too_large(f"a line of {layout.JOURNAL}", "run")
        self._catch_up(sync=False)
        self._write(entry, sync=True)

    def append_fact(self, entry: Entry, *, sync: bool = True) -> None:
        """For what has happened already: on an OSError the entry is kept, and goes in before the next."""
        self._owed.append(entry)
        self._catch_up(sync=sync)

    def _catch_up(self, *, sync: bool) -> None:
        while self._owed:
            self._write(self._owed[0], sync=sync)
            self._owed.popleft()

    def _write(self, entry: Entry, *, sync: bool) -> None:
        head = {"seq": self._count + 1, "at": entry["at"], "type": entry["type"], "prev": self.digest}
        line = json.dumps({**head, **entry}, separators=(",", ":")).encode() + b"\n"
        with closing(os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW)) as fd:
            if self._torn:
                os.ftruncate(fd, self._size)
            self._torn = True
            try:
                write_all(fd, line)
                if sync:
                    sync_file(fd)
            except OSError:
                with contextlib.suppress(OSError):
                    os.ftruncate(fd, self._size)
                raise
        self._count, self._size, self.digest = self._count + 1, self._size + len(line), line_digest(line)
        self._torn = False
