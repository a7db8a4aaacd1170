"""Lint for a program or script that is not on this machine. When in doubt, it says nothing."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from runsheets.runbook.lint_finding import Finding, Rule
from runsheets.runbook.lint_scripts import Script
from runsheets.runbook.model import Runbook
from runsheets.shell import SHELLS, Call, Command, base_name, functions_in

_PACKAGE_MANAGERS = re.compile(
    r"apt(?:-get|itude)?|apk|(?:micro|t)?dnf|yum|zypper|brew|port|pkg|snap|pip[x0-9.]*|python[0-9.]*|uv|npm|pnpm"
    r"|yarn|gem|bundle|cargo|go|(?:micro)?mamba|conda|asdf|mise|nix|tfenv|gcloud|az|make"
)
_INSTALLING = frozenset({"install", "reinstall", "groupinstall", "localinstall", "in", "i", "add", "use"})
_INSTALLERS = re.compile(
    r"(?:dpkg|rpm|pacman|nix-env) -(?:[iUS]|-install)|\S*(?:install|setup|bootstrap)\S*\."
)
# They write files that their arguments do not name.
_UNPACKERS = re.compile(
    r"""(?:tar|unzip|gunzip|unxz|bunzip2|7z|cpio|rsync|scp|mount)\s
      | (?:make|cmake|virtualenv|npm|yarn|uv|mvn|gradle)\s
      | git\s.*\b(?:clone|checkout|switch|pull|worktree|submodule|reset|merge|apply)\b
      | gh\s.*\b(?:clone|download)\b | (?:go|cargo)\sbuild | python\S*\s-m\svenv
      | (?:cp|mv)\s.*(?:-[a-zA-Z]*[rRa]\b|[*$]) | \S+\s(?:s3\s|storage\s)?(?:cp|sync)\s
    """,
    re.VERBOSE,
)
_COPIERS = frozenset({"cp", "mv", "ln", "install", "curl", "wget", "tee", "chmod"})
_PROBES = frozenset({"command", "type", "hash", "which"})
_TESTS = frozenset({"[", "[[", "test"})
_ASKS_WHICH_SYSTEM = re.compile(r"\b(?:uname|OSTYPE|lsb_release|os-release|command -v|which|type|hash)\b")
_FILE_NAME = re.compile(r"[\w.+@-]+")
_ROOTS_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass
class _Changes:
    """What the code so far may have put on this machine."""

    any_program: bool = False
    any_file: bool = False
    any_mode: bool = False
    build_products: bool = False  # Code that we cannot read has run.
    programs: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)  # By their last part.

    def add_command(self, command: Command, calls: Sequence[Call]) -> None:
        written = {base_name(word.text) for word in command.output}
        self.files |= written
        self.programs |= written
        for call in calls:
            name, arguments = base_name(call.name), call.words[1:]
            line = " ".join((name, *arguments, ""))
            names = set(_FILE_NAME.findall(" ".join(arguments)))
            self.files |= set() if command.inert else names
            self.programs |= names if name in _COPIERS else set()
            self.build_products |= call.kind == "script" or "/" in call.name
            self.any_mode |= name == "chmod"
            self.any_file |= bool(_UNPACKERS.match(line))
            self.any_program |= bool(
                (_PACKAGE_MANAGERS.fullmatch(name) and _INSTALLING.intersection(arguments))
                or _INSTALLERS.match(line)
                or (name in SHELLS and (command.piped_from or "$(" in line or "<(" in line))
                or (_UNPACKERS.match(line) and re.search(r"/s?bin\b|/usr/local\b", line))
            )

    def add_text(self, code: str) -> None:
        names = set(_FILE_NAME.findall(code))
        self.files |= names
        self.programs |= names
        self.build_products = True

    def may_have_written(self, path: str) -> bool:
        if self.any_file or self.any_program or os.path.basename(path) in self.files:
            return True
        directory = os.path.dirname(path)
        if not os.path.isdir(directory) and not self.files.isdisjoint(_absent_parts(directory)):
            return True
        return self.build_products and not (os.path.isdir(directory) and os.path.splitext(path)[1])


def _absent_parts(directory: str) -> list[str]:
    return [each.name for each in (Path(directory), *Path(directory).parents) if not os.path.isdir(each)]


@dataclass
class _Shell:
    """What the shell that runs a block knows."""

    directory: Path | None  # None is one that we cannot tell.
    functions: set[str] = field(default_factory=set)
    has_own_path: bool = False


def program_findings(runbook: Runbook, scripts: Sequence[Script]) -> Iterator[Finding]:
    changes, reported = _Changes(), set()
    functions = {name for script in scripts if script.carries for name in functions_in(script.code)}
    moved = has_own_path = False  # By a block that carries its state.
    for script in (each for each in scripts if not each.is_remote):
        is_placed = not (moved and script.block) or runbook.own_directory(script.block)
        shell = _Shell(
            script.directory if is_placed and os.path.isdir(script.directory) else None,
            functions_in(script.code) | (functions if script.carries else set()),
            has_own_path or "PATH" in script.names_set,
        )
        for finding in _read(script, shell, changes):
            if (finding.path, finding.text) not in reported:
                reported.add((finding.path, finding.text))
                yield finding
        if script.carries:
            moved |= any(map(_changes_directory, script.calls))
            has_own_path |= shell.has_own_path or script.unseen_from is not None


def _read(script: Script, shell: _Shell, changes: _Changes) -> Iterator[Finding]:
    if not script.shell:
        changes.add_text(script.code)
    if shell.functions and any(map(_changes_directory, script.calls)):
        shell.directory = None  # A function may be called from anywhere.
    probed, optional = _probed(script), _optional(script)
    by_command = {command: list(calls) for command, calls in groupby(script.calls, lambda call: call.command)}
    for command in script.scanned.commands:
        calls, start = by_command.get(command, []), command.words[0].start if command.words else 0
        shell.has_own_path |= script.unseen_from is not None and start > script.unseen_from
        for call in calls:
            if call.name in shell.functions:
                break  # One that is named like a wrapper may do anything with its arguments.
            is_checked = script.is_readable and command not in optional and base_name(call.name) not in probed
            if is_checked and call.is_literal and (problem := _problem(call, shell, changes)):
                yield script.finding(script.line_at(start), *problem)
            if _changes_directory(call):
                shell.directory = _directory_after(call, shell.directory)
        changes.add_command(command, calls)


def _probed(script: Script) -> set[str]:
    """What the script looks for before it uses it."""
    return {
        base_name(word)
        for call in script.calls
        if call.name in _TESTS or call.name in _PROBES
        if call.name != "command" or "".join(call.words[1:2]).startswith("-")
        for word in call.words[1:]
    }


def _optional(script: Script) -> set[Command]:
    """The commands that are one of several ways, as in `sha256sum x || shasum x`."""
    commands = script.scanned.commands
    has_variants = bool(_ASKS_WHICH_SYSTEM.search(script.code))
    optional = set()
    for command in commands:
        if command.conditional and (has_variants or any(word.text == "/dev/null" for word in command.output)):
            optional.add(command)
        if command.fallback and command.fallback.program not in ("exit", "return", "false"):
            optional.add(command.fallback)
            stage: Command | None = command
            while stage:
                optional.add(stage)
                stage = stage.piped_from
    return optional | {each for each in commands if each.inside and each.inside.command in optional}


def _changes_directory(call: Call) -> bool:
    return call.name in ("cd", "pushd", "popd")


def _directory_after(call: Call, directory: Path | None) -> Path | None:
    is_certain = call.name == "cd" and len(call.words) == 2 and not call.command.conditional
    if not (directory and is_certain) or call.command.inside:
        return None
    after = os.path.normpath(directory / call.words[1])
    return Path(after) if os.path.isdir(after) and "$" not in call.words[1] else None


def _problem(call: Call, shell: _Shell, changes: _Changes) -> tuple[str, Rule] | None:
    name = call.name
    if call.kind == "builtin":
        return None
    if call.kind == "program" and "/" not in name:
        if shell.has_own_path or changes.any_program or name in changes.programs or _is_on_path(call):
            return None
        return f"the program {name} is not installed", "missing-program"
    if os.path.isabs(name):
        if call.kind == "script" or not _is_absent(name) or changes.may_have_written(name):
            return None
        return f"the program {name} is not installed", "missing-program"
    if not shell.directory or changes.may_have_written(path := os.path.join(shell.directory, name)):
        return None
    if _is_absent(path):
        # bash looks on PATH for a script too.
        is_elsewhere = "/" not in name and (shell.has_own_path or shutil.which(name, os.F_OK))
        return None if is_elsewhere else (f"the script {name} does not exist", "missing-script")
    if call.kind == "program" and os.path.isfile(path) and not os.stat(path).st_mode & 0o111:
        return None if changes.any_mode else (f"the script {name} is not executable", "missing-script")
    return None


def _is_on_path(call: Call) -> bool:
    is_root = not {"sudo", "doas"}.isdisjoint(call.command.arguments)
    return bool(shutil.which(call.name) or (is_root and shutil.which(call.name, path=_ROOTS_PATH)))


def _is_absent(path: str) -> bool:
    """A file in a directory that we may not read could still be there for `sudo`."""
    try:
        os.stat(path)
    except (OSError, ValueError) as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
