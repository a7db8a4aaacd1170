"""Working out what a block needs, and exactly what it would be started with."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from runsheets.engine import inputs
from runsheets.engine.applicability import bound_values
from runsheets.engine.saver import Script, script_of
from runsheets.engine.variables import Variables
from runsheets.errors import InputError, RunError, ValuesNeeded
from runsheets.process import ShellState, Target, WindowSize as WindowSize
from runsheets.record.backups import backup_paths
from runsheets.record.outline import words_in
from runsheets.redact import is_secret
from runsheets.runbook import Block, Placeholder, Runbook, outer_names
from runsheets.targets import TARGET
from runsheets.variable_names import VARIABLE_NAME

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
    several: Collection[str]  # Values that were captured on several targets.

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
                f"{name} was captured on several targets, so it has a value only there, in that step"
                if name in self.several
                else f"{name} has no value yet: run block {giver} first"
                for name, giver in self.awaited.items()
            )
            raise RunError("; ".join(needs))


@dataclass(frozen=True)
class Launch:
    """All that an execution needs. It is fixed when the block is chosen, so a retry runs what was seen."""

    block: Block
    target: Target | None  # The one that it is for, even if it runs on this machine.
    version: str  # Of the runbook.
    cwd: Path | str | None  # On a target, as written; None is the login directory.
    timeout: int | None
    env: Mapping[str, str] = field(repr=False)
    inputs: dict[str, str]  # As a record may have them.
    secret_inputs: Collection[str]
    ids: dict[str, str]  # The variables that say which run and block this is.
    restore: ShellState | None = field(repr=False)
    window: WindowSize | None
    expected: str | None
    backups: list[Path]
    script: Script | None = field(repr=False)  # If the files that it writes are to be saved.
    warnings: list[str]
    filled: dict[str, str]  # The values of its placeholders, as a record may have them.
    bound: dict[str, str]  # The inputs of the included runbook that it is from, likewise.
    fingerprint: str  # Of the code, where and how it runs, and every value that is not a secret.

    @property
    def carries_out(self) -> bool:
        """Whether it passes its shell state on. Among targets, nobody could say whose that should be."""
        is_apart = self.block.kind == "background" or self.block.unplanned or self.target
        return self.restore is not None and not is_apart


def working_directory(runbook: Runbook, block: Block, variables: Variables) -> Path | str | None:
    if block.is_remote:
        return runbook.part_of(block).cwd
    return runbook.own_directory(block) or Path(variables.shell.cwd or runbook.dir)


def timeout_of(runbook: Runbook, block: Block) -> int | None:
    return None if block.kind == "background" else runbook.part_of(block).timeout


def preview(
    runbook: Runbook, block: Block, values: Mapping[str, str], variables: Variables, target: str | None = None
) -> Preview:
    variables = variables.seen_on(block, target)
    givers = {name: other.id for name, other in runbook.captured_by.items()}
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
    optional = _may_be_blank(runbook, block)
    for name in block.needs:
        if variables.value(name) is not None or values.get(name) or (name in values and name in optional):
            used[name] = shown(name)
        elif name in givers:
            if givers[name] != block.id and (target or not _is_given_on_the_way(runbook, block, name)):
                awaited[name] = givers[name]
        elif name in values:
            blank.append(name)
    # Other languages put no `$` before a name. A bare word may be chance, so it never blocks a run.
    words = set(words_in(block.code)) - {*block.referenced_variables}
    exported = [name for name, each in variables.shell.variables.items() if each and "x" in each.attributes]
    given = [*values, *variables.captured]
    used |= {name: shown(name) for name in (*given, *exported) if name in words}
    others = {name: shown(name) for name in given if name not in used and name not in blank}
    bound = _bound(runbook, block, values, variables, target or f"${TARGET}")
    for name, value in bound.items():
        is_mentioned = name in words or name in block.referenced_variables
        used.pop(name, None)
        others.pop(name, None)
        if value is not None:
            hidden = value and any(each.input.secret and each.input.name == name for each in block.bindings)
            (used if is_mentioned else others)[name] = inputs.MASK if hidden else variables.shown(name, value)
    if block.is_remote:
        own = {name: value for name, value in bound.items() if value is not None}
        sent = _sent(runbook, block, values | variables.captured | own, variables)
        others = {name: text for name, text in others.items() if name in sent}
    unfilled = []
    for placeholder in block.placeholders:
        if value := variables.filled.get(placeholder.name, ""):
            used[placeholder.text] = variables.shown(placeholder.name, value)
        else:
            unfilled.append(placeholder)
    cwd = variables.shown("", str(working_directory(runbook, block, variables) or "the login directory"))
    warnings = [warning for name in used if (warning := _blank_warning(name, variables))]
    return Preview(
        cwd, timeout_of(runbook, block), used, others, blank, unfilled, awaited, warnings, variables.several
    )


def _may_be_blank(runbook: Runbook, block: Block) -> set[str]:
    """The optional inputs, less those that stand behind one which an included runbook requires."""
    required = (each.input.name for each in block.bindings if not each.input.optional)
    return inputs.optional_names(runbook) - set(outer_names(required, block.bindings))


def _bound(
    runbook: Runbook, block: Block, values: Mapping[str, str], variables: Variables, target: str | None
) -> dict[str, str | None]:
    """The inputs of the included runbook that the block is from."""

    def lookup(name: str) -> str | None:
        if block.on and name in (TARGET, block.on.variable):
            return target
        value = variables.value(name)
        return inputs.value_of(runbook, values, name) if value is None else value

    return bound_values(block.bindings, lookup)


def recorded_bindings(
    runbook: Runbook, block: Block, values: Mapping[str, str], variables: Variables, target: str | None
) -> dict[str, str]:
    """The plain inputs of the included runbook that the block is from."""
    bound = _bound(runbook, block, values, variables.seen_on(block, target), target)
    plain = (each.input.name for each in block.bindings if not each.input.secret)
    return {name: variables.shown(name, value) for name in plain if (value := bound[name]) is not None}


def _is_given_on_the_way(runbook: Runbook, block: Block, name: str) -> bool:
    """Whether each of a block's targets captures this value for itself, before it gets to the block."""
    actions = [] if block.unplanned else runbook.documents[block.step].actions
    above = actions[: actions.index(block)] if block.on and block in actions else ()
    return any(name in other.captures and other.on == block.on for other in above)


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
    # An edit may have taken a capture away.
    failed = (variables.failed_captures - {*block.captures}) & runbook.captured_by.keys()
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
    inherited, secrets, step = dict(os.environ), variables.secrets, runbook.part_of(block)
    secrets.add_environment(inherited)  # A program that uses the API may have changed it.
    name = target.name if target else None
    variables = variables.seen_on(block, name)
    own = dict.fromkeys((TARGET, target.set.variable), target.name) if target else {}
    bound = _bound(
        runbook, block, _without_failed_captures(runbook, block, values, variables), variables, name
    )
    own |= _checked(block, bound)
    cwd, timeout = working_directory(runbook, block, variables), timeout_of(runbook, block)
    if block.is_remote:
        _refuse_what_stays_here(block, step.backup, variables)
        given = _without_failed_captures(runbook, block, values, variables)
        sent = _sent(runbook, block, given | variables.captured | own, variables)
        env, backups, restore = sent | ids | dict.fromkeys(own.keys() - bound, name or ""), [], None
        env |= {each.variable: variables.filled[each.name] for each in block.placeholders}
        del env["RUNSHEETS_RUN_DIR"]  # It is a path on this machine.
    else:
        given = _without_failed_captures(runbook, block, inherited | dict(values), variables)
        env, restore = (
            _environment(block, given | ids, variables) | own,
            _carried_state(runbook, block, variables, {*own, *bound}),
        )
        backups = backup_paths(
            step.backup, Path(cwd or ""), lambda name: env.get(name) or variables.value(name)
        )
    for unset in bound.keys() - own:  # The outer runbook's value of that name is not this one.
        env.pop(unset, None)
    if any(secrets.found_in(str(path)) for path in backups):
        raise RunError(f"a backup path of {block.step} holds a secret, so it cannot go on record")
    saves_writes = runbook.saves_writes and step.saves_writes and not block.is_remote
    plain = inputs.storable(runbook, values, secrets)
    # No secret goes in, or it could be guessed from the record.
    seen = [
        block.digest,
        block.command,
        target and [target.name, target.list["pins"], target.list["hosts"].get(target.name)],
        secrets.redact(str(cwd)),
        timeout,
        plain,
        variables.describe(),
        *([runbook.environment.name] if runbook.environment else ()),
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
        script=script_of(block, str(cwd), env, restore) if saves_writes else None,
        warnings=preview(runbook, block, values, variables, name).warnings,
        filled=_filled(block, variables),
        bound=recorded_bindings(runbook, block, values, variables, name),
        fingerprint=hashlib.sha256(json.dumps(seen, sort_keys=True).encode()).hexdigest()[:16],
    )


