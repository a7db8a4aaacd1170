"""The HTML export: one file, with no script and nothing to fetch."""

import heapq
from collections.abc import Iterator
from typing import Any

import jinja2

from runsheets.escapes import visible
from runsheets.history import screen, timeline, words
from runsheets.history.stored import StoredRun, seconds
from runsheets.history.verify import verify
from runsheets.record import clock
from runsheets.record.execution_record import ExecutionRecord
from runsheets.record.reading import read_tail
from runsheets.record.transcript import OUTPUT_TAIL


def page(run: StoredRun) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("runsheets.history"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters.update(span=lambda duration: words.span(seconds(duration)), size=words.size)
    troubled = any(run.unresolved[result] for result in ("failed", "mismatch", "unknown"))
    return environment.get_template("export.html").render(
        run=run,
        record=run.record,
        tone="bad" if troubled else "good" if run.status == "completed" else "open",
        checked=verify(run.record),
        timeline=timeline.draw(run),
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
    return {"output": screen.to_html(data.decode(errors="replace").rstrip("\n")), "omitted": size - len(data)}
