"""Read `environments`, from the front matter or from the shared file that it names."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from runsheets import limits
from runsheets.errors import RunbookError
from runsheets.runbook import front_matter
from runsheets.runbook.ignored import suggestion
from runsheets.runbook.secret_defaults import blank_bytes, blank_shared_file, environment_inputs
from runsheets.runbook.source import Source, locate, record_name
from runsheets.runbook.steps import read_switch
from runsheets.runbook.values import Environment, Input
from runsheets.textfile import TextError, decode
from runsheets.variable_names import VARIABLE_NAME
from runsheets.yaml_text import Fields, Value, YamlError

KEY = "environments"

_KEYS = ("inputs", "targets", "protected")
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
_EXAMPLE = "as in staging: {inputs: {HOST: db1}}"


class Written(NamedTuple):
    """One environment, before it is held against a runbook's inputs."""

    inputs: Fields
    fields: Fields  # All of its keys.
    protected: bool


@dataclass
class Environments:
    main: Source
    written: dict[str, Written] = field(default_factory=dict)
    shared: Path | None = None
    shared_text: str = field(default="", repr=False)
    mapping: Fields = field(default_factory=Fields, repr=False)
    warnings: list[str] = field(default_factory=list)
    ignored: tuple[str, ...] = ()

    def is_same(self, other: "Environments") -> bool:
        if self.shared and other.shared:
            return os.path.realpath(self.shared) == os.path.realpath(other.shared)
        return self.written == other.written

    def error(self, problem: str, fields: Fields, key: str) -> RunbookError:
        if self.shared:
            return RunbookError(f"{self.shared.name}: {problem} ({self.shared}:{fields.line(key)})")
        line = self.main.fields_line + fields.line(key) - 1
        return self.main.error(f"{self.main.path.name}: {problem}", line)

    def for_inputs(self, inputs: Sequence[Input], warnings: list[str]) -> dict[str, Environment]:
        """No message here quotes a value, which may be a secret."""
        declared = {each.name: each for each in inputs}
        secrets = {each.name for each in inputs if each.secret}
        for fields, pair in environment_inputs(self.mapping):
            if pair.key in secrets and pair.value:
                problem = (
                    f"an environment cannot hold a value for the secret {pair.key}; take it out, "
                    "and give that input a command that prints it, as in fetch: pass show db"
                )
                raise self.error(problem, fields, pair.key)
        found = {}
        for name, written in self.written.items():
            values = {key: str(value or "") for key, value in written.inputs.items() if key not in secrets}
            for key, value in values.items():
                if key in declared and (refused := declared[key].problem(value)):
                    warnings.append(f"environment {name}: its value is refused: {refused}")
                elif key not in declared and not self.shared:
                    warnings.append(
                        f"environment {name}: {key} is not declared under inputs, so it is not set"
                    )
            values = {key: value for key, value in values.items() if key in declared}
            found[name] = Environment(name, values, written.protected)
        return found

    def sources(self, inputs: Sequence[Input]) -> Mapping[str, bytes]:
        """For the record. A value that this runbook does not read is blanked: it may be a secret."""
        public = {each.name for each in inputs if not each.secret}
        if not self.shared:
            return {self.main.name: blank_bytes(self.main.data, decode(self.main.data), public)}
        name = locate(self.main.path, self.main.name, str(self.main.fields[KEY]))[1]
        return {record_name(name): blank_shared_file(self.shared_text, public).encode()}


def are_ours(value: Value) -> bool:
    """Other tools list the names of environments under the same key."""
    if isinstance(value, str):
        return value.strip().lower().endswith((".yml", ".yaml"))
    if isinstance(value, list):
        return any(_has_our_keys(item) or (isinstance(item, str) and are_ours(item)) for item in value)
    return bool(value)


def _has_our_keys(value: Value) -> bool:
    return isinstance(value, Fields) and any(key in _KEYS or _has_our_keys(value[key]) for key in value)


def read_environments(main: Source) -> Environments:
    found, value = Environments(main), main.fields.get(KEY)
    if not value:
        return found
    if not are_ours(value):
        found.ignored = (f"{KEY} is ignored, as it is neither a mapping nor the path of a .yml file",)
        return found
    if isinstance(value, list):
        raise main.key_error(KEY, f"{KEY} must be one file, or map names to their settings, {_EXAMPLE}")
    found.mapping = value if isinstance(value, Fields) else _read_shared(found, str(value))
    found.written = {name: _written(found, name) for name in found.mapping}
    return found


def _read_shared(found: Environments, written: str) -> Fields:
    main = found.main
    path = found.shared = locate(main.path, main.name, written)[0]
    try:
        found.shared_text = decode(main.stamps.read(os.fspath(path))).text
        top = front_matter.parse(found.shared_text)
    except TextError as error:
        raise main.key_error(KEY, f"the file of {KEY} {path} {error}") from None
    except YamlError as error:
        raise RunbookError(f"{path.name} {error} ({path}:{error.line})") from None
    mapping = top.get(KEY, top)
    if not (mapping and isinstance(mapping, Fields)):
        raise RunbookError(f"{path.name} must map names to their settings, {_EXAMPLE} ({path}:1)")
    return mapping


def _written(found: Environments, name: str) -> Written:
    mapping = found.mapping
    if not _NAME.fullmatch(name):
        raise found.error("an environment's name has up to 64 letters, digits and _ . -", mapping, name)
    owner = f"environment {name}: "
    if sum(pair.key == name for pair in mapping.pairs) > 1:  # The last would undo the first's `protected`.
        raise found.error(f"{owner}it is there twice; keep one", mapping, name)
    if not isinstance(fields := mapping[name] or Fields(), Fields):
        raise found.error(f"{owner}it must be a mapping, {_EXAMPLE}", mapping, name)
    if (unknown := next((key for key in fields if key not in _KEYS), None)) is not None:
        shown = f" '{unknown}'" if _NAME.fullmatch(unknown) else ""
        advice = f"did you mean '{meant}'?" if (meant := suggestion(unknown, _KEYS)) else ""
        problem = f"{owner}unknown key{shown}; {advice or 'it takes inputs, targets and protected'}"
        raise found.error(problem, fields, unknown)
    if len(fields.pairs) > len(fields):
        raise found.error(f"{owner}it has a key twice; keep one", mapping, name)
    inputs = fields.get("inputs") or Fields()
    if not isinstance(inputs, Fields):
        raise found.error(f"{owner}inputs must map names to values, {_EXAMPLE}", fields, "inputs")
    if not isinstance(fields.get("targets") or Fields(), Fields):
        problem = f"{owner}targets must map names to sets, as in targets: {{web: {{ssh: web1}}}}"
        raise found.error(problem, fields, "targets")
    for key, value in inputs.items():
        if problem := _input_problem(key, value):
            raise found.error(owner + problem, inputs, key)
    if "protected" in fields and fields["protected"] is None:
        fields["protected"] = ""  # Its author did not mean false.
    return Written(inputs, fields, read_switch(fields, "protected", found.warnings, safe=True, owner=owner))


def _input_problem(key: str, value: Value) -> str:
    if not VARIABLE_NAME.fullmatch(key):
        return f"a key under inputs is not the name of a variable; write each {_EXAMPLE}"
    if isinstance(value, list | Fields):
        return f"the value of {key} must be text; put it in quotes"
    if value and len(value.encode()) > limits.VALUE:
        return f"the value of {key} is over the limit of {limits.format_limit(limits.VALUE)}"
    return ""
