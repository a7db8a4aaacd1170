"""Waiting at the terminal for a second person."""

import os
import shlex
from collections.abc import Sequence

from runsheets import limits
from runsheets.cli.terminal.console import Console, Overtaken, Quit, Screen
from runsheets.engine import Answer, ApprovalWanted, Question, Run
from runsheets.errors import Error, cause
from runsheets.record import Approval

_MENU = "Waiting for approval. Paste the answer, or: [p]rint the request, [w]ithdraw it, [s]kip the step, "
_MENU += "[o]verride, [q]uit: "


def show_wanted(screen: Screen, wanted: ApprovalWanted, where: Sequence[str]) -> None:
    """`where` has the options that find the records."""
    request = wanted.approval.request
    screen.say(
        f"This step needs a second person's {'signed ' * bool(request['approvers'])}approval.", fg="yellow"
    )
    screen.say("Someone who shares the runs directory gives it with:")
    screen.say(f"  {shlex.join(['runsheets', 'approve', request['run'], *where])}", bold=True)
    screen.say("Anyone else needs this file, and sends back one line:")
    screen.say(f"  {wanted.path}", bold=True)


def show_settled(screen: Screen, approval: Approval) -> None:
    """Any other outcome is shown as the step's failure."""
    if approval.state == "overridden":
        screen.say(f"The approval of step {approval.step.slug} is {approval.summary}", fg="red", bold=True)
    elif approval.state == "approved" and not approval.void:
        screen.say(f"Step {approval.step.slug} is {approval.summary}", fg="green")


def wait(console: Console, run: Run, question: Question) -> Answer | None:
    """None once the request has been settled, here or from outside."""
    slug = question.step.slug
    approval = run.approval(slug)
    assert approval
    shown = len(approval.rejected)
    while approval.state == "waiting":
        try:
            typed = console.ask(
                _MENU,
                menu=True,
                until=lambda: approval.state != "waiting" or len(approval.rejected) > shown,  # noqa: B023
            )
            if answer := _act_on(console, run, approval, "q" if typed is None else typed.strip()):
                return answer
        except Overtaken:
            for reason in approval.rejected[shown:]:
                console.say(f"  An answer came, and was not accepted: {reason}", fg="red")
        except (Error, OSError) as error:
            console.say(f"  Not accepted: {cause(error) if isinstance(error, OSError) else error}", fg="red")
        shown = len(approval.rejected)
    return None


def _act_on(console: Console, run: Run, approval: Approval, typed: str) -> Answer | None:
    choice = typed.lower()
    if choice in ("q", "quit"):
        raise Quit
    if choice in ("s", "skip"):
        return Answer("skip", console.require("Why skip it? (for the record): "))
    if choice in ("w", "withdraw"):
        run.withdraw_approval(approval.step.slug)
    elif choice in ("o", "override"):
        if refusal := run.state.tracker.people.refusal_before(approval):
            console.say(f"It was {refusal.summary}", fg="red")
        console.say("That is for emergencies. It will show in the verdict and in every export.", fg="red")
        if reason := console.insist("Why run it with no second person? (Enter goes back): ").strip():
            run.override_approval(approval.step.slug, reason)
    elif choice in ("p", "print"):
        console.say(run.request_text(approval))
    elif os.path.isfile(path := os.path.expanduser(typed)):
        with open(path, encoding="ascii", errors="ignore") as file:
            run.take_answer(file.read(limits.APPROVAL_REQUEST))
    elif typed:
        while "runsheets-" in typed and ":end" not in typed and (more := console.rest_of_paste()):
            typed += more  # Chat may have wrapped the line.
        console.discard_paste()
        run.take_answer(typed)
    return None
