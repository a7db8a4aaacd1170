"""A loaded runbook. Everything here is frozen: an edit on disk makes a new Runbook."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from runsheets.errors import RunbookError
from runsheets.runbook.adoption import PLACEHOLDER_PREFIX as PLACEHOLDER_PREFIX, Adoption, Item, Placeholder
from runsheets.runbook.outline import is_hidden
from runsheets.runbook.stamps import Stamps
from runsheets.runbook.values import (
    ALWAYS,
    APPROVAL_EXPIRES,
    Approvers,
    Binding,
    Environment,
    Input,
    When,
    outer_names,
)
from runsheets.shell import base_name, program_call
from runsheets.targets import TargetSet
from runsheets.yaml_text import Fields

RUNNABLE = ("run", "destructive", "background")
DEFAULT_TIMEOUT = 600

_BASH = re.compile(r"bash[-0-9.]*")
_VARIABLE = re.compile(r"\$\{?([A-Za-z_][A-Za-z0-9_]*)")


def short_hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:16]


@dataclass(frozen=True)
class Block:
    id: str
    step: str
    lang: str
    flags: tuple[str, ...]
    kind: str  # display, run, destructive, background, terminal or expect
    code: str
    line: int  # The file's line of the opening fence, from 1.
    command: tuple[str, ...] = ()  # The interpreter; empty when the language has none.
    disabled: str | None = None  # Why it can never run or be confirmed, when it cannot.
    expect_for: str | None = None
    warnings: tuple[str, ...] = ()
    attempts: int = 1  # With `retry_for`, 1 means no limit on their number.
    delay: float = 0
    retry_for: float | None = None  # Seconds.
    capture: str | None = None
    capture_secret: bool = False
    aliases: tuple[str, ...] = ()  # Other names for what it captures, which only its own inclusion sets.
    interactive: bool = False
    cwd: str | None = None
    on: TargetSet | None = None  # It runs once for each of these: its own set, or its step's.
    local: bool = False  # With `on`: it runs on this machine all the same.
    adoption: Adoption | None = None
    undoes: tuple[str, ...] = ()  # In the rollback: it runs only if one of these steps had started.
    bindings: tuple[Binding, ...] = ()  # The inputs of the included runbook that it is from.
    unplanned: bool = False  # An operator typed it, and it is in no runbook.

    @property
    def executable(self) -> bool:
        return self.kind in RUNNABLE and bool(self.command) and not self.disabled

    @property
    def captures(self) -> tuple[str, ...]:
        return (self.capture, *self.aliases) if self.capture else ()

    @property
    def retries(self) -> bool:
        return self.attempts > 1 or self.retry_for is not None

    @property
    def blocked_reason(self) -> str:
        """Why a block that is meant to run is not executable."""
        return self.disabled or f"{self.lang} has no interpreter"

    @property
    def destructive(self) -> bool:
        return self.kind == "destructive" or bool(self.adoption and self.adoption.danger)

    @property
    def runs_in_bash(self) -> bool:
        return any(_BASH.fullmatch(base_name(program)) for program in program_call(self.command)[:1])

    @property
    def is_remote(self) -> bool:
        return bool(self.on and self.on.is_remote and not self.local)

    @property
    def label(self) -> str:
        return " ".join((self.lang, *self.flags))

    @property
    def fence(self) -> str:
        """The text between the fences, as the author wrote it."""
        return self.adoption.fence if self.adoption else self.code

    @property
    def placeholders(self) -> tuple[Placeholder, ...]:
        return self.adoption.placeholders if self.adoption else ()

    @cached_property
    def digest(self) -> str:
        return short_hash(self.label, self.code)

    @cached_property
    def referenced_variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_VARIABLE.findall(self.code)))

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The names that its code and its set of targets refer to, as the run knows them."""
        own = outer_names(self.referenced_variables, self.bindings)
        return tuple(dict.fromkeys((*own, *(self.on.variables if self.on else ()))))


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


