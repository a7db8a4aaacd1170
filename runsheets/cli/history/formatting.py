"""The text form of each `runsheets history` report."""

import itertools
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from runsheets import humanize
from runsheets.ansi import strip_escapes
from runsheets.cli import output
from runsheets.engine import MASK
from runsheets.history import NOT_APPLICABLE, Report, Row, environment_label, headline
from runsheets.targets import fold

_LISTED_REASONS = 2
_LISTED_RESULTS = 5  # For each block.
_BOXES = {"done": "[x]", "skipped": "[-]", "failed": "[!]"}


def print_list(report: Report, root: Path) -> None:
    if report.data:
        rows = [("RUN", "VERDICT", "STARTED", "TOOK", "ENGINEER", "WHY"), *map(_run_row, report.data)]
        if any(names := [row.get("environment") or "" for row in report.data]):
            rows = [
                (run, name, *rest) for (run, *rest), name in zip(rows, ["ENVIRONMENT", *names], strict=True)
            ]
        output.table(
            [*map(str, rows[0])],
            rows[1:],
            fit=True,
            under=[*map(_run_remarks, report.data)],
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
        return row["run"], row["verdict"], "", "", "", ""
    started, took = output.local_time(row["started_at"])[:-3], humanize.span(row["duration"])
    return row["run"], _headline(row), started, took, ", ".join(row["people"]), row["why"]


def _headline(row: Row) -> str:
    return headline(row["verdict"], row["status"])


def _run_remarks(row: Row) -> str:
    remarks = ["a test"] if row.get("test") else []
    remarks += ["approval overridden"] if row.get("approvals_overridden") else []
    remarks += [f"resumed by {row['resumed_by']}"] if row["resumed_by"] else []
    remarks += [row["status"]] if row["status"] in ("crashed", "interrupted", "unavailable") else []
    more = len(row["reasons"]) - _LISTED_REASONS
    return "; ".join([*remarks, *row["reasons"][:_LISTED_REASONS], *(["and more"] if more > 0 else [])])


def print_stats(report: Report, root: Path) -> None:
    if not (runbooks := report.data["runbooks"]):
        output.say(f"No runs in {root}")
        return
    slugs = Counter(slug for slug, _ in {(row["runbook"], row["path"]) for row in runbooks})

    def name(row: Row) -> str:
        where = f" in {row['environment']}" if row["environment"] else ""
        return str(row["runbook"]) + (f" ({row['path']})" if slugs[row["runbook"]] > 1 else "") + where

    output.table(
        ("RUNBOOK", "RUNS", "VERDICTS", "LAST SUCCEEDED", "LAST RUN"),
        ((name(row), *_runbook_row(row)) for row in runbooks),
        under=[*map(_runbook_remarks, runbooks)],
    )
    output.say()
    output.table(
        ("RUNBOOK", "STEP", "RUNS", "FAILED", "MEDIAN", "LAST SUCCESS"),
        ((name(row), *_step_row(row)) for row in report.data["steps"]),
    )
    output.note_omitted(report, "row", "name a runbook to see its own")


def _step_row(row: Row) -> tuple[object, ...]:
    rate = f"{row['failure_rate']:.0%}" if row["runs"] else ""
    success = output.local_time(row["last_success"]) or "never"
    return row["step"], row["runs"], rate, humanize.span(row["median_duration"]), success


def _runbook_row(row: Row) -> tuple[object, ...]:
    counts = [*reversed(row["verdicts"].items()), ("in progress", row["running"])]
    verdicts = ", ".join(f"{count:,} {verdict.replace('_', ' ')}" for verdict, count in counts if count)
    succeeded = output.local_time(row["last_completed"]) or "never"
    return row["runs"], verdicts, succeeded, output.local_time(row["last_run"])


def _runbook_remarks(row: Row) -> str:
    commands, overridden = row["unplanned"], row["approvals_overridden"]
    remarks = [humanize.count(commands, "unplanned command")] if commands else []
    remarks += [f"approval overridden in {humanize.count(overridden, 'run')}"] if overridden else []
    return "; ".join(remarks)


def print_diff(report: Report) -> None:
    for sign, side in (("---", "first"), ("+++", "second")):
        run = report.summary["verdicts"][side]
        output.say(f"{sign} {report.summary[side]}: {_headline(run)}")
        _print_reasons(run)
        if run["resumes"]:
            output.say(output.cell(f"With the work of {run['resumes']}, which it resumes.", humanize.CELL))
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


def _print_reasons(run: Row) -> None:
    for reason in run["reasons"]:
        output.say(f"  - {output.cell(reason, humanize.CELL)}")


def print_run(report: Report) -> None:
    run = report.data
    output.fields({"Verdict": _headline(run)})
    _print_reasons(run)
    output.say()
    output.fields(
        {
            "Run": run["run"],
            "Title": run["title"],
            "Environment": _environment(run),
            "Status": f"{run['status']} (a test)" if run["test"] else run["status"],
            "Resumes": run["resumes"],
            "Later": ", then ".join(f"{each['run']} ({_headline(each)})" for each in run["later"]),
            "Engineer": run["engineer"],
            "People": _people(run),
            "Why": run["why"],
            "Started": output.local_time(run["started_at"]),
            "Took": humanize.span(run["duration"]),
            "Inputs": _format_inputs(run["inputs"]),
            "Limit": fold(run["limit"] or ()),
            "Record": run["dir"],
        }
    )
    for each in run["handovers"]:
        who = f"{each['by']} handed over to {each['to']} at {output.local_time(each['at'])}"
        output.say(output.cell(f"{who}: {each['note']}", humanize.CELL))
    for each in run["approvals"]:
        output.say(output.cell(f"Approval of {each['step']}: {each['summary']}", humanize.CELL))
    output.say()
    if run["steps"] or run["executions"]:
        output.table(("STEP AND BLOCK", "RESULT", "AT", "TOOK", "NOTE"), _show_rows(run), fit=True)
    else:
        output.say("Nothing was done in this run.")
    for step in run["steps"]:
        for each in step["sets"]:
            output.say()
            _print_set(each, "", f"{step['step']} on")
    if not any(each["target"] for each in run["executions"]):  # Or all that was left out is in the results.
        output.note_omitted(report, "earlier row", "`history events` has them all")


def _environment(run: Row) -> str:
    return environment_label(run["environment"], run["protected"], run["overrides"])


def _people(run: Row) -> str:
    """Blank for a run of one person, which then names nobody beside each action either."""
    return ", ".join(run["people"]) if len(run["people"]) > 1 or run.get("assisted") else ""


def _by(shared: bool, *names: str | None) -> str:
    return f"by {', '.join(filter(None, names))}" if shared and any(names) else ""


def _state(step: Row) -> str:
    return NOT_APPLICABLE if step["not_applicable"] else str(step["state"])


def _list_of(row: Row) -> str:
    pins = _format_inputs(row["pins"])
    return f"{row['set']}: {fold(row['names']) or 'none'}{pins and f' ({pins})'}"


def _print_set(row: Row, indent: str, heading: str) -> None:
    output.say(indent + output.cell(f"{heading} {_list_of(row)}", humanize.CELL))
    for line in row["recap"]:
        state = output.colour_status(line["state"]) + " " * (12 - len(line["state"]))
        click.echo(f"{indent}  {state} {output.cell(line['text'], humanize.CELL)}")
    for each in row["skips"]:
        why = f"{fold(each['targets'])} skipped: {each['note']}"
        output.say(f"{indent}  {output.cell(why, humanize.CELL)}")


def _results(step: Row, shared: bool) -> Iterator[tuple[str, str, str, str, str]]:
    """The cells of a row for each way in which a block ended on its targets."""
    for block, group in itertools.groupby(step["results"], lambda each: each["block"]):
        rows = list(group)
        for each in rows[:_LISTED_RESULTS]:
            again = each["retried"] and f"more than one attempt on {fold(each['retried'], 60)}"
            at, took = output.local_time(each["started_at"])[11:], humanize.span(each["longest"])
            remarks = "; ".join(filter(None, (_by(shared, *each["by"]), _command(each), again, each["note"])))
            yield f"{block} on {fold(each['targets'], 40)}", each["outcome"], at, took, remarks
        for result, rest in itertools.groupby(rows[_LISTED_RESULTS:], lambda each: each["result"]):
            names = [name for each in rest for name in each["targets"]]
            yield f"{block} on {fold(names, 40)}", result.replace("_", " "), "", "", ""


def _here(rows: list[Row]) -> list[Row]:
    return [each for each in rows if each["target"] is None]


def _show_rows(run: Row) -> Iterator[tuple[object, ...]]:
    here, shared = _here(run["executions"]), bool(_people(run))
    for step in run["steps"]:
        at = "" if step["carried"] else output.local_time(step["marked_at"])[11:]
        yield step["step"], _state(step), at, "", "; ".join(_step_remarks(step, step["note"], shared))
        for each in (each for each in here if each["step"] == step["step"]):
            at, took = output.local_time(each["started_at"])[11:], humanize.span(each["duration"])
            yield f"· {each['block']} #{each['attempt']}", each["outcome"], at, took, _remarks(each, shared)
        yield from ((f"· {place}", *cells) for place, *cells in _results(step, shared))


def _step_remarks(step: Row, note: str | None, shared: bool) -> list[str]:
    stale = step["out_of_date"] and f"out of date: {step['out_of_date']}"
    note = note and note.replace(f"{NOT_APPLICABLE}: ", "", bool(step["not_applicable"]))
    cleanup = "as a clean-up" if step["cleanup"] else None
    by = _by(shared, step["marked_by"])
    return [
        *filter(
            None, (by and f"marked {by}", "since removed" if step["removed"] else None, cleanup, stale, note)
        )
    ]


def print_checklist(report: Report) -> None:
    for step in report.data:
        marked = f" at {output.local_time(step['marked_at'])}" if step["mark"] else ""
        marked = " in an earlier run" if step["carried"] else marked
        despite = ", though a block went wrong" if step["mark"] and step["went_wrong"] else ""
        state = output.colour_status(output.cell(_state(step)))
        if step["unplanned"]:
            output.say(f"    {step['title']}:")
        else:
            box = _BOXES.get(step["state"], "[ ]")
            click.echo(f"{box} {output.cell(step['title'])}: {state}{marked}{despite}")
        for line in _evidence(step, bool(_people(report.summary))):
            output.say(f"      {output.cell(line, humanize.CELL)}")
        for each in step["sets"]:
            _print_set(each, "      ", "on")
    if not report.data:
        output.say("No steps are on record for this run.")
    output.note_omitted(report, "earlier row", "`history events` has them all")


def _evidence(step: Row, shared: bool) -> Iterator[str]:
    yield from _step_remarks(step, step["note"] and f"note: {step['note']}", shared)
    yield from (f"approval: {each['summary']}" for each in step["approvals"])
    for each in _here(step["executions"]):
        yield ", ".join(
            filter(None, (f"{each['block']} #{each['attempt']}: {each['outcome']}", _remarks(each, shared)))
        )
    for place, outcome, _, _, remarks in _results(step, shared):
        yield ", ".join(filter(None, (f"{place}: {outcome}", remarks)))
    for each in _here(step["confirmations"]):
        text = ", ".join(
            filter(None, (f"{each['block']}: confirmed as run by hand", _by(shared, each["by"])))
        )
        yield text + (f": {each['note']}" if each["note"] else "")


def _command(row: Row) -> str:
    return "" if row["code"] is None else f"$ {row['code']}"


def _remarks(execution: Row, shared: bool) -> str:
    remarks = {"expect": "expect matched", "confirmed": "confirmed", "background": "background"}
    remarks["ran_as"] = f"ran as {execution['ran_as']}"
    filled = [f"{text} = {value}" for text, value in execution["filled"].items()]
    flags = (remark for key, remark in remarks.items() if execution[key])
    return ", ".join(filter(None, (_by(shared, execution["by"]), *filled, *flags, _command(execution))))


def print_request(report: Report) -> None:
    request = report.data
    output.fields(
        {key.capitalize(): request[key] for key in ("run", "title", "engineer", "why", "host", "resumes")}
        | {"People": _people(request), "Environment": _environment(request)}
        | {"Started": output.local_time(request["started_at"]), "Runbook": request["path"]}
        | ({"Runbook": "none"} if request["blank"] else {"Version": request["version"] or "not recorded"})
        | {"Commit": request["commit"]}
        | {"Edited to": ", ".join(request["later_versions"])}
        | {"Inputs": _format_inputs(request["inputs"] | dict.fromkeys(request["secrets"], MASK)) or "none"}
        | {"Targets": "; ".join(map(_list_of, request["sets"])), "Limit": fold(request["limit"] or ())}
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


def _place(row: Row) -> str:
    return " on ".join(filter(None, (row["block"], row["target"])))


def format_event(row: Row) -> str:
    about = row["step"] if row["type"] == "left_out" else _place(row) or row["step"]
    if row["type"] == "note":
        about = ", ".join(filter(None, (row["by"], "on the session" if row["scope"] == "session" else None)))
    summary = ": ".join(filter(None, (about, row["text"])))
    text = output.cell(summary, humanize.CELL)
    return f"{output.local_time(row['at'])}  {output.cell(row['type']):11}  {text}".rstrip()


def print_output(report: Report) -> None:
    if report.summary["counted"]:
        output.say(report.data["text"].removesuffix("\n"))
    else:
        output.notice(f"{_place(report.data)} printed nothing ({report.data['outcome']})")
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
