"""Give each input of an included runbook its value, in terms of the outermost runbook's."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from runsheets import limits
from runsheets.humanize import clip
from runsheets.runbook.model import step_name
from runsheets.runbook.parsed import Parsed
from runsheets.runbook.step_flow import IncludeError, Names, captures_in
from runsheets.runbook.values import Binding, Input, Reference
from runsheets.targets import TARGET
from runsheets.variable_names import mentioned, pieces
from runsheets.yaml_text import Fields, as_text, as_texts

Parts = tuple[str | Reference, ...]

_TEMPLATE = re.compile(r"\{\{ *[A-Z_]\w* *\}\}|\$\(|\$\{\w+[^\w}]")


class Uses(NamedTuple):
    """What a runbook does with values, counting all that it includes."""

    captures: dict[str, bool]  # Whether each is a secret.
    rollback_captures: dict[str, bool]
    asked: set[str]
    places: Counter[str]  # For each captured name: how many of it and its inclusions capture it.

    @property
    def all_captures(self) -> dict[str, bool]:
        return _merged(self.captures, self.rollback_captures)


class _Value(NamedTuple):
    parts: Parts
    secret: bool = False


def read_with(fields: Fields) -> dict[str, str]:
    given = fields.get("with") or Fields()
    if not isinstance(given, Fields) or any(isinstance(each, list | Fields) for each in given.values()):
        raise IncludeError("with must map names to text, as in with: {HOST: $PRIMARY, PORT: 5432}")
    if any(value is None for value in given.values()):
        raise IncludeError(
            "with has a name with no value; put quotes around a blank, or a value with a comma"
        )
    if len(given.pairs) > len(given):
        raise IncludeError("with gives an input twice")
    return {name: as_text(value) for name, value in given.items()}


def check_names(given: Collection[str], runbooks: Sequence[Parsed]) -> None:
    declared = [each.name for runbook in runbooks for each in runbook.header.inputs]
    if unknown := next((name for name in given if name not in declared), None):
        shown = clip(unknown, 80) if unknown.isidentifier() else "a name"  # `PW=x` may hold a secret.
        has = clip(", ".join(declared), 300) or "none"
        raise IncludeError(f"with gives {shown}, which is not an input of the included runbook; it has {has}")


class Binder:
    """Binds the includes of one runbook, in the order of its steps."""

    def __init__(self, outermost: Parsed) -> None:
        self._uses: dict[Parsed, Uses] = {}
        written = outermost.environments.written.values()
        self._from_environments = {name for each in written for name in each.inputs}
        inputs = {each.name: each for each in outermost.header.inputs}
        self._captures = self.uses(outermost).all_captures
        self.outermost = Names(inputs, self._captures)
        self.hoisted: dict[str, Input] = {}  # Inputs that the outermost runbook takes over.
        self.captured: set[str] = set()  # By the steps so far.
        self._places = self.uses(outermost).places

    def uses(self, runbook: Parsed) -> Uses:
        if runbook in self._uses:
            return self._uses[runbook]
        captures: tuple[list[dict[str, bool]], ...] = ([], [])
        asked: set[str] = set()
        places = Counter(dict.fromkeys((name for own in runbook.blocks for name in captures_in(own)), 1))
        rollback = runbook.roles.get("rollback")
        for index, draft in enumerate(runbook.drafts):
            found = captures[index == rollback]
            found.append(captures_in(runbook.blocks[index]))
            asked.update(as_texts(draft.attributes.get("ask")))
            for include in runbook.includes.get(index, ()):
                inner, given = self.uses(include.runbook), draft.attributes.get("with")
                given = given if isinstance(given, Fields) else Fields()
                found.append(inner.rollback_captures if index == rollback else inner.captures)
                places.update(() if index == rollback else inner.places)
                asked.update(mentioned(*(as_text(given.get(name, f"${name}")) for name in inner.asked)))
        self._uses[runbook] = Uses(_merged(*captures[0]), _merged(*captures[1]), asked, places)
        return self._uses[runbook]

    def bind(
        self, runbook: Parsed, given: Mapping[str, str], outer: Sequence[Names], targets: Collection[str]
    ) -> Names:
        """`outer` starts with the including runbook's. `targets` are the names of the step's target."""
        captures = self.uses(runbook).all_captures
        for name in captures:
            if any(each.name == name for each in runbook.header.inputs):
                raise IncludeError(f"it captures {name}, which is also one of its inputs; rename one")
            if any(name in names.inputs for names in outer):
                raise IncludeError(
                    f"it captures {name}, which would overwrite an input of the including runbook; rename one"
                )
        bindings = {}
        for declared in runbook.header.inputs:
            name = declared.name
            value: _Value | None
            if name in given:
                value = _given(name, given[name], outer[0], targets)
            else:
                value = self._from_outside(name, outer, targets) or self._hoist(declared, runbook)
            if name in targets and not (value and value.parts == (Reference(TARGET),)):
                raise IncludeError(
                    f"its input {name} has the name of the step's target, so with cannot set it"
                )
            bindings[name] = _checked(declared, value) if value else _own(declared)
        secrets = {name: self.outermost.captures.get(name, False) or own for name, own in captures.items()}
        inputs = {
            each.name: replace(bindings[each.name].input, fetch=each.fetch) for each in runbook.header.inputs
        }
        known = {**self.outermost.inputs, **self.hoisted}
        askable = {name for name, each in known.items() if not each.fetch}
        return Names(inputs, secrets, tuple(bindings.values()), askable)

    def keep_apart(self, runbook: Parsed, names: Names, slug: str) -> tuple[Names, dict[str, str]]:
        """Give a second name to each value that is also captured elsewhere, and have this place read that.

        Otherwise the rollback of a runbook that is included twice would restore the last backup both times.
        """
        aliases, bindings = {}, list(names.bindings)
        for name, count in self.uses(runbook).places.items():
            if self._places[name] > count:
                alias = f"{name}__{re.sub(r'[^A-Za-z0-9]+', '_', step_name(slug))}"
                while alias in self.outermost:
                    alias += "_"
                aliases[name], secret = alias, names.is_secret(name)
                self._captures[alias] = secret
                bindings.append(Binding(Input(name, name, secret=secret, optional=True), (Reference(alias),)))
        return replace(names, bindings=tuple(bindings)), aliases

    def _from_outside(self, name: str, outer: Sequence[Names], targets: Collection[str]) -> _Value | None:
        if name in targets:
            return _Value((Reference(TARGET),))
        if names := next((each for each in outer if name in each.inputs), None):
            return _Value(names.parts(name), names.is_secret(name))
        return _Value((Reference(name),), self.outermost.is_secret(name)) if name in self.captured else None

    def _hoist(self, declared: Input, runbook: Parsed) -> _Value | None:
        name = declared.name
        is_supplied = declared.fetch or name in self.uses(runbook).asked or name in self._from_environments
        if not (is_supplied or (declared.secret and declared.default)):  # A binding is no place for a secret.
            return None
        if name in self.outermost.captures:
            raise IncludeError(f"a capture would overwrite its input {name}; rename one")
        own = replace(declared, fetch_in=runbook.main.path.parent) if declared.fetch else declared
        first = self.hoisted.setdefault(name, own)
        if _origin(first) != _origin(own):
            raise IncludeError(
                f"another included runbook has an input {name} that gets its value in another way; "
                f"declare {name} in the including runbook, or give it with with"
            )
        if first.optional and not own.optional:
            self.hoisted[name] = replace(first, optional=False)
        return _Value((Reference(name),), declared.secret)


def _origin(declared: Input) -> tuple[object, ...]:
    return declared.fetch, declared.fetch_in, declared.secret, declared.default


def _merged(*captures: Mapping[str, bool]) -> dict[str, bool]:
    merged: dict[str, bool] = {}
    for name, secret in (item for each in captures for item in each.items()):
        merged[name] = secret or merged.get(name, False)
    return merged


def _given(name: str, text: str, names: Names, targets: Collection[str]) -> _Value:
    if _TEMPLATE.search(text):
        raise IncludeError(
            f"with gives {name} text that no shell or template reads; write $NAME or ${{NAME}}"
        )
    parts: list[str | Reference] = []
    secret, size = False, 0
    for piece, is_name in pieces(text):
        if not is_name:
            more: Parts = (piece,)
        elif piece in targets:
            more = (Reference(TARGET),)
        elif piece in names:
            more, secret = names.parts(piece), secret or names.is_secret(piece)
        elif piece == TARGET:
            raise IncludeError(f"with gives {name} the value of $TARGET, but the step has no on or each")
        else:
            problem = (
                f"with gives {name} the value of ${clip(piece, 80)}, which is neither an input nor captured"
            )
            raise IncludeError(f"{problem}; {names.advice(clip(piece, 80))}")
        parts += more
        size += sum(len(each.encode() if isinstance(each, str) else each.name) for each in more)
        if size > limits.VALUE:  # Each level of includes can multiply it.
            raise IncludeError(
                f"the value of {name} is over the limit of {limits.format_limit(limits.VALUE)}"
            )
    joined: list[str | Reference] = []
    for is_text, group in groupby(parts, lambda part: isinstance(part, str)):
        same = list(group)
        joined += ["".join(map(str, same))] if is_text else same
    return _Value(tuple(joined), secret)


def _checked(declared: Input, value: _Value) -> Binding:
    name = declared.name
    if declared.secret and value.parts and not value.secret:
        raise IncludeError(
            f"its input {name} is secret, and is given a value that would be recorded; "
            "give it a secret input, or a value from capture-secret"
        )
    if not (value.parts or declared.optional):
        raise IncludeError(f"its input {name} is given a blank value, and is not optional")
    is_literal = all(isinstance(part, str) for part in value.parts)
    if is_literal and (problem := declared.problem("".join(map(str, value.parts)))):
        raise IncludeError(f"the value that it is given is refused: {problem}")
    return _binding(replace(declared, secret=True) if value.secret else declared, value.parts)


def _own(declared: Input) -> Binding:
    if not (declared.default or declared.optional):
        name = declared.name
        raise IncludeError(
            f"its input {name} has no value; give it one, as in with: {{{name}: $VALUE}}, "
            f"or declare {name} in the including runbook"
        )
    return _binding(declared, (declared.default,) if declared.default else ())


def _binding(declared: Input, parts: Parts) -> Binding:
    return Binding(replace(declared, default=None, fetch=None), parts)  # Its parts are its only source.
