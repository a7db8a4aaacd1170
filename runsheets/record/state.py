"""What a run's journal adds up to, and the one rule for how an execution, a step and the run went."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from runsheets import humanize
from runsheets.record.entries import Entry, Execute, Marked, Open, StepOutline
from runsheets.record.execution import ExecutionRecord
from runsheets.runbook import step_name

Result = Literal["running", "ok", "failed", "mismatch", "not_captured", "stopped", "unknown"]

WRONG: tuple[Result, ...] = ("failed", "mismatch", "not_captured")

_OUTCOME = ("state", "finished_at", "duration", "exit_status", "signal", "error")
WORDS = {
    "mismatch": "output not as expected",
    "not_captured": "value not captured",
    "unknown": "outcome unknown",
    "running": "running",
}
_CONCERNS: dict[Result, tuple[str, str | None]] = {
    "failed": ("unresolved failure", None),
    "mismatch": ("expect mismatch", "expect mismatches"),
    "not_captured": ("failed capture", None),
    "unknown": ("unknown outcome", None),
}


class RunState:
    """A live run applies each entry as it is written. A stored one starts from `run.json` and its journal."""

    def __init__(self, directory: Path, data: dict[str, Any], entries: Iterable[Entry] = ()) -> None:
        """`data` is `run.json`, which already counts `entries`."""
        self.dir, self.data = directory, data
        self.live = False  # Whether a process is still at work on the run.
        self.outline: list[StepOutline] = []  # Of the runbook as the run last read it.
        self.confirmed_by: dict[str, str] = {}  # Who ran each terminal block, by block id.
        self.executions = {
            each["id"]: ExecutionRecord(directory, each) for each in data.get("executions") or ()
        }
        self._latest: dict[str, dict[str | None, ExecutionRecord]] = {}
        self._blocks: dict[str, dict[str, None]] = {}  # The ids of those that were run or confirmed, by step.
        self._digests: dict[str, str] = {}  # Of the numbered steps, by slug.
        self._marks: dict[str, tuple[Marked, dict[str, str]]] = {}  # Each with `_digests` as it then was.
        for entry in entries:
            self._add_details(entry)
        for execution in self.executions.values():
            self._index(execution)
        for event in data.get("events") or ():
            if event["type"] == "ack":
                self._touch(event["step"], event["block"])

    @classmethod
    def opened(cls, directory: Path, entry: Open) -> "RunState":
        data: dict[str, Any] = _pick(entry, "runbook", "title", "id", "session") | {
            "kind": "run",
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
        return cls(directory, data, [entry])

    def apply(self, entry: Entry) -> None:
        """`steps` and `acks` are replaced, not changed, as another thread may be looping over them."""
        run = self.data
        if entry["type"] == "execute":
            self.executions[entry["execution"]] = ExecutionRecord(self.dir, data := _pending(entry))
            run["executions"].append(data)
        self._add_details(entry)  # First, or another thread could see a mismatch as a success.
        if entry["type"] == "execute":
            self._index(self.executions[entry["execution"]])
            event = _pick(entry, "type", "at", "step", "block", "execution")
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
            run["acks"] = run["acks"] | {entry["block"]: _pick(entry, "at", "step", "note")}
            run["events"].append(_pick(entry, "type", "block", "at", "step", "note"))
            self._touch(entry["step"], entry["block"])
        elif entry["type"] == "inputs":
            run["inputs"] = entry["inputs"]
            run["events"].append(_pick(entry, "type", "at", "inputs"))
        elif entry["type"] == "closed" or entry["type"] == "interrupted":
            run.update(status=entry["status"], finished_at=entry["at"], duration=entry["duration"])

    def follow(self, outline: list[StepOutline]) -> None:
        """Take up a version of the runbook."""
        self.outline = outline
        self._digests = {
            each["slug"]: each["digest"] for each in outline if each["position"] and "digest" in each
        }

    def _add_details(self, entry: Entry) -> None:
        """Note what the entry says that `run.json` has no key for."""
        if entry["type"] == "open" or entry["type"] == "version":
            self.follow(entry["outline"])
        elif entry["type"] == "step":
            self._marks[entry["step"]] = entry, self._digests
        elif entry["type"] == "ack" and "by" in entry:
            self.confirmed_by[entry["block"]] = entry["by"]["name"]
        elif execution := self.executions.get(str(entry.get("execution"))):
            details = execution.details
            if entry["type"] == "execute":
                details.fence, details.target = entry.get("fence"), entry.get("target")
            elif entry["type"] == "finished":
                details.matched, details.incomplete = entry["expect"], entry.get("incomplete", False)
                details.problem = entry.get("problem", details.problem)
            elif entry["type"] == "variables" and entry.get("forgotten") and "captured" not in entry:
                # The only sign of a failed capture in a journal that has no `problem`.
                details.problem = f"{entry['forgotten'][0]} was not captured"

    def _index(self, execution: ExecutionRecord) -> None:
        self._latest.setdefault(execution.block_id, {})[execution.details.target] = execution
        self._touch(execution.step, execution.block_id)

    def _touch(self, slug: str, block_id: str) -> None:
        self._blocks[slug] = self._blocks.get(slug, {}) | {block_id: None}

    def latest(self, block_id: str) -> Mapping[str | None, ExecutionRecord]:
        """A block's last execution on each target. The key None is this machine."""
        return self._latest.get(block_id, {})

    def latest_executions(self, slug: str | None = None) -> list[ExecutionRecord]:
        """The last execution of each block on each target, in the whole run or in one step."""
        blocks = list(self._latest if slug is None else self._blocks.get(slug, ()))
        return [execution for block_id in blocks for execution in list(self.latest(block_id).values())]

    def result(self, execution: ExecutionRecord) -> Result:
        if not execution.ended:
            return "running" if self.live else "unknown"
        if not execution.success:
            return "failed" if execution.failure else "stopped" if execution.state == "stopped" else "unknown"
        if execution.details.problem:
            return "not_captured"
        return "mismatch" if execution.details.matched is False else "ok"

    def went_wrong(self, execution: ExecutionRecord) -> bool:
        return self.result(execution) in WRONG

    def outcome(self, execution: ExecutionRecord) -> str:
        """The result in words, with the exit status or the error."""
        return humanize.clip(WORDS.get(self.result(execution), execution.verdict))

    def failures(self, slug: str | None = None) -> list[ExecutionRecord]:
        """The latest executions that went wrong, in the whole run or in one step."""
        return list(filter(self.went_wrong, self.latest_executions(slug)))

    def mark(self, slug: str) -> str | None:
        """A step's mark, unless an edit gave its slug to another step. A reworded step keeps its mark."""
        then, now = self._marks[slug][1] if slug in self._marks else {}, self._digests
        marked, holder = then.get(slug), now.get(slug)
        displaced = (
            marked and holder and marked != holder and (holder in then.values() or marked in now.values())
        )
        return None if displaced else (self.data.get("steps") or {}).get(slug)

    def mark_entry(self, slug: str) -> Marked | None:
        return self._marks[slug][0] if slug in self._marks and self.mark(slug) else None

    def orphaned_marks(self) -> dict[str, str]:
        """The marks of steps that an edit has renumbered or removed, unless they have been marked again."""
        placed = {step_name(slug) for slug in self._digests if self.mark(slug)}
        marks = self.data["steps"].items()
        return {slug: mark for slug, mark in marks if not self.mark(slug) or step_name(slug) not in placed}

    def step_state(self, slug: str) -> str:
        """The step's mark if it has one; else failed, ran or untouched."""
        if mark := self.mark(slug):
            return mark
        if any(not execution.details.retrying for execution in self.failures(slug)):
            return "failed"
        return "ran" if slug in self._blocks else "untouched"

    def results(self) -> Counter[Result]:
        """How many blocks last ended in each way."""
        return Counter(map(self.result, self.latest_executions()))

    @property
    def troubled(self) -> bool:
        """Whether any block last went wrong, or ended unseen."""
        return not _CONCERNS.keys().isdisjoint(self.results())

    def concerns(self) -> list[str]:
        """What the status `completed` alone would hide."""
        results = self.results()
        counts = [(results[result], *nouns) for result, nouns in _CONCERNS.items()]
        counts.append(([*(self.data.get("steps") or {}).values()].count("skipped"), "skipped step", None))
        return [humanize.count(*each) for each in counts if each[0]]


def _pick(entry: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: entry[key] for key in keys if entry.get(key) is not None}


def _pending(entry: Execute) -> dict[str, Any]:
    return {
        "id": entry["execution"],
        "block_id": entry["block"],
        **_pick(entry, "step", "command", "background"),
        "state": "pending",
        **dict.fromkeys(("pid", "started_at", "finished_at", "duration", "exit_status", "signal", "error")),
        **_pick(entry, "cmd", "log"),
    }
