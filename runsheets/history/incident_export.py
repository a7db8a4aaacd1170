"""An incident's timeline as markdown or HTML."""

import itertools
import textwrap
from collections.abc import Iterator

from runsheets.ansi import visible
from runsheets.errors import RecordError
from runsheets.history.export import html_template, valid_text
from runsheets.history.incident import Incident, Line
from runsheets.history.transcript import visible_prose as _prose, visible_span as _span
from runsheets.record import transcript

TIMELINE_FORMATS = ("md", "html")


def render_incident(incident: Incident, format: str) -> str:
    if format == "md":
        return valid_text("".join(_markdown(incident)).removesuffix("\n"))
    if format == "html":
        return valid_text(html_template("incident.html").render(incident=incident, days=_days(incident)))
    raise RecordError(f"a timeline has no format {format!r}; choose from {', '.join(TIMELINE_FORMATS)}")


def _days(incident: Incident) -> list[tuple[str, list[Line]]]:
    """A heading has the offset, so there is a new one when the clocks change."""
    days = itertools.groupby(incident.lines, lambda line: f"{line.at:%A %Y-%m-%d} ({_offset(line)})")
    return [(heading, list(lines)) for heading, lines in days]


def _offset(line: Line) -> str:
    offset = f"{line.at:%z}"
    return f"UTC{offset[:3]}:{offset[3:5]}" if line.at.utcoffset() else "UTC"


def _fence(text: str, language: str) -> str:
    """Within a list item. Only a newline ends a line of markdown here, as `visible` escapes a return."""
    fence = transcript.fence(visible(text), visible(language))
    return "".join(f"  {line}\n" if line else "\n" for line in fence.split("\n")[:-1])


def _markdown(incident: Incident) -> Iterator[str]:
    yield f"# Timeline of {_span(incident.why)}\n\n"
    people = f" People: {_prose(', '.join(incident.people))}." if incident.people else ""
    yield f"Times are in {_prose(incident.zone)}.{people}\n\n"
    for warning in incident.warnings:
        yield f"> **Warning:** {_prose(warning)}\n\n"
    yield "## Runs\n\n"
    for number, (run, checked, _) in enumerate(incident.parts, 1):
        where = f" in {_prose(run.environment)}" if run.environment else ""
        by = f", by {_prose(', '.join(run.people))}" if run.people else ""
        yield f"{number}. {_span(run.name)}: {_prose(run.record.title)}{where}{by}: **{run.headline}**\n"
        facts = [*map(_prose, run.verdict.reasons)]
        facts.append(f"Record: {checked.state}: {_prose(checked.message)}")
        facts += [f"Digest: `{checked.digest}`"] if checked.digest else []
        yield textwrap.indent("".join(f"- {fact}\n" for fact in facts), " " * len(f"{number}. "))
    yield "\n"
    for heading, lines in _days(incident):
        yield f"## {heading}\n\n"
        for line in lines:
            yield from _markdown_line(incident, line)


def _markdown_line(incident: Incident, line: Line) -> Iterator[str]:
    run = f"run {line.run}, {_prose(incident.parts[line.run - 1].run.record.runbook)}" if line.run else ""
    cells = (f"**{line.at:%H:%M:%S}**", run, line.by and _prose(line.by), _prose(line.text))
    yield f"- {' · '.join(filter(None, cells))}{line.note and f' — {_prose(line.note)}'}\n\n"
    if line.code:
        yield _fence(line.code, line.language)
    for outcome in line.outcomes:
        yield f"  Result: {_prose(outcome.text)}\n\n"
        if outcome.output:
            yield _fence(outcome.output, "text")
