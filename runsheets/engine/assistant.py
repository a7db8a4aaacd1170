"""What an assistant may do for a person, and what it must leave to them."""

from collections.abc import Mapping
from typing import Any

from runsheets.engine.identity import Operator
from runsheets.engine.plan import Plan, Selection
from runsheets.engine.questions import Policy
from runsheets.errors import PersonRequired
from runsheets.record.people import is_assistant
from runsheets.redact import asks_for_secret, is_secret
from runsheets.runbook import Block, Runbook

# To choose steps would be a way round a manual one.
IN_ORDER = Selection(rest=True)

# What a walk records as it goes, when nobody has been asked anything.
_ENTRIES = frozenset({"note", "step", "condition", "targets", "fetch", "fetch_failed", "inputs", "left_out"})


def require_person(by: Operator | None, action: str) -> None:
    if by and by.is_assistant:
        raise PersonRequired(f"only a person can {action}")


def require_may_write(entry: Mapping[str, Any], walked_step: str | None) -> None:
    """A new type of entry is closed to assistants until it is listed. Only their walk may mark a step."""
    if not is_assistant(entry.get("by")):
        return
    kind = entry["type"]
    if kind not in _ENTRIES or entry.get("override") or (kind == "inputs" and "fetched" not in entry):
        raise PersonRequired(f"only a person can add an entry of the type {kind} to the record")
    if "status" in entry and entry["step"] != walked_step:
        raise PersonRequired(f"only a person can mark step {entry['step']}")


def require_may_run(runbook: Runbook, block: Block, by: Operator) -> None:
    is_protected = runbook.environment and runbook.environment.protected
    needs_approval = runbook.needs_approval(runbook.documents[block.step])
    if is_protected or needs_approval or block.adoption or block.interactive or block.kind == "terminal":
        require_person(by, f"run block {block.id}")


def require_may_open(runbook: Runbook, given: Mapping[str, object], by: Operator | None) -> None:
    if runbook.blank:
        require_person(by, "open a run with no runbook")
    if runbook.environment and runbook.environment.protected:
        require_person(by, f"open a run in {runbook.environment.name}, which is protected")
    for name, value in given.items():
        if reason := withheld_input(runbook, name, str(value)):
            require_person(by, f"give {name}, which {reason}")


def withheld_input(runbook: Runbook, name: str, value: str = "") -> str | None:
    """Why an assistant may not give this input."""
    declared = next((each for each in runbook.inputs if each.name == name), None)
    if (declared and declared.secret) or asks_for_secret(name) or is_secret(name, value):
        return "is a secret"
    if name in runbook.asked:
        return "a step asks for"
    if declared and declared.fetch:
        return "is fetched"
    # Or a run in staging could be given production's host.
    if any(name in each.inputs for each in runbook.environments.values()):
        return "an environment sets"
    return None


def assistant_policy(plan: Plan, *, after_other_work: bool = False) -> Policy:
    """Whoever answers a question becomes the walk's operator, so a person starts each of these steps.

    `after_other_work` covers a failure, a stop and a rollback, which a new walk must not get round.
    """
    runbook, work = plan.runbook, [each.step for each in plan.steps if each.blocks]
    is_protected = runbook.environment and runbook.environment.protected
    guarded = [step for step in runbook.documents.values() if is_protected or runbook.needs_approval(step)]
    # A step that has a condition may never start, and then the next one is the first.
    first = next((index + 1 for index, step in enumerate(work) if not step.when), len(work))
    waiting = [*guarded, *work[: first * after_other_work]]
    return Policy(attended=True, follow_edits=True, wait_before={step.slug for step in waiting})
