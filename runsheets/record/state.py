"""What a run's journal adds up to: `run.json`, and how each execution, each step and the run went."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from runsheets import humanize
from runsheets.record import gem
from runsheets.record.entries import Ack, Entry, Execute, Open, StepOutline
from runsheets.record.execution import ExecutionRecord
from runsheets.record.grid import Grid, grids_of
from runsheets.record.people import Approval, author_of
from runsheets.record.tracked import (
    WRONG,
    Attempt,
    Result,
    TrackedBlock,
    TrackedRun,
    TrackedStep,
    outcome_of,
    result_of,
)
from runsheets.record.tracker import Tracker
from runsheets.record.verdict import Verdict, verdict_of
from runsheets.runbook import LANDING

_OUTCOME = ("state", "finished_at", "duration", "exit_status", "signal", "error")
_CONCERNS: dict[Result, tuple[str, str | None]] = {
    "failed": ("unresolved failure", None),
    "mismatch": ("expect mismatch", "expect mismatches"),
    "not_captured": ("failed capture", None),
    "unreachable": ("unreachable target", None),
    "lost": ("lost target", None),
    "unknown": ("unknown outcome", None),
}


class RunState:
    """A live run applies each entry as it is written. A stored one starts from `run.json` and its journal."""

    def __init__(
        self, directory: Path, data: dict[str, Any], entries: Sequence[Entry], tracker: Tracker | None = None
    ) -> None:
        """`data` is `run.json`, which already counts `entries`. `tracker` has any runs that it resumes."""
        self.dir, self.data = directory, data
        self.tracker = tracker or Tracker()
        self.run = self.tracker.run = TrackedRun(data["id"])
        self.outline: list[StepOutline] = []  # Of the runbook as the run last read it.
        self.environment: str | None = None
        self.actors: dict[tuple[str, str], str] = {}  # By the time and type of an event of `run.json`.
        self.overrides: list[str] = []  # The inputs that last differed from the environment's.
        self.executions = {
            each["id"]: ExecutionRecord(directory, each) for each in data.get("executions") or ()
        }
        for entry in entries:
            self._add_details(entry)
        for event in entries or gem.as_entries(data):
            self.tracker.apply(event, self.executions)

    @classmethod
    def opened(cls, directory: Path, entry: Open, tracker: Tracker | None = None) -> "RunState":
        data: dict[str, Any] = _pick(entry, "runbook", "title", "id", "session") | {
            "kind": "verify" if entry.get("test") else "run",  # The gem's word for a run of checks alone.
            "status": "running",
            "started_at": entry["at"],
            "finished_at": None,
            "duration": 0.0,
            "inputs": entry["inputs"],
            "steps": {},
            "acks": {},
            "events": [],
            "executions": [],
        }
        return cls(directory, data, [entry], tracker)

    def apply(self, entry: Entry) -> None:
        """`steps` and `acks` are replaced, not changed, as another thread may be looping over them."""
        run = self.data
        if entry["type"] == "execute":
            self.executions[entry["execution"]] = ExecutionRecord(self.dir, data := _pending(entry))
            run["executions"].append(data)
        self._add_details(entry)  # First, or another thread could see a mismatch as a success.
        self.tracker.apply(entry, self.executions)
        if entry["type"] == "execute":
            event = _pick(entry, "type", "at", "step", "block", "execution") | {"block": _gem_id(entry)}
            run["events"].append(event | {"confirmed": True} if entry.get("confirmed") else event)
        elif entry["type"] == "started":
            started = {"state": "running", "pid": entry["pid"], "started_at": entry["at"]}
            self.executions[entry["execution"]].data.update(started)
        elif entry["type"] == "finished":
            self.executions[entry["execution"]].data.update({key: entry.get(key) for key in _OUTCOME})
        elif entry["type"] == "step":
            run["steps"] = run["steps"] | {entry["step"]: entry["status"]}
            run["events"].append(_pick(entry, "type", "at", "step", "status", "note"))
        elif entry["type"] == "ack":
            run["acks"] = run["acks"] | {_gem_id(entry): _pick(entry, "at", "step", "note")}
            run["events"].append(
                _pick(entry, "type", "block", "at", "step", "note") | {"block": _gem_id(entry)}
            )
        elif entry["type"] == "inputs":
            run["inputs"] = entry["inputs"]
            run["events"].append(_pick(entry, "type", "at", "inputs"))
        elif entry["type"] == "closed" or entry["type"] == "interrupted":
            run.update(status=entry["status"], finished_at=entry["at"], duration=entry["duration"])

    def _add_details(self, entry: Entry) -> None:
        """Note what the entry says that `run.json` has no key for."""
        if entry["type"] in ("step", "ack", "inputs") and "by" in entry:
            self.actors[entry["at"], entry["type"]] = author_of(entry["by"])
        if entry["type"] == "open":
            self.environment = entry.get("environment")
        if entry["type"] == "open" or entry["type"] == "inputs":
            self.overrides = entry.get("overrides", [])
        if entry["type"] == "open" or entry["type"] == "version":
            self.outline = entry["outline"]
        elif execution := self.executions.get(str(entry.get("execution"))):
            details = execution.details
            if entry["type"] == "execute":
                details.fence, details.target = entry.get("fence"), entry.get("target")
                details.block = entry["block"] if details.target else None
                details.filled, details.unplanned = entry.get("filled", {}), entry.get("unplanned", False)
                details.by = author_of(entry["by"]) if "by" in entry else None
                details.unedited = entry.get("unedited")
            elif entry["type"] == "finished":
                details.matched, details.incomplete = entry["expect"], entry.get("incomplete", False)
                details.problem, details.reach = entry.get("problem", details.problem), entry.get("reach")
                details.omitted, details.sha256 = entry.get("omitted", 0), entry["sha256"]
            elif entry["type"] == "variables" and entry.get("forgotten") and "captured" not in entry:
                # The only sign of a failed capture in a journal that has no `problem`.
                details.problem = f"{entry['forgotten'][0]} was not captured"

    def attempts(self, block_id: str) -> Sequence[Attempt]:
        """All that was done with a block, under whatever id, in this run and in those that it resumes."""
        return block.attempts if (block := self.tracker.blocks.get(block_id)) else ()

    def latest(self, block_id: str) -> Mapping[str | None, ExecutionRecord]:
        """A block's last execution in this run, on each target. The key None is this machine."""
        return self._latest(self.attempts(block_id))

    def _latest(self, attempts: Sequence[Attempt]) -> dict[str | None, ExecutionRecord]:
        return {each.target: each.execution for each in attempts if each.execution and each.run is self.run}

    def confirmation(self, block_id: str) -> Attempt | None:
        """The last time in this run that the operator said they had run a terminal block."""
        confirmed = (each for each in reversed(self.attempts(block_id)) if not each.execution)
        return next((each for each in confirmed if each.run is self.run), None)

    def out_of_date(self, execution: ExecutionRecord) -> str | None:
        """Why an execution says nothing of its block as that would run now."""
        return self.tracker.out_of_date(self.tracker.attempts[execution.id])

    def _blocks(self, slug: str | None) -> list[TrackedBlock]:
        if slug is None:
            return [block for step in self.tracker.all_steps for block in step.all_blocks]
        return step.all_blocks if (step := self.tracker.steps.get(slug)) else []

    def latest_executions(self, slug: str | None = None) -> list[ExecutionRecord]:
        """The last execution of each block on each target, in the whole run or in one step."""
        return [each for block in self._blocks(slug) for each in self._latest(block.attempts).values()]

    def result(self, execution: ExecutionRecord) -> Result:
        return result_of(execution, live=self.run.live and execution.id in self.executions)

    def went_wrong(self, execution: ExecutionRecord) -> bool:
        return self.result(execution) in WRONG

    def outcome(self, execution: ExecutionRecord) -> str:
        """The result in words, with the exit status or the error."""
        return outcome_of(execution, live=self.run.live and execution.id in self.executions)

    def unresolved(self, slug: str | None = None) -> list[Attempt]:
        """The failures that no later pass has cleared, also those of the runs that this one resumes."""
        return [each for block in self._blocks(slug) for each in block.failures()]

    def failures(self, slug: str | None = None) -> list[ExecutionRecord]:
        """This run's own unresolved failures, in the whole run or in one step."""
        return [each.execution for each in self.unresolved(slug) if each.execution and each.run is self.run]

    def mark(self, slug: str) -> str | None:
        """A numbered step's mark, under whatever slug it was made."""
        step = self.tracker.steps.get(slug)
        return step.mark.status if step and step.numbered and step.mark else None

    def mark_entry(self, slug: str) -> gem.Event | None:
        step = self.tracker.steps.get(slug)
        return step.mark.entry if step and step.numbered and step.mark else None

    def inapplicable(self, slug: str) -> gem.Event | None:
        """The `condition` and its `values`, if the step is marked as one that did not apply."""
        step = self.tracker.steps.get(slug)
        return step.mark.when if step and step.mark else None

    def stale(self, slug: str) -> str | None:
        """Why a step's mark says nothing of the step as it would run now."""
        step = self.tracker.steps.get(slug)
        return self.tracker.stale(step) if step and (step.numbered or slug == LANDING) else None

    def doubts(self, slug: str) -> dict[str, str]:
        """The blocks of a step that have not passed, by id, each with a word or two on why."""
        step = self.tracker.steps.get(slug)
        return {block.id: doubt for block, doubt in self.tracker.doubts(step).items()} if step else {}

    def grids(self, slug: str) -> list[Grid]:
        """How far each target of a step has got. There is a grid for each set that the step uses."""
        return grids_of(self.tracker, step) if (step := self.tracker.steps.get(slug)) else []

    def orphaned_marks(self) -> dict[str, str]:
        """The marks of steps that an edit has removed."""
        return {
            step.slug: step.mark.status for step in self.tracker.all_steps if step.mark and not step.present
        }

    def step_state(self, slug: str) -> str:
        return self.state_of(step) if (step := self.tracker.steps.get(slug)) else "untouched"

    def state_of(self, step: TrackedStep) -> str:
        """The step's mark if it has one; else failed, ran or untouched."""
        if step.numbered and step.mark:
            return step.mark.status
        if any(each.execution and not each.execution.details.retrying for each in step.failures()):
            return "failed"
        return "ran" if step.last else "untouched"

    @property
    def approvals(self) -> list[Approval]:
        """This run's own. One that was given to an earlier run counts for nothing in this one."""
        return [each for each in self.tracker.people.approvals if each.run is self.run]

    @property
    def handovers(self) -> list[gem.Event]:
        return self.tracker.people.handovers

    @property
    def commands(self) -> list[TrackedBlock]:
        """The unplanned commands, of this run and of those that it resumes."""
        return self.tracker.unplanned.blocks

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.tracker, self.data["status"])

    def results(self) -> Counter[Result]:
        """How many blocks last ended in each way."""
        return Counter(map(self.result, self.latest_executions()))

    def concerns(self) -> list[str]:
        """Counts of what went wrong in this run alone."""
        results = Counter(map(self.result, self.failures()))
        latest = self.results()
        results["lost"], results["unknown"] = latest["lost"], latest["unknown"]
        counts = [(results[result], *nouns) for result, nouns in _CONCERNS.items()]
        marks = (self.data.get("steps") or {}).items()
        skipped = sum(mark == "skipped" and not self.inapplicable(slug) for slug, mark in marks)
        counts.append((skipped, "skipped step", None))
        return [humanize.count(*each) for each in counts if each[0]]


def _pick(entry: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: entry[key] for key in keys if entry.get(key) is not None}


def _gem_id(entry: Execute | Ack) -> str:
    """The gem goes by a block's last execution, and so would take the last target for them all."""
    return f"{entry['block']}@{entry['target']}" if "target" in entry else entry["block"]


def _pending(entry: Execute) -> dict[str, Any]:
    return {
        "id": entry["execution"],
        "block_id": _gem_id(entry),
        **_pick(entry, "step", "command", "background"),
        "state": "pending",
        **dict.fromkeys(("pid", "started_at", "finished_at", "duration", "exit_status", "signal", "error")),
        **_pick(entry, "cmd", "log"),
    }
