"""A run as one file, to hand to someone who has no runsheets. Backups are never read here."""

import json
import os
from pathlib import Path

from runsheets.errors import RecordError, cause
from runsheets.history.stored import StoredRun
from runsheets.history.trace import Tracer
from runsheets.history.verify import verify
from runsheets.record import transcript, writing
from runsheets.record.run_record import RunRecord

FORMATS = ("md", "html", "trace")


def render(record: RunRecord, format: str) -> str:
    run = StoredRun(record)
    if format == "md":
        text = _markdown(run)
    elif format == "trace":
        text = json.dumps(Tracer(run).trace(), indent=2, sort_keys=True) + "\n"
    elif format == "html":
        from runsheets.history.page import page  # Only this format needs Jinja2.

        text = page(run)
    else:
        raise RecordError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
    return text.encode(errors="replace").decode()  # A byte that was not UTF-8 has no place in a document.


def format_for(path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    return {".html": "html", ".htm": "html", ".trace": "trace", ".json": "trace"}.get(suffix, "md")


def save(text: str, path: Path) -> None:
    try:
        writing.write_new(path, [text.encode()], writing.Modes())
    except OSError as error:
        reason = "it exists already" if os.path.lexists(path) else error.strerror or cause(error)
        raise RecordError(f"cannot export to {path}: {reason}") from error


def _markdown(run: StoredRun) -> str:
    checked = verify(run.record)
    facts = {
        "Verdict": run.verdict,
        "Engineer": run.engineer,
        "Why": run.why,
        "Host": run.host,
        "Record": f"{checked.state}: {checked.message}",
        "Digest": checked.digest,
    }
    lines = [f"- {name}: {transcript.prose(value)}\n" for name, value in facts.items() if value]
    lines += [f"- Warning: {transcript.prose(warning)}\n" for warning in run.warnings]
    notice = f"> **Unfinished ({run.status}).** This is the record so far.\n\n" if run.unfinished else ""
    return f"{notice}{run.record.transcript()}## Summary\n\n{''.join(lines)}"
