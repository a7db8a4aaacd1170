"""Testing a runbook for rot: its lint, and those of its checks that can run with nobody there."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from runsheets.engine import inputs
from runsheets.engine.applicability import NOT_APPLICABLE
from runsheets.engine.execution import Execution
from runsheets.engine.needs import carried_state_needed, inputs_read_by
from runsheets.engine.plan import Selection
from runsheets.engine.questions import Policy
from runsheets.engine.run import Run
from runsheets.errors import FetchError, RunError
from runsheets.runbook import Block, Finding, Runbook, Step, is_hidden
from runsheets.variable_names import mentioned

Outcome = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True)
class CheckResult:
    block: str
    outcome: Outcome
    detail: str = ""
    seconds: float = 0
    executions: Sequence[Execution] = field(default=(), repr=False)  # The last on each target.


@dataclass(frozen=True)
class RunbookTest:
    runbook: str
    problems: Sequence[str]  # From loading and lint.
    checks: Sequence[CheckResult] = ()
    run: Run | None = field(default=None, repr=False)  # None if nothing could be recorded.

    @property
    def outcome(self) -> Outcome:
        outcomes = {each.outcome for each in self.checks}
        if self.problems or "failed" in outcomes:
            return "failed"
        return "skipped" if outcomes == {"skipped"} else "passed"


class _Skip(Exception):
    """The check lacks something that only a real run has."""


def checks_of(runbook: Runbook) -> list[Block]:
    """Also those that cannot run, which must be listed as skipped and not be left unmentioned."""
    return [
        block
        for step in runbook.verify_documents
        if not step.declared_destructive
        for block in step.blocks
        if block.kind == "run" and not (block.interactive or block.adoption or is_hidden(block.disabled))
    ]


def problems_of(runbook: Runbook, findings: Sequence[Finding]) -> list[str]:
    """That the Ruby gem would read a runbook differently is no sign of rot."""
    return [*runbook.warnings, *(str(each) for each in findings if each.rule != "gem")]


def untested(runbook: Runbook, problems: Sequence[str], reason: str) -> RunbookTest:
    skipped = [CheckResult(block.id, "skipped", reason) for block in checks_of(runbook)]
    return RunbookTest(runbook.slug, problems, skipped)


def run_checks(run: Run) -> Iterator[CheckResult]:
    checks = checks_of(run.runbook)
    for block in checks:
        began = time.monotonic()
        outcome: Outcome = "failed"
        try:
            _prepare(run, block, checks)
            outcome, detail = _take(run, block)
        except _Skip as skip:
            outcome, detail = "skipped", str(skip)
            run.leave_out(block, detail)
        except FetchError as error:
            detail = str(error)
        latest = {each.target: each for each in run.executions.values() if each.block_id == block.id}
        if outcome == "failed" and not any(each.went_wrong for each in latest.values()):
            run.leave_out(block, detail, failed=True)  # Or the record would not show that it failed.
        yield CheckResult(block.id, outcome, detail, time.monotonic() - began, [*latest.values()])


def _take(run: Run, block: Block) -> tuple[Outcome, str]:
    plan = run.plan(Selection(checks=True, blocks=[block.id]))
    result = run.start_walk(plan, Policy(keep_going=True)).run_to_end()
    if result.outcome == "stopped":
        raise RunError(f"the test of {run.slug} was stopped")
    return ("passed", "") if result.ok else ("failed", result.detail.removeprefix(f"{block.id}: "))


def _prepare(run: Run, block: Block, checks: Sequence[Block]) -> None:
    """Nothing is fetched for a check that is then found to lack something else."""
    runbook = run.runbook
    step = runbook.documents[block.step]
    if not block.executable:
        raise _Skip(f"it cannot run: {block.blocked_reason}")
    if run.runbook.needs_approval(step):
        raise _Skip("its step needs approval")
    if needed := carried_state_needed(runbook, block, checks):
        raise _Skip(f"it needs carried state: {needed}")
    for name in (name for name in step.ask if name in run.unanswered):
        if inputs.value_of(runbook, run.values, name) is None:
            raise _Skip(f"its step asks for {name}")
        run.answer(name)
    _require_applicable(run, step)
    preview, read = run.preview(block), inputs_read_by(runbook, block)
    for name, giver in preview.awaited.items():
        raise _Skip(f"it needs {name}, which block {giver} captures")
    named = (name for name in (*preview.blank, *preview.values) if name in run.values)
    _fetch(run, [*read, *named], required=[*preview.blank, *preview.values])


def _require_applicable(run: Run, step: Step) -> None:
    """A value that is there and is not a number is left to the walk, which fails."""
    while True:
        found = run.applicability(step)
        lacking = [name for name, value in found.values.items() if value is None]
        defaults = [name for name in lacking if name in run.unanswered and run.values[name]]
        if not (wanted := [name for name in lacking if name in run.unfetched]) and not defaults:
            break
        for name in defaults:  # As an unattended run would have, at the step that asks.
            run.answer(name)
        _fetch(run, wanted, required=())
    if found.state == "not_applicable":
        raise _Skip(NOT_APPLICABLE + found.reason)
    if found.problem and lacking:
        raise _Skip(f"its condition needs {', '.join(lacking)}")


def _fetch(run: Run, names: Sequence[str], *, required: Sequence[str]) -> None:
    commands, due = inputs.to_fetch(run.runbook, run.values), run.to_fetch_for(names)
    needed = [*required, *mentioned(*(commands[name] for name in due))]
    for name in (name for name in needed if name in commands and name not in run.unfetched):
        if name not in inputs.optional_names(run.runbook):
            raise _Skip(f"it needs {name}, whose command needs an input that a step asks for")
    for name in (name for name in needed if name in run.values and name not in commands):
        if inputs.value_of(run.runbook, run.values, name) is None and run.variables.value(name) is None:
            raise _Skip(f"it needs the input {name}, which has no value")
    for name in due:
        if name in run.fetch_errors:  # Once is enough.
            raise FetchError(run.fetch_errors[name])
        run.fetch([name])
