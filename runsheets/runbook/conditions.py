"""A step's `when`: Jinja parses it, and only the small part of Jinja that is listed here is evaluated.

Jinja's own evaluation reads a missing value as false, and text that is no number as 0.
"""

import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

from runsheets import limits
from runsheets.errors import ConditionError
from runsheets.humanize import clip

Lookup = Callable[[str], str | None]  # None means that the name has no value.
Type = Literal["text", "a number", "true or false", "a list"]

_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,100}(?:\.[0-9]{0,100})?|\.[0-9]{1,100})")
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
    "in": lambda item, whole: item in whole,
    "notin": lambda item, whole: item not in whole,
}


class NotKnownYet(Exception):
    """From a lookup that looks ahead, for a value that the run has yet to capture, fetch or ask for."""


def has_one(tests: Iterable[Callable[[], object]], sought: bool) -> bool:
    """Whether any test comes to `sought`, trying no more than needed. One that does outweighs any unknown."""
    unknown = None
    for test in tests:
        try:
            if bool(test()) == sought:
                return True
        except NotKnownYet as error:
            unknown = error
        except ConditionError:
            if unknown is None:  # Otherwise it may never be reached.
                raise
    if unknown:
        raise unknown
    return False


class _Term(NamedTuple):
    type: Type
    value: Callable[[Lookup], Any]
    label: str = "a value"  # For an error.
    items: Type | None = None  # Of a list, unless it is empty.


@dataclass(frozen=True)
class Condition:
    text: str
    names: tuple[str, ...]
    _term: _Term = field(repr=False, compare=False)

    def holds(self, lookup: Lookup) -> bool:
        """Raise ConditionError if it cannot be told. As in Jinja, `and` and `or` read no more than needed."""
        return bool(self._term.value(lookup))


@lru_cache(maxsize=256)  # Each include and each environment reads a step again.
def read_condition(text: str) -> Condition:
    """Raise ConditionError, with a message that follows the word `when`, unless it can be evaluated."""
    import jinja2  # Slow to import, and most runbooks have no condition.
    from jinja2.parser import Parser

    text = text.strip()
    if len(text) > limits.CONDITION:
        raise ConditionError(f"is over the limit of {limits.CONDITION:,} characters")
    if text.startswith(("{{", "$")):
        raise ConditionError("takes bare names, with no $ or {{ }}, as in when: CAUSE == 'disk'")
    try:
        parser = Parser(jinja2.Environment(), text, state="variable")
        tree = parser.parse_expression()
        if not parser.stream.eos:
            raise ConditionError(f"has '{clip(str(parser.stream.current.value), 40)}' after its end")
        reader = _Reader()
        term = _truth(reader.read(tree))
    except jinja2.TemplateSyntaxError as error:
        problem = str(error.message).replace("'end of template'", "end")
        raise ConditionError(f"is not a valid expression: {problem}") from None
    except (SyntaxError, ValueError):  # Jinja takes any script's digits for a number, and Python does not.
        raise ConditionError("is not a valid expression: it has a number that cannot be read") from None
    except RecursionError:
        raise ConditionError("is nested too deeply") from None
    return Condition(text, tuple(reader.names), term)


