"""States in words, each with a tone: which is drawn as a shape as well as a colour."""

from typing import NamedTuple

from runsheets.engine.execution import Execution
from runsheets.engine.run import Run
from runsheets.record.execution import ExecutionRecord
from runsheets.record.run import RunRecord

TONES = {
    "done": "good",
    "completed": "good",
    "intact": "good",
    "failed": "bad",
    "altered": "bad",
    "interrupted": "warn",
    "crashed": "warn",
    "abandoned": "warn",
    "partial": "half",
    "ran": "half",
    "running": "busy",
    "skipped": "skip",
}


class State(NamedTuple):
    tone: str
    words: str


def of_recorded(execution: ExecutionRecord, record: RunRecord, live: bool = True) -> State:
    if not execution.ended:
        return State("busy", "running") if live else State("warn", "outcome unknown")
    if execution.success:
        mismatch = record.went_wrong(execution)
        return State("bad", "exit 0, but not the expected output") if mismatch else State("good", "ok")
    return State("bad" if execution.failure else "skip", execution.verdict)


def of_execution(execution: Execution) -> State:
    if execution.retry:
        return State("busy", f"{of_recorded(execution, execution.run.record).words}; will try again")
    if execution.active:
        return State("busy", "stopping" if execution.stop_requested else "running")
    if execution.problem:
        return State("bad", "exit 0, but nothing was captured")
    return of_recorded(execution, execution.run.record)


def announcement(execution: Execution) -> dict[str, str]:
    """What a tab says, in its title and to a screen reader, of a block that has ended."""
    return {"block": execution.block_id, **of_execution(execution)._asdict()}


def failures(run: Run) -> list[Execution]:
    return [execution for execution in list(run.launcher.latest.values()) if execution.went_wrong]


def marked_steps(run: Run) -> int:
    return sum(bool(run.marks.of(step.slug)) for step in run.runbook.steps)
