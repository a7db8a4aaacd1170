"""Find the set that `on` or `each` means: the environment's, the runbook's own, or an including runbook's."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from runsheets.errors import TargetError
from runsheets.runbook.environments import KEY, are_ours
from runsheets.runbook.step_flow import Names
from runsheets.runbook.target_sets import LOCAL, Sets, read_each, set_text
from runsheets.runbook.values import Reference
from runsheets.targets import TARGET, TargetSet, check_written_names
from runsheets.variable_names import mentioned, pieces
from runsheets.yaml_text import Fields, Value

_RELATIVE = re.compile(r"(--?[\w-]+=|)(\.\.?/.*)", re.DOTALL)


class EnvironmentSets:
    """The sets of every environment, and what one building of a runbook has asked of them."""

    def __init__(
        self, sets: Mapping[str, Sets] | None = None, home: Path | None = None, chosen: str | None = None
    ) -> None:
        self.sets, self.home = sets or {}, home
        self.chosen = self.sets[chosen] if chosen else None
        self.names = list(dict.fromkeys(name for each in self.sets.values() for name in each.names))
        self.used: set[str] = set()  # Each text that `on` has been given.
        self.missing: list[str] = []  # What the chosen one lacks.
        self.by_text: dict[str, TargetSet] = {}


class SetLookup:
    """For one runbook. What it returns uses the outermost runbook's names, and works from its directory."""

    def __init__(
        self,
        front_matter: Fields,
        names: Names,
        environments: EnvironmentSets,
        *,
        outer: SetLookup | None = None,
        home: Path | None = None,
        step: str = "",
    ) -> None:
        self.own, self._names, self.environments = Sets(front_matter), names, environments
        self.home, self._step = home, step  # Of an included runbook: its directory, and what includes it.
        self.chain: tuple[SetLookup, ...] = (self, *(outer.chain if outer else ()))
        # The `$NAME`s in an environment's set are those of the nearest runbook that has the environments.
        is_nearest = are_ours(front_matter.get(KEY))
        self.for_environments: SetLookup = outer.for_environments if outer and not is_nearest else self
        self.recognised: list[str] = self.own.recognised + (outer.recognised if outer else environments.names)

    def each(self, value: Value) -> TargetSet:
        return self._in_place(read_each(value))

    def on(self, value: Value) -> TargetSet | None:
        """None is this machine."""
        text, environments = set_text(value), self.environments
        environments.used.add(text)
        if ":" not in text and (found := self._named(text)):
            return found
        others = [*(name for each in self.chain[1:] for name in each.own.names), *environments.names]
        written = self.own.on(value, others)
        return written and self._in_place(written)

    def _named(self, text: str) -> TargetSet | None:
        environments = self.environments
        if environments.chosen and text in environments.chosen.names:
            written, owner = environments.chosen.named(text), self.for_environments
            found = owner.outward(written)
            return owner.unique(_moved(found, environments.home), is_outermost=found == written)
        # With none chosen, an included runbook's own set is no answer if every environment replaces it.
        is_replaced = bool(environments.sets) and all(
            text in each.names for each in environments.sets.values()
        )
        for each in self.chain[-1:] if is_replaced else self.chain:
            if text in each.own.names:
                found = _moved(each.outward(each.own.named(text)), each.home)
                return each.unique(found, is_outermost=each is self.chain[-1])
        if text not in environments.names or text == LOCAL:
            return None
        if environments.chosen and text not in environments.missing:
            environments.missing.append(text)
        return self._checked(TargetSet(text, "environment"))

    def _in_place(self, written: TargetSet) -> TargetSet:
        found = self.outward(written)
        return found if found == written else replace(found, text=self._outer_text(written.text))

    def unique(self, found: TargetSet, *, is_outermost: bool) -> TargetSet:
        """A record keeps each list under its set's text, so two different sets cannot share one."""
        if is_outermost:
            return found
        reserved, name, tries = (*self.chain[-1].own.names, *self.environments.names), found.text, 0
        while found.text in reserved or self.environments.by_text.setdefault(found.text, found) != found:
            tries += 1
            found = replace(found, text=f"{name} ({self._step}{f' {tries}' * (tries > 1)})")
        return found

    def outward(self, written: TargetSet) -> TargetSet:
        self._checked(written)
        if not (self._names.bindings and written.variables):
            return written
        found = _with_texts(written, self._outer_text)
        try:
            if found.is_listed:
                check_written_names(" ".join(found.names), items=not found.is_remote)
        except TargetError as error:
            raise TargetError(f"'{written.text}', with the values that it is given: {error}") from None
        return found

    def _outer_text(self, text: str) -> str:
        bound = {each.input.name: each.parts for each in self._names.bindings}
        parts: list[str | Reference] = []
        for piece, is_name in pieces(text):
            given = bound.get(piece, (Reference(piece),)) if is_name else (piece,)
            if is_name and piece != TARGET and Reference(TARGET) in given:
                raise TargetError(f"a set cannot use ${piece}, which is itself a target")
            if is_name and mentioned(*(part for part in given if isinstance(part, str))):
                raise TargetError(f"a set cannot use ${piece}, whose value has a $ in it")
            parts += given
        joined = ""
        for part in reversed(parts):
            if isinstance(part, Reference):
                part = f"${{{part.name}}}" if re.match(r"\w", joined) else f"${part.name}"
            joined = part + joined
        return joined

    def _checked(self, found: TargetSet) -> TargetSet:
        names = self._names
        for name in (TARGET, found.variable):
            if name in names:
                raise TargetError(
                    f"a block reads its own target as ${name}, which is also an input or a capture; "
                    f"rename that, as in {name}_NAME"
                )
        declare = "is neither an input nor captured; declare it under inputs, as in - name:"
        for name in found.variables:
            if names.is_marked_secret(name):
                raise TargetError(
                    f"'{found.text}' uses the secret ${name}, which would be recorded and seen in "
                    "a program's arguments; use a value that is not secret"
                )
            if name not in names:
                raise TargetError(f"'{found.text}' uses ${name}, which {declare} {name}")
        for name in found.send:
            if mentioned(name):
                raise TargetError(f"send in '{found.text}' takes names with no $, as in send: [API_TOKEN]")
            if name not in names:
                raise TargetError(f"'{found.text}' sends {name}, which {declare} {name}")
        return found

    def unused_set_problems(self) -> Iterator[str]:
        """Nothing, unless a step has targets, as another tool may own the key."""
        used = self.environments.used
        for name in self.own.names if used - {LOCAL} else ():
            try:
                if name not in used:
                    self._checked(self.own.named(name))
            except TargetError as error:
                yield f"targets: {error}"


