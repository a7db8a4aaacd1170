"""`run.json`, whose format is the gem's: checking one, and reading one as if it were a journal."""

import heapq
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Required, TypedDict

from runsheets import clock
from runsheets.record.entries import check
from runsheets.record.layout import is_plain_name

Event = Mapping[str, Any]

NOT_RECORDED = "(not recorded)"


class _Event(TypedDict, total=False):
    type: Required[str]
    at: str | None
    step: str | None


class _Ack(TypedDict, total=False):
    at: Required[str]
    step: str | None
    note: str | None


class _Execution(TypedDict, total=False):
    id: Required[str]
    block_id: Required[str]
    step: Required[str]
    command: list[Any] | None
    state: Required[str]
    pid: int | None
    started_at: str | None
    finished_at: str | None
    duration: float | None
    exit_status: int | None
    signal: int | None
    error: str | None


class _Run(TypedDict, total=False):
    runbook: Required[str]
    title: str | None
    id: Required[str]
    session: str | None
    kind: str | None
    status: Required[str]
    started_at: Required[str]
    finished_at: str | None
    duration: float | None
    inputs: dict[str, Any] | None
    steps: dict[str, str] | None
    acks: dict[str, _Ack] | None
    events: list[_Event] | None
    executions: list[_Execution] | None


# Beyond `at`, which every known type of event has.
_EVENT_KEYS: dict[str, dict[str, type]] = {
    "execute": {"step": str, "block": str, "execution": str},
    "step": {"step": str, "status": str},
    "ack": {"step": str, "block": str},
    "inputs": {"inputs": dict},
}


def check_run(run: dict[str, Any]) -> None:
    """Raise ValueError unless `run` is a run, so that no reader meets a surprise later."""
    check(run, _Run, "started_at", "finished_at")
    for event in run.get("events") or ():
        keys = _EVENT_KEYS.get(event["type"])
        clock.parse(event.get("at") or "") if keys else clock.parse_optional(event.get("at"))
        if keys and not all(type(event.get(key)) is kind for key, kind in keys.items()):
            raise ValueError(f"a {event['type']} event needs {', '.join(keys)}")
        if keys and not isinstance(event.get("note"), str | None):
            raise ValueError("a note is not text")
    for ack in (run.get("acks") or {}).values():
        clock.parse(ack["at"])
    for execution in run.get("executions") or ():
        clock.parse_optional(execution.get("started_at"))
        clock.parse_optional(execution.get("finished_at"))
        if not (is_plain_name(execution.get("cmd")) and is_plain_name(execution.get("log"))):
            raise ValueError("an execution's cmd or log is not a plain file name")


def time_of(event: Event) -> datetime:
    return clock.parse(event["at"])


def as_entries(run: dict[str, Any]) -> list[Event]:
    """The journal that the run would have had, as far as `run.json` knows it."""
    at = run["started_at"]
    inputs = run.get("inputs") or {}
    if any(event["type"] == "inputs" for event in run.get("events") or ()):
        inputs = dict.fromkeys(inputs, NOT_RECORDED)  # Only the latest are kept.
    opened, actions = {"type": "open", "at": at, "inputs": inputs}, []
    for event in run.get("events") or ():
        at = event.get("at") or at
        actions.append(event | {"at": at})
    endings = [
        {"type": "finished", "at": each["finished_at"], "execution": each["id"]}
        for each in run.get("executions") or ()
        if each.get("finished_at")
    ]
    closed = {"type": "closed", "at": run.get("finished_at"), "status": run["status"]}
    middle = heapq.merge(actions, sorted(endings, key=time_of), key=time_of)
    return [opened, *middle, *([closed] if closed["at"] else [])]
