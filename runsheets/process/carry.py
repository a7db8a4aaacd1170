"""Restore a bash block's carried state, and read back what the block changed, using only pipes.

bash reads the file that BASH_ENV names before its script, so the script itself is left untouched.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from runsheets.process.carry_checks import restorable, without_large_exports
from runsheets.process.request import Request
from runsheets.process.shell_state import ShellChange, ShellState, Variable
from runsheets.process.streams import Streams, dup_high, pipe
from runsheets.variable_names import VARIABLE_NAME

_REPORT_SCRIPT = Path(__file__).with_name("carry.bash")

# Tracing would print carried secrets, and `set -a` would export our own names.
_SUSPEND_OPTIONS = "{ __runsheets_flags=${__runsheets_flags-}$-; builtin set +avx; } >/dev/null 2>&1"
_RESUME_OPTIONS = """{
    if [[ $__runsheets_flags == *a* ]]; then builtin set -a; fi
    if [[ $__runsheets_flags == *v* ]]; then builtin set -v; fi
    if [[ $__runsheets_flags == *x* ]]; then builtin set -x; fi
    builtin unset -v __runsheets_flags
} >/dev/null 2>&1"""

_NEEDS_ESCAPE = re.compile(r"[^ -~]|['\\]")

_Item = TypeVar("_Item")

# Not `r`: a block that says `readonly` must be able to run twice.
_CARRIED_ATTRIBUTES = "aAilnux"

# HOSTNAME is absent on purpose: runbooks assign it, and bash never changes it.
_NOT_CARRIED = re.compile(
    r"_|_?RUNSHEETS_.*|__runsheets_.*|BASH(_.*|OPTS|PID)?|COLUMNS|COPROC(_PID)?|DIRSTACK|EPOCH(REALTIME|SECONDS)"
    r"|E?UID|FUNCNAME|GROUPS|HISTCMD|IFS|LINENO|LINES|MAPFILE|PWD|OPT(ARG|ERR|IND)|PIPESTATUS"
    r"|POSIXLY_CORRECT|PPID|PS[0-4]|S?RANDOM|REPLY|SECONDS|SHELLOPTS|SHLVL"
)
_DECLARATION = re.compile(r"declare -(\S+) [^=\n]+(=?)(.*)", re.DOTALL)
_EMPTY_MAP = re.compile(r"^declare -(\w*A\w*) (\w+)$", re.MULTILINE)


@dataclass
class _Snapshot:
    cwd: str = ""
    variables: dict[str, Variable | None] = field(default_factory=dict)
    functions: dict[str, str | None] = field(default_factory=dict)


class Carry:
    """Pass `env` and `descriptors` to the block.

    The caller closes `child_ends` once the block has started, and `parent_ends` once it has ended.
    """

    def __init__(
        self, request: Request, streams: Streams, parent_ends: ExitStack, child_ends: ExitStack
    ) -> None:
        self._report = bytearray()
        self._restored = request.restore or ShellState()
        report = None
        if request.report_state:
            reader, writer = pipe(parent_ends, child_ends)
            report = dup_high(writer, child_ends)
            streams.read(reader, self._report.extend)

        sending = parent_ends.enter_context(ExitStack())
        reader, writer = pipe(child_ends, sending)
        prelude = dup_high(reader, child_ends)
        streams.write(writer, "\n".join(_prelude(request, report)).encode(), sending.close)

        # bash 3.2 reads only as much of BASH_ENV as is there when it looks, so send one line, now.
        with ExitStack() as sent:
            self._opening, writer = pipe(parent_ends, sent)
            opening = dup_high(self._opening, child_ends)
            text = (
                f'{_SUSPEND_OPTIONS}; builtin eval "$(</dev/fd/{prelude})"; '
                f"exec {prelude}<&- {opening}<&-; {_RESUME_OPTIONS}\n"
            )
            os.write(writer, text.encode())

        self.env = {
            # bash expands this. Only our own child finds the pipe, and not a script that its profile runs.
            "BASH_ENV": f"${{__runsheets_opening[PPID != {os.getpid()}]-/dev/null}}",
            "__runsheets_opening": f"/dev/fd/{opening}",
            # A directory that was reached through a symbolic link keeps the name it was given.
            "PWD": os.path.abspath(request.cwd or "."),
        }
        self.descriptors = (opening, prelude) if report is None else (opening, prelude, report)

    def was_ignored(self) -> bool:
        """Call once, after the block has ended. bash ignores BASH_ENV in POSIX mode and under `-p`."""
        return bool(os.read(self._opening, 1))

    def change(self, notice: Callable[[str], None]) -> ShellChange | None:
        change = change_in(bytes(self._report), notice)
        return change and without_large_exports(change, self._restored, notice)


def _prelude(request: Request, report: int | None) -> Iterator[str]:
    yield "builtin unset -v __runsheets_opening OLDPWD"  # `cd -` must not go where the operator's shell was.
    if report is not None:
        yield f"__runsheets_fd={report}"
        yield _REPORT_SCRIPT.read_text(encoding="ascii")
    yield from _users_bash_env(request.env.get("BASH_ENV"))
    yield from _restore_lines(request.restore or ShellState())
    if report is not None:
        yield "{ __runsheets_report || builtin :; } >/dev/null 2>&1"


def _users_bash_env(setting: str | None) -> Iterator[str]:
    """Source the user's own BASH_ENV as bash would have, and leave it set for nested scripts."""
    if setting is None:
        yield "builtin unset -v BASH_ENV"
        return
    yield f"BASH_ENV={quoted(setting)}"
    expansion = '__runsheets_file="' + setting.replace('"', '\\"') + '"'
    yield f"builtin eval {quoted(expansion)}"
    yield 'case $__runsheets_file in /*) ;; "~/"*) __runsheets_file=~/${__runsheets_file#??} ;;'
    yield "*) __runsheets_file=./$__runsheets_file ;; esac"
    yield (
        "if [[ -e $__runsheets_file && ! -d $__runsheets_file ]]; "
        f'then . "$__runsheets_file"; {_SUSPEND_OPTIONS}; fi'
    )
    yield "builtin unset -v __runsheets_file"


