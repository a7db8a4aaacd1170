"""What the journal keeps of a runbook, so that a reader can tell what each result belongs to."""

import re
from collections.abc import Iterable

from runsheets.record.entries import ActionOutline, StepOutline
from runsheets.runbook import Block, Runbook, Step, outer_names, short_hash

words_in = re.compile(r"[A-Za-z0-9_]+").findall


def outer_words(block: Block) -> Iterable[str]:
    """The words of its code, with the outermost runbook's names in place of an included one's inputs."""
    words = words_in(block.code)
    return outer_names(words, block.bindings) if block.bindings else words


def outline_of(runbook: Runbook) -> list[StepOutline]:
    uses = _Uses(runbook)
    return [_step(runbook, step, uses) for step in runbook.documents.values()]


def _step(runbook: Runbook, step: Step, uses: "_Uses") -> StepOutline:
    uses.reach(step)
    outline: StepOutline = {
        "slug": step.slug,
        "title": step.title,
        "position": step.position,
        "kind": step.kind,
        "digest": step.digest,
        "blocks": {block.id: block.digest for block in step.blocks},
        "actions": {block.id: _action(runbook.part_of(block), block, uses) for block in step.actions},
        "uses": uses.of_step(step),
    }
    if step.when:
        outline["when"] = step.condition
    if step.always:
        outline["always"] = True
    if step.only_asks:
        outline["only_asks"] = True
    if runbook.needs_approval(step):
        outline["approval"] = True
    return outline


def placeholder_key(name: str) -> str:
    """A placeholder's name among the inputs, one of which may have the same."""
    return f"<{name}>"


def _action(step: Step, block: Block, uses: "_Uses") -> ActionOutline:
    setting: tuple[str, ...] = (
        step.expected_output(block.id) or "",
        block.cwd or step.cwd or "",
        *block.command,
        *(repr((each.input.name, each.parts)) for each in block.bindings),
    )
    if on := block.on:  # Not its names: a result on one target holds whichever others there are.
        setting += (repr((on.kind, block.local, on.sudo, on.container, on.command, on.variable)),)
    action: ActionOutline = {
        "kind": block.kind,
        "text": short_hash(block.fence),
        "setting": short_hash(*setting),
        "uses": uses.of_block(block),
    }
    if reads := uses.read_by(block):
        action["reads"] = reads
    if block.adoption:
        action["optional"] = True
    if block.on:
        action["on"] = block.on.text
    if block.undoes:
        action["undoes"] = list(block.undoes)
    return action


class _Uses:
    """The values on which work may depend. Ask in the runbook's order.

    Any language can read the environment, so a name counts wherever it stands as a word. A value that no
    block mentions, such as KUBECONFIG, is there for the programs that they start, and counts for them all.
    """

    def __init__(self, runbook: Runbook) -> None:
        blocks = [block for step in runbook.documents.values() for block in step.actions]
        self._carry = runbook.carry
        self._captures = {name for block in blocks for name in block.captures}
        self._sources = {each.name: {each.name} for each in runbook.inputs}  # The inputs behind each value.
        self._mentioned = {word for block in blocks for word in outer_words(block)}
        self._mentioned_bindings = {
            each for block in blocks for each in block.bindings if each.input.name in words_in(block.code)
        }
        whens = (each for step in runbook.documents.values() for each in step.when)
        # An answer that picks a branch is there for the conditions, and not for every program.
        self._tested = {name for each in whens for name in each.needs if name in runbook.asked}
        self._not_asked_yet = set(runbook.asked)  # Work above the step that asks cannot have had the answer.
        self._everywhere = set(self._sources) - self._mentioned - self._not_asked_yet
        self._of_blocks: dict[str, set[str]] = {}

    def reach(self, step: Step) -> None:
        self._not_asked_yet.difference_update(step.ask)
        self._everywhere |= set(step.ask) - self._mentioned - self._tested

    def of_block(self, block: Block) -> list[str]:
        """The inputs and placeholders that it uses, itself or through the blocks above it."""
        names = [*outer_words(block), *words_in(" ".join(block.on.command if block.on else ()))]
        unmentioned = (each for each in block.bindings if each not in self._mentioned_bindings)
        names += {name for each in unmentioned for name in each.sources} - self._not_asked_yet - self._tested
        # One that only says which targets there are makes no difference on any one of them.
        everywhere = self._everywhere - self._behind(block.on.variables if block.on else ())
        placeholders = {placeholder_key(each.name) for each in block.placeholders}
        uses = self._of_blocks[block.id] = self._behind(names) | everywhere | placeholders
        self._sources |= dict.fromkeys(block.captures, uses)
        is_unmentioned = block.capture and self._mentioned.isdisjoint(block.captures)
        if (self._carry and block.runs_in_bash) or is_unmentioned:
            self._everywhere |= uses - placeholders
        return sorted(uses)

    def read_by(self, block: Block) -> list[str]:
        """A captured value that no block mentions is often just for the record, so that does not count."""
        names = self._captures.intersection(outer_words(block))
        names |= set(block.referenced_variables if self._carry else ())
        return sorted(names)

    def of_step(self, step: Step) -> list[str]:
        if step.only_asks:
            return []
        sets = (name for block in step.actions if block.on for name in block.on.variables)
        texts = [step.title, *(each.body for each in step.texts)] if self._sources else ()
        prose = words_in(" ".join(texts))
        tested = (name for each in step.when for name in each.needs)
        own = self._behind([*prose, *sets, *tested]) - self._not_asked_yet
        return sorted(own.union(self._everywhere, *(self._of_blocks[block.id] for block in step.actions)))

    def _behind(self, names: Iterable[str]) -> set[str]:
        return set[str]().union(*(self._sources.get(name, ()) for name in names))
