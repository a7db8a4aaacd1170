"""Whether a step's condition holds, and the values of an included runbook's inputs. Both run nothing."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Literal, NamedTuple

from runsheets.errors import ConditionError
from runsheets.record.tracked import condition_values
from runsheets.runbook import Binding, Reference, Step, When
from runsheets.runbook.conditions import Lookup, NotKnownYet, has_one

Held = Callable[[When], Mapping[str, str | None]]  # The values that a condition is to go on reading.

NOT_APPLICABLE = "not applicable: "  # Before the reason, in a note or a result.


class Applicability(NamedTuple):
    state: Literal["applies", "overridden", "not_applicable", "undecidable", "pending"]
    condition: str = ""
    values: Mapping[str, str | None] = {}  # Those that were read.
    problem: str = ""  # Why it is undecidable.

    @property
    def may_run(self) -> bool:
        return self.state in ("applies", "overridden")

    @property
    def reason(self) -> str:
        """In words, as in `CAUSE == 'disk' is false, with CAUSE=memory`."""
        if self.state == "pending":
            return f"{self.condition} is tested when the step is reached"
        if self.problem:
            return f"{self.condition} cannot be decided, as {self.problem}"
        with_values = f", with {condition_values(self.values)}" if self.values else ""
        return f"{self.condition} is {str(self.state == 'applies').lower()}{with_values}"


def applicability_of(step: Step, lookup: Lookup, held: Held = lambda when: {}) -> Applicability:
    read: dict[str, str | None] = {}

    def value(name: str, kept: Mapping[str, str | None]) -> str | None:
        found = kept[name] if name in kept else lookup(name)
        if name not in kept or name not in read:
            read[name] = found
        return found

    try:
        holds = not has_one(
            (partial(_holds, each, partial(value, kept=held(each))) for each in step.when), False
        )
    except NotKnownYet:
        return Applicability("pending", step.condition)
    except ConditionError as error:
        return Applicability("undecidable", step.condition, read, str(error))
    return Applicability("applies" if holds else "not_applicable", step.condition, read)


def asks_first(step: Step, found: Applicability) -> bool:
    """A step that does not apply asks nothing, unless the answer is what would make it apply."""
    return bool(step.ask) and (
        found.state != "not_applicable" or not found.values.keys().isdisjoint(step.ask)
    )


def secret_in(name: str) -> ConditionError:
    return ConditionError(f"{name} holds a secret, which a condition cannot read")


def _holds(when: When, lookup: Lookup) -> bool:
    bindings = {each.input.name: each for each in when.bindings}
    return when.condition.holds(
        lambda name: bound_value(bindings[name], lookup) if name in bindings else lookup(name)
    )


def bound_value(binding: Binding, lookup: Lookup) -> str | None:
    """None if any part has no value, since `db-` is not what `db-$NAME` was meant to be."""
    parts = [lookup(part.name) if isinstance(part, Reference) else part for part in binding.parts]
    return None if None in parts else "".join(filter(None, parts))


def bound_values(bindings: Iterable[Binding], lookup: Lookup) -> dict[str, str | None]:
    return {each.input.name: bound_value(each, lookup) for each in bindings}
