"""What a run remembers between blocks: captured values, carried shell state and filled placeholders.

Each change returns the fields of a `variables` journal entry, and `restore` reads those back. A value that
must not be stored appears there only under `withheld`, with the block that gave it.
"""

import copy
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from runsheets import limits
from runsheets.engine.inputs import MASK
from runsheets.process import ShellChange, ShellState, Variable
from runsheets.record.entries import ShellVariable, VariableChanges
from runsheets.redact import Secrets, is_secret
from runsheets.runbook import Block

CWD = "(working directory)"


class Variables:
    """The dicts are replaced, never changed, so that a page can read them from another thread."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self.captured: dict[str, str] = {}
        self.filled: dict[str, str] = {}
        self.shell = ShellState()
        self.withheld: dict[str, str] = {}  # In memory only: the block that gave each, by name.
        self.lost: dict[str, str] = {}  # Withheld by the run that this one resumes, and not yet given again.
        self.failed_captures: set[str] = set()  # No input or inherited variable may stand in for these.
        # By step and target: each captured value, and whether it is a secret.
        self.of_targets: dict[tuple[str, str], dict[str, tuple[str, bool]]] = {}
        self.several: set[str] = set()  # Captured on several targets, so with no value of their own.

    def _hide(self, name: str, texts: Iterable[str], declared: bool = False) -> bool:
        """Whether a value is a secret. If it is, it is redacted from now on."""
        texts = list(texts)
        if not declared and not any(is_secret(name, text) or self.secrets.found_in(text) for text in texts):
            return any(map(self.secrets.is_typed_part, texts))
        for text in texts:
            self.secrets.add_undeclared(name, text)
        return True

    def _give(self, block_id: str, names: Collection[str], hidden: Collection[str]) -> VariableChanges:
        withheld = dict.fromkeys(hidden, block_id)
        self.withheld = _without(self.withheld, names) | withheld
        self.lost = {name: block for name, block in _without(self.lost, names).items() if block != block_id}
        return {"block": block_id, "withheld": withheld}

    def capture(self, block_id: str, name: str, value: str, secret: bool) -> VariableChanges:
        hidden = self._hide(name, [value], secret)
        self.forget([name])
        self.of_targets = {key: _without(own, [name]) for key, own in self.of_targets.items()}
        self.captured = self.captured | {name: value}
        fields = self._give(block_id, [name], [name] if hidden else [])
        return fields | {"forgotten": [name], "captured": {} if hidden else {name: value}}

    def capture_on(
        self, block: Block, name: str, target: str, value: str | None, secret: bool
    ) -> VariableChanges:
        """On one of several targets. A value of None says that the block did not pass."""
        key = block.step, target
        self.fail_capture(name)
        self.several = self.several | {name}
        own = self.of_targets[key] = _without(self.of_targets.get(key, {}), [name])
        if value is not None:
            own[name] = value, self._hide(name, [value], secret)
        captured = {name: value} if value is not None and not own[name][1] else {}
        return {"block": block.id, "target": target, "forgotten": [name], "captured": captured}

    def seen_on(self, block: Block, target: str | None) -> "Variables":
        """With what has been captured on this target in the block's step."""
        if not (own := self.of_targets.get((block.step, target or ""))):
            return self
        seen = copy.copy(self)
        seen.forget(own)
        seen.captured |= {name: value for name, (value, _) in own.items()}
        seen.withheld |= {name: block.id for name, (_, secret) in own.items() if secret}
        return seen

    def carry(self, block_id: str, change: ShellChange, secret_inputs: Collection[str]) -> VariableChanges:
        # Twice, since one variable may hold the secret that a later one reveals.
        for _ in range(2):
            hidden = [
                name
                for name, variable in change.variables.items()
                if variable and self._hide(name, _values(variable), name in secret_inputs)
            ]
        hidden += [name for name, text in _texts(change).items() if self._unfit(text)]
        if sum(map(len, _without(_texts(change), hidden).values())) > limits.CARRIED_AT_ONCE:
            hidden = list(_texts(change))  # The journal's line could be too long to read.
        self.shell = self.shell.merged(change)
        return self._give(block_id, _texts(change), hidden) | _shell_fields(change, hidden)

    def _unfit(self, text: str) -> bool:
        return len(text) > limits.VALUE or bool(self.secrets.found_in(text))

    def fill_fields(self, values: Mapping[str, str], secret: Collection[str] = ()) -> VariableChanges:
        """A secret placeholder is stored as a blank, so that a resumed run asks for it again."""
        for name in values.keys() & secret:
            self.secrets.add(name, values[name])
        return {
            "filled": {name: "" if self._hide(name, [value]) else value for name, value in values.items()}
        }

    def forget(self, names: Collection[str]) -> None:
        """Let a newer value of these names, such as a changed input, be the one that blocks see."""
        self.captured = _without(self.captured, names)
        self.shell = replace(self.shell, variables=_without(self.shell.variables, names))
        self.withheld, self.lost = _without(self.withheld, names), _without(self.lost, names)
        self.failed_captures, self.several = (
            self.failed_captures.difference(names),
            self.several.difference(names),
        )

    def fail_capture(self, name: str) -> None:
        self.forget([name])
        self.failed_captures = self.failed_captures | {name}

    def reset(self) -> None:
        """Drop the carried state. Captured and filled values stay."""
        self.shell = ShellState()
        self.withheld = {name: block for name, block in self.withheld.items() if name in self.captured}

    def snapshot(self) -> VariableChanges:
        """The fields that bring an empty state to this one."""
        stored: VariableChanges = {
            "captured": _without(self.captured, self.withheld),
            "withheld": self.lost | self.withheld,
        }
        return stored | self.fill_fields(self.filled) | _shell_fields(self.shell, self.withheld)

    def restore(self, fields: VariableChanges) -> None:
        if fields.get("reset"):
            self.reset()
        if "target" in fields:  # The step starts again for a target that has not got through it.
            self.forget(fields.get("forgotten", ()))
            return
        withheld = fields.get("withheld", {})
        self.forget([*fields.get("forgotten", ()), *withheld])
        variables = {name: kept and Variable(**kept) for name, kept in fields.get("variables", {}).items()}
        change = ShellChange(variables, dict(fields.get("functions", {})), fields.get("cwd"))
        self.shell = self.shell.merged(change)
        self.captured = self.captured | fields.get("captured", {})
        self.filled = self.filled | fields.get("filled", {})
        self.lost = _without(self.lost, _texts(change)) | withheld

    def value(self, name: str) -> str | None:
        """What a block will see of a captured or carried name; None if it is neither, or was unset."""
        if name in self.shell.variables:
            variable = self.shell.variables[name]
            return " ".join(_values(variable)) if variable else None
        return self.captured.get(name)

    def shown(self, name: str, value: str) -> str:
        if name in self.withheld and len(value) > limits.VALUE:
            return "[too long to show]"
        return MASK if name in self.withheld or is_secret(name, value) else self.secrets.redact(value)

    def describe(self) -> dict[str, Any]:
        """All of it, fit to show. None stands for a variable that was unset."""
        carried = {name: self.value(name) for name in self.shell.variables}
        return {
            "captured": {name: self.shown(name, value) for name, value in self.captured.items()},
            "filled": {name: self.shown(name, value) for name, value in self.filled.items() if value},
            "variables": {name: value and self.shown(name, value) for name, value in carried.items()},
            "functions": [name for name, text in self.shell.functions.items() if text],
            "cwd": self.shell.cwd and self.secrets.redact(self.shell.cwd),
        }


def _without(mapping: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in mapping.items() if name not in names}


def _values(variable: Variable) -> list[str]:
    return [variable.value] if isinstance(variable.value, str) else list(variable.value.values())


def _texts(change: ShellChange) -> dict[str, str]:
    """Everything that a change would put on record, by the name it has under `withheld`."""
    texts = {
        name: "\n".join(variable.texts()) if variable else "" for name, variable in change.variables.items()
    }
    texts |= {f"{name}()": text or "" for name, text in change.functions.items()}
    return texts | {CWD: change.cwd} if change.cwd else texts


def _shell_fields(change: ShellChange, hidden: Collection[str]) -> VariableChanges:
    variables = _without(change.variables, hidden)
    return {
        "variables": {
            name: variable and ShellVariable(value=variable.value, attributes=variable.attributes)
            for name, variable in variables.items()
        },
        "functions": {name: text for name, text in change.functions.items() if f"{name}()" not in hidden},
        "cwd": None if CWD in hidden else change.cwd,
    }
