"""The entries on conditions, fetching, undoing and cleaning up, and a run's environment, in words."""

from collections.abc import Sequence

from runsheets import humanize
from runsheets.record.gem import Event
from runsheets.record.tracked import condition_values

ENTRY_TYPES = (
    "condition",
    "fetch",
    "fetch_failed",
    "left_out",
    "undo_all",
    "cleanup",
    "lint",
    "place",
    "control",
    "cut_short",
)


def describe_branch(entry: Event) -> str | None:
    match entry["type"]:
        case "condition" if "values" in entry:
            values = f", with {condition_values(entry['values'])}" if entry["values"] else ""
            if entry.get("override"):
                return f"the condition {entry['condition']} was overridden{values}"
            if "problem" in entry:
                return f"the condition {entry['condition']} cannot be decided, as {entry['problem']}"
            return f"the condition {entry['condition']} is true{values}"
        case "fetch" if "command" in entry:
            return f"fetching {entry['input']} with: {entry['command']}"
        case "fetch_failed" if "error" in entry:
            return f"{entry['input']} could not be fetched: {entry['error']}"
        case "left_out" if "reason" in entry:
            return f"block {entry['block']} was left out: {entry['reason']}"
        case "place" if "place" in entry:
            return f"at review, block {entry['block']} was set to run {entry['place']}"
        case "control" if "action" in entry:
            return str(entry["action"])
        case "cut_short" if "reason" in entry:
            return str(entry["reason"])
        case "undo_all":
            if "block" in entry:
                return f"block {entry['block']} may run, whatever it would undo"
            return "may also undo steps that had not started"
        case "cleanup" if "reason" in entry:
            return f"cleaning up after {entry['reason']}"
        case "lint" if "problems" in entry:
            return f"lint found {'; '.join(entry['problems']) or 'nothing'}"
        case "inputs" if names := entry.get("fetched"):
            return f"fetched {_with_values(entry, names)}"
        case "inputs" if (names := entry.get("answered")) and {*entry.get("forgotten", ())} <= {*names}:
            verb = "answered" if entry.get("forgotten") else "kept"  # With nobody there, the default is.
            return f"{verb} {_with_values(entry, names)}"
    return None


def _with_values(entry: Event, names: Sequence[str]) -> str:
    """A secret has no value in the entry."""
    values = entry["inputs"]
    return ", ".join(
        f"{name}={humanize.clip(values[name], 200)}" if name in values else name for name in names
    )


def environment_label(name: str | None, protected: bool, overrides: Sequence[str]) -> str:
    remarks = ["protected"] * protected + ([f"overriding {', '.join(overrides)}"] if overrides else [])
    return f"{name} ({'; '.join(remarks)})" if name and remarks else name or ""
