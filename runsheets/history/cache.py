"""A private cache of what was worked out from closed runs, so that a report need not replay every journal.

An answer is used only while every file that it came from is unchanged. Any trouble with the cache is a miss.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import stat
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from runsheets import config
from runsheets.history.stored import StoredRun
from runsheets.record import files, layout
from runsheets.record.run import RunRecord
from runsheets.version import VERSION

FEWEST_RUNS = 200  # Fewer are quick enough to read.
# Some file systems keep times to 2 s, so a file that has just changed could change again and look the same.
SETTLING_NS = 2 * 10**9

# The question, the files that were read (from the run's directory), a hash of their status, and the answer.
_Entry = tuple[str, list[str], str, Any]


class RunCache:
    """One kind of answer, for the runs of one runs directory. Make it before reading any of them."""

    def __init__(self, root: Path, kind: str, runs: Collection[layout.RunLocation]) -> None:
        self._settled = time.time_ns() - SETTLING_NS
        self._is_used, self._changed = len(runs) >= FEWEST_RUNS, False
        self._path = config.cache_dir() / f"{kind}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}"
        self._entries: dict[str, _Entry] = {}
        if self._is_used:
            self._program = _program_hash()
            stored = self._read()
            self._entries = {key: stored[key] for each in runs if (key := str(each.dir)) in stored}
            self._changed = len(self._entries) < len(stored)

    def answer(self, run: Path | RunRecord, work_out: Callable[[StoredRun], Any], question: str = "") -> Any:
        """What `work_out` gives, which must be JSON. `question` is whatever else that depends on."""
        directory = str(run if isinstance(run, Path) else run.dir)
        if entry := self._entries.get(directory):
            asked, sources, status, answer = entry
            if asked == question and status == self._status(directory, sources):
                return answer
        stored = StoredRun(RunRecord.load(run) if isinstance(run, Path) else run)
        answer = work_out(stored)
        if self._is_used and _is_final(stored):
            sources = [*_sources(stored.record)]
            if now := self._status(directory, sources):
                self._entries[directory], self._changed = (question, sources, now, answer), True
        return answer

    def _status(self, directory: str, sources: list[str]) -> str | None:
        """None if a file may have changed since it was read. Unlike mtime, ctime cannot be set back."""
        found = []
        for name in sources:
            try:
                status = os.lstat(f"{directory}/{name}")
            except FileNotFoundError:
                found.append("none")  # Its directory is among the sources, and shows when it went.
                continue
            except (OSError, ValueError):
                return None
            if status.st_ctime_ns > self._settled:
                return None
            found.append(f"{status.st_ino},{status.st_size},{status.st_mtime_ns},{status.st_ctime_ns}")
        return hashlib.sha256(" ".join(found).encode()).hexdigest()[:24]

    def _checksum(self, body: bytes) -> bytes:
        return hashlib.sha256(self._program + body).hexdigest().encode()

    def _read(self) -> dict[str, _Entry]:
        with contextlib.suppress(OSError), files.open_stored(self._path) as file:
            status = os.fstat(file.fileno())
            if status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
                checksum, body = file.readline(100), file.read()
                if checksum.strip() == self._checksum(body):
                    return dict(json.loads(body))
        return {}

    def save(self) -> None:
        if not self._changed:
            return
        body, directory = json.dumps(self._entries, separators=(",", ":")).encode(), self._path.parent
        with contextlib.suppress(OSError):
            # Under sudo, HOME may be another account's, which could not use what we made there.
            # Nor is a missing home ours to make: with none known, it would be `~` in the working directory.
            nearest = next(filter(Path.exists, self._path.parents[:3]), None)
            if nearest is None or nearest.stat().st_uid != os.geteuid():
                return
            files.make_directories(directory, files.Modes())
            fd, name = tempfile.mkstemp(dir=directory)  # Two reports may save at once.
            with files.closing(fd), files.removed_on_failure(Path(name)):
                files.write_all(fd, self._checksum(body) + b"\n" + body)
                os.replace(name, self._path)


def _is_final(run: StoredRun) -> bool:
    """Whether it depends on files alone: not on a process, the time, or a run that is missing."""
    record = run.record
    is_closed = run.journal.closing if run.journal else record.status != "interrupted"
    is_together = all(each.dir.parent == record.dir.parent for each in record.earlier)
    return bool(is_closed and record.status != "running" and is_together and not run.missing)


def _sources(record: RunRecord) -> Iterator[str]:
    for each in (*record.earlier, record):
        names = [".", layout.RUN_JSON, layout.JOURNAL, layout.BLOCKS]
        # A record that does not say what a block was is judged by the code that ran.
        names += [f"{layout.BLOCKS}/{execution['cmd']}" for execution in each.executions]
        if not os.path.lexists(each.dir / layout.JOURNAL):
            names.append(layout.JOURNAL + files.COMPACTED)
        yield from (names if each is record else (f"../{each.dir.name}/{name}" for name in names))


def _program_hash() -> bytes:
    """Of the code, as two builds can share a version, and of the zone, in which a bare time is read."""
    digest = hashlib.sha256(repr((VERSION, time.tzname, time.timezone)).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        with contextlib.suppress(OSError):
            digest.update(path.read_bytes())
    return digest.digest()
