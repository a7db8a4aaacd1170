"""Checks on stored JSON, made once as it is read, so that no reader meets a surprise later."""

from collections.abc import Mapping
from types import NoneType
from typing import Any

from runsheets import clock
from runsheets.record import layout

Shape = Mapping[str, tuple[type, ...]]

TEXT = (str,)
MAYBE_TEXT = (str, NoneType)
MAYBE_WHOLE = (int, NoneType)
MAYBE_NUMBER = (float, int, NoneType)
MAYBE_LIST = (list, NoneType)
MAYBE_OBJECT = (dict, NoneType)

_RUN: Shape = {
    "runbook": TEXT,
    "title": MAYBE_TEXT,
    "id": TEXT,
    "session": MAYBE_TEXT,
    "kind": MAYBE_TEXT,
    "status": TEXT,
    "started_at": TEXT,
    "finished_at": MAYBE_TEXT,
    "duration": MAYBE_NUMBER,
    "inputs": MAYBE_OBJECT,
    "steps": MAYBE_OBJECT,
    "acks": MAYBE_OBJECT,
    "events": MAYBE_LIST,
    "executions": MAYBE_LIST,
}
_EVENTS: Mapping[str, Shape] = {
    "execute": {"at": TEXT, "step": TEXT, "block": TEXT, "execution": TEXT},
    "step": {"at": TEXT, "step": TEXT, "status": TEXT, "note": MAYBE_TEXT},
    "ack": {"at": TEXT, "step": TEXT, "block": TEXT, "note": MAYBE_TEXT},
    "inputs": {"at": TEXT, "inputs": (dict,)},
}
_UNKNOWN_EVENT: Shape = {"type": TEXT, "at": MAYBE_TEXT, "step": MAYBE_TEXT}
_ACK: Shape = {"at": TEXT, "step": MAYBE_TEXT, "note": MAYBE_TEXT}
_EXECUTION: Shape = {
    "id": TEXT,
    "block_id": TEXT,
    "step": TEXT,
    "command": MAYBE_LIST,
    "state": TEXT,
    "pid": MAYBE_WHOLE,
    "started_at": MAYBE_TEXT,
    "finished_at": MAYBE_TEXT,
    "duration": MAYBE_NUMBER,
    "exit_status": MAYBE_WHOLE,
    "signal": MAYBE_WHOLE,
    "error": MAYBE_TEXT,
}
_SESSION: Shape = {
    "id": TEXT,
    "engineer": TEXT,
    "host": MAYBE_TEXT,
    "pid": MAYBE_WHOLE,
    "status": TEXT,
    "started_at": TEXT,
    "ended_at": MAYBE_TEXT,
    "notes": (list,),
    "runs": (list,),
}


def check(value: Any, shape: Shape, *times: str) -> None:
    """Raise ValueError unless `value` is an object of that shape, whose `times` are times or null."""
    if type(value) is not dict:
        raise ValueError("something that should be an object is not")
    for key, types in shape.items():
        if type(value.get(key)) not in types:
            raise ValueError(f"{key} is missing or of the wrong type")
    for key in times:
        if value.get(key) is not None:
            clock.parse(value[key])


def check_run(run: dict[str, Any]) -> None:
    check(run, _RUN, "started_at", "finished_at")
    for event in run.get("events") or ():
        kind = event.get("type") if type(event) is dict else None
        check(event, _EVENTS.get(str(kind), _UNKNOWN_EVENT), "at")
    for ack in (run.get("acks") or {}).values():
        check(ack, _ACK, "at")
    if any(type(status) is not str for status in (run.get("steps") or {}).values()):
        raise ValueError("a step's status is not text")
    for execution in run.get("executions") or ():
        check(execution, _EXECUTION, "started_at", "finished_at")
        if not (layout.is_plain_name(execution.get("cmd")) and layout.is_plain_name(execution.get("log"))):
            raise ValueError("an execution's cmd or log is not a plain file name")


def check_session(session: dict[str, Any]) -> None:
    check(session, _SESSION, "started_at", "ended_at")
    for note in session["notes"]:
        check(note, {"at": TEXT, "text": TEXT}, "at")
    for run in session["runs"]:
        check(run, {"runbook": TEXT, "title": MAYBE_TEXT, "status": TEXT})
