"""Check the front matter's `inputs` and `interpreters`."""

import shlex
from typing import NamedTuple

from runsheets import limits
from runsheets.runbook.blocks import Interpreters
from runsheets.runbook.ignored import name_problem
from runsheets.runbook.pattern import pattern_problem
from runsheets.runbook.source import Source
from runsheets.runbook.steps import read_switch
from runsheets.runbook.values import Input
from runsheets.variable_names import VARIABLE_NAME
from runsheets.yaml_text import Fields, as_text, as_texts

BUILT_IN: Interpreters = {language: (language,) for language in ("bash", "sh", "zsh", "ruby")}

_WRONG_SHAPE = "interpreters must map a language to a command (sql: psql -f)"


class Header(NamedTuple):
    """The parts of the front matter that are validated, and the warnings about them."""

    title: str
    inputs: tuple[Input, ...]
    interpreters: Interpreters
    carry: bool
    warnings: list[str]
    adopted: bool = False


def read_inputs(source: Source, warnings: list[str]) -> tuple[Input, ...]:
    listed = source.fields.get("inputs")
    if listed is None:
        return ()
    mappings = [item for item in listed if isinstance(item, Fields)] if isinstance(listed, list) else None
    if mappings is None or len(mappings) != len(listed):
        raise source.key_error(
            "inputs", "inputs must be a list of mappings, each with a name (- name: REGION)"
        )
    return tuple(_input(source, fields, warnings) for fields in mappings)


def _input(source: Source, fields: Fields, warnings: list[str]) -> Input:
    name = as_text(fields.get("name"))
    if not VARIABLE_NAME.fullmatch(name):
        warnings.append(f"input name '{name}' is not a valid environment variable name")
    owner = f"input {name}: "
    if problem := name_problem(name, is_input=True):
        warnings.append(owner + problem)
    default = _as_typed(fields, "default")
    if default and len(default.encode()) > limits.VALUE:
        raise source.key_error(
            "inputs", f"{owner}its default is over the limit of {limits.format_limit(limits.VALUE)}"
        )
    pattern = _as_typed(fields, "pattern") or None
    if pattern and (problem := pattern_problem(pattern)):
        warnings.append(f"{owner}pattern is not a valid regular expression ({problem}), so it is ignored")
        pattern = None
    fetch = _fetch(source, fields, owner)
    if fetch and default is not None:
        warnings.append(f"{owner}it is fetched, so its default is never used; take the default out")
        default = None
    declared = Input(
        name=name,
        prompt=as_text(fields.get("prompt")) or name,
        default=default,
        secret=read_switch(fields, "secret", warnings, safe=True, owner=owner),
        choices=tuple(choice for choice in as_texts(fields.get("choices")) if choice),
        pattern=pattern,
        optional=read_switch(fields, "optional", warnings, safe=False, owner=owner),
        fetch=fetch,
    )
    if default and (problem := declared.problem(default)):
        warnings.append(f"{owner}its default is refused: {problem}")
    return declared


def _fetch(source: Source, fields: Fields, owner: str) -> str | None:
    command = fields.get("fetch")
    if command is None or (isinstance(command, str) and command.strip()):
        return command and command.strip()
    # To a shell, `[op, read, x]` is a call of `[`.
    raise source.key_error("inputs", f"{owner}fetch must be a shell command, as in fetch: pass show db")


def _as_typed(fields: Fields, key: str) -> str | None:
    """Text, even where YAML sees a list, as it does in `pattern: [a-z]`."""
    value = fields.get(key)
    return value if value is None or isinstance(value, str) else fields.typed(key)


def read_interpreters(source: Source) -> Interpreters:
    interpreters = dict(BUILT_IN)
    mapping = source.fields.get("interpreters")
    if mapping is None:
        return interpreters
    if not isinstance(mapping, Fields):
        raise source.key_error("interpreters", _WRONG_SHAPE)
    for language, command in mapping.items():
        try:
            interpreters[language] = tuple(shlex.split(command)) if isinstance(command, str) else ()
        except ValueError as error:
            problem = f"the interpreter for {language} cannot be split into words: {str(error).lower()}"
            raise source.key_error("interpreters", problem) from None
        if not interpreters[language]:
            raise source.key_error("interpreters", _WRONG_SHAPE)
    return interpreters
