"""A whole loaded runbook, and finding its steps and blocks."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

from runsheets.errors import RunbookError
from runsheets.runbook.adoption import PLACEHOLDER_PREFIX as PLACEHOLDER_PREFIX
from runsheets.runbook.model.block import Block, short_hash
from runsheets.runbook.model.step import Step, slugs_named
from runsheets.runbook.stamps import Stamps
from runsheets.runbook.values import (
    ALWAYS,
    APPROVAL_EXPIRES,
    Approvers,
    Environment,
    Input,
)
from runsheets.yaml_text import Fields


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
