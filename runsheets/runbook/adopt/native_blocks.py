"""Decide what each fence of a plain file becomes in a native runbook, and the inputs and targets for that."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from runsheets.runbook.adopt.blocks import Adopted
from runsheets.runbook.adopt.guesses import reads_from_outside
from runsheets.runbook.adopt.logins import set_entry
from runsheets.runbook.adopt.placeholders import PLAIN_VALUE, WHOLE_NUMBER, Marked
from runsheets.runbook.adoption import EXITS, KEEP_STATE, Adoption, Placeholder, SeenTarget
from runsheets.runbook.ignored import name_problem
from runsheets.runbook.lint_variables import comes_with_the_shell
from runsheets.runbook.model import Block, Runbook
from runsheets.runbook.target_sets import LOCAL
from runsheets.shell import names_set, scan
from runsheets.yaml_text import Fields

_LITERAL = re.compile(r"[\w./@:=-]+")
_HOST = re.compile(r"\w[\w.@-]*")


class Rewrite(NamedTuple):
    """With no `info`, the fence stays as it is."""

    info: str = ""
    code: str = ""
    left_out: Sequence[str] = ()
    comment: str = ""


class Flagger:
    def __init__(self, adopted: Sequence[Adopted], runbook: Runbook, front_matter: Fields) -> None:
        self.inputs: dict[str, dict[str, Any]] = {}
        self.targets: dict[str, dict[str, Any]] = {}
        self._runbook, self._front_matter = runbook, front_matter
        scripts = [each.marked.text for each in adopted if each.marked]
        scans = [scan(script) for script in scripts]
        self._taken = {name for pair in zip(scripts, scans, strict=True) for name in names_set(*pair)}
        self._taken |= {read.name for each in scans for read in each.expansions}
        self._taken |= {each.name for each in runbook.inputs}
        self._variables: dict[str, str] = {}
        self._unflagged: set[str | None] = set()  # The steps that have such a block so far. None is all.
        self._inside: dict[SeenTarget, list[Adopted]] = defaultdict(list)
        for each in adopted:
            if each.block.adoption and each.block.adoption.target:
                self._inside[each.block.adoption.target].append(each)
        self._sets = {target: self._set_for(target, blocks) for target, blocks in self._inside.items()}

    def rewrite(self, adopted: Adopted) -> Rewrite:
        block, marked = adopted.block, adopted.marked
        if not (adoption := block.adoption):
            return Rewrite(comment=adopted.why_shown or "")
        if doubt := self._doubt(adopted):
            self._note_unflagged(block)
            return Rewrite(comment=doubt)
        assert marked
        on = self._sets.get(adoption.target) if adoption.target else None
        if on and (adoption.opens_shell or _only_exits(marked)):
            return Rewrite(comment=f"the blocks with on={on} log in and out by themselves")
        if (on or not adoption.elsewhere) and self._unflagged & {block.step, None}:
            return Rewrite(comment="it may rely on a block above, which is not flagged")
        code = adopted.strict_mode + (marked.substituted(self._variable) or "")
        self._declare(marked)
        lines = adoption.fence.split("\n")
        if adoption.elsewhere and not on:
            flags = ["terminal"]
            if adoption.foreign_prompt and adoption.prompts:
                code = f"# At the prompt {' and '.join(adoption.prompts)}\n{code}"
        else:
            flags = [
                "background" if block.kind == "background" else "destructive" if adoption.danger else "run"
            ]
            flags += [*(["interactive"] if block.interactive else []), *([f"on={on}"] if on else [])]
        return Rewrite(
            " ".join((self._language(block) or "", *flags)), code, [lines[n] for n in adoption.left_out]
        )

    def _note_unflagged(self, block: Block) -> None:
        """A `cd` or the like holds to the end of the file."""
        assert block.adoption
        if block.adoption.in_run_all and (not block.adoption.elsewhere or block.adoption.target):
            keeps_state = not block.adoption.elsewhere and not KEEP_STATE.isdisjoint(block.adoption.programs)
            self._unflagged.add(None if keeps_state else block.step)

    def _doubt(self, adopted: Adopted) -> str | None:
        block, adoption = adopted.block, adopted.block.adoption
        assert adoption
        if disabled := self._runbook.blocks[block.id].disabled:  # Its step's attributes count too.
            return disabled
        if block.cwd or not (adoption.in_run_all and adopted.marked and self._language(block)):
            return "no flag gives it its own directory or interpreter, or leaves it out of a whole run"
        if block.kind == "background" and adoption.danger:
            return "it looks destructive, and a background block asks for no confirmation"
        if adoption.placeholders and "inputs" in self._front_matter:
            return f"it needs {', '.join(each.name for each in adoption.placeholders)} among the inputs"
        return next(self._guesses(block, adoption, adopted.marked), None)

    def _guesses(self, block: Block, adoption: Adoption, marked: Marked) -> Iterator[str]:
        """It is safe to ask for a variable or a confirmation that is not needed, so those do not count."""
        yield from (
            each.text for each in adoption.reasons if each.about in ("command", "place") and not each.sure
        )
        yield from (f"`{each.text}` may stand for a value" for _, each in marked.slots if each.guessed)
        target = adoption.target
        if target and not adoption.foreign_prompt and self._inside[target][0].block.step != block.step:
            yield f"it may or may not be meant for `{target.command}`, from an earlier step"

    def _language(self, block: Block) -> str | None:
        known = (name for name in ("bash", "sh", "zsh") if self._runbook.interpreters[name] == block.command)
        return next(known, None)

    def _variable(self, placeholder: Placeholder) -> str:
        """An input may take its value from the environment, so `<path>` must not become PATH."""
        if (name := placeholder.name) not in self._variables:
            variable = name
            while variable in self._taken or not variable.isidentifier() or _is_reserved(variable):
                variable = f"{variable}_GIVEN" if variable.startswith("THE_") else f"THE_{variable}"
            self._taken.add(variable)
            self._variables[name] = variable
        return self._variables[name]

    def _declare(self, marked: Marked) -> None:
        for each in marked.variables:
            self._input(each.text.removeprefix("$"), each)
        for slot, each in marked.slots:
            declared = self._input(self._variable(each), each)
            if (rereading := marked.rereading(slot)) and (rereading.numeric or "pattern" not in declared):
                declared["pattern"] = WHOLE_NUMBER if rereading.numeric else PLAIN_VALUE

    def _input(self, variable: str, placeholder: Placeholder) -> dict[str, Any]:
        declared = self.inputs.setdefault(variable, {"name": variable})
        if not placeholder.guessed and (words := placeholder.text.strip("<>")) != variable:
            declared.setdefault("prompt", words)
        if placeholder.name in self._runbook.secret_placeholders:
            declared["secret"] = True
        return declared

    def _set_for(self, target: SeenTarget, blocks: Sequence[Adopted]) -> str | None:
        """The name of a set for a shell, if its blocks would do the same when each is sent there alone."""
        opener, *rest = blocks
        rest = [each for each in rest if each.block.step == opener.block.step]
        if (
            "targets" in self._front_matter
            or target.doubt
            or not (target.is_direct and rest and opener.marked)
        ):
            return None
        if (
            len(_programs(opener.marked)) != 1
            or self._doubt(opener)
            or not all(map(self._stands_alone, rest))
        ):
            return None
        if any(each.secret or each.guessed for each in opener.block.placeholders):
            return None
        by_text = {each.text: each for each in opener.block.placeholders}
        words = [target.name, *target.options, *filter(None, [target.container])]
        is_host = target.name in by_text or _HOST.fullmatch(target.name)
        if not (is_host and all(word in by_text or _LITERAL.fullmatch(word) for word in words)):
            return None
        self._declare(opener.marked)
        written = {word: f"${self._variable(by_text[word])}" if word in by_text else word for word in words}
        fields = set_entry(
            target._replace(
                name=written[target.name],
                options=tuple(written[each] for each in target.options),
                container=target.container and written[target.container],
            )
        )
        name = re.sub(r"[^\w.-]+", "-", target.name.rpartition("@")[2].lower()).strip("-.") or "target"
        while name == LOCAL or self.targets.setdefault(name, fields) != fields:
            name += "-2"
        return name

    def _stands_alone(self, adopted: Adopted) -> bool:
        """Neither variables nor the directory are carried from one block to the next on a target."""
        adoption, marked = adopted.block.adoption, adopted.marked
        if not (adoption and marked) or adoption.opens_shell or self._doubt(adopted):
            return False
        if not EXITS.isdisjoint(adoption.programs[:-1]):
            return False
        if adoption.foreign_prompt or not KEEP_STATE.isdisjoint(_programs(marked)):
            return False
        return not reads_from_outside(marked.text)


def _is_reserved(variable: str) -> bool:
    return comes_with_the_shell(variable) or bool(name_problem(variable, is_input=True))


def _only_exits(marked: Marked) -> bool:
    programs = _programs(marked)
    return len(programs) == 1 and programs[0] in EXITS


def _programs(marked: Marked) -> list[str]:
    return [each.program for each in scan(marked.text).commands if each.words]
