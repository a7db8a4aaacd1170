"""Choosing an environment. A runbook that has been given one, by `in_environment`, has had it named."""

from collections.abc import Mapping

from runsheets.errors import InputError, RunError
from runsheets.record.run import RunRecord
from runsheets.runbook import Runbook


def choose_environment(runbook: Runbook, name: str | None, typed: str = "") -> Runbook:
    """For a choice from a list. A slip of the hand must not be enough to pick a protected one."""
    chosen = runbook.in_environment(name or None)
    if chosen.environment and chosen.environment.protected and typed.strip() != chosen.environment.name:
        raise InputError(f"{chosen.environment.name} is protected; type its name to go on")
    return chosen


def environment_to_resume(runbook: Runbook, record: RunRecord | None, name: str | None) -> Runbook:
    """A run that is named says which environment it is in. A protected one must be named as well."""
    if name or runbook.environment or not (record and record.environment):
        return runbook.in_environment(name)
    chosen = runbook.in_environment(record.environment)
    if chosen.environment and chosen.environment.protected:
        raise RunError(f"run {record.id} is in {record.environment}, which is protected; name it to go on")
    return chosen


def overrides(runbook: Runbook, values: Mapping[str, str]) -> list[str]:
    """The inputs whose values are not those that the environment gives them."""
    given = runbook.environment.inputs if runbook.environment else {}
    names = (
        each.name for each in runbook.inputs if each.name in given and (given[each.name] or each.optional)
    )
    return [name for name in names if values.get(name, given[name]) != given[name]]


def describe_environment(name: str | None) -> str:
    return f"in {name}" if name else "in no environment"
