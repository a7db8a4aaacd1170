"""A run as one file, to hand to someone who has no runsheets. Backups are never read here."""

import heapq
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runsheets import ansi, clock, humanize
from runsheets.ansi import visible
from runsheets.errors import RecordError, cause
from runsheets.history import timeline
from runsheets.history.stored import StoredRun, seconds
from runsheets.history.trace import Tracer
from runsheets.history.verify import verify_run
from runsheets.record import files, transcript
from runsheets.record.execution import ExecutionRecord
from runsheets.record.files import read_tail
from runsheets.record.run import RunRecord
from runsheets.record.transcript import OUTPUT_TAIL

FORMATS = ("md", "html", "trace")


def render_export(record: RunRecord, format: str) -> str:
    run = StoredRun(record)
    if format == "md":
        text = _markdown(run)
    elif format == "trace":
        text = json.dumps(Tracer(run).trace(), indent=2, sort_keys=True) + "\n"
    elif format == "html":
        text = _html(run)
    else:
        raise RecordError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
    return text.encode(errors="replace").decode()  # A byte that was not UTF-8 has no place in a document.


def format_for(path: Path | None) -> str:
    suffix = path.suffix.lower() if path else ""
    return {".html": "html", ".htm": "html", ".trace": "trace", ".json": "trace"}.get(suffix, "md")


def save(text: str, path: Path) -> None:
    try:
        files.write_new(path, [text.encode()], files.Modes())
    except OSError as error:
        reason = "it exists already" if os.path.lexists(path) else error.strerror or cause(error)
        raise RecordError(f"cannot export to {path}: {reason}") from error


def _markdown(run: StoredRun) -> str:
    checked = verify_run(run.record)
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
    sections = "".join(transcript.section(run.state, event, plain=True) for event in list(run.record.events))
    return f"{notice}{transcript.header(run.record.data)}{sections}## Summary\n\n{''.join(lines)}"


def _html(run: StoredRun) -> str:
    import jinja2  # Slow to import, and only this format needs it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("runsheets.history"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters.update(span=lambda duration: humanize.span(seconds(duration)), size=humanize.size)
    return environment.get_template("export.html").render(
        run=run,
        record=run.record,
        tone="bad" if run.state.troubled else "good" if run.status == "completed" else "open",
        checked=verify_run(run.record),
        timeline=timeline.render_timeline(run),
        items=_items(run),
        titles={step.slug: step.title for step in run.steps},
        anchors={execution["id"]: number for number, execution in enumerate(run.record.executions, 1)},
    )


def _items(run: StoredRun) -> Iterator[dict[str, Any]]:
    events = [
        event for event in list(run.record.events) if event["type"] in ("execute", "step", "ack", "inputs")
    ]
    for event in heapq.merge(events, run.notes, key=lambda each: clock.parse(each["at"])):
        item = {"event": event, "at": clock.parse(event["at"]), "execution": None}
        if event["type"] == "execute" and (execution := run.record.execution(event["execution"])):
            item |= {"execution": execution, **_output(execution)}
        yield item


def _output(execution: ExecutionRecord) -> dict[str, Any]:
    try:
        data, size = read_tail(execution.out_path, OUTPUT_TAIL)
    except OSError:
        return {"output": None, "omitted": 0}
    return {"output": ansi.to_html(data.decode(errors="replace").rstrip("\n")), "omitted": size - len(data)}
