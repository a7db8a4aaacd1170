"""Which inputs and carried state a block needs, as far as its text shows."""

import itertools
import re
from collections.abc import Sequence

from runsheets.record.outline import outer_words, words_in
from runsheets.runbook import Block, Runbook, outer_names
from runsheets.variable_names import mentioned

_DEFINITION = re.compile(r"(?<![-\w])([A-Za-z_]\w*)(?:\+?=|\s*\(\))|\b(?:function|read(?: +-\w+)*) +(\w+)")
_EXPORT = re.compile(r"\bexport +(\w+)")
_CHANGES_THE_SHELL = re.compile(r"^[ \t]*(cd|pushd|source|\.|eval)[ \t]", re.MULTILINE)


def names_in(block: Block) -> set[str]:
    sent = outer_names(block.on.send if block.on else (), block.bindings)
    return {*outer_words(block), *block.needs, *sent}


def inputs_read_by(runbook: Runbook, block: Block) -> list[str]:
    """One that no block or command mentions, such as PGPASSWORD, is there for the programs of them all."""
    texts = mentioned(*(each.fetch or "" for each in runbook.inputs))
    elsewhere = {
        *texts,
        *(name for step in runbook.documents.values() for w in step.when for name in w.needs),
    }
    for each in (each for step in runbook.documents.values() for each in step.actions):
        elsewhere |= {*outer_words(each), *each.needs}
    own = names_in(block)
    return [each.name for each in runbook.inputs if each.name in own or each.name not in elsewhere]


def carried_state_needed(runbook: Runbook, block: Block, checks: Sequence[Block]) -> str | None:
    if not runbook.carry or block.is_remote:
        return None
    blocks = [each for step in runbook.documents.values() for each in step.actions]
    above = list(itertools.takewhile(lambda each: each is not block, blocks))
    had = {name for each in (*above, block) if each in checks for name in _defined(each)}
    for other in (each for each in above if each not in checks and each.runs_in_bash and not each.on):
        elsewhere = {word for each in blocks if each is not other for word in words_in(each.code)}
        names = [name for name in _defined(other) if name in words_in(block.code)]
        names += [name for name in _EXPORT.findall(other.code) if name not in elsewhere]
        if name := next((name for name in names if name not in had), None):
            return f"block {other.id} sets {name}"
        for command in _CHANGES_THE_SHELL.findall(other.code):
            if command not in ("cd", "pushd") or not runbook.own_directory(block):
                return f"block {other.id} runs `{command}`"
    return None


def _defined(block: Block) -> list[str]:
    return [assigned or named for assigned, named in _DEFINITION.findall(block.code)]
