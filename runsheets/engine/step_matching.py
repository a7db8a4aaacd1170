"""The steps of an earlier run: how far each got, and which it is in a runbook that may have changed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from runsheets.record.entries import Entry, Open, StepOutline
from runsheets.record.execution import ExecutionRecord
from runsheets.record.gem import Event
from runsheets.record.run import RunRecord
from runsheets.runbook import LANDING, ROLES, Block, Step, step_name

_Reading = TypeVar("_Reading")


@dataclass(eq=False)
class PastStep:
    """Its blocks go by their numbers within it, since an edit during the run may have changed its slug."""

    slug: str
    title: str | None = None  # The gem records neither titles nor digests,
    digests: dict[str, str] | None = None
    code: dict[str, str | None] = field(default_factory=dict)  # so its steps go by slug and by this.
    mark: str | None = None
    decision_reason: str | None = None
    latest: dict[str, ExecutionRecord] = field(default_factory=dict)
    block_ids: set[str] = field(default_factory=set)  # Of those that ran, or were due to run again.

    def has_title(self, step: Step) -> bool:
        if LANDING in (self.slug, step.slug):
            return self.slug == step.slug
        return step.title == self.title if self.title is not None else step.name == step_name(self.slug)

    def has_code(self, step: Step) -> bool:
        """The same blocks, and at least one."""
        return bool(self.digests or self.code) and self._same_code(step)

    def is_same(self, step: Step) -> bool:
        return self.has_title(step) and self._same_code(step)

    def _same_code(self, step: Step) -> bool:
        if self.digests is not None:
            return list(self.digests.values()) == [block.digest for block in step.blocks]
        now = {block_number(block.id): block.fence for block in step.blocks if block.executable}
        return not self.code or now == self.code

    def why_undecided(self, step: Step) -> str | None:
        """Why nobody but the operator can say whether this step is to be done again."""
        # Even in a step that was marked done meanwhile: nobody saw how the block ended.
        for cut in (each for each in self.latest.values() if not (each.ended or each.background)):
            return f"block {cut.block_id} was running when the process died, so its outcome is unknown"
        if self.decision_reason:
            return self.decision_reason
        if self.mark == "done" and not self._same_code(step):
            return "its code has changed since it was done"
        if self.mark == "done" and not self.has_title(step):
            return f"its code was run under another title, in step {self.slug}"
        return None

    def block_ids_now(self, step: Step) -> dict[str, str]:
        now = {block_number(block.id): block.id for block in step.blocks}
        return {then: now[block_number(then)] for then in self.block_ids if block_number(then) in now}


def block_number(block_id: str) -> str:
    return block_id.rpartition("-")[2]


def pair(
    readings: Mapping[str, _Reading], pasts: Sequence[PastStep], *tests: Callable[[PastStep, _Reading], bool]
) -> dict[str, PastStep]:
    """The past of each step that has one, by slug. Each test matches, in order, what the last one left."""
    pairs, left = {}, list(pasts)
    for same in tests:
        for slug, reading in readings.items():
            if slug not in pairs and (past := next((each for each in left if same(each, reading)), None)):
                pairs[slug] = past
                left.remove(past)
    return pairs


Timeline = tuple[list[PastStep], list[tuple[Event, PastStep]]]  # The steps, and each action with its step.


def past_steps(record: RunRecord, entries: list[Entry], preamble: Step) -> list[PastStep]:
    steps, actions = (
        _from_journal(first, entries)
        if entries and (first := entries[0])["type"] == "open"
        else _from_gem(record)
    )
    for past in steps:
        if past.slug == LANDING and _got_through(record, preamble, past):  # Nobody marks a preamble.
            past.mark = "done"
    marked_as: dict[PastStep, str] = {}
    for action, past in actions:
        if action["type"] == "step":
            past.mark, past.decision_reason, marked_as[past] = action["status"], None, action["step"]
        elif past.slug == "rollback":
            for undone in (each for each in steps if each.mark == "done"):
                undone.decision_reason = "the rollback ran after it was done"
        elif action["type"] == "execute" and (execution := record.execution(action["execution"])):
            past.latest[block_number(execution.block_id)] = execution
            past.block_ids.add(execution.block_id)
            if marked_as.get(past, execution.step) != execution.step:  # Where it stood unmarked.
                past.decision_reason = f"it was marked {past.mark}, and then moved and run again"
    return [past for past in steps if past.slug not in ROLES]


def _got_through(record: RunRecord, preamble: Step, past: PastStep) -> bool:
    def held(block: Block) -> bool:
        execution = record.state.latest(block.id).get(None)
        if execution is None:
            return block.id in record.acks
        return execution.background or record.state.result(execution) == "ok"

    # A block that was added since makes it a finished step that has changed, not an unfinished one.
    known = (
        block for block in preamble.blocks if past.digests is None or block_number(block.id) in past.digests
    )
    work = [block for block in known if block.executable or block.kind == "terminal"]
    return bool(work) and all(map(held, work))


def _from_journal(opening: Open, entries: list[Entry]) -> Timeline:
    versions = {
        entry["version"]: entry["outline"]
        for entry in entries
        if entry["type"] == "open" or entry["type"] == "version"
    }
    version = opening["version"]
    readings, by_slug = _readings(versions[version]), _readings(versions[version])
    _inherit(opening, entries, by_slug)
    steps, actions = list(by_slug.values()), list[tuple[Event, PastStep]]()
    acts: list[Event] = [entry for entry in entries if entry["type"] in ("execute", "ack", "step")]
    for entry in acts:
        if entry["version"] != version:  # The runbook was edited, and its steps may have moved.
            readings = _readings(versions[version := entry["version"]])
            by_slug = pair(readings, steps, _reads_alike, _titled_alike, _coded_alike)
        reading = readings[entry["step"]]
        past = by_slug.setdefault(reading.slug, PastStep(reading.slug))
        if past.title is None:
            steps.append(past)
        past.slug, past.title, past.digests = reading.slug, reading.title, dict(reading.digests or {})
        actions.append((entry, past))
    for entry, past in actions:
        # A block edited between its run and the step's mark was done as it read before.
        if "block" in entry and past.digests and block_number(entry["block"]) in past.digests:
            past.digests[block_number(entry["block"])] = entry["digest"]
    return steps, actions


def _readings(outline: list[StepOutline]) -> dict[str, PastStep]:
    return {
        step["slug"]: PastStep(
            step["slug"],
            step["title"] if step["position"] else f"({step['slug']})",
            {block_number(block_id): digest for block_id, digest in step["blocks"].items()},
        )
        for step in outline
    }


def _titled_alike(past: PastStep, reading: PastStep) -> bool:
    return past.title == reading.title


def _coded_alike(past: PastStep, reading: PastStep) -> bool:
    return bool(past.digests) and past.digests == reading.digests


def _reads_alike(past: PastStep, reading: PastStep) -> bool:
    return past.title == reading.title and past.digests == reading.digests


def _inherit(opening: Open, entries: list[Entry], steps: Mapping[str, PastStep]) -> None:
    """What a resumed run took over: its first entry has it all, in case it died before making its marks."""
    decided = {entry["step"] for entry in entries if entry["type"] == "decision"}
    for slug in opening.get("carried", ()):
        steps[slug].mark = "skipped" if slug in opening.get("skipped", ()) else "done"
    for slug, reason in opening.get("undecided", {}).items():
        steps[slug].decision_reason = None if slug in decided else reason
    for block_id in opening.get("ran_before", ()):
        steps[block_id.rpartition("-")[0]].block_ids.add(block_id)


def _from_gem(record: RunRecord) -> Timeline:
    events = [event for event in record.events if event["type"] in ("execute", "ack", "step")]
    steps = {event["step"]: PastStep(event["step"]) for event in events}
    for execution in record.state.latest_executions():
        steps.setdefault(execution.step, PastStep(execution.step)).code[block_number(execution.block_id)] = (
            execution.code()
        )
    return list(steps.values()), [(event, steps[event["step"]]) for event in events]
