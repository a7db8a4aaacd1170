"""Find the files that a script may write, by following its variables and its directory. Nothing is run.

Where the script may go either way, both ways are followed. So a path that is found may not be written after
all, and the caller compares each file before and after.
"""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from runsheets import limits
from runsheets.shell import copying, tree
from runsheets.shell.expand import Expander, UnknownError
from runsheets.shell.precheck import may_write
from runsheets.shell.syntax import ASSIGNMENT, SHELLS, base_name
from runsheets.variable_names import VARIABLE_NAME

_SET_BY_THE_SHELL = re.compile(
    r"_|[0-9]+|BASH\w*|E?[UG]ID|EPOCH\w+|FUNCNAME|HOST(?:NAME|TYPE)?|LINENO|OSTYPE|OPT(?:ARG|IND)|PPID"
    r"|MACHTYPE|PIPESTATUS|REPLY|S?RANDOM|SECONDS|SHLVL"
)
_DEFAULTED = re.compile(r"\$\{([A-Za-z_]\w*):?=[^{}]*\}", re.ASCII)
_COUNTED = re.compile(r"(?<![\w$])([A-Za-z_]\w*+) *+(?:[-+*/%]?=(?!=)|\+\+|--)|(?:\+\+|--)(\w+)", re.ASCII)
_IN_PLACE = re.compile(r"-[A-Za-z]*i.*|--in-place.*", re.DOTALL)
_DESCRIPTOR = re.compile(r"[0-9]*-?")
_DECLARES = frozenset({"export", "readonly", "declare", "typeset", "local"})
_READS = frozenset({"read", "mapfile", "readarray", "getopts", "let", "unset"})
_WRITERS = ("tee", "cp", "mv")
# They may run the code that is fed to them, as `bash <<EOF` and `sudo -i <<EOF` do.
_RUNS_INPUT = SHELLS | {"source", ".", "sudo", "doas", "su", "runuser", "env", "flock", "parallel"}
# They run a command that is in their arguments, on words or in a directory that only running them shows.
_RUNS_TEXT = _RUNS_INPUT | {"eval", "trap", "xargs", "find", "watch"}
_SEDS = ("sed", "gsed")
_KNOWN = {*_WRITERS, *_RUNS_TEXT, *_SEDS} - {"."}
_MOST_STATES = 8
_MOST_CALLS = 16

# What a state holds besides variables.
_CWD, _PUSHED, _SOURCED = "(cwd)", "(pushed)", "(sourced)"

State = dict[str, str | None]  # What the script has set, on one way through it. None is not known.


class Write(NamedTuple):
    """Paths are absolute, with their links not resolved."""

    path: str | None  # None only for a `mv`, whose source is lost all the same.
    program: str = ""  # `cp` or `mv`, if it has a source.
    source: str | None = None  # None if that is not known.


@dataclass
class Writes:
    """Each is a set that keeps its order."""

    found: dict[Write, None] = field(default_factory=dict)
    outside: dict[str, None] = field(default_factory=dict)  # Code that may write other files.


def find_writes(
    script: str, cwd: str, values: Mapping[str, str | None], functions: Mapping[str, str]
) -> Writes:
    """`values` has every variable that is set, with None for one that is no plain text."""
    finder = _Finder(values, functions)
    try:
        finder.run(finder.parse(script), [{_CWD: cwd, _PUSHED: "", "OLDPWD": None}])
    except (_TooLongError, RecursionError):
        finder.writes.outside["a block that is too long to follow"] = None
    except (OSError, ValueError):
        finder.writes.outside["a block with a path that this system cannot look up"] = None
    return finder.writes


class _TooLongError(Exception):
    pass


class _Ways(NamedTuple):
    """The states after a command."""

    passed: list[State]
    failed: list[State]

    @property
    def either(self) -> list[State]:
        return self.passed if self.passed is self.failed else _few([*self.passed, *self.failed])


def _both(states: list[State]) -> _Ways:
    return _Ways(states, states)


def _few(states: list[State]) -> list[State]:
    distinct: list[State] = []
    for state in states:
        if state not in distinct:
            distinct.append(state)
        if len(distinct) > _MOST_STATES:
            return [_common(states)]
    return distinct


