"""Asking the operator: for names and values, and a walk's questions."""

from collections.abc import Iterable

from runsheets import humanize
from runsheets.cli.terminal import display
from runsheets.cli.terminal.console import Console
from runsheets.config import Settings
from runsheets.engine import Answer, Policy, Question, Run, clean_value, elsewhere, likely_engineer
from runsheets.errors import InputError
from runsheets.redact import is_secret
from runsheets.runbook import Block, Input, Placeholder
from runsheets.targets import fold


def missing_identity(settings: Settings) -> list[str]:
    asked = (("an engineer (-e NAME)", settings.engineer), ("a reason (-w TEXT)", settings.why))
    return [what for what, given in asked if not given]


def ask_identity(console: Console, settings: Settings) -> tuple[str, str]:
    """Who and why, from the settings or else from the operator."""
    engineer, why = settings.engineer, settings.why
    likely = "" if engineer else likely_engineer()
    while not engineer:
        engineer = console.insist(f"Your name{offer(likely)}: ").strip() or likely
    while not why:
        why = console.insist("Why (a ticket, an alert, a sentence): ").strip()
    return engineer, why


def offer(default: str) -> str:
    return f" [{default}]" if default else ""


def ask_input(console: Console, declared: Input, current: str, *, required: bool = False) -> str:
    """A value that the input accepts. A blank answer, or none, keeps `current`."""
    secret = declared.secret or is_secret(declared.name, current)
    choices = f", one of {', '.join(declared.choices)}" if declared.choices and not secret else ""
    shown = "Enter keeps it" if secret and current else current
    prompt = f"{declared.prompt} ({declared.name}{choices}){offer(shown)}: "
    while True:
        answer = console.ask(prompt, secret=secret)
        value = (answer if secret or not answer else answer.strip()) or current
        problem = _problem(declared, value) or (required and not value and f"{declared.name} needs a value")
        if answer is None or not problem:
            return value
        if not console.at_terminal:  # The next line is the answer to another question.
            raise InputError(problem)
        console.say(f"  {problem}", fg="red")


def change_inputs(console: Console, run: Run, names: Iterable[str]) -> None:
    wanted = set(names)
    asked = (declared for declared in run.runbook.inputs if declared.name in wanted)
    values = run.values | {each.name: ask_input(console, each, run.values[each.name]) for each in asked}
    if values != run.values:
        run.change_inputs(values)


def fill_placeholders(console: Console, run: Run, placeholders: Iterable[Placeholder]) -> None:
    for placeholder in placeholders:
        current = run.variables.filled.get(placeholder.name, "")
        shown = current and run.variables.shown(placeholder.name, current)
        prompt = f"Value for {placeholder.text}{offer(shown)}: "
        if value := console.insist(
            prompt, secret=placeholder.name in run.runbook.secret_placeholders
        ).strip():
            run.fill({placeholder.name: value})


def _problem(declared: Input, value: str) -> str | None:
    try:
        return declared.problem(clean_value(declared.name, value))
    except InputError as error:
        return str(error)


