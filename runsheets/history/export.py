"""A run as one file, to hand to someone who has no runsheets. Backups are never read here."""

import functools
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from runsheets import ansi, clock, humanize
from runsheets.ansi import visible
from runsheets.errors import RecordError, cause
from runsheets.history import timeline
from runsheets.history.stored import StoredRun, seconds
from runsheets.history.trace import Tracer
from runsheets.history.transcript import Item, Part, parts_of, summarize_targets
from runsheets.record import files, transcript
from runsheets.record.execution import ExecutionRecord
from runsheets.record.files import read_tail
from runsheets.record.run import RunRecord
from runsheets.record.transcript import OUTPUT_TAIL

if TYPE_CHECKING:
    import jinja2

FORMATS = ("md", "html", "trace", "runbook")


def render_export(record: RunRecord, format: str) -> str:
    run = StoredRun(record)
    if format == "md":
        text = _markdown(run)
    elif format == "trace":
        text = json.dumps(Tracer(run).trace(), indent=2, sort_keys=True) + "\n"
    elif format == "html":
        text = _html(run)
    elif format == "runbook":
        from runsheets.history.draft import render_draft  # Slow to import, and only this format needs it.

        text = render_draft(run)
    else:
        raise RecordError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
    return valid_text(text)


def valid_text(text: str) -> str:
    """A byte that was not UTF-8 has no place in a document."""
    return text.encode(errors="replace").decode()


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
    parts, prose = parts_of(run), transcript.prose
    text = [f"**Verdict: {run.headline}**\n\n", _bullets(map(prose, run.verdict.reasons))]
    if run.record.is_test:
        text.append("> **This was a test.** Only its checks were run.\n\n")
    for part in (part for part in parts if part.verification.state == "altered"):
        text.append(f"> **The record of run {transcript.code_span(part.run.name)} has been altered.**\n\n")
    if run.unfinished:
        text.append(f"> **Unfinished ({run.status}).** This is the record so far.\n\n")
    for later in run.later:
        by = f" by {prose(later.engineer)}" if later.engineer else ""
        name = transcript.code_span(later.found.name)
        text.append(f"> **{later.verb} later**{by}, in run {name}: {later.headline}.\n\n")
    if run.missing:
        name = transcript.code_span(run.missing)
        text.append(f"> **Run {name} came before, and is missing or cannot be read.**\n\n")
    if len(parts) > 1:
        text.append(f"This covers {len(parts)} runs, each of which resumes the one before:\n\n")
        for number, each in enumerate(run.chain, 1):
            by = f", by {prose(each.engineer)}" if each.engineer else ""
            text.append(f"{number}. {transcript.code_span(each.name)}{by}: {each.headline}\n")
        text.append("\n")
    return "".join([*text, *_markdown_targets(run), *map(_markdown_part, parts)]).removesuffix("\n")


def _markdown_targets(run: StoredRun) -> Iterator[str]:
    (limit, sets), prose, code_span = summarize_targets(run), transcript.prose, transcript.code_span
    if limit:
        yield f"**Limited to** {code_span(limit)}\n\n"
    for title, row in sets:
        pins = f", with {code_span(row['pins'])}" if row["pins"] else ""
        yield f"**Targets of {prose(title)}** ({code_span(row['set'])}): {code_span(row['names'])}{pins}\n\n"
        lines = [f"{line['state']}: {code_span(line['text'])}" for line in row["recap"]]
        lines += [
            f"{code_span(each['targets'])} skipped: {prose(each['note'] or '')}" for each in row["skips"]
        ]
        yield _bullets(lines)


def _bullets(lines: Iterable[str]) -> str:
    text = "".join(f"- {line}\n" for line in lines)
    return text and f"{text}\n"


