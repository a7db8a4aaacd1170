"""Read `when`, `ask`, `always` and `include`: whether a step runs, and what it asks first."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace

from runsheets.errors import ConditionError, Error
from runsheets.humanize import clip
from runsheets.runbook.ignored import suggestion
from runsheets.runbook.model import Block, Step
from runsheets.runbook.outline import is_hidden
from runsheets.runbook.steps import Draft
from runsheets.runbook.values import ENVIRONMENT, Binding, Input, Reference, When, outer_names
from runsheets.targets import TARGET
from runsheets.yaml_text import Fields, Value, as_boolean


class GuardError(Error):
    """A mistake that disables its step."""


class IncludeError(Error):
    """A mistake that stops the load. The message follows the chain of includes that leads to it."""


@dataclass(frozen=True)
class Names:
    """The values that one runbook's text can refer to."""

    inputs: Mapping[str, Input]
    captures: Mapping[str, bool]  # Whether each is captured with `capture-secret`.
    bindings: tuple[Binding, ...] = ()  # If the runbook is included.
    askable: Container[str] = ()  # With bindings: the outermost runbook's inputs that are not fetched.

    def __contains__(self, name: str) -> bool:
        return name in self.inputs or name in self.captures or name == ENVIRONMENT

    def is_marked_secret(self, name: str) -> bool:
        return self.captures.get(name, False) or (name in self.inputs and self.inputs[name].secret)

    def is_secret(self, name: str) -> bool:
        """A run also keeps a capture secret if it is named like one."""
        from runsheets.redact import is_secret

        return self.is_marked_secret(name) or (name in self.captures and is_secret(name, ""))

    def parts(self, name: str) -> tuple[str | Reference, ...]:
        return next((each.parts for each in self.bindings if each.input.name == name), (Reference(name),))

    def advice(self, name: str) -> str:
        """For a name that is not here."""
        known = {each.lower(): each for each in (*self.inputs, *self.captures)}
        meant = name.lower() if name.lower() in known else suggestion(name.lower(), list(known))
        return f"did you mean {known[meant]}?" if meant else f"declare it under inputs, as in - name: {name}"


def captures_in(blocks: Iterable[Block]) -> dict[str, bool]:
    """Each captured name, and whether any block captures it as a secret."""
    found: dict[str, bool] = {}
    for block in blocks:
        if block.capture and not is_hidden(block.disabled):
            found[block.capture] = block.capture_secret or found.get(block.capture, False)
    return found


def included_paths(draft: Draft) -> list[str]:
    if "include" not in draft.attributes:
        if "with" in draft.attributes:
            raise GuardError("with needs include, as in include: drain.md, with: {HOST: $PRIMARY}")
        return []
    paths = _texts(draft.attributes["include"], "include needs a runbook's path, as in include: drain.md")
    if not draft.position and draft.slug != "rollback":
        raise GuardError("only a numbered step or the rollback can have include")
    if draft.position and len(paths) > 1:
        raise GuardError("a numbered step includes one runbook; give each a step of its own")
    return list(dict.fromkeys(paths))


def with_flow(step: Step, fields: Fields, names: Names) -> Step:
    ask = _ask(fields["ask"], names) if "ask" in fields else ()
    has_work = step.actions or step.blocked or fields.get("kind") == "manual"
    return replace(
        step,
        when=_when(fields["when"], names) if "when" in fields else (),
        ask=_outer_inputs(ask, names) if names.bindings else ask,
        only_asks=bool(ask) and not has_work,
        always=_always(fields["always"], step) if "always" in fields else False,
    )


def _texts(value: Value, problem: str) -> list[str]:
    items = value if isinstance(value, list) else [value]
    texts = [item.strip() for item in items if isinstance(item, str) and item.strip()]
    if not texts or len(texts) < len(items):
        raise GuardError(problem)
    return texts


def _when(value: Value, names: Names) -> tuple[When, ...]:
    from runsheets.runbook.conditions import read_condition  # Most runbooks have no condition.

    texts = _texts(value, "when needs a condition, as in when: CAUSE == 'disk'; in front matter, quote it")
    try:
        conditions = [read_condition(text) for text in texts]
    except ConditionError as error:
        raise GuardError(f"when {error}") from None
    per_target = {each.input.name for each in names.bindings if TARGET in each.sources}
    for name in (name for condition in conditions for name in condition.names):
        if name in per_target or (name == TARGET and name not in names):
            raise GuardError(f"when reads {name}, which is a target; a condition decides for the whole step")
        if name not in names:
            shown = clip(name, 80)
            advice = names.advice(shown) if name.isupper() else f"if it is text, write '{shown}'"
            advice = names.advice(shown) if name.upper() in names else advice
            raise GuardError(f"when reads {shown}, which is neither an input nor captured; {advice}")
        if names.is_secret(name):
            raise GuardError(f"when reads the secret {name}, and a condition's values are shown and recorded")
    return tuple(When(condition, names.bindings) for condition in conditions)


def _ask(value: Value, names: Names) -> tuple[str, ...]:
    asked = _texts(value, "ask needs the name of an input, as in ask: CAUSE or ask: [CAUSE, TICKET]")
    for name in asked:
        if name.startswith("$"):
            raise GuardError("ask takes names with no $, as in ask: CAUSE")
        if name not in names.inputs:
            shown = clip(name, 80)
            advice = Names(names.inputs, {}).advice(shown)
            raise GuardError(f"ask names {shown}, which is not an input; {advice}")
        if names.inputs[name].fetch:
            raise GuardError(f"ask names {name}, which is fetched; keep either ask or fetch")
    return tuple(dict.fromkeys(asked))


def _outer_inputs(asked: tuple[str, ...], names: Names) -> tuple[str, ...]:
    """An included runbook's input may be given a text or a capture, which leaves nothing to ask."""
    return tuple(name for name in outer_names(asked, names.bindings) if name in names.askable)


def _always(value: Value, step: Step) -> bool:
    if value is None or (always := as_boolean(value)) is None:
        raise GuardError("always must be true or false")
    if always and not step.position:
        raise GuardError(f"only a numbered step can have always, and this is the {step.slug}")
    return always
