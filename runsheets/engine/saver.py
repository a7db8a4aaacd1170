"""Saves the files that a shell block is about to write, though no step declares them. It refuses nothing."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from runsheets import humanize, limits, shell
from runsheets.engine.context import Context
from runsheets.process import ShellState
from runsheets.record import backups, files, layout
from runsheets.record.entries import SavedFile, Transfer, Writes
from runsheets.record.outline import words_in
from runsheets.runbook import Block

_SECRET = "it holds a secret"
_MOST_OUTSIDE = 20
_NOT_FILES = ("/dev/", "/proc/", "/sys/")


class Script(NamedTuple):
    code: str
    cwd: str
    values: Mapping[str, str | None]
    functions: Mapping[str, str]


def script_of(block: Block, cwd: str, env: Mapping[str, str], carried: ShellState | None) -> Script | None:
    """None unless it is shell that may write a file."""
    program = "".join(shell.base_name(each) for each in shell.program_call(block.command)[:1])
    if not (program in shell.SHELLS or block.runs_in_bash):
        return None
    carried = carried or ShellState()
    functions = {name: text for name, text in carried.functions.items() if text}
    calls_one = functions and not functions.keys().isdisjoint([*words_in(block.code), *block.code.split()])
    if not any(map(shell.may_write, [block.code, *(functions.values() if calls_one else ())])):
        return None
    values: dict[str, str | None] = {name: value for name, value in env.items() if name != "IFS"}
    if program == "zsh":  # It does not split a variable's value.
        values["IFS"] = ""
    for name, variable in carried.variables.items():
        if variable:
            values[name] = variable.value if isinstance(variable.value, str) else None
    return Script(block.code, cwd, values, functions)


@dataclass
class _Batch:
    """The files of one execution."""

    files: list[SavedFile] = field(default_factory=list)
    unread: int = limits.SAVED_AT_ONCE  # How many more bytes may be read.
    copied: list[str] = field(default_factory=list)  # The ids of the copies that it added.


class Saver:
    """One for each run. Every call is made with the session's lock held."""

    def __init__(self, context: Context, run_dir: Path) -> None:
        self._context, self._secrets, self._dir = context, context.secrets, run_dir
        self._key, self._has_stored_key = backups.Key(os.urandom(32)), False
        self._batches: dict[str, _Batch] = {}  # By execution, until it ends.
        self._read: set[str] = set()  # The ids that came from a file's contents.
        self._copies: set[str] = set()
        self._left: set[tuple[str, str]] = set()  # Each path and id that a block left, and undo may copy.
        self._seen: set[tuple[object, str]] = set()
        self._secrets_searched = context.secrets.count

    def save(self, script: Script, execution: str, step: object, declared: Collection[Path]) -> Writes | None:
        """Undo goes back only to the start of a step, so a file is copied once for each."""
        found = shell.find_writes(*script)
        outside = [self._secrets.redact(text) for text in found.outside]
        paths, transfers = self._resolve(found.found, outside)
        batch = _Batch()
        for path, is_moved in paths.items():
            if Path(path) in declared:
                continue
            file, data = self._look(path, batch)
            if file["exists"] and file["mode"] is None and not is_moved:
                continue  # Writing to a device or a pipe replaces nothing.
            if data is not None and (step, path) not in self._seen:
                self._copy(file, data, batch)
            self._seen.add((step, path))
            batch.files.append(file)
        if not (batch.files or transfers or outside):
            return None
        self._batches[execution] = batch
        if batch.files or transfers:
            with contextlib.suppress(OSError):  # Without the key, undo says that it cannot tell.
                self._store_key()
        texts = dict.fromkeys(shell.shorten(text) for text in outside)
        return {"files": batch.files, "transfers": transfers, "outside": list(texts)[:_MOST_OUTSIDE]}

    def give_up(self, execution: str) -> Writes:
        """Free the room that an execution's copies took."""
        for id in self._batches.pop(execution).copied:
            self._remove(id)
        self._seen.clear()
        return {"files": [], "transfers": [], "outside": ["a block whose files there was no room to record"]}

    def changed(self, execution: str) -> list[SavedFile]:
        """Those of its files that are no longer as they were."""
        changed, batch = [], _Batch()
        for before in self._batches.pop(execution, batch).files:
            with contextlib.suppress(OSError):
                status = os.lstat(before["path"])
                if self._key.of_status(status) == before["id"]:
                    continue
                if not before["exists"] and not stat.S_ISREG(status.st_mode):
                    continue  # It was only a guess that this would be a file.
            if before["id"] in self._read:  # Only its contents can show that it is the same.
                batch.unread = max(batch.unread, limits.SAVED_FILE)
            after = self._look(before["path"], batch)[0]
            if (after["id"], after["mode"]) != (before["id"], before["mode"]):
                changed.append(after)
                if after["id"] and "not_kept" not in after:
                    self._left.add((after["path"], after["id"]))
        return changed

    def drop_secret_copies(self) -> None:
        """Remove each copy that holds a secret which was not known at the time, and let undo make none."""
        if (count := self._secrets.count) == self._secrets_searched:
            return
        self._secrets_searched = count
        for id in list(self._copies):
            with contextlib.suppress(OSError):
                if self._holds_secret(files.read_tail(self._path_of(id, backups.SAVED)).data):
                    self._remove(id)
                    self._mark_secret(id)
        secret = {
            path for path in dict(self._left) if self._look(path, _Batch())[0].get("not_kept") == _SECRET
        }
        for id in (id for path, id in self._left if path in secret):
            with contextlib.suppress(OSError):
                self._mark_secret(id)

    def _mark_secret(self, id: str) -> None:
        os.close(files.create(self._path_of(id, backups.DROPPED), files.Modes()))

    def _resolve(
        self, writes: Iterable[shell.Write], outside: list[str]
    ) -> tuple[dict[str, bool], list[Transfer]]:
        """The real paths, each with whether `mv` replaces it whatever it is. Adds to `outside`."""
        paths: dict[str, bool] = {}
        transfers: list[Transfer] = []
        records, filled = os.path.realpath(self._context.root), set()
        for written, program, origin in writes:
            if max(len(paths), len(transfers)) >= limits.SAVED_FILES:
                outside.insert(
                    0, f"a block's files after the first {humanize.count(limits.SAVED_FILES, 'file')}"
                )
                break
            is_move = program == "mv"
            path, source = (self._real(each, is_move, records, outside) for each in (written, origin))
            if is_move and source:
                paths[source] = True
            if path is None:
                continue
            if source or not os.path.isdir(path):
                paths[path] = is_move or paths.get(path, False)
            if is_move:
                transfers.append({"program": "mv", "source": source, "path": path})
                filled |= {path} if source is None or os.path.isdir(source) else set()
        for path in paths if filled else ():
            # It may look new only because `mv` brings it, or the directory that it is in.
            if not (os.path.lexists(path) or filled.isdisjoint(map(str, Path(path).parents))):
                transfers.append({"program": "mv", "source": None, "path": path})
        return paths, transfers

    def _real(self, path: str | None, is_moved: bool, records: str, outside: list[str]) -> str | None:
        """None for what is not to be saved. `mv` acts on a link, and all else on the file behind it."""
        if path is None or _is_special(os.path.normpath(path)):
            return None
        try:
            folder, name = os.path.split(path.rstrip("/"))
            is_link = os.path.islink(os.path.join(folder, name))
            real = (
                os.path.join(os.path.realpath(folder), name)
                if is_link and is_moved
                else os.path.realpath(path)
            )
        except (OSError, ValueError):  # No file can have such a name.
            return None
        if _is_special(real) or f"{real}/".startswith(f"{records}/") or len(real) > 4096:
            return None
        # A link to /dev/stdout leads to our own output here, and to the block's in the block.
        if is_link and real in (os.path.realpath("/dev/stdout"), os.path.realpath("/dev/stderr")):
            return None
        if self._secrets.found_in(real) or self._secrets.found_in(path):
            outside.append("a file whose path holds a secret")
            return None
        return real

    def _look(self, path: str, batch: _Batch) -> tuple[SavedFile, bytes | None]:
        """A file as it is now, with its contents if they may be kept."""
        file: SavedFile = {"path": path, "exists": False, "mode": None, "id": None}
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return file, None
        except OSError as error:  # It may be there, and a block with sudo may write it.
            return file | {
                "exists": True,
                "mode": 0,
                "not_kept": f"it could not be read: {error.strerror}",
            }, None
        mode = stat.S_IMODE(status.st_mode) if stat.S_ISREG(status.st_mode) else None
        file |= {"exists": True, "mode": mode, "id": self._key.of_status(status)}
        if reason := _reason_not_to_read(status, batch.unread):
            return file | {"not_kept": reason}, None
        try:
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as opened:
                data = opened.read(status.st_size + files.CHUNK)  # It may be growing.
        except OSError as error:
            return file | {"not_kept": f"it could not be read: {error.strerror}"}, None
        batch.unread -= len(data)
        id = self._key.of_contents(hashlib.sha256(data).hexdigest())
        if self._holds_secret(data):
            # An id that it had before the secret was known stays, or it would seem to have changed.
            return file | {"id": id if id in self._read else file["id"], "not_kept": _SECRET}, None
        self._read.add(id)
        return file | {"id": id, "owner": [status.st_uid, status.st_gid]}, data

    def _holds_secret(self, data: bytes) -> bool:
        stream, same = self._secrets.stream(), 0
        for start in range(0, len(data), files.CHUNK):
            passed = stream.feed(data[start : start + files.CHUNK])
            if not data.startswith(passed, same):
                return True
            same += len(passed)
        return stream.finish() != data[same:]

    def _copy(self, file: SavedFile, data: bytes, batch: _Batch) -> None:
        if (id := str(file["id"])) in self._copies:
            return
        spare = limits.FREE_SPACE if len(data) > limits.OUTPUT_ON_LOW_DISK else limits.RECORD_RESERVE
        try:
            with files.closing(os.open(self._dir, os.O_RDONLY)) as fd:
                if files.free_space(fd) - len(data) < spare:
                    file["not_kept"] = "the disk of the records was nearly full"
                    return
            self._store_key()
            backups.store(self._dir, id + backups.SAVED, [data], self._context.modes)
        except OSError as error:
            file["not_kept"] = f"it could not be copied: {error.strerror}"
        else:
            self._copies.add(id)
            batch.copied.append(id)

    def _store_key(self) -> None:
        if not self._has_stored_key:
            self._key.store(self._dir, self._context.modes)
            self._has_stored_key = True

    def _remove(self, id: str) -> None:
        self._path_of(id, backups.SAVED).unlink(missing_ok=True)
        self._copies.remove(id)

    def _path_of(self, id: str, ending: str) -> Path:
        return self._dir / layout.BACKUPS / (id + ending)


def _is_special(path: str) -> bool:
    return path.startswith(_NOT_FILES) and not path.startswith("/dev/shm/")


def _reason_not_to_read(status: os.stat_result, unread: int) -> str | None:
    if not stat.S_ISREG(status.st_mode):
        kinds = {stat.S_IFDIR: "a directory", stat.S_IFLNK: "a symbolic link"}
        return f"it is {kinds.get(stat.S_IFMT(status.st_mode), 'not a regular file')}"
    if not status.st_mode & (stat.S_IRGRP | stat.S_IROTH):
        return "only its owner may read it"
    if status.st_size > limits.SAVED_FILE:
        return f"it is over {limits.format_limit(limits.SAVED_FILE)}"
    if status.st_size > unread:
        return f"its block writes over {limits.format_limit(limits.SAVED_AT_ONCE)} of files"
    return None
