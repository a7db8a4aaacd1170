"""One execution as a run's record holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runsheets import clock, humanize
from runsheets.record import layout
from runsheets.record.files import Tail, read_tail

UNFINISHED = ("pending", "running")


def succeeded(execution: Mapping[str, Any]) -> bool:
    return bool(execution["state"] == "finished" and execution.get("exit_status") == 0)


def failed(execution: Mapping[str, Any]) -> bool:
    """A stopped execution neither succeeded nor failed."""
    return execution["state"] in ("finished", "timed_out", "failed") and not succeeded(execution)


@dataclass
class Details:
    """What is known of an execution that `run.json` has no key for."""

    target: str | None = None  # None is this machine.
    block: str | None = None  # With a target: the block's id, to which `run.json` adds the target's name.
    reach: str | None = None  # `unreachable` or `lost`.
    fence: str | None = None  # What an adopted script was made from.
    unedited: str | None = None  # That script, if the operator edited it at review.
    filled: dict[str, str] = field(default_factory=dict)  # The values of its placeholders.
    matched: bool | None = None  # None while it runs, or without an expect block.
    problem: str | None = None  # Why a block that exited 0 captured no value.
    sha256: str | None = None  # Of its stored output, once it has ended.
    incomplete: bool = False  # Some of its output could not be stored.
    omitted: int = 0  # How many bytes of it, if that is known.
    retrying: bool = False  # Another attempt is about to start.
    unplanned: bool = False
    by: str | None = None  # Who started it.

    @property
    def missing_output(self) -> str | None:
        if self.omitted:
            return f"{humanize.exact_size(self.omitted)} of the output could not be stored"
        return "some of the output could not be stored" if self.incomplete else None


class ExecutionRecord:
    """`data` is the execution's object in `run.json`, and its keys are attributes."""

    id: str
    step: str
    background: bool
    state: str
    pid: int | None
    duration: float | None
    exit_status: int | None
    signal: int | None
    error: str | None
    cmd: str
    log: str

    def __init__(self, run_dir: Path, data: dict[str, Any], details: Details | None = None) -> None:
        self._run_dir, self.data, self.details = run_dir, data, details or Details()

    if not TYPE_CHECKING:  # A type checker would accept any name at all on a class that has this.

        def __getattr__(self, name):
            if name not in ExecutionRecord.__annotations__:
                raise AttributeError(name)
            return self.data.get(name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} of {self.label}: {self.verdict}>"

    @property
    def block_id(self) -> str:
        return self.details.block or str(self.data["block_id"])

    @property
    def target(self) -> str | None:
        return self.details.target

    @property
    def unplanned(self) -> bool:
        return self.details.unplanned

    @property
    def label(self) -> str:
        return f"{self.block_id} on {self.target}" if self.target else self.block_id

    @property
    def command(self) -> list[str]:
        return [str(word) for word in self.data.get("command") or ()]

    @property
    def started_at(self) -> datetime | None:
        return clock.parse_optional(self.data.get("started_at"))

    @property
    def finished_at(self) -> datetime | None:
        return clock.parse_optional(self.data.get("finished_at"))

    @property
    def ended(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def success(self) -> bool:
        return succeeded(self.data)

    @property
    def failure(self) -> bool:
        return failed(self.data)

    @property
    def verdict(self) -> str:
        if self.success and self.details.problem:
            return "value not captured"
        if self.state == "finished":
            return "ok" if self.success else f"exit {self.exit_status}"
        if self.state == "failed":
            return f"{self.details.reach or 'failed to start'}: {self.error}"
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

    def source(self) -> str | None:
        """The fence that it came from, to compare with `Block.fence`."""
        return self.code() if self.details.fence is None else self.details.fence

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
        return dict(self.data)