class _Reader:
    """Checks the type of each term, so that a comparison which could never hold is found on loading."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}

    def read(self, node: Any) -> _Term:
        match type(node).__name__:
            case "Name":
                self.names[node.name] = None
                return _Term("text", lambda lookup: _value_of(node.name, lookup), node.name)
            case "Const" if node.value is not None:
                return _constant(node.value)
            case "Neg" if type(getattr(node.node, "value", None)) in (int, float):
                return _constant(-node.node.value)
            case "List" | "Tuple":
                return _list([self.read(item) for item in node.items])
            case "Not":
                inner = _truth(self.read(node.node))
                return _Term("true or false", lambda lookup: not inner.value(lookup))
            case "And" | "Or" as word:
                sides, sought = [_truth(self.read(node.left)), _truth(self.read(node.right))], word == "Or"
                return _Term(
                    "true or false",
                    lambda lookup: has_one([partial(each.value, lookup) for each in sides], sought) == sought,
                )
            case "Compare":
                terms = [self.read(node.expr), *(self.read(each.expr) for each in node.ops)]
                pairs = [_compare(terms[at], each.op, terms[at + 1]) for at, each in enumerate(node.ops)]
                return _Term("true or false", lambda lookup: all(pair(lookup) for pair in pairs))
            case "Filter":
                return _filtered(self.read(node.node), node)
            case "Test" if (
                node.name in ("defined", "undefined")
                and type(node.node).__name__ == "Name"
                and not (node.args or node.kwargs or node.dyn_args or node.dyn_kwargs)
            ):
                name, wanted = self.read(node.node).label, node.name == "defined"
                return _Term("true or false", lambda lookup: (lookup(name) is not None) == wanted)
        raise ConditionError(
            "can only compare values, and use in, and, or, not, is defined and filters; "
            "do any arithmetic or call in a block, and capture the result"
        )


def _value_of(name: str, lookup: Lookup) -> str:
    if (value := lookup(name)) is None:
        raise ConditionError(f"{name} has no value")
    return value


def _constant(value: str | float) -> _Term:
    if isinstance(value, str):
        return _Term("text", lambda lookup: value, repr(value))
    if isinstance(value, bool):
        return _Term("true or false", lambda lookup: value, str(value).lower())
    return _Term("a number", lambda lookup: Decimal(str(value)), str(value))


def _list(items: list[_Term]) -> _Term:
    types = {item.type for item in items}
    if len(types) > 1 or "a list" in types:
        raise ConditionError("has a list that must hold only text, or only numbers")
    return _Term(
        "a list", lambda lookup: [item.value(lookup) for item in items], "the list", next(iter(types), None)
    )


def _truth(term: _Term) -> _Term:
    """Text is true unless it is blank. So `false` would be true, which nobody means."""
    if term.type == "a list" or (term.type != "true or false" and not term.label.isidentifier()):
        raise ConditionError(  # As in `A == 'x' or 'y'`.
            f"has {clip(term.label, 40)} on its own, which never varies; write, say, A in ['x', 'y']"
        )
    if term.type != "text":
        return term

    def is_set(lookup: Lookup) -> bool:
        if _BOOLEANS.get((text := term.value(lookup).strip()).lower()) is False:
            raise ConditionError(f"{term.label} is the text {text!r}; write {term.label}|bool, or compare it")
        return bool(text)

    return _Term("true or false", is_set)


def _compare(left: _Term, op: str, right: _Term) -> Callable[[Lookup], bool]:
    is_in = op in ("in", "notin")
    other = (right.items or left.type) if is_in and right.type == "a list" else right.type
    if left.type != other:
        text = left if left.type == "text" else right
        cast = "bool" if "true or false" in (left.type, other) else "int"
        can_cast = text.type == "text" and text.label.isidentifier() and "a list" not in (left.type, other)
        advice = f"; write {text.label}|{cast}" if can_cast and not (is_in and text is right) else ""
        raise ConditionError(f"compares {left.type} with {other}{advice}")
    if is_in and right.type not in ("text", "a list"):
        raise ConditionError(f"needs a list or text after in, not {right.type}")
    if not is_in and op not in ("eq", "ne") and left.type != "a number":
        is_names = left.label.isidentifier() and right.label.isidentifier()
        if left.type != "text" or is_names or any(_NUMBER.fullmatch(e.label[1:-1]) for e in (left, right)):
            raise ConditionError("orders text, in which '9' comes after '10'; compare numbers, with |int")
    return lambda lookup: _COMPARISONS[op](left.value(lookup), right.value(lookup))


def _to_number(pattern: re.Pattern[str]) -> Callable[[str], Decimal | None]:
    return lambda text: Decimal(text.strip()) if pattern.fullmatch(text.strip()) else None


# The type that each gives, the function, and what the text must be. None from a function is a refusal.
_FILTERS: dict[str, tuple[Type, Callable[[str], Any], str]] = {
    "int": ("a number", _to_number(_INTEGER), "a whole number"),
    "float": ("a number", _to_number(_NUMBER), "a number"),
    "bool": ("true or false", lambda text: _BOOLEANS.get(text.strip().lower()), "true or false"),
    "length": ("a number", len, ""),
    "lower": ("text", str.lower, ""),
    "upper": ("text", str.upper, ""),
    "trim": ("text", str.strip, ""),
}


def _filtered(term: _Term, node: Any) -> _Term:
    if node.name not in _FILTERS:
        raise ConditionError(f"has the filter '{clip(node.name, 40)}'; there are {', '.join(_FILTERS)}")
    if node.args or node.kwargs or node.dyn_args or node.dyn_kwargs or term.type != "text":
        raise ConditionError(f"has the filter '{node.name}', which takes text and no arguments")
    gives, function, wanted = _FILTERS[node.name]

    def value(lookup: Lookup) -> Any:
        if (result := function(text := term.value(lookup))) is None:
            raise ConditionError(f"{term.label} is {clip(text, 60)!r}, which is not {wanted}")
        return result

    return _Term(gives, value, term.label)