def _restore_lines(state: ShellState) -> Iterator[str]:
    for name, variable in state.variables.items():
        if VARIABLE_NAME.fullmatch(name):
            # Unset first, to drop an inherited export. That fails only for a read-only name.
            yield f"if builtin unset -v {name}; then"
            yield from _assignment_lines(name, variable) if variable else ["builtin :"]
            yield "fi"
    # A function that was defined under extglob does not parse without it.
    yield "__runsheets_extglob=-u; if builtin shopt -q extglob; then __runsheets_extglob=-s; fi"
    yield "builtin shopt -s extglob"
    for name, text in state.functions.items():
        yield f"builtin unset -f -- {quoted(name)}" if text is None else f"builtin eval {quoted(text)}"
    yield 'builtin shopt "$__runsheets_extglob" extglob; builtin unset -v __runsheets_extglob __runsheets_key'


def quoted(text: str) -> str:
    """Any bytes as one word of plain ASCII, which no locale can misread."""
    raw = os.fsencode(text).decode("latin-1")
    return "$'" + _NEEDS_ESCAPE.sub(lambda match: f"\\{ord(match[0]):03o}", raw) + "'"


def _assignment_lines(name: str, variable: Variable) -> Iterator[str]:
    attributes = "".join(letter for letter in variable.attributes if letter in _CARRIED_ATTRIBUTES)
    if isinstance(variable.value, str):
        yield f"{name}={quoted(variable.value)}"
    elif "A" in attributes:
        yield f"builtin declare -A {name}; {name}=()"
        for key, value in variable.value.items():
            yield f'__runsheets_key={quoted(key)}; {name}["$__runsheets_key"]={quoted(value)}'
    else:
        yield f"{name}=()"
        # An index is evaluated as arithmetic, which can run commands, so only a number will do.
        yield from (
            f"{name}[{key}]={quoted(value)}" for key, value in variable.value.items() if key.isdecimal()
        )
    if attributes:
        yield f"builtin declare -{attributes} {name}"  # Last, or `i` would evaluate the value.


def change_in(report: bytes, notice: Callable[[str], None]) -> ShellChange | None:
    """The change from carry.bash's first snapshot to its last. None without two complete snapshots."""
    try:
        before, *_, after = _snapshots(report)
    except (ValueError, IndexError):
        return None
    variables, bash = _difference(before.variables, after.variables), before.variables.get("BASH")
    return ShellChange(
        {name: variable for name, variable in variables.items() if not _NOT_CARRIED.fullmatch(name)},
        restorable(_difference(before.functions, after.functions), str(bash.value if bash else ""), notice),
        after.cwd if after.cwd != before.cwd and after.cwd else None,
    )


def _difference(
    before: Mapping[str, _Item | None], after: Mapping[str, _Item | None]
) -> dict[str, _Item | None]:
    return {name: after.get(name) for name in {**before, **after} if before.get(name) != after.get(name)}


def _snapshots(report: bytes) -> Iterator[_Snapshot]:
    fields = os.fsdecode(report).split("\0")[::-1]
    take = fields.pop
    while fields != [""]:
        snapshot = _Snapshot()
        while (kind := take()) != "end":
            if kind == "cwd":
                snapshot.cwd = take().removesuffix("\n")
            elif kind == "maps":
                for flags, name in _EMPTY_MAP.findall(take()):
                    snapshot.variables[name] = Variable({}, _attributes(flags))
            elif kind == "function":
                listing, text = take(), take().removesuffix("\n")
                _, flags, name = listing.split(" ", 2)
                snapshot.functions[name] = f"{text}\ndeclare -fx {name}" if "x" in flags else text
            elif kind == "variable":
                name, declaration, count = take(), take(), int(take())
                snapshot.variables[name] = _variable(declaration, [take() for _ in range(count)])
            else:
                raise ValueError("not a snapshot")
        yield snapshot


def _variable(declaration: str, keys_then_values: list[str]) -> Variable | None:
    """The attributes come from `declare -p`. The value does not, because its quoting varies by version."""
    match = _DECLARATION.match(declaration)
    if not match or not (match[2] or "A" in match[1]):
        return None
    attributes = _attributes(match[1])
    if "n" in attributes:
        return Variable(match[3].strip('"\n'), attributes)
    if "a" in attributes.lower():
        half = len(keys_then_values) // 2
        return Variable(dict(zip(keys_then_values[:half], keys_then_values[half:], strict=True)), attributes)
    return Variable(keys_then_values[-1], attributes) if keys_then_values else None


def _attributes(flags: str) -> str:
    return "".join(letter for letter in _CARRIED_ATTRIBUTES if letter in flags)