@dataclass(frozen=True)
class Runbook:
    slug: str
    title: str
    dir: Path
    main_path: Path
    single_file: bool
    landing: Step
    steps: tuple[Step, ...] = ()
    verify: Step | None = None
    rollback: Step | None = None
    when_to_use: str | None = None
    blast_radius: str | None = None
    escalation: str | None = None
    prerequisites: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()
    interpreters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    carry: bool = False
    saves_writes: bool = True  # Off with `backup: false`.
    adopted: bool = False
    owner: str | None = None
    last_reviewed: date | None = None
    review_every: int | None = None  # Days.
    exclusive: bool = False
    approvers: Approvers | None = None  # With these, requests and answers are signed.
    approval_expires: float = APPROVAL_EXPIRES  # Seconds.
    blank: bool = False  # It stands in for a runbook, in a run that has none.
    environments: Mapping[str, Environment] = field(default_factory=dict)
    environment: Environment | None = None  # Set by `in_environment`.
    # By the slug of each step that has `include`: the slugs of all the steps that stand in its place.
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The file, line and path of each `include` whose runbook has a rollback that this one's leaves out.
    unincluded_rollbacks: tuple[tuple[Path, int, str], ...] = ()
    warnings: tuple[str, ...] = ()
    ignored_keys: tuple[str, ...] = ()  # What has no effect in the front matter.
    # What `in_environment` gives for each name, or why it cannot.
    bound: Mapping[str, Runbook | str] = field(default_factory=dict, repr=False, compare=False)
    # The markdown as a record may keep it, by a relative path: secret defaults are blanked.
    sources: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    # The front matter and the chosen environment, each as it is written, and the directory of the latter's
    # file. An unplanned command can name a set that no step uses.
    written_sets: tuple[Fields, Fields, Path | None] | None = field(default=None, repr=False, compare=False)
    # How it was loaded, so that it can be loaded again when its files change.
    stamps: Stamps = field(default_factory=Stamps, repr=False, compare=False)
    adopting: bool = field(default=False, repr=False, compare=False)  # The `adopt` argument of the load.
    read_without_guesses: Callable[[Collection[str]], Runbook] | None = field(
        default=None, repr=False, compare=False
    )

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, adopt: bool = False) -> Runbook:
        from runsheets.runbook.load import load_runbook  # Imported here: load.py imports this module.

        return load_runbook(Path(path), adopt=adopt)

    def in_environment(self, name: str | None) -> Runbook:
        """The same text, with that environment's targets. A runbook that has environments needs a name."""
        if name is None and (self.environment or not self.environments):
            return self
        if name is None or name not in self.environments:
            known = ", ".join(self.environments)
            if name is None:
                raise RunbookError(f"{self.slug} needs an environment; choose one of {known}")
            raise RunbookError(f"{self.slug} has no environment {name}; it has {known or 'none'}")
        if isinstance(found := self.bound[name], str):
            raise RunbookError(found)
        return found

    def without_review(self, given: Collection[str] = ()) -> Runbook:
        """The same text as it runs when nobody is there to correct a guess: each guess is only a warning.

        `given` names the placeholders that have a value. A guessed one that has none stays as written.
        """
        return self.read_without_guesses(given) if self.read_without_guesses else self

    @property
    def environment_name(self) -> str | None:
        return self.environment.name if self.environment else None

    @property
    def review_due(self) -> date | None:
        if not (self.last_reviewed and self.review_every):
            return None
        return date.fromordinal(min(self.last_reviewed.toordinal() + self.review_every, date.max.toordinal()))

    @property
    def review_overdue(self) -> bool:
        return self.review_due is not None and self.review_due < date.today()

    @cached_property
    def asked(self) -> dict[str, Step]:
        """The inputs that are not asked for at the start, each with the first step that asks."""
        return {name: step for step in reversed(self.documents.values()) for name in step.ask}

    def part_of(self, block: Block) -> Step:
        """The text that a block is written in, which has its path, timeout, directory and backups."""
        if block.unplanned:
            return Step(block.step, block.step, "automated", self.main_path, "", 1, (block,))
        step = self.documents[block.step]
        return next((part for part in step.parts if block in part.blocks), step)

    @property
    def guarded_steps(self) -> list[Step]:
        return list(filter(self.needs_approval, self.documents.values()))

    def needs_approval(self, step: Step) -> bool:
        return bool(step.actions) and not step.approval.isdisjoint((ALWAYS, self.environment_name))

    @property
    def path(self) -> Path:
        """What `load` takes to read this runbook again."""
        return self.main_path if self.single_file else self.dir

    @property
    def destructive(self) -> bool:
        return bool(self.blast_radius) or any(step.destructive for step in self.steps)

    @cached_property
    def has_targets(self) -> bool:
        """Whether any step or block is repeated for targets or items."""
        return any(step.on or any(block.on for block in step.blocks) for step in self.documents.values())

    @cached_property
    def version(self) -> str:
        """A digest of all the markdown."""
        return short_hash(
            *(f"{name}\0{hashlib.sha256(text).hexdigest()}" for name, text in self.sources.items())
        )

    @cached_property
    def documents(self) -> dict[str, Step]:
        in_order = (self.landing, *self.steps, self.verify, self.rollback)
        return {step.slug: step for step in in_order if step}

    @cached_property
    def numbered(self) -> dict[str, Step]:
        """Not all of these are in `documents`: a step may have the slug of a special document."""
        return {step.slug: step for step in self.steps}

    @cached_property
    def blocks(self) -> dict[str, Block]:
        return {block.id: block for step in self.documents.values() for block in step.blocks}

    @cached_property
    def captured_by(self) -> dict[str, Block]:
        """The names that blocks capture, each with the first block that does."""
        return {name: block for block in reversed(self.blocks.values()) for name in block.captures}

    @cached_property
    def placeholder_names(self) -> set[str]:
        return {each.name for block in self.blocks.values() for each in block.placeholders}

    @cached_property
    def secret_placeholders(self) -> set[str]:
        """A name has one value in a run, so it is secret everywhere if it is in any block."""
        return {each.name for block in self.blocks.values() for each in block.placeholders if each.secret}

    @property
    def ignored(self) -> tuple[str, ...]:
        of_steps = (f"{step.slug}: {text}" for step in self.documents.values() for text in step.ignored)
        return (*self.ignored_keys, *of_steps)

    @property
    def verify_documents(self) -> list[Step]:
        checks = [step for step in self.steps if step.kind == "verify"]
        return [*checks, self.verify] if self.verify else checks

    @property
    def runnable_checks(self) -> list[Block]:
        """What Run all starts: the plain `run` blocks of the verify documents."""
        blocks = (block for step in self.verify_documents for block in step.blocks)
        return [block for block in blocks if block.kind == "run" and block.executable and not block.adoption]

    def step(self, slug: str) -> Step | None:
        return self.documents.get(slug)

    def find_block(self, block_id: str) -> Block | None:
        return self.blocks.get(block_id)

    def choose_step(self, name: str) -> Step:
        """The document that an operator means by a slug, or by a slug without its number."""
        slug = self._slug_named(name)
        slugs = (slug,) if slug in self.documents else self.groups[slug]
        if len(slugs) > 1:
            raise RunbookError(f'"{name}" includes several steps; choose one of {", ".join(slugs)}')
        return self.documents[slugs[0]]

    def steps_named(self, name: str) -> list[Step]:
        """Like `choose_step`, but the name of a step that has `include` means all the steps in its place."""
        slug = self._slug_named(name)
        return [self.documents[each] for each in self.groups.get(slug, (slug,))]

    def _slug_named(self, name: str) -> str:
        slugs = {**self.documents, **self.groups}
        if name.isdigit() and name not in slugs:
            raise RunbookError(
                f'"{name}" is a number; name the step by its slug or name, '
                "or leave STEP out to choose from a numbered list"
            )
        found = slugs_named(name, slugs)
        if len(found) == 1:
            return found[0]
        problem = f'"{name}" matches {", ".join(found)}' if found else f'no step "{name}"'
        raise RunbookError(
            f"{problem} in {self.title} ({self.main_path}); steps: {', '.join(self.documents)}"
        )

    def own_directory(self, block: Block) -> Path | None:
        """The working directory on this machine that the author gave a block or its step, if any."""
        if block.is_remote:
            return None
        step = self.part_of(block)
        cwd = block.cwd or (None if step.on and step.on.is_remote else step.cwd)
        return Path(os.path.normpath((step.home or self.dir) / os.path.expanduser(cwd))) if cwd else step.home

    def fingerprint(self, block: Block) -> str:
        """Like the digest, but it also changes with the interpreter, the directory and the targets."""
        parts = [block.digest, block.kind, str(self.own_directory(block)), *block.command]
        if block.on:
            step = self.documents[block.step]
            there = self.part_of(block).cwd if block.is_remote else None
            parts.append(repr((block.on, block.local, step.batch, step.max_failures, there)))
        parts += [repr((each.input.name, each.parts)) for each in block.bindings]
        return short_hash(*parts)
