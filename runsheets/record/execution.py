"""One execution as a run's record holds it."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

from runsheets import clock
from runsheets.record import layout
from runsheets.record.files import Tail, read_tail

UNFINISHED = ("pending", "running")

T = TypeVar("T")


def succeeded(execution: Mapping[str, Any]) -> bool:
    return bool(execution["state"] == "finished" and execution.get("exit_status") == 0)


def failed(execution: Mapping[str, Any]) -> bool:
    """A stopped execution neither succeeded nor failed."""
    return execution["state"] in ("finished", "timed_out", "failed") and not succeeded(execution)


class _Key(Generic[T]):
    """An attribute that reads the record's key of the same name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: "ExecutionRecord", owner: type) -> T:
        value: T = instance._data.get(self._name)  # type: ignore[assignment]
        return value


class ExecutionRecord:
    id = _Key[str]()
    block_id = _Key[str]()
    step = _Key[str]()
    background = _Key[bool]()
    state = _Key[str]()
    pid = _Key[int | None]()
    duration = _Key[float | None]()
    exit_status = _Key[int | None]()
    signal = _Key[int | None]()
    error = _Key[str | None]()
    cmd = _Key[str]()
    log = _Key[str]()

    def __init__(self, run_dir: Path, data: dict[str, Any]) -> None:
        self._run_dir = run_dir
        self._data = data

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} of {self.block_id}: {self.verdict}>"

    @property
    def command(self) -> list[str]:
        return [str(word) for word in self._data.get("command") or ()]

    @property
    def started_at(self) -> datetime | None:
        return clock.parse_optional(self._data.get("started_at"))

    @property
    def finished_at(self) -> datetime | None:
        return clock.parse_optional(self._data.get("finished_at"))

    @property
    def ended(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def success(self) -> bool:
        return succeeded(self._data)

    @property
    def failure(self) -> bool:
        return failed(self._data)

    @property
    def verdict(self) -> str:
        if self.state == "finished":
            return "ok" if self.success else f"exit {self.exit_status}"
        if self.state == "failed":
            return f"failed to start: {self.error}"
        return "timed out" if self.state == "timed_out" else self.state

    @property
    def cmd_path(self) -> Path:
        return self._run_dir / layout.BLOCKS / self.cmd

    @property
    def out_path(self) -> Path:
        return self._run_dir / layout.BLOCKS / self.log

    def code(self) -> str | None:
        """What ran, or None if its file is gone."""
        try:
            return read_tail(self.cmd_path).data.decode(errors="replace")
        except OSError:
            return None

    def tail(self, count: int | None = None) -> Tail:
        """The last `count` bytes of the output so far; nothing if its file is gone."""
        try:
            return read_tail(self.out_path, count)
        except OSError:
            return Tail(b"", 0)

    def output(self, tail: int | None = None) -> str:
        """The redacted output so far, or its last `tail` bytes."""
        return self.tail(tail).data.decode(errors="replace")

    def to_dict(self) -> dict[str, Any]:
        return dict(self._data)
