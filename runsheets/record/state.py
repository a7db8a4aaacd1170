"""How journal entries add up to the state that `run.json` shows."""

from typing import Any

from runsheets.record.journal import CLOSING_TYPES, Entry

_OUTCOME = ("state", "finished_at", "duration", "exit_status", "signal", "error")


def _pick(entry: Entry, *keys: str) -> dict[str, Any]:
    return {key: entry[key] for key in keys if entry.get(key) is not None}


def opened(entry: Entry) -> dict[str, Any]:
    return {
        "runbook": entry["runbook"],
        "title": entry["title"],
        "id": entry["id"],
        "session": entry["session"],
        "kind": "run",
        "status": "running",
        "started_at": entry["at"],
        "finished_at": None,
        "duration": 0.0,
        "inputs": entry["inputs"],
        "steps": {},
        "acks": {},
        "events": [],
        "executions": [],
    }


def apply(run: dict[str, Any], executions: dict[str, dict[str, Any]], entry: Entry) -> None:
    """Bring `run`, and the index of its executions by id, up to this entry.

    `steps` and `acks` are replaced, not changed, because a page may be looping over them on another thread.
    """
    kind = entry["type"]
    if kind == "execute":
        executions[entry["execution"]] = execution = _pending(entry)
        run["executions"].append(execution)
        event = _pick(entry, "type", "at", "step", "block", "execution")
        run["events"].append(event | {"confirmed": True} if entry.get("confirmed") else event)
    elif kind == "started":
        executions[entry["execution"]].update(state="running", pid=entry["pid"], started_at=entry["at"])
    elif kind == "finished":
        executions[entry["execution"]].update({key: entry[key] for key in _OUTCOME})
    elif kind == "step":
        run["steps"] = run["steps"] | {entry["step"]: entry["status"]}
        run["events"].append(_pick(entry, "type", "at", "step", "status", "note"))
    elif kind == "ack":
        run["acks"] = run["acks"] | {entry["block"]: _pick(entry, "at", "step", "note")}
        run["events"].append(_pick(entry, "type", "block", "at", "step", "note"))
    elif kind == "inputs":
        run["inputs"] = entry["inputs"]
        run["events"].append(_pick(entry, "type", "at", "inputs"))
    elif kind in CLOSING_TYPES:
        run.update(status=entry["status"], finished_at=entry["at"], duration=entry["duration"])


def _pending(entry: Entry) -> dict[str, Any]:
    return {
        "id": entry["execution"],
        "block_id": entry["block"],
        "step": entry["step"],
        "command": entry["command"],
        "background": entry["background"],
        "state": "pending",
        "pid": None,
        "started_at": None,
        "finished_at": None,
        "duration": None,
        "exit_status": None,
        "signal": None,
        "error": None,
        "cmd": entry["cmd"],
        "log": entry["log"],
    }
