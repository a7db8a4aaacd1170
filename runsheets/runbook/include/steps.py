"""Put the steps of each included runbook in the place of the step that includes it."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from runsheets import limits
from runsheets.runbook.blocks import is_action
from runsheets.runbook.include.files import TOO_MANY
from runsheets.runbook.include.inputs import Binder, check_names, read_with
from runsheets.runbook.include.scope import Scope, join, unused_attributes
from runsheets.runbook.model import Step, short_hash, step_name
from runsheets.runbook.step_flow import IncludeError, captures_in
from runsheets.runbook.step_targets import NEVER_RUNS
from runsheets.runbook.steps import leading_digits

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]+")
_LONGEST_SLUG = 120  # It is part of the names of a record's files.


class _Text(NamedTuple):
    scope: Scope
    at: int  # The index of its draft.
    slug: str  # If it becomes a step of its own.


class Steps:
    """The numbered steps of the outermost runbook."""

    def __init__(self, outermost: Scope, binder: Binder) -> None:
        self._binder = binder
        self._taken = Counter(draft.slug.lower() for draft in outermost.runbook.drafts)
        self._prose: list[_Text] = []  # To be shown at the top of the next step.
        self.steps: list[Step] = []
        self.groups: dict[str, list[str]] = {}  # By the slug of each including step.
        binder.captured.update(captures_in(outermost.runbook.blocks[0]))
        self._add_numbered(outermost)

    def _add_numbered(self, scope: Scope) -> None:
        for index, draft in enumerate(scope.runbook.drafts):
            if draft.position:
                slug = self._slug(scope, step_name(draft.slug) or draft.slug) if scope.outer else draft.slug
                scope.slugs[draft.slug] = slug
                add = self._add_included if index in scope.runbook.includes else self._add
                add(_Text(scope, index, slug))

    def _slug(self, scope: Scope, name: str) -> str:
        slug = _UNSAFE.sub("-", f"{scope.slug}--{_UNSAFE.sub('-', name).strip('-') or 'step'}")
        if len(slug) > _LONGEST_SLUG:
            slug = f"{slug[: _LONGEST_SLUG - 9]}-{short_hash(slug)[:8]}"
        while count := self._taken[slug.lower()]:
            self._taken[slug.lower()] += 1
            slug = f"{slug}-{count + 1}"
        self._taken[slug.lower()] = 1
        return slug

    def _add_included(self, text: _Text) -> None:
        scope, index, slug = text
        (include,), fields = scope.runbook.includes[index], scope.runbook.drafts[index].attributes
        step, passed = scope.read(index, slug)
        self.groups[slug] = []
        if any(map(is_action, step.blocks)) or fields.get("kind") == "manual":
            self._add(text)
        else:
            self._prose.append(text)
        with scope.errors(include):
            check_names(given := read_with(fields), [include.runbook])
            inner = scope.enter(include, slug, given, fields, passed, self._binder)
        inner.title = f"{scope.title}{step.title}: "
        for each in scope.chain:
            each.included.append(inner)
        self._add_runbook(inner)
        added = (each for each in self.steps if each.slug in self.groups[slug])
        if "approval" in fields and step.approval and not any(each.actions or each.blocked for each in added):
            with scope.errors(include):
                raise IncludeError("approval needs a block to approve, and it has none that runs")
        for name, final in inner.slugs.items():
            own = scope.runbook.drafts[index].slug
            scope.slugs[f"{own}--{step_name(name)}" if scope.outer else final] = final

    def _add_runbook(self, scope: Scope) -> None:
        runbook = scope.runbook
        if any(map(is_action, runbook.blocks[0])) or scope.problems[0]:
            self._add(_Text(scope, 0, self._slug(scope, "preamble")))
        else:
            self._prose.append(_Text(scope, 0, ""))
        self._add_numbered(scope)
        if (verify := runbook.roles.get("verify")) is not None:
            self._add(_Text(scope, verify, self._slug(scope, "verify")))
        if not scope.steps:
            with scope.errors():
                raise IncludeError("it has no steps to include")

    def _add(self, text: _Text) -> None:
        self._ask_first(text)
        scope, index, slug = text
        prose, self._prose = self._prose, []
        parts: list[Step] = []
        for each in (*prose, text):
            part = self._read(each, slug, 1 + sum(len(part.blocks) for part in parts))
            # The step says itself that it never runs, as it inherits that.
            kept = tuple(warning for warning in part.warnings if each is text or NEVER_RUNS not in warning)
            parts.append(replace(part, warnings=kept))
        step = join(parts[-1], parts)
        is_verify = index == scope.runbook.roles.get("verify")
        self.steps.append(
            replace(
                step,
                title=scope.title + step.title,
                kind="verify" if is_verify else step.kind,
                position=len(self.steps) + 1,
                number=leading_digits(slug),
            )
        )
        self._binder.captured.update(captures_in(step.blocks))
        for including in scope.chain[:-1]:
            including.steps.append(slug)
        for group in (slug, *(each.slug for each in scope.chain)):
            self.groups.get(group, []).append(slug)
        if len(self.steps) > limits.STEPS:
            with scope.errors():
                raise IncludeError(TOO_MANY)

    def _read(self, text: _Text, slug: str, first: int) -> Step:
        scope, index, _ = text
        step = scope.read(index, slug, first)[0]
        if index in scope.runbook.includes and not any(map(is_action, step.blocks)):
            return unused_attributes(step, scope.runbook.drafts[index].attributes)
        return step if index else replace(step, title=scope.runbook.header.title)

    def _ask_first(self, text: _Text) -> None:
        """An including step asks by itself if the first included step may be passed over."""
        asking = [
            at
            for at, each in enumerate(self._prose)
            if "ask" in each.scope.runbook.drafts[each.at].attributes
        ]
        when = self._read(text, text.slug, 1).when if asking else ()
        for at in reversed(asking):
            before, (own, *after) = self._prose[:at], self._prose[at:]
            if (step := self._read(own, own.slug, 1)).ask and len(step.when) < len(when):
                self._prose = before
                self._add(own)
                self._prose = after
                return