class Prompter:
    """Puts a walk's questions. `answer` raises Quit if the operator does, or the answers run out."""

    def __init__(self, console: Console, run: Run, policy: Policy) -> None:
        self.console, self.screen, self.run, self._policy = console, console.screen, run, policy

    def answer(self, question: Question) -> Answer:
        block = question.block
        if question.kind == "failure":
            return self.after_failure(question)
        if question.kind == "targets_changed":
            self.screen.say(f"Before going on: {question.reason}.", fg="yellow")
            return Answer(self.console.choose("Go by which?", {"recorded": "list", "current": "list"}))
        if block is None:
            return self.sign_off(question) if question.kind == "sign_off" else self._start(question)
        match question.kind:
            case "by_hand":
                return self.by_hand(block, question)
            case "values":
                return self._values(block)
            case "blank" if self.console.attended:
                self.screen.say(f"{block.id}: {question.reason}.", fg="yellow")
                return Answer(self.console.choose("Run it anyway?", {"yes": "", "no": ""}))
            case "blank":  # The next piped line answers another question.
                return Answer("yes")
            case "review":
                return self._review(block, question)
            case "confirm":
                return self._confirm(block, question)
        return self.after_failure(question)

    def _choose(self, prompt: str, question: Question, labels: dict[str, str]) -> str:
        """The question's own choices that have a label, in the order of `labels`."""
        extras = ("inputs", "values", "drop")  # These are settled here, or go by another name.
        return self.console.choose(
            prompt, {word: labels[word] for word in labels if word in (*question.choices, *extras)}
        )

    def _skip(self, choice: str = "skip") -> Answer:
        while not (note := self.console.insist("Why skip it? (for the record): ").strip()):
            pass
        return Answer(choice, note)

    def _start(self, question: Question) -> Answer:
        if question.kind == "decide":
            self.screen.say(f"This step needs a decision: {question.reason}.", fg="yellow")
            how = "it with these values" if question.step is self.run.runbook.rollback else "it again"
            choice = self.console.choose("", {"run": how, "skip": "it"})
        elif question.kind == "targets":
            choice = self.console.choose("On these targets:", {"": "start", "skip": "the step"})
        else:
            choice = self.console.choose(f"{question.planned.label.capitalize()}:", {"": "start", "skip": ""})
        return self._skip() if choice == "skip" else Answer(choice or "start")

    def sign_off(self, question: Question) -> Answer:
        for block in question.step.blocked:
            self.screen.say(f"{block.id} was not run: {block.blocked_reason}.", fg="yellow")
        choice = self.console.choose("Is this step done?", {"yes": "", "skip": "it"})
        return self._skip() if choice == "skip" else Answer(choice)

    def by_hand(self, block: Block, question: Question) -> Answer:
        self.screen.say(
            f"Run this yourself{elsewhere(block)}{''.join(f', for {name}' for name in question.names)}:",
            fg="yellow",
        )
        for line in block.fence.removesuffix("\n").split("\n"):
            self.screen.say(f"  {line}")
        if self.console.at_terminal:
            display.show_values(self.screen, "With", self.run.preview(block).values)
        for warning in self.run.preview(block).warnings:
            self.screen.say(f"{warning}.", fg="yellow")
        choice = self.ran_it(block, question)
        return Answer(choice, (self.console.ask("Note (optional): ") or "") if choice == "yes" else "")

    def ran_it(self, block: Block, question: Question) -> str:
        return self._choose(
            "Did you run it?", question, {"yes": "", "no": "", "run": "it here", "skip": "it"}
        )

    def _values(self, block: Block) -> Answer:
        if self.console.attended:
            preview = self.run.preview(block)
            change_inputs(self.console, self.run, preview.blank)
            if not self._policy.review:  # At a review they are asked for under the script.
                fill_placeholders(self.console, self.run, preview.unfilled)
        return Answer("continue")

    def _review(self, block: Block, question: Question) -> Answer:
        self.screen.say("Review this script:", fg="yellow")
        display.show_script(self.screen, block)
        fill_placeholders(self.console, self.run, self.run.preview(block).unfilled)
        labels = {
            "yes": "",
            "terminal": "attached",
            **({"values": ""} if block.placeholders else {}),
            "skip": "it",
        }
        while True:
            preview = self.run.preview(block)
            display.show_setting(self.screen, preview)
            choice = self._choose("Run it on this machine?", question, labels)
            if choice == "skip" or (choice != "values" and not preview.unfilled):
                return Answer(choice)
            fill_placeholders(
                self.console, self.run, block.placeholders if choice == "values" else preview.unfilled
            )

    def _confirm(self, block: Block, question: Question) -> Answer:
        if question.reason and not self.console.attended:  # The next piped line answers another question.
            return Answer("no")
        if question.reason:
            self.screen.say(f"{question.reason} Type it again, or press Enter to leave the block.")
        elif self.console.at_terminal and not (block.adoption and self._policy.review):  # Not twice over.
            display.show_script(self.screen, block)
            display.show_setting(self.screen, self.run.preview(block))
        if question.names:
            self.screen.say(
                f"For {humanize.count(len(question.names), 'target')}: {fold(question.names, 2000)}", fg="red"
            )
        typed = self.console.ask(f"{block.id} is destructive. Type {question.challenge} to run it: ")
        return Answer("confirm", typed or "")

    def after_failure(self, question: Question) -> Answer:
        labels = {
            "retry": "",
            **({"drop": f"{fold(question.names, 40)} and go on"} if question.names else {}),
            "skip": "the step",
            **({"inputs": ""} if self.run.runbook.inputs else {}),
            "rollback": "",
        }
        while (choice := self._choose("What now?", question, labels)) == "inputs":
            change_inputs(self.console, self.run, self.run.values)
        if choice == "drop":
            return self._skip("skip_targets")
        return self._skip() if choice == "skip" else Answer(choice)
