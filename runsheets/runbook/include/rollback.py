"""Make one rollback from the outermost runbook's own, and those that it includes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from os.path import realpath
from pathlib import Path

from runsheets import limits
from runsheets.runbook.blocks import is_action
from runsheets.runbook.include.files import TOO_MANY
from runsheets.runbook.include.inputs import Binder, check_names, read_with
from runsheets.runbook.include.scope import Scope, join, unused_attributes
from runsheets.runbook.model import Step
from runsheets.runbook.parsed import Include
from runsheets.runbook.step_flow import IncludeError, captures_in
from runsheets.runbook.step_targets import Inherited
from runsheets.runbook.undoes import Named
from runsheets.yaml_text import Fields

_SLUG = "rollback"


class Rollback:
    def __init__(self, outermost: Scope, binder: Binder, groups: Mapping[str, Sequence[str]]) -> None:
        self._outermost, self._binder, self._groups = outermost, binder, groups
        self._parts: list[Step] = []
        self._blocks = 0
        self._rolling: Step | None = None  # The first part that has targets.
        self._covered: set[Scope] = set()
        if (index := outermost.runbook.roles.get(_SLUG)) is not None:
            self._add(outermost, index, Inherited(), [outermost], ())

    def step(self) -> Step | None:
        if len(self._parts) < 2:
            return next(iter(self._parts), None)
        own, rolling = self._parts[0], self._rolling or self._parts[0]
        whole = join(own, self._parts)
        sets = {part.on for part in self._parts if part.actions or part.blocked}
        return replace(
            whole,
            kind="automated" if any(block.executable for block in whole.blocks) else own.kind,
            destructive=any(part.destructive for part in self._parts),
            declared_destructive=any(part.declared_destructive for part in self._parts),
            only_asks=False,
            approval=frozenset().union(*(part.approval for part in self._parts)),
            on=(next(iter(sets)) if len(sets) == 1 else None) if sets else own.on,
            batch=rolling.batch,
            max_failures=rolling.max_failures,
        )

    def unincluded(self) -> Iterator[tuple[Path, int, str]]:
        """Where a runbook is included and its rollback is not, but for those that follow from another."""
        for scope in self._outermost.included:
            if scope.runbook.roles.get(_SLUG) is None or scope in self._covered or not scope.include:
                continue
            if all(
                realpath(each.runbook.main.path) != scope.real_path for each in _of_rollbacks(scope.chain[1:])
            ):
                yield scope.include.path, scope.include.line, scope.include.written

    def _add(
        self, scope: Scope, index: int, inherited: Inherited, places: Sequence[Scope], undoes: tuple[str, ...]
    ) -> None:
        """`places` are where this runbook's steps are, and `undoes` is for a block that has none."""
        fields = scope.runbook.drafts[index].attributes
        part, passed = scope.read(
            index, _SLUG, self._blocks + 1, inherited, cache(lambda: self._named(places))
        )
        if index in scope.runbook.includes and not any(map(is_action, part.blocks)):
            part = unused_attributes(part, fields)
        if scope.outer:
            blocks = (
                replace(block, undoes=block.undoes or undoes) if is_action(block) else block
                for block in part.blocks
            )
            title = f"{scope.title}{scope.runbook.header.title}"
            part = replace(part, blocks=tuple(blocks), title=title)
        with scope.errors():
            self._check(part, is_conditional=bool(scope.outer) and "when" in fields)
        self._parts.append(part)
        self._blocks += len(part.blocks)
        self._binder.captured.update(captures_in(part.blocks))
        for include in scope.runbook.includes.get(index, ()):
            with scope.errors(include):
                check_names(read_with(fields), [each.runbook for each in scope.runbook.includes[index]])
                self._add_included(scope, include, fields, passed, undoes)

    def _add_included(
        self, scope: Scope, include: Include, fields: Fields, passed: Inherited, undoes: tuple[str, ...]
    ) -> None:
        if (index := include.runbook.roles.get(_SLUG)) is None:
            raise IncludeError("the rollback includes it, and it has no rollback")
        places = self._places(scope, include)
        self._covered.update(places)
        if "with" in fields or not places:
            inner = scope.enter(include, _SLUG, read_with(fields), fields, passed, self._binder)
            inner.included = [each for place in places for each in place.included]
            self._add(inner, index, passed, places, undoes)
            return
        for place in reversed(places):
            there = place.inherited
            inherited = passed.under(there.on, there.batch, there.max_failures) if there.on else passed
            inherited = replace(inherited, problem=passed.problem or there.problem)
            self._add(place, index, inherited, [place], tuple(place.steps))

    def _places(self, scope: Scope, include: Include) -> list[Scope]:
        """Where the numbered steps include the same file."""
        real_path = realpath(include.runbook.main.path)
        return [each for each in scope.included if each.real_path == real_path]

    def _named(self, places: Sequence[Scope]) -> Named:
        named: dict[str, tuple[str, ...]] = {}
        for place in places:
            for name, slug in place.slugs.items():
                named[name] = (*named.get(name, ()), *self._groups.get(slug, (slug,)))
        if self._outermost in places:  # Also the steps made from a preamble or from checks.
            named |= {slug: (slug,) for group in self._groups.values() for slug in group if slug not in named}
        return named

    def _check(self, part: Step, *, is_conditional: bool) -> None:
        if is_conditional:
            raise IncludeError("an included rollback cannot have when; put that on the outer Rollback")
        if len(self._parts) >= limits.STEPS:
            raise IncludeError(TOO_MANY)
        if any(block.on for block in part.blocks):
            first = self._rolling = self._rolling or part
            if (part.batch, part.max_failures) != (first.batch, first.max_failures):
                raise IncludeError(
                    "the parts of the rollback differ in batch or max_failures, and a rollback has one of "
                    "each; make them the same, or give the rollback's include its own with and on"
                )


def _of_rollbacks(scopes: Sequence[Scope]) -> Iterator[Include]:
    for scope in scopes:
        if (index := scope.runbook.roles.get(_SLUG)) is not None:
            yield from scope.runbook.includes.get(index, ())
