"""Working out what a block needs, and exactly what it would be started with."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runsheets.engine import inputs
from runsheets.engine.variables import Variables
from runsheets.errors import RunError, ValuesNeeded
from runsheets.process import ShellState, Target, WindowSize as WindowSize
from runsheets.record.backups import backup_paths
from runsheets.runbook import Block, Placeholder, Runbook

DEFAULT_WINDOW = WindowSize(24, 100)


@dataclass(frozen=True)
class Preview:
    """What an operator should know before running a block. It holds no secret."""

    cwd: str
    timeout: int | None
    values: dict[str, str]  # The inputs, placeholders and remembered values that it mentions.
    others: dict[str, str]  # The other inputs and captured values, which a program that it starts may read.
    blank: list[str]  # Inputs that have no value.
    unfilled: list[Placeholder]
    awaited: dict[str, str]  # Values that another block must give first, with that block's id.
    warnings: list[str]  # One for each value that an earlier block left blank. They refuse nothing.

    @property
    def missing(self) -> list[str]:
        """The names of the inputs and placeholders that an operator could fill in."""
        return list(dict.fromkeys([*self.blank, *(each.name for each in self.unfilled)]))

    def refuse_if_unready(self) -> None:
        if self.blank:
            plural = "s" if len(self.blank) > 1 else ""
            raise ValuesNeeded(
                f"blank input{plural} referenced by block: {', '.join(self.blank)}", self.blank
            )
        if self.unfilled:
            texts = ", ".join(f"{placeholder.text} ({placeholder.name})" for placeholder in self.unfilled)
            raise ValuesNeeded(f"the block needs a value for {texts}", [each.name for each in self.unfilled])
        if self.awaited:
            needs = (
                f"{name} has no value yet: run block {giver} first" for name, giver in self.awaited.items()
            )
            raise RunError("; ".join(needs))


@dataclass(frozen=True)
class Launch:
    """All that an execution needs. It is fixed when the block is chosen, so a retry runs what was seen."""

    block: Block
    target: Target | None
    version: str  # Of the runbook.
    cwd: Path
    timeout: int | None
    env: Mapping[str, str] = field(repr=False)
    inputs: dict[str, str]  # As a record may have them.
    secret_inputs: Collection[str]
    ids: dict[str, str]  # The variables that say which run and block this is.
    restore: ShellState | None = field(repr=False)
    window: WindowSize | None
    expected: str | None
    backups: list[Path]
    warnings: list[str]
    filled: dict[str, str]  # The values of its placeholders, as a record may have them.
    fingerprint: str  # Of the code, where and how it runs, and every value that is not a secret.


def working_directory(runbook: Runbook, block: Block, variables: Variables) -> Path:
    return runbook.own_directory(block) or Path(variables.shell.cwd or runbook.dir)


def timeout_of(runbook: Runbook, block: Block) -> int | None:
    return None if block.kind == "background" else runbook.documents[block.step].timeout


def preview(runbook: Runbook, block: Block, values: Mapping[str, str], variables: Variables) -> Preview:
    givers = {other.capture: other.id for other in reversed(runbook.blocks.values()) if other.capture}
    givers |= variables.lost
    secret = inputs.secret_names(runbook)
    values = _without_failed_captures(runbook, block, values, variables)

    def shown(name: str) -> str:
        if name in variables.shell.variables or name in variables.captured:
            value = variables.value(name) or ""  # Blank if a block unset it.
        else:
            value = values[name]
        return inputs.MASK if value and name in secret else value and variables.shown(name, value)

    used, blank, awaited = {}, [], {}
    for name in block.referenced_variables:
        if variables.value(name) is not None or values.get(name):
            used[name] = shown(name)
        elif name in givers:
            if givers[name] != block.id:
                awaited[name] = givers[name]
        elif name in values:
            blank.append(name)
    # Other languages put no `$` before a name. A bare word may be chance, so it never blocks a run.
    words = set(re.findall(r"\w+", block.code)) - {*block.referenced_variables}
    exported = [name for name, each in variables.shell.variables.items() if each and "x" in each.attributes]
    given = [*values, *variables.captured]
    used |= {name: shown(name) for name in (*given, *exported) if name in words}
    others = {name: shown(name) for name in given if name not in used and name not in blank}
    unfilled = []
    for placeholder in block.placeholders:
        if value := variables.filled.get(placeholder.name, ""):
            used[placeholder.text] = variables.shown(placeholder.name, value)
        else:
            unfilled.append(placeholder)
    cwd = variables.shown("", str(working_directory(runbook, block, variables)))
    warnings = [warning for name in used if (warning := _blank_warning(name, variables))]
    return Preview(cwd, timeout_of(runbook, block), used, others, blank, unfilled, awaited, warnings)


def _blank_warning(name: str, variables: Variables) -> str | None:
    value = variables.value(name)
    if value and value.strip():
        return None
    if name in variables.shell.variables:
        return f"{name} is blank: an earlier block {'unset it' if value is None else 'left it empty'}"
    return None if value is None else f"{name} is blank: an earlier block captured nothing"


def _without_failed_captures(
    runbook: Runbook, block: Block, values: Mapping[str, str], variables: Variables
) -> dict[str, str]:
    """The block that captures a name still sees the input or the inherited variable that it would replace."""
    failed = variables.failed_captures - {block.capture}
    if failed:  # An edit may have taken the capture away.
        failed &= {other.capture for other in runbook.blocks.values()}
    return {name: value for name, value in values.items() if name not in failed}


def prepare(
    runbook: Runbook,
    block: Block,
    values: Mapping[str, str],
    variables: Variables,
    window: WindowSize | None,
    ids: dict[str, str],
    target: Target | None = None,
) -> Launch:
    inherited, secrets, step = dict(os.environ), variables.secrets, runbook.documents[block.step]
    secrets.add_environment(inherited)  # A program that uses the API may have changed it.
    given = _without_failed_captures(runbook, block, inherited | dict(values), variables)
    env = _environment(block, given | ids, variables)
    cwd, timeout = working_directory(runbook, block, variables), timeout_of(runbook, block)
    backups = backup_paths(step.backup, cwd, lambda name: env.get(name) or variables.value(name))
    if any(secrets.found_in(str(path)) for path in backups):
        raise RunError(f"a backup path of {block.step} holds a secret, so it cannot go on record")
    restore = _carried_state(runbook, block, variables)
    for feature, used in (("carry", restore), ("backup", backups)):
        if used and target:
            raise RunError(f"block {block.id} needs {feature}, which does not reach {target.name}")
    plain = inputs.storable(runbook, values, secrets)
    # No secret goes in, or it could be guessed from the record.
    seen = [
        block.digest,
        block.command,
        target.name if target else None,
        secrets.redact(str(cwd)),
        timeout,
        plain,
        variables.describe(),
    ]
    return Launch(
        block=block,
        target=target,
        version=runbook.version,
        cwd=cwd,
        timeout=timeout,
        env=env,
        inputs=plain,
        secret_inputs=sorted(inputs.secret_names(runbook)),
        ids=ids,
        restore=restore,
        window=window,
        expected=step.expected_output(block.id),
        backups=backups,
        warnings=preview(runbook, block, values, variables).warnings,
        filled=_filled(block, variables),
        fingerprint=hashlib.sha256(json.dumps(seen, sort_keys=True).encode()).hexdigest()[:16],
    )


def _filled(block: Block, variables: Variables) -> dict[str, str]:
    """By each placeholder's text, and also by its name where two read alike."""
    texts = [each.text for each in block.placeholders]
    filled = {}
    for each in block.placeholders:
        label = each.text if texts.count(each.text) == 1 else f"{each.text} ({each.name})"
        filled[label] = variables.shown(each.name, variables.filled[each.name])
    return filled


def _carried_state(runbook: Runbook, block: Block, variables: Variables) -> ShellState | None:
    if not runbook.carry or not block.runs_in_bash:
        return None
    return variables.shell


def _environment(block: Block, given: dict[str, str], variables: Variables) -> dict[str, str]:
    env = given | variables.captured
    # A block in another language can see only what bash would have exported to it.
    for name, variable in variables.shell.variables.items():
        if variable and "x" in variable.attributes and isinstance(variable.value, str):
            env[name] = variable.value
        else:
            env.pop(name, None)
    env |= {placeholder.variable: variables.filled[placeholder.name] for placeholder in block.placeholders}
    return {name: value for name, value in env.items() if name and "=" not in name and "\0" not in name}
