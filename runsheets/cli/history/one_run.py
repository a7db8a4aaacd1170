"""`history show`, `checklist`, `request`, `events` and `inspect`."""

import json
from collections.abc import Iterator
from pathlib import Path

import click

from runsheets import humanize
from runsheets.cli import output
from runsheets.cli.history.arguments import history, page_option, run_and_one_more, takes_run, the_run
from runsheets.cli.options import example
from runsheets.cli.output import warn
from runsheets.engine.inputs import MASK
from runsheets.history.result import Row

_BOXES = {"done": "[x]", "skipped": "[-]", "failed": "[!]"}


def _pairs(inputs: Row) -> str:
    return " ".join(f"{name}={value}" for name, value in inputs.items())


def _remarks(execution: Row) -> str:
    remarks = {"expect": "expect matched", "confirmed": "confirmed", "background": "background"}
    return ", ".join(remark for key, remark in remarks.items() if execution[key])


@click.command(epilog=example("history show latest", "history show --dir ./copied-run --json"))
@takes_run()
@output.json_option
def show(given: tuple[str, ...], dirs: tuple[Path, ...], as_json: bool) -> None:
    """A run's facts, steps and executions."""
    answer = history().show(the_run(given, dirs))
    if not output.as_text(answer, as_json):
        return
    run = answer.data
    output.fields(
        {
            "Run": run["run"],
            "Title": run["title"],
            "Status": ", with ".join(filter(None, (run["status"], ", ".join(run["concerns"])))),
            "Engineer": run["engineer"],
            "Why": run["why"],
            "Started": output.when(run["started_at"]),
            "Took": humanize.span(run["duration"]),
            "Inputs": _pairs(run["inputs"]),
            "Record": run["dir"],
        }
    )
    output.say()
    if run["steps"] or run["executions"]:
        output.table(("STEP AND BLOCK", "RESULT", "AT", "TOOK", "NOTE"), _rows(run), fit=True)
    else:
        output.say("Nothing was done in this run.")
    output.note_omitted(answer, "earlier row", "`history events` has them all")


def _rows(run: Row) -> Iterator[tuple[object, ...]]:
    for step in run["steps"]:
        yield step["step"], step["state"], output.when(step["marked_at"])[11:], "", step["note"]
        for each in (each for each in run["executions"] if each["step"] == step["step"]):
            at, took = output.when(each["started_at"])[11:], humanize.span(each["duration"])
            yield f"· {each['block']} #{each['attempt']}", each["outcome"], at, took, _remarks(each)


@click.command(epilog=example("history checklist latest"))
@takes_run()
@output.json_option
def checklist(given: tuple[str, ...], dirs: tuple[Path, ...], as_json: bool) -> None:
    """Each step's mark, note and evidence."""
    answer = history().checklist(the_run(given, dirs))
    if not output.as_text(answer, as_json):
        return
    for step in answer.data:
        marked = f" at {output.when(step['marked_at'])}" if step["mark"] else ""
        despite = ", though a block went wrong" if step["mark"] and step["went_wrong"] else ""
        state = output.judged(output.cell(step["state"]))
        click.echo(
            f"{_BOXES.get(step['state'], '[ ]')} {output.cell(step['title'])}: {state}{marked}{despite}"
        )
        for line in _evidence(step):
            output.say(f"      {output.cell(line, humanize.CELL)}")
    if not answer.data:
        output.say("No steps are on record for this run.")
    output.note_omitted(answer, "earlier row", "`history events` has them all")


def _evidence(step: Row) -> Iterator[str]:
    if step["note"]:
        yield f"note: {step['note']}"
    for each in step["executions"]:
        yield ", ".join(
            filter(None, (f"{each['block']} #{each['attempt']}: {each['outcome']}", _remarks(each)))
        )
    for each in step["confirmations"]:
        yield f"{each['block']}: confirmed as run by hand" + (f": {each['note']}" if each["note"] else "")


@click.command(epilog=example("history request latest"))
@takes_run()
@output.json_option
def request(given: tuple[str, ...], dirs: tuple[Path, ...], as_json: bool) -> None:
    """Who, why, the inputs and the runbook's version."""
    answer = history().request(the_run(given, dirs))
    if not output.as_text(answer, as_json):
        return
    asked = answer.data
    output.fields(
        {key.capitalize(): asked[key] for key in ("run", "title", "engineer", "why", "host", "resumes")}
        | {"Started": output.when(asked["started_at"]), "Runbook": asked["path"]}
        | {"Version": asked["version"] or "not recorded", "Commit": asked["commit"]}
        | {"Edited to": ", ".join(asked["later_versions"])}
        | {"Inputs": _pairs(asked["inputs"] | dict.fromkeys(asked["secrets"], MASK)) or "none"}
    )
    for change in asked["changes"]:
        output.say(
            output.cell(f"Changed at {output.when(change['at'])}: {_pairs(change['inputs'])}", humanize.CELL)
        )
    output.note_omitted(answer, "later change")


@click.command(epilog=example("history events latest", "history events latest --follow --json"))
@takes_run()
@click.option(
    "-f", "--follow", is_flag=True, help="Keep printing until the run ends; JSON is one event a line."
)
@page_option
@output.json_option
def events(given: tuple[str, ...], dirs: tuple[Path, ...], follow: bool, page: int, as_json: bool) -> None:
    """Everything that happened in a run, in order."""
    source, run = history(), the_run(given, dirs)
    if follow:
        run = source.find(run).dir  # `latest` may be another run by the end.
        for row in source.follow(run):
            click.echo(json.dumps(row) if as_json else _event(row))
        for warning in source.events(run).warnings:
            warn(warning)
    elif output.as_text(answer := source.events(run, page=page), as_json):
        for row in answer.data:
            click.echo(_event(row))
        output.note_omitted(answer, "event")


def _event(row: Row) -> str:
    told = ": ".join(filter(None, (row["block"] or row["step"], row["text"])))
    text = output.cell(told, humanize.CELL)
    return f"{output.when(row['at'])}  {output.cell(row['type']):11}  {text}".rstrip()


@click.command(epilog=example("history inspect latest", "history inspect latest result=failed"))
@takes_run("RUN [QUERY]")
@click.option("--json", is_flag=True, expose_value=False, help="Changes nothing: the answer is always JSON.")
def inspect(given: tuple[str, ...], dirs: tuple[Path, ...]) -> None:
    """A small JSON view, safe to hand to an assistant.

    The first 8 and last 16 events, or 20 that hold QUERY. Code, output, notes, input values and error text
    are withheld, and cannot be matched.
    """
    output.as_text(history().inspect(*run_and_one_more(given, dirs)), as_json=True)


COMMANDS = (show, checklist, request, events, inspect)
