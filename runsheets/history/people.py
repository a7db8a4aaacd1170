"""Handovers and approvals, in words and as rows."""

from dataclasses import replace

from runsheets import humanize, targets
from runsheets.history.result import Row, clipped
from runsheets.history.stored import StoredRun
from runsheets.record.gem import Event
from runsheets.record.people import Approval

# The words for each of these name the person themselves.
ENTRY_TYPES = (
    "handover",
    "approval_request",
    "approval",
    "approval_override",
    "approval_void",
    "approval_rejected",
)


def approval_of(run: StoredRun, entry: Event) -> Approval | None:
    """The request or override that an entry is about, or under which its block ran."""
    asked = (each for each in run.state.approvals if each.asked is entry or each.id == entry.get("approval"))
    return next(asked, None)


def describe_people(run: StoredRun, entry: Event) -> str | None:
    if not run.entries or entry["type"] not in ENTRY_TYPES:
        return None
    by = f" by {name}" if (name := run.author(entry)) else ""
    match entry["type"]:
        case "handover" if name == entry["to"]:
            return f"taken over{by}"
        case "handover":
            return f"handed over{by} to {entry['to']}"
        case "approval_request":
            signed = f"signed by {entry['signer']}" if "signer" in entry else "not signed"
            note = entry["request"]["note"]
            return f"approval asked for{by} ({signed}), {_scope(entry['request'])}{note and f': {note}'}"
        case "approval_override":
            return f"approval overridden{by}: {entry['request']['note']}"
        case "approval" if approval := approval_of(run, entry):
            return replace(approval, answered=entry, void=None).summary  # As it was at the time.
        case "approval":
            return f"an answer{by} to a request that is not on record"
        case "approval_void":
            return f"the approval became void, as {entry['reason']}{by and f' ({by.strip()})'}"
        case _:
            return f"an answer to the request for approval was not accepted: {entry['reason']}"


def _scope(request: Event) -> str:
    text = f"for {humanize.some([block['id'] for block in request['blocks']])}"
    if names := [name for each in request["targets"].values() for name in each["names"]]:
        text += f" on {targets.fold(dict.fromkeys(names))}"
    values = [f"{name}={value}" for name, value in request["values"].items()]
    return f"{text} with {humanize.some(values)}" if values else text


def approval_row(approval: Approval) -> Row:
    return clipped(
        {
            "id": approval.id,
            "step": approval.step.slug,
            "state": approval.state,
            "asked_by": approval.request["name"],
            "asked_at": approval.asked["at"],
            "answered_by": approval.name if approval.answered else None,
            "answered_at": approval.answered["at"] if approval.answered else None,
            "signed": bool(approval.signer),
            "signer": approval.signer,
            "note": approval.note,
            "void": approval.void,
            "summary": approval.summary,
        }
    )


def handover_rows(run: StoredRun) -> list[Row]:
    return [
        clipped({"at": each["at"], "by": run.author(each), "to": each["to"], "note": each["note"]})
        for each in run.state.handovers
    ]
