"""The journal, checked once for the fields that history reads, so that no answer meets a surprise."""

from pathlib import Path

from runsheets.errors import RecordError
from runsheets.record import gem, layout
from runsheets.record.gem import MAYBE_LIST, MAYBE_NUMBER, MAYBE_OBJECT, MAYBE_TEXT, MAYBE_WHOLE, TEXT
from runsheets.record.journal import Contents, Entry, read_journal

_VERSION: gem.Shape = {"version": TEXT, "files": (dict,), "outline": (list,)}
_WHO: gem.Shape = dict.fromkeys(("engineer", "why", "host", "path", "commit", "resumes"), MAYBE_TEXT)
_INPUTS: gem.Shape = {"inputs": (dict,), "secrets": MAYBE_LIST}
_PLACE: gem.Shape = {"step": TEXT, "block": TEXT}
_CLOSING: gem.Shape = {"status": TEXT, "views": (dict,), "outputs": MAYBE_OBJECT}
_SHAPES: dict[str, gem.Shape] = {
    "open": {"runbook": TEXT, "id": TEXT, "carried": MAYBE_LIST, **_VERSION, **_WHO, **_INPUTS},
    "version": _VERSION,
    "inputs": _INPUTS,
    "execute": {**_PLACE, "before": MAYBE_LIST}
    | dict.fromkeys(("execution", "cmd", "cmd_sha256", "log"), TEXT),
    "finished": {
        **dict.fromkeys(("execution", "state", "sha256"), TEXT),
        "size": (int,),
        "duration": MAYBE_NUMBER,
        "after": MAYBE_LIST,
    },
    "step": {"step": TEXT, "status": TEXT, "note": MAYBE_TEXT},
    "ack": {**_PLACE, "note": MAYBE_TEXT},
    "variables": dict.fromkeys(("captured", "filled", "variables", "functions", "withheld"), MAYBE_OBJECT),
    "closed": _CLOSING,
    "interrupted": _CLOSING,
}
_ANY: gem.Shape = dict.fromkeys(("step", "block", "execution"), MAYBE_TEXT)
_STEP: gem.Shape = {"slug": TEXT, "title": TEXT, "position": MAYBE_WHOLE}
_FILE: gem.Shape = {"path": TEXT, "exists": (bool,), "mode": MAYBE_WHOLE, "sha256": MAYBE_TEXT}


def checked_journal(run_dir: Path) -> Contents | None:
    journal = read_journal(run_dir)
    for number, entry in enumerate(journal.entries if journal else (), 1):
        try:
            if (entry["type"] == "open") != (number == 1):
                raise ValueError("the run is opened by the first line, and by no other")
            _check(entry)
        except ValueError as error:
            where = f"{run_dir / layout.JOURNAL} line {number}"
            raise RecordError(f"{where} is not a journal entry: {error}") from error
    return journal


def _check(entry: Entry) -> None:
    kind = entry["type"]
    gem.check(entry, _ANY)
    gem.check(entry, _SHAPES.get(kind, {}))
    if kind in ("open", "version"):
        for step in entry["outline"]:
            gem.check(step, _STEP)
    elif kind in ("execute", "finished"):
        for file in entry.get("before" if kind == "execute" else "after") or ():
            gem.check(file, _FILE)
    elif kind in ("closed", "interrupted"):
        for output in (entry.get("outputs") or {}).values():
            gem.check(output, {"size": (int,), "sha256": TEXT})