def _common(states: list[State]) -> State:
    """Whatever they do not agree on is not known."""
    agreed = set(states[0].items()).intersection(*(state.items() for state in states))
    return dict.fromkeys(name for state in states for name in state) | dict(agreed)


class _Finder:
    def __init__(self, values: Mapping[str, str | None], carried: Mapping[str, str]) -> None:
        self.writes = Writes()
        self._values, self._carried = values, dict(carried)
        self._functions: dict[str, tree.Node] = {}
        self._planned: set[str] = set()
        self._made: set[str] = set()  # By `mkdir`.
        self._locals: list[set[str]] = []  # Of each function that is being called.
        self._left: dict[str, list[State]] = {"loop": [], "function": []}  # By break, continue or return.
        self._deadline = time.thread_time() + limits.SAVED_SCAN_SECONDS

    def parse(self, script: str) -> tree.Node:
        if len(script) > limits.SAVED_SCAN:
            raise _TooLongError
        root, omitted = tree.parse(script)
        self.writes.outside.update(dict.fromkeys(filter(may_write, omitted)))
        return root

    def _check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise _TooLongError

    def run(self, node: tree.Node, states: list[State]) -> _Ways:
        self._check_time()
        match node:
            case tree.Simple():
                for each in node.substitutions:
                    self.run(each, states)
                ways = [self._simple(node, state) for state in states]
                if len(ways) == 1:
                    return ways[0]
                return _Ways(*(_few([s for way in ways for s in way[side]]) for side in (0, 1)))
            case tree.Redirected(body, targets):
                for state in states:
                    for operator, word in targets:
                        self._redirect(operator, word, state)
                return self.run(body, states)
            case tree.Sequential(items):
                last = _both(states)
                for item in items:
                    last = self.run(item, last.either)
                return last
            case tree.Chain(first, rest):
                passed, failed = self.run(first, states)
                for operator, item in rest:
                    last = self.run(item, passed if operator == "&&" else failed)
                    passed = _few(last.passed + passed * (operator == "||"))
                    failed = _few(last.failed + failed * (operator == "&&"))
                return _Ways(passed, failed)
            case tree.Wrapped("not", body):
                return _Ways(*reversed(self.run(body, states)))
            case tree.Wrapped(_, body):
                self.run(body, states)
            case tree.If(condition, then, otherwise):
                passed, failed = self.run(condition, states)
                return _both(_few(self.run(then, passed).either + self.run(otherwise, failed).either))
            case tree.Case(branches):
                return _both(_few(states + [s for each in branches for s in self.run(each, states).either]))
            case tree.Loop():
                return _both(_few([after for state in states for after in self._loop(node, state)]))
            case tree.Function(name, body):
                self._functions[name] = body
        return _both(states)

    def _run_to_end(self, kind: str, body: tree.Node, states: list[State]) -> tuple[list[State], list[State]]:
        """The states at the end of a loop's or a function's body, and those that left it early."""
        outer, self._left[kind] = self._left[kind], []
        ended = self.run(body, states).either
        left, self._left[kind] = self._left[kind], outer
        return ended, left

    def _loop(self, loop: tree.Loop, state: State) -> list[State]:
        items = [None] if loop.items is None else self._fields(loop.items, state)
        states: list[State] = [state]
        early: list[State] = []
        for item in items:
            named = {loop.name: item} if loop.name else {}
            while True:
                starts = [each | named for each in states]
                ended, left = self._run_to_end("loop", loop.body, starts)
                states, early = _few(ended + left), _few(early + left)
                if item is not None or not starts:
                    break
                # It goes round an unknown number of times, so what it changes is not known.
                states = [_common(starts + states)]
                if states == starts:
                    break
        return states + early

    def _simple(self, command: tree.Simple, state: State) -> _Ways:
        words = [*command.before, *command.call]
        state = self._side_effects(" ".join(words), state)
        if not command.call:
            return _both([self._assign(words, state, is_plain=not command.has_array)])
        name, arguments = command.call[0].lstrip("\\"), command.call[1:]
        if name in self._carried:
            self.run(self.parse(self._carried.pop(name)), [state])
        if name in self._functions and all(map(ASSIGNMENT.match, command.before)):
            return _both(self._call(name, arguments, self._assign(command.before, state), state))
        if name in ("cd", "pushd", "popd"):
            return self._change_directory(name, arguments, state)
        if name in ("exit", "return", "break", "continue"):
            if name != "exit":
                self._left["function" if name == "return" else "loop"].append(state)
            return _both([])
        self._program(command, state)
        return _both([self._variables(name, arguments, state, command.has_array)])

    def _side_effects(self, text: str, state: State) -> State:
        if "((" in text:
            state = state | {first or second: None for first, second in _COUNTED.findall(text)}
        for found in _DEFAULTED.finditer(text):
            state = self._assign([f"{found[1]}={found[0]}"], state)
        return state

    def _assign(self, words: list[str], state: State, is_plain: bool = True) -> State:
        for found in filter(None, map(ASSIGNMENT.match, words)):
            name, value = found[0].rstrip("+=").partition("[")[0], None
            with contextlib.suppress(UnknownError):
                if is_plain and "[" not in found[0]:
                    value = self._expander(state).text(found.string[found.end() :])
                    value = (self._value(name, state) or "") + value if "+" in found[0] else value
            state = state | {name: value if value is None or len(value) <= limits.VALUE else None}
        return state

    def _variables(self, name: str, arguments: list[str], state: State, has_array: bool) -> State:
        """The state after a builtin that may set some."""
        if name in _DECLARES:
            if self._locals and name not in ("export", "readonly"):
                self._locals[-1].update(each.partition("=")[0] for each in arguments)
            options = (each for each in arguments if each.startswith("-"))
            return self._assign(arguments, state, not has_array and all(set(o) <= {*"-xrg"} for o in options))
        if name in _READS or (name == "printf" and arguments[:1] == ["-v"]):
            return state | dict.fromkeys(
                VARIABLE_NAME.findall(" ".join(arguments[: 2 if name == "printf" else None]))
            )
        if name == "shift" or (name == "set" and "--" in arguments):
            return state | dict.fromkeys("123456789")
        return state | {_SOURCED: ""} if name in ("source", ".", "eval") else state

    def _call(self, name: str, arguments: list[str], inside: State, outside: State) -> list[State]:
        if len(self._locals) >= _MOST_CALLS:
            raise _TooLongError
        given = list(takewhile(lambda each: each is not None, fields := self._fields(arguments, outside)))
        padding: list[str | None] = ["" if given == fields else None] * 9
        numbered = dict(zip("123456789", given + padding, strict=False))
        self._locals.append({*numbered, *(each for each in inside if inside[each] != outside.get(each))})
        ended, left = self._run_to_end("function", self._functions[name], [inside | numbered])
        own = self._locals.pop()
        kept = {each: outside[each] for each in own if each in outside}
        return _few([{k: v for k, v in state.items() if k not in own} | kept for state in ended + left])

    def _change_directory(self, name: str, arguments: list[str], state: State) -> _Ways:
        here, pushed, there = state[_CWD], state[_PUSHED], None
        operands = copying.read_arguments(self._fields(arguments, state)).operands
        with contextlib.suppress(UnknownError):
            if name == "popd":
                pushed, _, there = pushed.rpartition("\0") if pushed and not arguments else (None, "", None)
            else:
                named = operands[0] if operands else self._value("HOME", state) if name == "cd" else None
                named = self._value("OLDPWD", state) if named == "-" else named
                if named is not None and (named.startswith(("/", ".")) or not self._value("CDPATH", state)):
                    there = self._absolute(named, state)
                    there = os.path.realpath(there) if "-P" in arguments else os.path.normpath(there)
        if name == "pushd":
            pushed = None if pushed is None else f"{pushed}\0{here or ''}"
        moved = state | {_CWD: there or None, "OLDPWD": here, _PUSHED: pushed}
        is_sure = not there or there in self._made or os.path.isdir(there)
        return _Ways([moved], [] if is_sure else [state])

    def _program(self, command: tree.Simple, state: State) -> None:
        call = command.call
        if call[0].startswith(("$", '"$')) and call[1:2] and call[1] in _KNOWN:  # As in `$SUDO cp`.
            call = call[1:]
        program, text = base_name(call[0].strip("\\'\"")), " ".join([*command.before, *command.call])
        edits_in_place = program in _SEDS and any(map(_IN_PLACE.fullmatch, call[1:]))
        if program == "mkdir":
            with contextlib.suppress(UnknownError):
                for operand in filter(None, self._fields(call[1:], state)):
                    self._made.add(os.path.normpath(self._absolute(operand, state)))
        elif edits_in_place or ((program in _RUNS_TEXT or "xargs" in command.before) and may_write(text)):
            self.writes.outside[text] = None
        elif program in _RUNS_INPUT and any(map(may_write, command.fed())):
            self.writes.outside[f"the code that is fed to {text}"] = None
        elif program in _WRITERS:
            with self._working_out(text, state):
                words = [word for word in call[1:] if not word.startswith(">(")]
                self._writer(program, copying.read_arguments(self._fields(words, state)), state)

    def _writer(self, program: str, arguments: copying.Arguments, state: State) -> None:
        def absolute(path: str) -> str:
            return self._absolute(path, state)

        if program == "tee":
            writes = [Write(each and absolute(each)) for each in arguments.operands if each != ""]
        else:
            writes = [Write(to, program, source) for source, to in copying.pairs(arguments, absolute)]
        is_recursive = program == "cp" and arguments.has("-r", "-R", "-a", "--recursive", "--archive")
        for write in writes:
            if program == "cp" and write.path and write.source and os.path.isdir(write.source):
                within = copying.files_within(write.source, write.path, limits.SAVED_FILES)
                for source, to in within if is_recursive else ():
                    self._add(Write(to, program, source))
            elif write.path or (program == "mv" and write.source):
                self._add(write)
        for path, _, origin in writes:
            # A source that is not there yet may be a directory, with anything in it.
            is_unseen = is_recursive and not (origin and (os.path.lexists(origin) or origin in self._planned))
            if not path or is_unseen or (program == "mv" and not origin):
                raise UnknownError

    def _redirect(self, operator: str, word: str, state: State) -> None:
        if word.startswith(">("):
            return
        with self._working_out(f"{operator} {word}", state):
            expander = self._expander(state)
            if (text := expander.text(word)) and not (operator == ">&" and _DESCRIPTOR.fullmatch(text)):
                self._add(Write(self._absolute(text, state)))
                with contextlib.suppress(UnknownError):  # bash expands a pattern here, and dash does not.
                    if len(fields := expander.fields(word)) == 1 and fields != [text]:
                        self._add(Write(self._absolute(fields[0], state)))

    @contextlib.contextmanager
    def _working_out(self, text: str, state: State) -> Iterator[None]:
        """After `source`, a variable's old value is still the best guess, but it is no more than that."""
        try:
            yield
            if _SOURCED in state and not state.keys() >= set(re.findall(r"\$\{?(\w+)", text)):
                raise UnknownError
        except UnknownError:
            self.writes.outside[text] = None

    def _add(self, write: Write) -> None:
        self._check_time()
        self.writes.found[write] = None
        if write.path:
            self._planned.add(os.path.normpath(write.path))

    def _fields(self, words: list[str], state: State) -> list[str | None]:
        fields: list[str | None] = []
        for word in words:
            try:
                fields += self._expander(state).fields(word)
            except UnknownError:
                fields.append(None)
        return fields

    def _expander(self, state: State) -> Expander:
        self._check_time()
        return Expander(lambda name: self._value(name, state), lambda: _known(state[_CWD]), self._planned)

    def _absolute(self, path: str, state: State) -> str:
        directory = "/" if os.path.isabs(path) else _known(state[_CWD])
        while path.startswith("../") and not os.path.isdir(directory):  # The script is to make it.
            directory, path = os.path.dirname(directory), path[3:]
        return os.path.join(directory, path)

    def _value(self, name: str, state: State) -> str | None:
        if (name := _CWD if name == "PWD" else name) in state:
            return _known(state[name])
        if name in self._values:
            return _known(self._values[name])
        if _SET_BY_THE_SHELL.fullmatch(name) or (_SOURCED in state and name not in ("IFS", "CDPATH")):
            raise UnknownError
        return None


def _known(value: str | None) -> str:
    if value is None:
        raise UnknownError
    return value
