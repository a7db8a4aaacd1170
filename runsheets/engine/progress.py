"""What a walk reports as it goes, and the same as plain events for a program."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from runsheets.engine.applicability import NOT_APPLICABLE
from runsheets.engine.execution import Execution
from runsheets.engine.plan import PlannedStep
from runsheets.engine.questions import Question
from runsheets.record.grid import Grid
from runsheets.record.output import gap_line
from runsheets.record.people import Approval
from runsheets.runbook import Block
from runsheets.targets import TargetList, TargetSet

Event = dict[str, Any]


@dataclass
class StepResult:
    planned: PlannedStep = field(repr=False)
    outcome: str = "not run"  # Or done, carried, skipped, failed, stopped, or partial if targets are left.
    detail: str = ""
    seconds: float = 0
    not_applicable: bool = False  # It was skipped because its condition is false.
    is_cleanup: bool = False  # It was taken out of its place, as the walk was given up.

    @property
    def slug(self) -> str:
        return self.planned.step.slug

    @property
    def reason(self) -> str:
        """The detail, for a reader who has been told already if the step did not apply."""
        return self.detail.removeprefix(NOT_APPLICABLE)


class StepStarted(NamedTuple):
    planned: PlannedStep


class TargetsResolved(NamedTuple):
    planned: PlannedStep
    on: TargetSet
    found: TargetList
    names: list[str]  # Those within the run's limit.


class RollStarted(NamedTuple):
    planned: PlannedStep
    blocks: Sequence[Block]
    targets: int  # How many have work left.
    batch: int


class RollEnded(NamedTuple):
    planned: PlannedStep
    grid: Grid


class ApprovalWanted(NamedTuple):
    approval: Approval
    path: Path  # Of the request, to send to an approver.


class ApprovalSettled(NamedTuple):
    approval: Approval


class BlockStarting(NamedTuple):
    block: Block
    interactive: bool
    preconfirmed: bool


class BlockStarted(NamedTuple):
    execution: Execution


class Running(NamedTuple):
    """There is nothing to do until something changes, or for `timeout` seconds at most."""

    execution: Execution | None  # None if it is not one execution that is awaited.
    timeout: float | None = None


class BlockEnded(NamedTuple):
    """An attempt is over, or a background block has had its time to fail."""

    execution: Execution


class BlockFailed(NamedTuple):
    message: str


class BlockLeftOut(NamedTuple):
    """A rollback's block has nothing to undo."""

    block: Block
    reason: str


class StepEnded(NamedTuple):
    result: StepResult


@dataclass(frozen=True)
class WalkResult:
    outcome: Literal["finished", "failed", "stopped", "error"]  # `error`: the record could not be written.
    steps: list[StepResult]
    detail: str = ""
    exit_status: int = 0

    @property
    def ok(self) -> bool:
        return self.outcome == "finished"


Update = (
    StepStarted
    | Question
    | TargetsResolved
    | RollStarted
    | RollEnded
    | ApprovalWanted
    | ApprovalSettled
    | BlockStarting
    | BlockStarted
    | Running
    | BlockEnded
    | BlockFailed
    | BlockLeftOut
    | StepEnded
    | WalkResult
)


def events(
    advance: Callable[[], Update], wait: Callable[[float | None], object], wants_output: Callable[[], bool]
) -> Iterator[Event]:
    """Take an unattended walk to its end. Output is read from its file, so a slow reader slows no block."""
    background: list[Execution] = []
    texts: dict[Execution, _Text] = {}
    while True:
        for execution in [each for each in background if each.done]:
            background.remove(execution)
            yield _block_ended(execution)
        match advance():
            case StepStarted(planned) if not planned.only_text:
                yield {"event": "step_started", "step": planned.step.slug, "title": planned.step.title}
            case BlockStarted(execution):
                texts[execution] = _Text(wants_output)
                yield _about("block_started", execution) | {"background": execution.background}
            case Running(_, timeout):
                behind = [each for each in texts if not each.background and texts[each].is_behind(each)]
                for execution in behind:
                    yield from texts[execution].read(execution)
                if not behind:  # Otherwise the reader may have used up the wake-up.
                    wait(timeout)
            case BlockEnded(execution) if not execution.done:
                background.append(execution)
                del texts[execution]
            case BlockEnded(execution):
                yield from texts.pop(execution).read(execution, final=True)
                yield _block_ended(execution)
            case TargetsResolved(planned, on, found, names):
                yield {
                    "event": "targets",
                    "step": planned.step.slug,
                    "set": on.text,
                    "targets": names,
                    "pins": found["pins"],
                }
            case RollEnded(planned, grid):
                states = {state: [row.target for row in rows] for state, rows in grid.by_state().items()}
                partway = [row.target for row in grid.rows if row.is_partway]
                yield {
                    "event": "recap",
                    "step": planned.step.slug,
                    "set": grid.on,
                    "states": states,
                    "partway": partway,
                }
            case ApprovalWanted(approval, path):
                about = {"step": approval.step.slug, "request": approval.id, "run": approval.request["run"]}
                yield {"event": "approval_wanted", **about, "file": str(path)}
            case ApprovalSettled(approval):
                yield {
                    "event": "approval_settled",
                    "step": approval.step.slug,
                    "request": approval.id,
                    "state": "void" if approval.void else approval.state,
                    "name": approval.name,
                    "signer": approval.signer,
                    "detail": approval.summary,
                }
            case BlockLeftOut(block, reason):
                yield {"event": "block_left_out", "step": block.step, "block": block.id, "reason": reason}
            case StepEnded(result) if not result.planned.only_text:
                ended = {
                    "outcome": result.outcome,
                    "detail": result.detail,
                    "duration": round(result.seconds, 3),
                    "not_applicable": result.not_applicable,
                    "cleanup": result.is_cleanup,
                }
                yield {"event": "step_ended", "step": result.slug, **ended}
            case WalkResult():
                return


def _about(event: str, execution: Execution) -> Event:
    place = {"step": execution.step, "block": execution.block_id, "target": execution.target}
    return {"event": event, **place, "execution": execution.id, "attempt": execution.attempt}


def _block_ended(execution: Execution) -> Event:
    return _about("block_ended", execution) | {
        "result": execution.result,
        "detail": execution.ending,
        "exit_status": execution.exit_status,
        "duration": execution.duration,
        "notices": list(execution.notices),
        "time_left": execution.time_left and round(execution.time_left, 3),
        "omitted": execution.details.omitted,
    }


class _Text:
    """One execution's output so far, cut between characters."""

    def __init__(self, wanted: Callable[[], bool]) -> None:
        self._wanted = wanted
        self._offset, self._decoder = 0, codecs.getincrementaldecoder("utf-8")("replace")

    def is_behind(self, execution: Execution) -> bool:
        return self._offset < execution.output_size and self._wanted()

    def read(self, execution: Execution, *, final: bool = False) -> Iterator[Event]:
        size = execution.output_size  # Fixed now, or a block that never stops printing would keep us here.
        while self._offset < size and self._wanted():
            offset, data = execution.read(self._offset)
            gap = gap_line(offset - self._offset) if offset > self._offset else b""
            self._offset = offset + len(data) if data else size  # Its file may have been removed.
            if text := self._decoder.decode(gap + data):
                yield _about("output", execution) | {"text": text}
        if final and self._wanted() and (text := self._decoder.decode(b"", final=True)):
            yield _about("output", execution) | {"text": text}
