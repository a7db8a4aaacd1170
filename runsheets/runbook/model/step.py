"""A step of a loaded runbook, and the names that it goes by."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from runsheets.runbook.adoption import PLACEHOLDER_PREFIX as PLACEHOLDER_PREFIX, Item
from runsheets.runbook.model.block import RUNNABLE, Block, short_hash
from runsheets.runbook.outline import is_hidden
from runsheets.runbook.values import (
    When,
)
from runsheets.targets import TargetSet

DEFAULT_TIMEOUT = 600


class Share(NamedTuple):
    """A number of targets, or a percentage of them."""

    number: int
    is_percentage: bool = False

    def of(self, total: int) -> int:
        return self.number * total // 100 if self.is_percentage else self.number


NONE, ONE, ALL = Share(0), Share(1), Share(100, is_percentage=True)


@dataclass(frozen=True)
class Step:
    """A document of a runbook: a numbered step, the preamble, `verify` or `rollback`."""

    slug: str
    title: str
    kind: str
    path: Path
    body: str
    body_line: int  # The line of `path`, from 1, on which `body` starts.
    blocks: tuple[Block, ...] = ()
    position: int | None = None
    number: str | None = None
    timeout: int = DEFAULT_TIMEOUT
    cwd: str | None = None
    destructive: bool = False
    declared_destructive: bool = False  # By its own or an inherited attribute, whatever its blocks are.
    backup: tuple[str, ...] = ()
    saves_writes: bool = True  # Off with `backup: false`, its own or that of what includes it.
    on: TargetSet | None = None  # From `on` or `each`.
    batch: Share = ONE
    max_failures: Share = NONE
    when: tuple[When, ...] = ()  # All must hold. Those of the steps that include it come first.
    ask: tuple[str, ...] = ()  # Inputs of the outermost runbook.
    only_asks: bool = False  # It is done once they are answered.
    always: bool = False
    approval: frozenset[str] = frozenset()  # The environments in which it needs a second person.
    home: Path | None = None  # The directory of the included runbook that it is from.
    # If it is made of text from several files: each piece, in the order shown, with its own path, body,
    # blocks, timeout, cwd, backup and home. `blocks` has the blocks of them all.
    parts: tuple[Step, ...] = ()
    items: tuple[Item, ...] = ()  # If it is adopted, and its blocks are all in one numbered list.
    warnings: tuple[str, ...] = ()
    # Attributes that have no effect, with their lines. They are not among the warnings, which fail
    # `--check`, because many are only notes, such as an owner.
    ignored_lines: tuple[tuple[int, str], ...] = ()

    @property
    def ignored(self) -> tuple[str, ...]:
        return tuple(text for _, text in self.ignored_lines)

    @property
    def name(self) -> str:
        return step_name(self.slug)

    @cached_property
    def digest(self) -> str:
        """The prose counts too: in a manual step it is all that the operator is told to do."""
        return short_hash(self.title, *(each.body.strip() for each in self.texts))

    @property
    def texts(self) -> tuple[Step, ...]:
        """What to show of it, in order."""
        return self.parts or (self,)

    @property
    def condition(self) -> str:
        """All of `when`, as one expression."""
        texts = [each.text for each in self.when]
        return " and ".join(f"({text})" if len(texts) > 1 else text for text in texts)

    @cached_property
    def blocks_by_line(self) -> dict[int, Block]:
        return {block.line: block for block in self.blocks}

    @cached_property
    def actions(self) -> list[Block]:
        """The blocks that are run, by runsheets or by the operator."""
        return [
            block
            for block in self.blocks
            if block.executable or (block.kind == "terminal" and not block.disabled)
        ]

    @cached_property
    def blocked(self) -> list[Block]:
        """The blocks that are meant to be run and cannot be. Running the others does not finish the step."""
        meant = (block for block in self.blocks if block.kind in (*RUNNABLE, "terminal"))
        return [block for block in meant if block not in self.actions and not is_hidden(block.disabled)]

    def lines(self, first: int, end: int | None = None) -> Step:
        """The same step, with only these lines of its file as its body."""
        lines = self.body.split("\n")[first - self.body_line : None if end is None else end - self.body_line]
        return replace(self, body="\n".join(lines) + "\n", body_line=first)

    def expected_output(self, block_id: str) -> str | None:
        return next((block.code for block in self.blocks if block.expect_for == block_id), None)


def step_name(slug: str) -> str:
    """A step's slug without its number."""
    return re.sub(r"^[0-9]+[-_]?", "", slug)


def slugs_named(name: str, slugs: Collection[str]) -> list[str]:
    """The steps that an operator may mean by a slug, or by a slug less its number."""
    return [name] if name in slugs else [slug for slug in slugs if step_name(slug) == name]
