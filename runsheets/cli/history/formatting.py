"""The text form of each `runsheets history` report."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from runsheets import humanize
from runsheets.ansi import strip_escapes
from runsheets.cli import output
from runsheets.engine import MASK
from runsheets.history import Report, Row

_BOXES = {"done": "[x]", "skipped": "[-]", "failed": "[!]"}


def print_list(report: Report, root: Path) -> None:
    if report.data:
        output.table(
            ("RUN", "STARTED", "STATUS", "TOOK", "ENGINEER", "WHY"), map(_run_row, report.data), fit=True
        )
        output.note_omitted(
            report, "older run", f"add --cursor {shlex.quote(report.summary['cursor'] or '')}"
        )
    elif stored := report.summary["stored"]:
        output.say(f"No match among {humanize.count(stored, 'run')}.")
    else:
        output.say(f"No runs in {root}")


def _run_row(row: Row) -> tuple[object, ...]:
    if "error" in row:
        return row["run"], "", row["status"], "", "", row["error"]
    wrong = row["unresolved"] + row["mismatches"] + row["not_captured"]
    status = f"{row['status']}, {wrong} unresolved" if wrong else row["status"]
    started = output.local_time(row["started_at"])[:-3]
    return row["run"], started, status, humanize.span(row["duration"]), row["engineer"], row["why"]


def print_stats(report: Report, root: Path) -> None:
    if not report.data["runbooks"]:
        output.say(f"No runs in {root}")
        return
    output.table(
        ("RUNBOOK", "STEP", "RUNS", "FAILED", "MEDIAN", "LAST SUCCESS"), map(_step_row, report.data["steps"])
    )
    output.say("\nLongest without completing, first:")
    output.table(
        ("RUNBOOK", "RUNS", "COMPLETED", "LAST COMPLETED", "LAST RUN"),
        map(_runbook_row, report.data["runbooks"]),
    )
    output.note_omitted(report, "row", "name a runbook to see its own")


def _step_row(row: Row) -> tuple[object, ...]:
    rate = f"{row['failure_rate']:.0%}" if row["runs"] else ""
    success = output.local_time(row["last_success"]) or "never"
    return row["runbook"], row["step"], row["runs"], rate, humanize.span(row["median_duration"]), success


def _runbook_row(row: Row) -> tuple[object, ...]:
    completed = output.local_time(row["last_completed"]) or "never"
    return row["runbook"], row["runs"], row["completed"], completed, output.local_time(row["last_run"])


def print_diff(report: Report) -> None:
    output.say(f"--- {report.summary['first']}\n+++ {report.summary['second']}")
    for row in report.data:
        click.echo(
            click.style(output.cell(f"{row['kind']} {row['name']}:", humanize.CELL), bold=True),
            nl="lines" in row,
        )
        if "lines" in row:
            output.changes(row["lines"])
        else:
            old, new = (
                "(none)" if row[side] is None else output.cell(row[side]) for side in ("first", "second")
            )
            output.say(f" {old or '(blank)'} -> {new or '(blank)'}")
    if not report.data:
        output.say("No differences.")
    output.note_omitted(report, "more difference")


def print_run(report: Report) -> None:
    run = report.data
    output.fields(
        {
            "Run": run["run"],
            "Title": run["title"],
            "Status": ", with ".join(filter(None, (run["status"], ", ".join(run["concerns"])))),
            "Engineer": run["engineer"],
            "Why": run["why"],
            "Started": output.local_time(run["started_at"]),
            "Took": humanize.span(run["duration"]),
            "Inputs": _format_inputs(run["inputs"]),
            "Record": run["dir"],
        }
    )
    output.say()
    if run["steps"] or run["executions"]:
        output.table(("STEP AND BLOCK", "RESULT", "AT", "TOOK", "NOTE"), _show_rows(run), fit=True)
    else:
        output.say("Nothing was done in this run.")
    output.note_omitted(report, "earlier row", "`history events` has them all")


def _show_rows(run: Row) -> Iterator[tuple[object, ...]]:
    for step in run["steps"]:
        yield step["step"], step["state"], output.local_time(step["marked_at"])[11:], "", step["note"]
        for each in (each for each in run["executions"] if each["step"] == step["step"]):
            at, took = output.local_time(each["started_at"])[11:], humanize.span(each["duration"])
            yield f"· {each['block']} #{each['attempt']}", each["outcome"], at, took, _remarks(each)


def print_checklist(report: Report) -> None:
    for step in report.data:
        marked = f" at {output.local_time(step['marked_at'])}" if step["mark"] else ""
        despite = ", though a block went wrong" if step["mark"] and step["went_wrong"] else ""
        state = output.colour_status(output.cell(step["state"]))
        click.echo(
            f"{_BOXES.get(step['state'], '[ ]')} {output.cell(step['title'])}: {state}{marked}{despite}"
        )
        for line in _evidence(step):
            output.say(f"      {output.cell(line, humanize.CELL)}")
    if not report.data:
        output.say("No steps are on record for this run.")
    output.note_omitted(report, "earlier row", "`history events` has them all")


def _evidence(step: Row) -> Iterator[str]:
    if step["note"]:
        yield f"note: {step['note']}"
    for each in step["executions"]:
        yield ", ".join(
            filter(None, (f"{each['block']} #{each['attempt']}: {each['outcome']}", _remarks(each)))
        )
    for each in step["confirmations"]:
        yield f"{each['block']}: confirmed as run by hand" + (f": {each['note']}" if each["note"] else "")


def _remarks(execution: Row) -> str:
    remarks = {"expect": "expect matched", "confirmed": "confirmed", "background": "background"}
    filled = [f"{text} = {value}" for text, value in execution["filled"].items()]
    return ", ".join([*filled, *(remark for key, remark in remarks.items() if execution[key])])


def print_request(report: Report) -> None:
    request = report.data
    output.fields(
        {key.capitalize(): request[key] for key in ("run", "title", "engineer", "why", "host", "resumes")}
        | {"Started": output.local_time(request["started_at"]), "Runbook": request["path"]}
        | {"Version": request["version"] or "not recorded", "Commit": request["commit"]}
        | {"Edited to": ", ".join(request["later_versions"])}
        | {"Inputs": _format_inputs(request["inputs"] | dict.fromkeys(request["secrets"], MASK)) or "none"}
    )
    for change in request["changes"]:
        output.say(
            output.cell(
                f"Changed at {output.local_time(change['at'])}: {_format_inputs(change['inputs'])}",
                humanize.CELL,
            )
        )
    output.note_omitted(report, "later change")


def _format_inputs(inputs: Row) -> str:
    return " ".join(f"{name}={value}" for name, value in inputs.items())


def print_events(report: Report) -> None:
    for row in report.data:
        click.echo(format_event(row))
    output.note_omitted(report, "event")


def format_event(row: Row) -> str:
    summary = ": ".join(filter(None, (row["block"] or row["step"], row["text"])))
    text = output.cell(summary, humanize.CELL)
    return f"{output.local_time(row['at'])}  {output.cell(row['type']):11}  {text}".rstrip()


def print_output(report: Report) -> None:
    if report.summary["counted"]:
        output.say(report.data["text"].removesuffix("\n"))
    else:
        output.notice(f"{report.data['block']} printed nothing ({report.data['outcome']})")
    output.note_omitted(report, "earlier byte", "--raw gives them all")


def print_page(report: Report) -> None:
    for row in report.data:
        output.say(strip_escapes(row["text"]))
    if not report.data:
        output.notice("The file is empty.")
    output.note_omitted(report, "line")


def print_matches(report: Report, text: str) -> None:
    for row in report.data:
        place = output.cell(row.get("file", row["session"]), humanize.CELL)
        output.say(f"{place}:{row['line']}: {strip_escapes(row['text'])}")
    if report.summary["more"]:
        output.notice(f"Stopped after {len(report.data)} matches; give more of the text, or name a run")
    elif not report.data:
        output.notice(f"No match for {text!r}")
