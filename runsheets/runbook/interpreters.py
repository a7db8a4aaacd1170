"""Which command runs each language."""

import shlex

from runsheets.runbook.source import Source
from runsheets.yaml_text import Fields

BUILT_IN = ("bash", "sh", "zsh", "ruby")

_WRONG_SHAPE = "interpreters must map a language to a command (sql: psql -f)"


def built_in_interpreters() -> dict[str, tuple[str, ...]]:
    return {language: (language,) for language in BUILT_IN}


def read_interpreters(source: Source) -> dict[str, tuple[str, ...]]:
    interpreters = built_in_interpreters()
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
