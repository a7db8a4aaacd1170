"""`runsheets approve REQUEST`: show a request for approval, ask, and send the answer back."""

import contextlib
import os
import sys
from typing import cast

import click

from runsheets import clock, humanize, limits
from runsheets.ansi import visible
from runsheets.cli import options
from runsheets.cli.output import one_line
from runsheets.config import Settings
from runsheets.engine import (
    deliver,
    latest_waiting,
    likely_engineer,
    make_answer,
    require_second_person,
    waiting_requests,
)
from runsheets.errors import InputError
from runsheets.history import History
from runsheets.record import ApprovalRequest, Message, RunRecord, read_message, signer_of
from runsheets.targets import fold

_EXAMPLES = ("approve latest -e dba", "approve drop.request --key ~/.ssh/id_ed25519", "approve drop.answer")


@click.command(epilog=options.example(*_EXAMPLES))
@click.argument("request")
@click.option("-e", "--engineer", metavar="NAME", help="Who is answering.")
@click.option("--refuse", is_flag=True, help="Refuse it. That needs a note.")
@click.option("-n", "--note", metavar="TEXT", help="A note for the operator and the record.")
@click.option("--step", metavar="STEP", help="Which request, if the run has several waiting.")
@options.key_option
@options.yes_option
@options.runs_dir_option
@options.config_option
def command(
    request: str,
    refuse: bool,
    note: str | None,
    step: str | None,
    yes: bool,
    config: str | None,
    **given: object,
) -> int:
    """Approve or refuse a step that someone else is about to run.

    REQUEST is a run in a runs directory that you share, or a file that holds a request (- is standard
    input). The answer to a file is printed, to send back. Given a file that holds such an answer, this
    passes it to its run.
    """
    settings = options.settings_from(config, **given)
    if request != "-" and not os.path.isfile(request):
        record = _find(settings, request)
        return _answer(_choose(waiting_requests(record), step), record, settings, refuse, note, yes)
    message = read_message(_read(request))
    if message.body["type"] == "answer":
        return _deliver(History(settings.runs_dir).find(message.body["run"]), message)
    if request == "-" and not yes:
        raise click.UsageError("a request on standard input leaves no way to ask; give a file, or --yes")
    return _answer(message, None, settings, refuse, note, yes)


def _find(settings: Settings, name: str) -> RunRecord:
    if name.endswith((".request", ".answer", ".txt")):
        raise InputError(f"no such file: {name}; a request's file is there only while it waits")
    waiting = latest_waiting(settings.runs_dir) if name == "latest" else None
    return waiting or History(settings.runs_dir).find(name)


def _read(name: str) -> str:
    with click.open_file(name, "rb") as file:
        data: bytes = file.read(limits.APPROVAL_REQUEST)
    return data.replace(b"\0", b"").decode("ascii", errors="ignore")  # A Windows editor may save UTF-16.


def _choose(waiting: list[Message], step: str | None) -> Message:
    by_step = {cast(ApprovalRequest, each.body)["step"]: each for each in waiting}
    chosen = [each for slug, each in by_step.items() if step in (None, slug, slug.partition("-")[2])]
    if len(chosen) != 1:
        raise InputError(f"the run is waiting for the approval of {', '.join(by_step)}; choose with --step")
    return chosen[0]


def _answer(
    asked: Message, record: RunRecord | None, settings: Settings, refuse: bool, note: str | None, yes: bool
) -> int:
    request = cast(ApprovalRequest, asked.body)
    _show(asked, request, is_shared=record is not None)
    if not (name := settings.engineer or ("" if yes else _ask_name())):
        raise InputError("the record needs your name: give -e NAME")
    require_second_person([name], request["operators"])
    if not yes:
        choice = _ask("Refuse it? [y/N] " if refuse else "Approve it? [y/N, or r to refuse] ").lower()
        if choice not in ("y", "yes", "r", "refuse"):
            _say("Not answered. The request goes on waiting.")
            return 1
        refuse |= choice.startswith("r")
        note = note or (_ask("Why? (for the operator and the record) ") if refuse else "")
    answer = make_answer(asked, name, approve=not refuse, note=note or "", key=settings.key)
    if record:
        return _deliver(record, answer)
    _say(f"{'Refused' if refuse else 'Approved'}. It counts once {request['name']} has this line:")
    click.echo(answer.text, nl=False)
    return 0


def _deliver(record: RunRecord, answer: Message) -> int:
    approval = deliver(record, answer)
    click.echo(one_line(f"On record: step {approval.step.slug} was {approval.summary}"))
    return 0


def _ask_name() -> str:
    likely = likely_engineer()
    return _ask(f"Your name{f' [{likely}]' if likely else ''}: ") or likely


def _ask(prompt: str) -> str:
    click.echo(click.style(visible(prompt), bold=True), nl=False, err=True)
    typed = sys.stdin.buffer.readline(limits.NOTE) if sys.stdin else b""
    if not (typed and sys.stdin.isatty()):
        click.echo(err=True)
    return os.fsdecode(typed).strip()


def _say(text: str = "", **style: object) -> None:
    """On standard error, so that standard output holds only the answer."""
    with contextlib.suppress(OSError):
        click.secho(one_line(text), err=True, **style)  # type: ignore[arg-type]


def _show(asked: Message, request: ApprovalRequest, *, is_shared: bool) -> None:
    if request["approvers"]:
        signer = signer_of(asked, request, asked.approvers, request["at"])
        whose = "the run's" if is_shared else "the sender's"
        signed = f"by {signer.name} ({signer.key}), going by {whose} list of approvers"
    else:
        signed = "no, so the name above is only what was typed"
    age = humanize.span(clock.seconds_between(clock.parse(request["at"]), clock.now()), whole=True)
    expires = humanize.span(request["expires"], whole=True)
    _say(f"{request['name']} asks for approval of: {request['step_title']} [{request['step']}]", bold=True)
    facts = {
        "Runbook": f"{request['title']} (run {request['run']} on {request['host']})",
        "Environment": request["environment"],
        "Reason": request["why"],
        "Note": request["note"],
        "Blast radius": request["blast_radius"],
        "Asked": f"{age} ago; an approval must be used within {expires}",
        "Signed": signed,
    }
    for name, text in facts.items():
        if text:
            _say(f"{name}: {text}", fg="red" if name in ("Environment", "Blast radius") else None)
    _show_pairs("Values", request["values"])
    for text, found in request["targets"].items():
        names = fold(found["names"], sys.maxsize)
        _say(f"Targets {text} ({len(found['names']):,}; {request['rolling']}): {names}")
        hosts = {name: " ".join(map("=".join, host.items())) for name, host in found["hosts"].items()}
        _show_pairs("Reached by", found["pins"] | hosts)
    for block in request["blocks"]:
        where = f"on {block['on']}" if block["on"] and not block["local"] else f"on {request['host']}"
        where += f" for each of {block['on']}" * block["local"] + f" as {block['sudo']}" * bool(block["sudo"])
        program = " ".join(block["command"]) or "hand"
        _say()
        _say(f"{block['id']}: {block['label']}, by {program} {where}, in {block['cwd']}", bold=True)
        _show_pairs("With", block["bound"])
        for line in block["code"].removesuffix("\n").split("\n"):
            click.echo(f"  | {visible(line)}", err=True)
    _say()


def _show_pairs(heading: str, values: dict[str, str]) -> None:
    if values:
        _say(f"{heading}:")
    for name, value in values.items():
        click.echo("  " + visible(f"{name}={value}".replace("\n", "\\n")), err=True)
