"""Inputs as a form shows them, and as they come back from it. A secret's field is always empty."""

from collections.abc import Mapping
from dataclasses import dataclass

from runsheets.errors import Error
from runsheets.runbook.model import Input, Runbook
from runsheets.session.resume import Resumption, plan_resumption
from runsheets.session.session import Session
from runsheets.web.view import View


@dataclass(frozen=True)
class Field:
    input: Input
    shown: str
    has_value: bool


def fields(session: Session, runbook: Runbook, values: Mapping[str, str]) -> list[Field]:
    return [
        Field(each, "" if each.secret else session.redact(value), bool(value))
        for each in runbook.inputs
        for value in [values.get(each.name, "")]
    ]


def typed(session: Session, given: Mapping[str, str], values: Mapping[str, str]) -> dict[str, str]:
    """A value that was shown redacted, and comes back untouched, still means the value itself."""
    return {
        name: values[name] if name in values and text == session.redact(values[name]) else text
        for name, text in given.items()
    }


def resumption(view: View, runbook: Runbook) -> Resumption | None:
    last = None if view.run else view.past.last_worked
    if last is None or last.status == "completed" or (record := last.load()) is None:
        return None
    try:
        return plan_resumption(view.desk.settings.runs_dir, runbook, record)
    except Error:
        return None


def for_starting(view: View, session: Session, runbook: Runbook) -> dict[str, object]:
    """What the template needs to offer Start, Resume, or a change of inputs."""
    plan = resumption(view, runbook)
    values = view.run.values if view.run else session.starting_values(runbook)
    resumed = fields(session, runbook, session.starting_values(runbook, plan.inputs)) if plan else []
    return {"fields": fields(session, runbook, values), "plan": plan, "resumed_fields": resumed}
