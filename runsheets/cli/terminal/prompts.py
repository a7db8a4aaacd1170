"""Asking the operator: who they are, and a walk's questions."""

from runsheets import humanize
from runsheets.cli.terminal import approval, display
from runsheets.cli.terminal.console import Console, Quit
from runsheets.cli.terminal.fetching import Fetcher
from runsheets.cli.terminal.inputs import ask_input, change_inputs, fill_placeholders, offer
from runsheets.cli.terminal.review import CORRECTIONS, Reviewer
from runsheets.config import Settings
from runsheets.engine import Answer, Policy, Question, Run, elsewhere, likely_engineer
from runsheets.errors import InputError
from runsheets.runbook import Block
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
    return engineer, why or console.require("Why (a ticket, an alert, a sentence): ")


class Prompter:
    """Puts a walk's questions. `answer` raises Quit if the operator does, or the answers run out."""

    def __init__(self, console: Console, run: Run, policy: Policy, fetcher: Fetcher) -> None:
        self.console, self.screen, self.run, self._policy = console, console.screen, run, policy
        self._fetcher, self._reviewer = fetcher, Reviewer(console, run)
        self.goes_by_item = policy.goes_by_item

    def answer(self, question: Question) -> Answer | None:
        """None means that it was settled in the run itself, which the walk will notice."""
        block = question.block
        if question.item and self.goes_by_item:
            self._reviewer.show_item(question.step, question.item)
        if question.kind == "item":
            return self._item()
        if question.kind == "ask":
            return self.ask(question)
        if question.kind == "approval":
            return approval.wait(self.console, self.run, question)
        if question.kind == "not_applicable":
            return self.not_applicable(question)
        if question.kind == "clean_up":
            return self._clean_up(question)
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
            case "undo":
                return self._undo(block, question)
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
        # These are settled here, or go by another name.
        extras = ("inputs", "values", "drop", "quit", *CORRECTIONS)
        return self.console.choose(
            prompt, {word: labels[word] for word in labels if word in (*question.choices, *extras)}
        )

    def _skip(self, choice: str = "skip") -> Answer:
        return self._with_note(choice, "Why skip it?")

    def override(self) -> Answer:
        return self._with_note("override", "Why run it anyway?")

    def _with_note(self, choice: str, question: str) -> Answer:
        return Answer(choice, self.console.require(f"{question} (for the record): "))

    def ask(self, question: Question) -> Answer | None:
        """The run gets the answer here, so that whatever depends on it is fetched before the walk goes on."""
        (name,), console = question.names, self.console
        declared = next(each for each in self.run.runbook.inputs if each.name == name)
        while True:
            value = ask_input(console, declared, self.run.values[name])
            if console.exhausted and (console.at_terminal or not question.has_default):
                if console.at_terminal:
                    raise Quit
                raise InputError(f"{question.need}, and there are no more answers")
            if value or declared.optional:
                break
            if not console.attended:  # The next piped line answers another question.
                raise InputError(f"{name} needs a value")
            if console.choose(f"{name} needs a value.", {"": "answer", "skip": "the step"}) == "skip":
                return self._skip()
        self.run.answer(name, value)
        self._fetcher.fetch_all()
        return Answer("keep") if "keep" in question.choices else None

    def not_applicable(self, question: Question) -> Answer:
        self.screen.say(f"This step does not apply: {question.reason}.", fg="yellow")
        choice = self.console.choose("", {"": "pass over it", "override": "the condition"})
        return self.override() if choice else Answer("continue")

    def _item(self) -> Answer:
        if not self.console.attended:  # The next piped line answers another question.
            return Answer("continue")
        choice = self.console.choose("Nothing to run here.", {"": "done, go on", "skip": "the step"})
        return self._skip() if choice else Answer("continue")

    def _undo(self, block: Block, question: Question) -> Answer:
        self.screen.say(f"{block.id} may undo something else: {question.reason}.", fg="yellow")
        labels = {"override": "and run it", "skip": "it", **({"inputs": ""} if self.run.values else {})}
        if (choice := self._choose("", question, labels)) == "inputs":
            change_inputs(self.console, self.run, self.run.values)
            return Answer("retry")
        return self.override() if choice == "override" else Answer(choice)

    def _clean_up(self, question: Question) -> Answer:
        self.screen.say()
        self.screen.say("The run is stopping, and its clean-up has not run:", fg="yellow")
        for step in (self.run.runbook.documents[slug] for slug in question.names):
            self.screen.say(f"{step.title} [{step.slug}]", bold=True)
            for block in step.actions:
                display.show_script(self.screen, block)
        return Answer(self.console.choose("Clean up now?", {"yes": "", "no": ""}))

    def _start(self, question: Question) -> Answer:
        if question.kind == "decide":
            self.screen.say(f"This step needs a decision: {question.reason}.", fg="yellow")
            how = "it with these values" if question.step is self.run.runbook.rollback else "it again"
            if question.planned.decision_reason and any(block.undoes for block in question.step.actions):
                how = "all of it"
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

    def by_hand(self, block: Block, question: Question) -> Answer | None:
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
        if "run" in question.choices and block.adoption:
            self._reviewer.show_cautions(block)
        while (choice := self.ran_it(block, question)) in CORRECTIONS:
            if self._reviewer.correct(choice, block):
                return None
        return Answer(choice, (self.console.ask("Note (optional): ") or "") if choice == "yes" else "")

    def ran_it(self, block: Block, question: Question) -> str:
        others = self._reviewer.labels(block) if block.adoption and "run" in question.choices else {}
        labels = {"yes": "", "no": "", "run": "it here", **others, "skip": "it"}
        return self._choose("Did you run it?", question, labels)

    def _values(self, block: Block) -> Answer:
        if self.console.attended:
            preview = self.run.preview(block)
            change_inputs(self.console, self.run, preview.blank)
            self._fetcher.fetch_all()
            if not self._policy.review:  # At a review they are asked for under the script.
                fill_placeholders(self.console, self.run, preview.unfilled)
        return Answer("continue")

    def _review(self, block: Block, question: Question) -> Answer | None:
        self._reviewer.show(block)
        fill_placeholders(self.console, self.run, self.run.preview(block).unfilled)
        labels = {
            "yes": "",
            "terminal": "attached",
            **({"values": ""} if block.placeholders else {}),
            **self._reviewer.labels(block),
            "skip": "it",
        }
        while True:
            preview = self.run.preview(block)
            display.show_setting(self.screen, preview)
            choice = self._choose(
                f"Run it on {block.on.text if block.on else 'this machine'}?", question, labels
            )
            if choice in CORRECTIONS:
                if self._reviewer.correct(choice, block):
                    return None
                continue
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
        where = f" in {self.run.environment}" if self.run.environment else ""
        typed = self.console.ask(f"{block.id} is destructive. Type {question.challenge} to run it{where}: ")
        return Answer("confirm", typed or "")

    def after_failure(self, question: Question) -> Answer:
        labels = {
            "retry": "",
            **({"drop": f"{fold(question.names, 40)} and go on"} if question.names else {}),
            "skip": "the step",
            **({"inputs": ""} if self.run.runbook.inputs else {}),
            "override": "the condition",
            "rollback": "",
            "quit": "and clean up" if self.run.last_walk and self.run.last_walk.cleanups_due else "",
        }
        while (choice := self._choose("What now?", question, labels)) == "inputs":
            change_inputs(self.console, self.run, self._changeable(question))
            self._fetcher.revise()
        if choice == "override":
            return self.override()
        if choice == "drop":
            return self._skip("skip_targets")
        return self._skip() if choice == "skip" else Answer(choice)

    def _changeable(self, question: Question) -> list[str]:
        """An input that a later step will ask for is left to that step, unless this one needs it."""
        step = question.step
        needed = {name for when in step.when for name in when.needs}
        needed |= {name for block in step.actions for name in block.needs}
        later = set(self.run.unanswered) - needed
        return [each.name for each in self.run.runbook.inputs if not (each.fetch or each.name in later)]
