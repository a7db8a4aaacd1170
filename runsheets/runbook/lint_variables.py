"""Lint for a variable that nothing sets. It never looks at this process's own environment."""

import re
from collections.abc import Iterator, Sequence

from runsheets.runbook.ignored import is_set_for_a_block, suggestion
from runsheets.runbook.lint_finding import Finding
from runsheets.runbook.lint_scripts import Script
from runsheets.runbook.model import Runbook
from runsheets.shell import unguarded_reads
from runsheets.targets import TARGET

# Programs read these from the environment, so a block need not name them, and may find them there.
READ_BY_PROGRAMS = re.compile(
    r"PG[A-Z_]+|KUBECONFIG|(?:AWS|AZURE|CLOUDSDK|GOOGLE|DOCKER|MYSQL|REDISCLI|VAULT|TF|GH|GITHUB)_\w+"
)
_USUALLY_SET = re.compile(
    r"""(?:BASH|COMP|READLINE|RUNSHEETS|LC|XDG|SSH|SUDO|CI|RUNNER)_\w+ | \w+_HOME | \w*PATH(?<!_PATH)
      | BASH | COLUMNS | COPROC(?:_PID)? | HIST(?:FILE|SIZE) | HOST(?:NAME|TYPE) | LINES | MACHTYPE | MAPFILE
      | OPTARG | OSTYPE | REPLY
      | CI | DISPLAY | EDITOR | LANG | LD_LIBRARY_PATH | LOGNAME | MAIL | PAGER | SHELL | TERM | TMPDIR | TZ
      | USER | VISUAL | (?i:(?:https?|no|all)_proxy)
    """,
    re.VERBOSE,
)


def variable_findings(runbook: Runbook, scripts: Sequence[Script]) -> Iterator[Finding]:
    given = {each.name for each in runbook.inputs}
    given |= {block.capture for block in runbook.blocks.values() if block.capture}
    # In any order, since a carried function may read what a later block sets.
    carried = {name for script in scripts if script.carries for name in script.names_set}
    elsewhere = {name for script in scripts if script.runs for name in script.names_set}
    reported, anything_carried = set(), False
    for script in scripts:
        inherits = bool(script.block) and not script.is_remote
        if script.is_readable and not _has_own_environment(script) and not (inherits and anything_carried):
            known = given | script.names_set | _own_names(script) | (carried if inherits else set())
            for read in unguarded_reads(script.scanned):
                is_unseen = script.unseen_from is not None and read.start > script.unseen_from
                if not (is_unseen or read.name in known or comes_with_the_shell(read.name)):
                    if (script.path, read.name) not in reported:
                        text = _explain(read.name, script, known, elsewhere)
                        yield script.finding(script.line_at(read.start), text, "unset-variable")
                    reported.add((script.path, read.name))
        anything_carried |= script.carries and script.unseen_from is not None


def _has_own_environment(script: Script) -> bool:
    """A container's image or manifest sets variables that we cannot see."""
    targets = script.block and script.block.on
    return bool(script.is_remote and targets and targets.kind not in ("ssh", "inventory"))


def _own_names(script: Script) -> set[str]:
    if not (block := script.block):
        return set()
    return {each.input.name for each in block.bindings} | ({TARGET, block.on.variable} if block.on else set())


def comes_with_the_shell(name: str) -> bool:
    return is_set_for_a_block(name) or bool(_USUALLY_SET.fullmatch(name) or READ_BY_PROGRAMS.fullmatch(name))


def _explain(name: str, script: Script, known: set[str], elsewhere: set[str]) -> str:
    if name in elsewhere and script.block:
        remedy = "capture it" if script.is_remote else "capture it, or use carry: true"
        return f"${name} is set only in another block, which does not pass it on; {remedy}"
    by_lower_case = {each.lower(): each for each in sorted(known)}
    meant = by_lower_case.get(name.lower()) or by_lower_case.get(suggestion(name, list(by_lower_case)) or "")
    if meant:
        return f"nothing sets ${name}; did you mean ${meant}?"
    return f"nothing sets ${name}; declare it as an input, or write ${{{name}:?}} if the environment has it"
