"""What an approval covers, and the request that shows it to the approver."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from runsheets import clock, humanize
from runsheets.engine import launch
from runsheets.engine.branches import Branches
from runsheets.errors import RunError
from runsheets.process import ShellState
from runsheets.record.approval_shapes import ApprovalRequest, CoveredBlock
from runsheets.record.messages import approvers_sha256
from runsheets.record.outline import words_in
from runsheets.redact import Secrets
from runsheets.runbook import Block, Step
from runsheets.targets import TargetList


@dataclass(frozen=True)
class Covered:
    """It holds secrets, so that a change of one is noticed too. It stays in memory."""

    code: Sequence[tuple[object, ...]]
    rules: tuple[object, ...]
    values: Mapping[str, str] = field(repr=False)
    captured: Mapping[str, str] = field(repr=False)
    shell: ShellState = field(repr=False)
    targets: dict[str, TargetList | None]

    def change_since(self, then: "Covered") -> str | None:
        if self.code != then.code:
            return "the step has been edited"
        if self.rules != then.rules:
            return "the runbook's rules of approval have been edited"
        for now, before in ((self.values, then.values), (self.captured, then.captured)):
            if names := [name for name in {**before, **now} if now.get(name) != before.get(name)]:
                return f"{humanize.some(names, 5)} {'have' if len(names) > 1 else 'has'} changed"
        if self.shell != then.shell:
            return "the carried state has changed"
        return "its targets have changed" if self.targets != then.targets else None

    def as_started(self, then: "Covered", step: Step, *, rolling: bool) -> "Covered":
        """Without the changes that must not leave a step, and so a fleet, half done."""
        targets = {
            text: before if _is_within(now, before := then.targets.get(text)) else now
            for text, now in self.targets.items()
        }
        if not rolling:
            return replace(self, targets=targets)
        read = {word for block in step.actions for word in words_in(block.code)}
        captured = {name: value for name, value in then.captured.items() if name not in read}
        captured |= {name: value for name, value in self.captured.items() if name in read}
        return replace(self, targets=targets, captured=captured)


def _is_within(now: TargetList | None, then: TargetList | None) -> bool:
    if now is None or then is None or now["pins"] != then["pins"]:
        return False
    return set(now["names"]) <= set(then["names"]) and all(
        now["hosts"].get(name) == then["hosts"].get(name) for name in now["names"]
    )


def covered(run: Branches, step: Step) -> Covered:
    runbook, variables = run.runbook, run.variables
    code = [
        (each.id, runbook.fingerprint(each), launch.timeout_of(runbook, each), each.attempts, each.retry_for)
        for each in step.actions
    ]
    targets = {each.on.text: _within_limit(run, run.resolved(each.on)) for each in step.actions if each.on}
    rules = runbook.approvers, runbook.approval_expires
    return Covered(code, rules, run.values, variables.captured, variables.shell, targets)


def _within_limit(run: Branches, found: TargetList | None) -> TargetList | None:
    if found is None:
        return None
    names = list(filter(run.state.tracker.is_within_limit, found["names"]))
    hosts = {name: found["hosts"][name] for name in names if name in found["hosts"]}
    return {"names": names, "pins": found["pins"], "hosts": hosts}


def require_values(run: Branches, step: Step) -> None:
    """An approver must see every value, but for those that the step itself will capture."""
    own = {each.id for each in step.actions}
    for block in (each for each in step.actions if each.executable):
        preview = run.preview(block)
        for name in [name for name, giver in preview.awaited.items() if giver in own]:
            if block.on and name in block.on.variables:
                raise RunError(
                    f"the targets of step {step.slug} must be known before it is approved, and it captures "
                    f"{name} itself; capture that in an earlier step"
                )
            del preview.awaited[name]
        preview.refuse_if_unready()


def make_request(
    run: Branches, step: Step, now: Covered, secrets: Secrets, *, name: str, note: str
) -> ApprovalRequest:
    runbook, opening, remembered = run.runbook, run.opening, run.variables.describe()
    values = {key: value for key, value in run.shown_inputs.items() if key not in run.unanswered}
    values |= remembered["captured"] | {key: value or "" for key, value in remembered["variables"].items()}
    functions = run.variables.shell.functions.items()
    values |= {f"{key}()": run.variables.shown(f"{key}()", text) for key, text in functions if text}
    batch, failures = step.batch, step.max_failures
    rolling = f"batch {batch.number}{'%' * batch.is_percentage}"
    rolling += f", max_failures {failures.number}{'%' * failures.is_percentage}"
    return {
        "type": "request",
        "id": os.urandom(8).hex(),
        "at": clock.stamp(),
        "run": f"{run.slug}/{run.record.id}",
        "title": runbook.title,
        "step": step.slug,
        "step_title": step.title,
        "environment": run.environment,
        "host": opening["host"],
        "name": name,
        "why": secrets.redact(opening["why"]),
        "note": note,
        "blast_radius": runbook.blast_radius,
        "blocks": [_block(run, each, secrets) for each in step.actions],
        "values": values,
        "targets": {text: found for text, found in now.targets.items() if found},
        "rolling": rolling if now.targets else "",
        "operators": list(dict.fromkeys([*run.state.tracker.people.operators, name])),
        "expires": runbook.approval_expires,
        "approvers": approvers_sha256(runbook.approvers.text) if runbook.approvers else None,
    }


def _block(run: Branches, block: Block, secrets: Secrets) -> CoveredBlock:
    return {
        "id": block.id,
        "label": block.label,
        "code": secrets.redact(block.code),
        "sha256": hashlib.sha256(block.code.encode(errors="surrogateescape")).hexdigest(),
        "command": list(map(secrets.redact, block.command)),
        "cwd": run.preview(block).cwd,
        "on": block.on.text if block.on else None,
        "local": bool(block.on) and not block.is_remote,
        "sudo": block.on.sudo if block.on and block.is_remote else None,
        "bound": launch.recorded_bindings(run.runbook, block, run.values, run.variables, "$TARGET"),
    }
