"""The steps of an earlier run, as they read then and as far as they got."""

from __future__ import annotations

import re
from dataclasses import dataclass

from runsheets.record.journal import Entry
from runsheets.record.run_record import RunRecord
from runsheets.runbook.model import Block, Step, step_name

PREAMBLE = "runbook"


@dataclass
class PastStep:
    slug: str
    title: str | None = None  # The gem records neither titles nor digests,
    digests: dict[str, str] | None = None
    code: dict[str, str | None] | None = None  # so its runs are known by slug and by the code that ran.
    mark: str | None = None
    worry: str | None = None

    def has_title(self, step: Step) -> bool:
        if PREAMBLE in (self.slug, step.slug):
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
        now = {_index(block.id): block.fence for block in step.blocks if block.executable}
        return not self.code or now == {_index(block_id): code for block_id, code in self.code.items()}

    def doubt(self, step: Step) -> str | None:
        """Why nobody but the operator can say whether this step is to be done again."""
        if self.worry:
            return self.worry
        if self.mark == "done" and not self._same_code(step):
            return "its code has changed since it was done"
        if self.mark == "done" and not self.has_title(step):
            return f"its code was run under another title, in step {self.slug}"
        return None

    def block_ids_now(self, step: Step) -> dict[str, str]:
        return {f"{self.slug}-{_index(block.id)}": block.id for block in step.blocks}


def _index(block_id: str) -> str:
    return re.sub(r"^.*-", "", block_id)


def past_steps(record: RunRecord, entries: list[Entry], preamble: Step) -> list[PastStep]:
    steps = _from_journal(entries) if entries else _from_gem(record)
    if PREAMBLE in steps and _got_through(record, preamble):  # Nobody marks a preamble.
        steps[PREAMBLE].mark = "done"
    for event in record.events:
        if event["type"] == "step" and (past := steps.get(event["step"])):
            past.mark, past.worry = event["status"], None
        elif event["type"] in ("execute", "ack") and event["step"] == "rollback":
            for undone in (each for each in steps.values() if each.mark == "done"):
                undone.worry = "the rollback ran after it was done"
    for block_id, execution in record.latest_executions().items():
        # Even in a step that was marked done meanwhile: nobody saw how the block ended.
        if not (execution.ended or execution.background) and (past := steps.get(execution.step)):
            past.worry = f"block {block_id} was running when the process died, so its outcome is unknown"
    steps.pop("rollback", None)
    steps.pop("verify", None)
    return list(steps.values())


def _got_through(record: RunRecord, step: Step) -> bool:
    latest = record.latest_executions()

    def held(block: Block) -> bool:
        execution = latest.get(block.id)
        if execution is None:
            return block.id in record.acks
        return execution.background or (execution.success and not record.went_wrong(execution))

    work = [block for block in step.blocks if block.executable or block.kind == "terminal"]
    return bool(work) and all(map(held, work))


def _from_journal(entries: list[Entry]) -> dict[str, PastStep]:
    opening = entries[0]
    outlines = {
        entry["version"]: {step["slug"]: step for step in entry["outline"]}
        for entry in entries
        if entry["type"] in ("open", "version")
    }

    def as_it_read(slug: str, version: str) -> PastStep:
        outline = outlines[version][slug]
        return PastStep(slug, outline["title"], dict(outline["blocks"]))

    steps = {slug: as_it_read(slug, opening["version"]) for slug in outlines[opening["version"]]}
    undecided, ran = dict(opening.get("undecided", {})), {}
    for entry in entries:
        if entry["type"] in ("execute", "ack", "step"):
            steps[entry["step"]] = as_it_read(entry["step"], entry["version"])
        if entry["type"] in ("execute", "ack"):
            ran[entry["block"]] = entry["digest"]
        elif entry["type"] == "decision":
            undecided.pop(entry["step"], None)
    for past in steps.values():
        # A block edited between its run and the step's mark was done as it read before.
        past.digests = {block: ran.get(block, digest) for block, digest in (past.digests or {}).items()}
        past.worry = undecided.get(past.slug)
    if PREAMBLE in opening.get("carried", ()):
        steps[PREAMBLE].mark = "done"
    return steps


def _from_gem(record: RunRecord) -> dict[str, PastStep]:
    steps = {event["step"]: PastStep(event["step"], code={}) for event in record.events if event.get("step")}
    for block_id, execution in record.latest_executions().items():
        past = steps.setdefault(execution.step, PastStep(execution.step))
        past.code = (past.code or {}) | {block_id: execution.code()}
    return steps