def _with_texts(found: TargetSet, change: Callable[[str], str]) -> TargetSet:
    def of(text: str | None) -> str | None:
        if text and not (text := change(text)).strip():  # A blank `limit` would choose everything.
            raise TargetError(f"'{found.text}' uses a value that is blank")
        return text

    return replace(
        found,
        names=tuple(map(change, found.names)),
        options=tuple(of(word) or "" for word in found.options),
        command=tuple(of(word) or "" for word in found.command),
        inventory=of(found.inventory),
        limit=of(found.limit),
        selector=of(found.selector),
        container=of(found.container),
        sudo=of(found.sudo),
    )


def _moved(found: TargetSet, home: Path | None) -> TargetSet:
    """With its paths made absolute. A client starts in the outermost runbook's directory, not in `home`."""
    if home is None:
        return found

    def path(text: str) -> str:
        return text if text.startswith(("$", "~")) else os.path.normpath(home / text)

    def word(text: str) -> str:
        return marked[1] + path(marked[2]) if (marked := _RELATIVE.fullmatch(text)) else text

    program = [path(each) if "/" in each else each for each in found.command[:1]]
    return replace(
        found,
        inventory=found.inventory and path(found.inventory),
        options=tuple(map(word, found.options)),
        command=(*program, *map(word, found.command[1:])),
    )
