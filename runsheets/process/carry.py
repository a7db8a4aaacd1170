"""Hand a bash block its carried state, and take back what it changed, over pipes alone.

bash reads the file that BASH_ENV names before its script, so the script itself is left untouched.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from runsheets.process.descriptors import out_of_the_way, pipe
from runsheets.process.request import Request
from runsheets.process.restore import quoted, restoring
from runsheets.process.shell_state import ShellChange, ShellState
from runsheets.process.snapshot import change_in
from runsheets.process.streams import Streams

_REPORTING = Path(__file__).with_name("carry.bash")

# Tracing would print carried secrets, and `set -a` would export our own names.
_HUSH = "{ __runsheets_flags=${__runsheets_flags-}$-; builtin set +avx; } >/dev/null 2>&1"
_UNHUSH = """{
    if [[ $__runsheets_flags == *a* ]]; then builtin set -a; fi
    if [[ $__runsheets_flags == *v* ]]; then builtin set -v; fi
    if [[ $__runsheets_flags == *x* ]]; then builtin set -x; fi
    builtin unset -v __runsheets_flags
} >/dev/null 2>&1"""


class Carry:
    """`env` and `descriptors` are for the block. `ours` closes after its end, `theirs` after its start."""

    def __init__(self, request: Request, streams: Streams, ours: ExitStack, theirs: ExitStack) -> None:
        self._report = bytearray()
        report = None
        if request.report_state:
            reader, writer = pipe(ours, theirs)
            report = out_of_the_way(writer, theirs)
            streams.read(reader, self._report.extend)

        sending = ours.enter_context(ExitStack())
        reader, writer = pipe(theirs, sending)
        prelude = out_of_the_way(reader, theirs)
        streams.write(writer, "\n".join(_prelude(request, report)).encode(), sending.close)

        # bash 3.2 reads only as much of BASH_ENV as is there when it looks, so that is one line, sent now.
        with ExitStack() as sent:
            self._opening, writer = pipe(ours, sent)
            opening = out_of_the_way(self._opening, theirs)
            text = (
                f'{_HUSH}; builtin eval "$(</dev/fd/{prelude})"; exec {prelude}<&- {opening}<&-; {_UNHUSH}\n'
            )
            os.write(writer, text.encode())

        # With PWD, a directory that was reached through a symbolic link keeps the name it was given.
        self.env = {"BASH_ENV": f"/dev/fd/{opening}", "PWD": os.path.abspath(request.cwd)}
        self.descriptors = (opening, prelude) if report is None else (opening, prelude, report)

    def was_ignored(self) -> bool:
        """Ask once, after the end. bash ignores BASH_ENV in POSIX mode and under `-p`."""
        return bool(os.read(self._opening, 1))

    def change(self) -> ShellChange | None:
        return change_in(bytes(self._report))


def _prelude(request: Request, report: int | None) -> Iterator[str]:
    if report is not None:
        yield f"__runsheets_fd={report}"
        yield _REPORTING.read_text(encoding="ascii")
    yield from _users_bash_env(request.env.get("BASH_ENV"))
    yield from restoring(request.restore or ShellState())
    if report is not None:
        yield "{ __runsheets_report || builtin :; } >/dev/null 2>&1"


def _users_bash_env(setting: str | None) -> Iterator[str]:
    """Do what bash would have done with it, and leave it for nested scripts."""
    if setting is None:
        yield "builtin unset -v BASH_ENV"
        return
    yield f"BASH_ENV={quoted(setting)}"
    expansion = '__runsheets_file="' + setting.replace('"', '\\"') + '"'
    yield f"builtin eval {quoted(expansion)}"
    yield 'case $__runsheets_file in /*) ;; "~/"*) __runsheets_file=~/${__runsheets_file#??} ;;'
    yield "*) __runsheets_file=./$__runsheets_file ;; esac"
    yield f'if [[ -e $__runsheets_file && ! -d $__runsheets_file ]]; then . "$__runsheets_file"; {_HUSH}; fi'
    yield "builtin unset -v __runsheets_file"
