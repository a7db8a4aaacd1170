"""One place in which a runbook is included, and the reading of its steps for that place."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from runsheets.runbook.blocks import build_blocks
from runsheets.runbook.include.files import chain_error
from runsheets.runbook.include.inputs import Binder
from runsheets.runbook.model import Step
from runsheets.runbook.parsed import Include, Parsed
from runsheets.runbook.set_lookup import EnvironmentSets, SetLookup
from runsheets.runbook.step_flow import IncludeError, Names
from runsheets.runbook.step_targets import Inherited, StepReader, misread_problems
from runsheets.runbook.steps import ROLES, declares_backups, saves_writes
from runsheets.runbook.undoes import Named, with_undoes
from runsheets.targets import TARGET
from runsheets.yaml_text import Fields, as_text


class Scope:
    """The outermost runbook has one too, with no `outer`."""

    def __init__(
        self,
        runbook: Parsed,
        names: Names,
        environments: EnvironmentSets,
        outer: Scope | None = None,
        include: Include | None = None,
        slug: str = "",
    ) -> None:
        self.runbook, self.names, self.outer, self.include = runbook, names, outer, include
        self.slug = slug  # Of the step that includes it.
        self.chain: tuple[Scope, ...] = (self, *(outer.chain if outer else ()))
        self.home = runbook.main.path.parent if outer else None
        self.real_path = os.path.realpath(runbook.main.path)
        self.sets: SetLookup = SetLookup(
            runbook.main.fields,
            names,
            environments,
            outer=outer.sets if outer else None,
            home=self.home,
            step=slug,
        )
        self.problems = list(misread_problems(runbook.main, runbook.drafts, self.sets.recognised))
        self._files = {source.path: source.name for source in runbook.sources}
        self.title = ""  # Of the steps that include it.
        self.inherited = Inherited()
        self.saves_writes = saves_writes(runbook.main.fields)
        self.aliases: dict[str, str] = {}  # By captured name.
        self.included: list[Scope] = []  # By numbered steps, at any depth, in order.
        self.steps: list[str] = []  # The slugs of the steps that it gave.
        # The final slug of each numbered step, under the slug that this runbook would give it by itself.
        self.slugs: dict[str, str] = {}

    @contextmanager
    def errors(self, include: Include | None = None) -> Iterator[None]:
        """Name the chain that leads to this runbook, or to one that it includes."""
        try:
            yield
        except IncludeError as error:
            names = [each.runbook.name for each in reversed(self.chain)]
            names += [include.runbook.name] if include else []
            raise chain_error(names, str(error), include or self.include) from None

    def enter(
        self,
        include: Include,
        slug: str,
        given: Mapping[str, str],
        fields: Fields,
        passed: Inherited,
        binder: Binder,
    ) -> Scope:
        """`fields` are the attributes of the including step, and `passed` is what it passes on."""
        inner, outermost = include.runbook, self.chain[-1].runbook
        if inner.header.carry and not outermost.header.carry:
            raise IncludeError(f"it has carry: true, and {outermost.name} does not; add that there")
        if inner.environments.written and not inner.environments.is_same(outermost.environments):
            raise IncludeError(
                f"it has environments that are not those of {outermost.name}; have both name one shared file"
            )
        targets = {TARGET, passed.on.variable} if passed.on else set()
        if passed.problem:  # Its `on` may be unread. The steps never run, and the runbook should still load.
            each = as_text(fields.get("each")).split()[:1]
            targets |= {TARGET, *each} if fields.keys() & {"on", "each"} or self.inherited.problem else set()
        names = binder.bind(inner, given, [each.names for each in self.chain], targets)
        names, aliases = (names, {}) if slug in ROLES else binder.keep_apart(inner, names, slug)
        scope = Scope(inner, names, self.sets.environments, self, include, slug)
        scope.inherited, scope.aliases = passed, aliases
        scope.saves_writes &= self.saves_writes and saves_writes(fields)
        return scope

    def read(
        self,
        index: int,
        slug: str,
        first: int = 1,
        inherited: Inherited | None = None,
        named: Callable[[], Named] = dict,
    ) -> tuple[Step, Inherited]:
        """A document under its final slug, with its blocks numbered from `first`, and what it passes on."""
        draft = self.runbook.drafts[index]
        blocks = build_blocks(slug, draft.fences, self.runbook.header.interpreters, first)
        blocks = tuple(
            replace(each, bindings=self.names.bindings, aliases=self._aliases_of(each.capture or ""))
            for each in with_undoes(draft, blocks, named)
        )
        reader = StepReader(self.sets, self.names, inherited or self.inherited)
        with self.errors():
            step, passed = reader.read(draft, blocks, self.problems[index])
        file = f"{self._files[draft.path]}: " if self.outer else ""
        step = replace(
            step,
            slug=slug,
            home=self.home,
            saves_writes=step.saves_writes and self.saves_writes,
            warnings=tuple(file + text for text in step.warnings),
            ignored_lines=tuple((line, file + text) for line, text in step.ignored_lines),
        )
        return step, passed

    def _aliases_of(self, name: str) -> tuple[str, ...]:
        return tuple(each.aliases[name] for each in self.chain if name in each.aliases)


def join(whole: Step, parts: list[Step]) -> Step:
    """One step from several texts. Those that are blank still give their questions and warnings."""
    shown = [part for part in parts if part.body.strip() or part is whole]
    return replace(
        whole,
        parts=tuple(shown) if len(shown) > 1 else (),
        blocks=tuple(block for part in parts for block in part.blocks),
        ask=tuple(dict.fromkeys(name for part in parts for name in part.ask)),
        warnings=tuple(dict.fromkeys(text for part in parts for text in part.warnings)),
        ignored_lines=tuple(dict.fromkeys(each for part in parts for each in part.ignored_lines)),
    )


def unused_attributes(step: Step, fields: Fields) -> Step:
    """For an including section that has no blocks to run."""
    keys = [key for key in ("timeout", "cwd") if key in fields] + ["backup"] * declares_backups(fields)
    keys += ["kind"] * (fields.get("kind") == "verify")
    advice = "applies only to the section's own blocks, and it has none; set it on the included steps"
    return replace(step, warnings=(*step.warnings, *(f"{key} beside include {advice}" for key in keys)))
