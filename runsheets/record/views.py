"""`run.json` and `run.md`, rendered a piece at a time so that a long run saves as fast as a short one."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from runsheets import clock, limits
from runsheets.record import files, layout, transcript
from runsheets.record.entries import Entry
from runsheets.record.execution import UNFINISHED
from runsheets.record.files import CHUNK
from runsheets.record.state import RunState

Item = dict[str, Any]

_EVENTS = ("execute", "step", "ack", "inputs")  # The entries that add to `run.json`.


class _Pieces:
    """The rendering of a list that only grows, in which an item is rendered for the last time once settled.

    Settled text goes to a spool, which moves to an unnamed file when large: memory stays flat.
    """

    def __init__(
        self, directory: Path, render: Callable[[Item], bytes], settled: Callable[[Item], bool]
    ) -> None:
        self._render, self._settled = render, settled
        self._spool = tempfile.SpooledTemporaryFile(4 * limits.MIB, dir=str(directory))  # noqa: SIM115
        self._parts: list[range | Item] = []  # A stretch of the spool, or an item that may yet change.
        self._seen = self.size = 0

    def chunks(self, items: list[Item]) -> Iterator[bytes]:
        self._settle(items)
        for part in self._parts:
            if isinstance(part, range):
                self._spool.seek(part.start)
                for start in part[::CHUNK]:
                    yield self._spool.read(min(CHUNK, part.stop - start))
            else:
                yield self._render(part)

    def _settle(self, items: list[Item]) -> None:
        parts: list[range | Item] = []
        for part in [*self._parts, *items[self._seen :]]:
            if not isinstance(part, range) and self._settled(part):
                start = self._spool.seek(0, os.SEEK_END)
                part = range(start, start + self._spool.write(self._render(part)))
                self.size = part.stop
            last = parts[-1] if parts else None
            if isinstance(part, range) and isinstance(last, range) and last.stop == part.start:
                parts[-1] = range(last.start, part.stop)
            else:
                parts.append(part)
        self._parts, self._seen = parts, len(items)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # A full disk fails the flush of text that nobody needs.
            self._spool.close()


def _json_item(item: Item) -> bytes:
    return b",\n    " + files.to_json(item).replace(b"\n", b"\n    ")


def _json_list(key: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(chunks, b"")
    yield b',\n  "%b": [%b' % (key, first[1:])  # The first item has no comma before it.
    yield from chunks
    yield b"\n  ]" if first else b"]"


def _json_head(run: Item) -> Item:
    return {key: value for key, value in run.items() if key not in ("events", "executions")}


class JsonSize:
    """Keeps `run.json` small enough to be read again, with room to record the endings and close it."""

    def __init__(self, state: RunState) -> None:
        self._run = state.data
        self._settled = 0  # The size of the events, and of the executions that have ended.
        self._events = self._executions = 0  # How many of each have been seen.
        self._unfinished: list[Item] = []
        self._sizes: dict[tuple[str, str], int] = {}  # Of those, by id and state: many may be under way.
        self._lost_inputs = False
        self._entered = len(json.dumps(self._run))  # And then the size of each entry, which is quick to find.

    def require_room(self, entry: Entry) -> None:
        """Raise RunError unless this action fits."""
        self._entered += len(json.dumps(entry))
        if entry["type"] in _EVENTS and (self._lost_inputs or not self._fits(entry)):
            raise files.too_large(layout.RUN_JSON, "run")

    def takes_fact(self, entry: Entry) -> bool:
        """An edit can change the inputs. If that does not fit, no later action could be truly recorded."""
        self._entered += len(json.dumps(entry))
        if entry["type"] != "inputs":
            return True
        self._lost_inputs = not self._fits(entry)
        return not self._lost_inputs

    def _fits(self, entry: Entry) -> bool:
        # No entry grows as much as this in `run.json`, even with two of the longest paths added to it.
        if files.fits_in_record(64 * self._entered):
            return True
        events, executions = self._run["events"], self._run["executions"]
        executions = self._unfinished + executions[self._executions :]
        self._unfinished = [each for each in executions if each["state"] in UNFINISHED]
        settled = events[self._events :] + [each for each in executions if each["state"] not in UNFINISHED]
        self._settled += sum(len(_json_item(each)) for each in settled)
        self._events, self._executions = len(events), len(self._run["executions"])
        unfinished = {(each["id"], each["state"]): each for each in self._unfinished}
        self._sizes = {key: self._sizes.get(key) or len(_json_item(each)) for key, each in unfinished.items()}
        rest = len(_json_item(_json_head(self._run))) + sum(self._sizes.values())
        # An action is there twice at most: as an event, and as an execution or under a key such as `acks`.
        return files.fits_in_record(self._settled + rest + 2 * len(_json_item(dict(entry))))


class Views:
    def __init__(self, state: RunState, modes: files.Modes) -> None:
        self._state, self._modes = state, modes
        self._events = _Pieces(state.dir, _json_item, lambda event: True)
        self._executions = _Pieces(state.dir, _json_item, lambda item: item["state"] not in UNFINISHED)
        self._sections = _Pieces(state.dir, self._section, self._section_settled)

    @property
    def size(self) -> int:
        """Roughly, as of the last save."""
        return self._events.size + self._executions.size + self._sections.size

    def save(self) -> None:
        for name, chunks in self._files():
            files.replace(self._state.dir / name, chunks, self._modes)

    @contextlib.contextmanager
    def final(self) -> Iterator[dict[str, str]]:
        """Give the views' hashes by name, and put the views in place once the body has recorded them."""
        hashes, staged = {}, {}
        for name, chunks in self._files():
            digest = hashlib.sha256()
            path = self._state.dir / name
            staged[path] = files.stage(path, _through(chunks, digest.update), self._modes, sync=True)
            hashes[name] = digest.hexdigest()
        with files.removed_on_failure(*staged.values()):
            yield hashes
        for path, written in staged.items():
            written.replace(path)

    def close(self) -> None:
        for pieces in (self._events, self._executions, self._sections):
            pieces.close()

    def _files(self) -> list[tuple[str, Iterator[bytes]]]:
        # run.json goes last: once it says that the run is closed, nothing is left to do.
        return [(layout.RUN_MD, self._markdown()), (layout.RUN_JSON, self._json())]

    def _markdown(self) -> Iterator[bytes]:
        yield transcript.own_header(self._state).encode(errors="replace")
        yield from self._sections.chunks(self._state.data.get("events") or [])

    def _json(self) -> Iterator[bytes]:
        run = self._state.data
        head = _json_head(run)
        if run["status"] == "running":
            head["duration"] = clock.seconds_between(clock.parse(run["started_at"]), clock.now())
        yield files.to_json(head).removesuffix(b"\n}")
        yield from _json_list(b"events", self._events.chunks(run.get("events") or []))
        yield from _json_list(b"executions", self._executions.chunks(run.get("executions") or []))
        yield b"\n}"

    def _section(self, event: Item) -> bytes:
        return transcript.section(self._state, event).encode(errors="replace")

    def _section_settled(self, event: Item) -> bool:
        execution = self._state.executions.get(event["execution"]) if event["type"] == "execute" else None
        return execution is None or execution.ended


def _through(chunks: Iterable[bytes], see: Callable[[bytes], None]) -> Iterator[bytes]:
    for chunk in chunks:
        see(chunk)
        yield chunk