def _markdown_part(part: Part) -> str:
    run, checked = part.run, part.verification
    facts = {
        "At the end of this run" if not run.unfinished else "So far": run.verdict.label,
        "Engineer": run.engineer,
        "People": ", ".join(run.people) if run.is_shared else None,
        "Why": run.why,
        "Host": run.host,
        "Record": f"{checked.state}: {checked.message}",
        "Digest": checked.digest,
    }
    lines = [f"{name}: {transcript.prose(value)}" for name, value in facts.items() if value]
    lines += [f"Warning: {transcript.prose(warning)}" for warning in run.warnings]
    still_open = {"status": "running", "finished_at": None} if run.unfinished else {}
    sections = "".join(_markdown_item(run, item) for item in part.items)
    header = transcript.header(run.record.data | still_open, run.environment)
    return f"{header}{sections}## Summary\n\n{_bullets(lines)}"


def _markdown_item(run: StoredRun, item: Item) -> str:
    event = item.event
    if event["type"] == "note":
        by = f" by {item.by}" if item.by else ""
        text = f"{'session note' if 'scope' in event else 'note'}{by}: {event['note']}"
    elif event["type"] == "carried":
        steps = ", ".join(f"{title} ({mark})" for title, mark in event["steps"])
        text = f"carried over, and not done in this run: {steps}"
    elif event["type"] == "version":
        text = "the runbook was edited"
    elif about := item.description:
        joint = " " if event["type"] == "skip" else ": "
        step = f"step {event['step']}{joint}" if "step" in event else ""
        credit = item.credit and f" [{item.credit}]"
        text = step + about + credit + (f" — {event['note']}" if event.get("note") else "")
    else:
        text = _credited(
            "".join(_markdown_groups(item)) or transcript.section(run.state, event, plain=True), item
        )
        if item.execution and not item.groups and run.state.result(item.execution) == "unknown":
            text += "Its outcome is unknown: the process died while it ran.\n\n"
        return text + (
            f"This block is now {transcript.code_span(item.moved_to)}.\n\n" if item.moved_to else ""
        )
    return f"- {event['at']} {transcript.prose(text)}\n\n"


def _credited(section: str, item: Item) -> str:
    """`run.md` names only those who did not open the run. An export names everyone."""
    if not item.credit:
        return section
    first, newline, rest = section.partition("\n")
    first = first.replace(f" [by {transcript.prose(item.by or '')}]", "", 1)
    return f"{first} [{transcript.prose(item.credit)}]{newline}{rest}"


def _markdown_groups(item: Item) -> Iterator[str]:
    event, prose, code_span = item.event, transcript.prose, transcript.code_span
    if item.groups:
        flags = "".join(f" [{flag}]" for flag in ("background", "confirmed", "unplanned") if event.get(flag))
        yield f"### {event['at']} {code_span(event['block'])} ({prose(event['step'])}){flags}\n\n"
        yield transcript.code_of(item.execution) if item.execution else ""
    for group in item.groups:
        first = group.alike.first
        outcome = first.outcome if first.execution else "confirmed run in the operator's terminal"
        yield f"#### {code_span(group.names)} — {prose(outcome)}{group.remarks and f' ({group.remarks})'}\n\n"
        if first.execution:
            yield transcript.output_of(first.execution, plain=True)
        elif note := first.entry.get("note"):
            yield f"{prose(note)}\n\n"


@functools.cache
def html_template(name: str) -> "jinja2.Template":
    import jinja2  # Slow to import, and only this format needs it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("runsheets.history"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters.update(
        span=lambda duration: humanize.span(seconds(duration)),
        size=humanize.size,
        time=clock.parse,
        tone=humanize.tone,
    )
    return environment.get_template(name)


def _html(run: StoredRun) -> str:
    parts = parts_of(run)
    executions = (item.execution for part in parts for item in part.items if item.execution)
    return html_template("export.html").render(
        run=run,
        parts=parts,
        engineers={each.record.id: each.engineer for each in run.chain},
        timeline=timeline.render_timeline(run),
        targets=summarize_targets(run),
        output_of=_output,
        anchors={execution.id: number for number, execution in enumerate(executions, 1)},
    )


def _output(execution: ExecutionRecord) -> dict[str, Any]:
    try:
        data, size = read_tail(execution.out_path, OUTPUT_TAIL)
    except OSError:
        return {"output": None, "omitted": 0}
    return {"output": ansi.to_html(data.decode(errors="replace").rstrip("\n")), "omitted": size - len(data)}
