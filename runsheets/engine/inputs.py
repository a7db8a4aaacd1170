"""Where an input's value comes from, and which values are accepted."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from runsheets import limits
from runsheets.engine.environments import overrides
from runsheets.errors import InputError
from runsheets.record.entries import InputFields
from runsheets.redact import Secrets, is_secret
from runsheets.runbook import ENVIRONMENT, Runbook

MASK = "[secret]"


def secret_names(runbook: Runbook) -> set[str]:
    return {declared.name for declared in runbook.inputs if declared.secret}


def optional_names(runbook: Runbook) -> set[str]:
    return {declared.name for declared in runbook.inputs if declared.optional}


def value_of(runbook: Runbook, values: Mapping[str, str], name: str) -> str | None:
    """None for an input that is blank and may not be."""
    if name == ENVIRONMENT:
        return runbook.environment_name
    return values.get(name) or ("" if name in values and name in optional_names(runbook) else None)


def to_fetch(runbook: Runbook, values: Mapping[str, str]) -> dict[str, str]:
    """The command of each input that has one, and has not been given a value in another way."""
    return {each.name: each.fetch for each in runbook.inputs if each.fetch and not values.get(each.name)}


def unanswered(runbook: Runbook, values: Mapping[str, str], given: Mapping[str, object] = {}) -> list[str]:
    """As a run opens: the inputs that a step asks for, less those that have more than their defaults."""
    preset = {**os.environ, **(runbook.environment.inputs if runbook.environment else {})}
    return [
        each.name
        for each in runbook.inputs
        if each.name in runbook.asked
        and values[each.name] == (each.default or "")
        and not (preset.get(each.name) or given.get(each.name) or (each.optional and each.name in given))
    ]


def check_answer(runbook: Runbook, name: str, value: str) -> str:
    """Call it before taking the session's lock, as for `match_ahead`."""
    declared, value = next(each for each in runbook.inputs if each.name == name), clean_value(name, value)
    if not (value or declared.optional):
        raise InputError(f"{name} needs a value")
    if problem := declared.problem(value):
        raise InputError(problem)
    return value


def clean_value(name: str, value: object) -> str:
    text = "" if value is None else str(value).replace("\0", "")
    try:
        size = len(os.fsencode(text))
    except UnicodeEncodeError:
        raise InputError(f"{name} holds a character that this system cannot pass to a process") from None
    if size > limits.VALUE:
        raise InputError(f"{name} is over the limit of {limits.format_limit(limits.VALUE)}")
    return text


def resolve_inputs(runbook: Runbook, *layers: Mapping[str, object]) -> dict[str, str]:
    """Each declared input's first value that is not blank, or a blank that is given to an optional one.

    After `layers` come the chosen environment, the process's environment and the default.
    """
    values, chosen = {}, runbook.environment.inputs if runbook.environment else {}
    for declared in runbook.inputs:
        name = declared.name
        offers = (*(layer.get(name) for layer in (*layers, chosen, os.environ)), declared.default)
        may_be_blank = len(layers) + 1 if declared.optional and not (declared.secret or declared.fetch) else 0
        cleaned = ((at, clean_value(name, offer)) for at, offer in enumerate(offers) if offer is not None)
        values[name] = next((value for at, value in cleaned if value or at < may_be_blank), "")
    return values


def check_inputs(runbook: Runbook, values: Mapping[str, str]) -> None:
    problems = [declared.problem(values.get(declared.name, "")) for declared in runbook.inputs]
    if any(problems):
        raise InputError("; ".join(filter(None, problems)))


def match_ahead(runbook: Runbook, *layers: Mapping[str, object]) -> None:
    """Call before taking the session's lock. A pattern can take a second, and its result is remembered."""
    with suppress(InputError):
        check_inputs(runbook, resolve_inputs(runbook, *layers))


def plain(runbook: Runbook, values: Mapping[str, str]) -> dict[str, str]:
    secret = secret_names(runbook)
    return {name: value for name, value in values.items() if name not in secret}


def guard(runbook: Runbook, values: Mapping[str, str], secrets: Secrets) -> None:
    for declared in runbook.inputs:
        if declared.secret:
            secrets.add(declared.name, values.get(declared.name, ""))


def storable(runbook: Runbook, values: Mapping[str, str], secrets: Secrets) -> dict[str, str]:
    """The inputs as a record or a page may have them: a plain one can still hold a secret."""
    return {name: secrets.redact(value) for name, value in plain(runbook, values).items()}


def shown(runbook: Runbook, values: Mapping[str, str], secrets: Secrets) -> dict[str, str]:
    """Every input, for a screen that others may see: one that only looks secret is masked too."""
    stored = storable(runbook, values, secrets)
    return {
        name: MASK if value and (name not in stored or is_secret(name, value)) else stored.get(name, "")
        for name, value in values.items()
    }


def for_journal(
    runbook: Runbook, values: Mapping[str, str], secrets: Secrets, unanswered: Collection[str]
) -> InputFields:
    """The values that may be stored and the names of the rest, which are redacted from here on."""
    guard(runbook, values, secrets)
    stored = storable(runbook, values, secrets)
    fields: InputFields = {
        "inputs": stored,
        "secrets": [name for name, value in values.items() if stored.get(name) != value],
    }
    if overridden := overrides(runbook, values):
        fields["overrides"] = overridden
    if unanswered:
        fields["unanswered"] = list(unanswered)
    return fields


def exposures(runbook: Runbook, values: Mapping[str, str], secrets: Secrets) -> Iterator[str]:
    """What goes on record in the clear, and perhaps should not."""
    for file, text in runbook.sources.items():
        for name in secrets.found_in(text.decode(errors="replace")):
            yield f"the secret {name} is written in {file}; a runbook's own text is never redacted"
    for name, value in storable(runbook, values, secrets).items():
        if value and value == values[name] and is_secret(name, value):
            yield f"the input {name} looks secret, but is recorded, as it does not say `secret: true`"


def for_log(runbook: Runbook, values: Mapping[str, str], secrets: Secrets) -> str:
    stored = storable(runbook, values, secrets)
    return "".join(f" {name}={stored.get(name, MASK)}" for name in values)


def _secrets_before_a_run(runbook: Runbook, values: Mapping[str, str]) -> Secrets:
    secrets = Secrets()
    secrets.add_environment(os.environ)
    guard(runbook, values, secrets)
    return secrets


def shown_before_a_run(runbook: Runbook, values: Mapping[str, str]) -> dict[str, str]:
    return shown(runbook, values, _secrets_before_a_run(runbook, values))


def storable_before_a_run(runbook: Runbook, values: Mapping[str, str]) -> dict[str, str]:
    return storable(runbook, values, _secrets_before_a_run(runbook, values))


def given_plainly(runbook: Runbook, given: Mapping[str, object]) -> dict[str, str]:
    """What of `given` a later run of the session may be offered: never a secret."""
    values = {each.name: clean_value(each.name, given.get(each.name)) for each in runbook.inputs}
    return {name: value for name, value in plain(runbook, values).items() if value}