def _checked(block: Block, bound: Mapping[str, str | None]) -> dict[str, str]:
    """Those that have a value. The included runbook's own choices and patterns still hold."""
    for each in block.bindings:
        if problem := each.input.problem(bound[each.input.name] or ""):
            raise InputError(f"block {block.id} is from an included runbook, in which {problem}")
    return {name: value for name, value in bound.items() if value is not None}


def _filled(block: Block, variables: Variables) -> dict[str, str]:
    """By each placeholder's text, and also by its name where two read alike."""
    texts = [each.text for each in block.placeholders]
    filled = {}
    for each in block.placeholders:
        label = each.text if texts.count(each.text) == 1 else f"{each.text} ({each.name})"
        filled[label] = variables.shown(each.name, variables.filled[each.name])
    return filled


def _refuse_what_stays_here(block: Block, backup: Collection[str], variables: Variables) -> None:
    if backup:
        raise RunError(f"block {block.id} runs on a target, and `backup` saves only files of this machine")
    shell, words = variables.shell, set(words_in(block.code))
    carried = [name for name in block.referenced_variables if shell.variables.get(name)]
    carried += [name for name, text in shell.functions.items() if text and name in words]
    # Unless the block sets it for itself.
    for name, word in zip(carried, map(re.escape, carried), strict=True):
        if not re.search(rf"\b{word}(=|\s*\(\))|\b(for|read|function)\b[^$\n]*\b{word}\b", block.code):
            why = "carried state does not reach a target; capture the value instead"
            raise RunError(f"block {block.id} needs {name}, and {why}")


def _sent(runbook: Runbook, block: Block, values: Mapping[str, str], variables: Variables) -> dict[str, str]:
    """Inputs and captured values, but a secret only if the block mentions it or its set says to send it."""
    wanted = {*words_in(block.code), *(block.on.send if block.on else ())}
    secret = inputs.secret_names(runbook) | set(variables.withheld)
    secret |= {each.input.name for each in block.bindings if each.input.secret}
    return {
        name: value
        for name, value in values.items()
        if VARIABLE_NAME.fullmatch(name)
        and (
            name in wanted
            or not (name in secret or is_secret(name, value) or variables.secrets.found_in(value))
        )
    }


def _carried_state(
    runbook: Runbook, block: Block, variables: Variables, own: Collection[str]
) -> ShellState | None:
    if not runbook.carry or not block.runs_in_bash:
        return None
    kept = {name: each for name, each in variables.shell.variables.items() if name not in own}
    return replace(variables.shell, variables=kept)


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
