"""The shell text that goes to a target's standard input."""

import errno
import os
import re
from functools import cache
from pathlib import Path
from shlex import join, quote

from runsheets.process.request import Request
from runsheets.variable_names import VARIABLE_NAME

BEAT = 5  # Seconds between heartbeats.
SILENCE = 60  # Seconds without one, after which either end takes the connection for cut.
PROC = "/proc"

# Not the local mark, which a `command` that stays on this machine passes on, for the guard to find.
_MARK = "_RUNSHEETS_TARGET_MARK"
_HOME = re.compile(r"(~[A-Za-z0-9_.-]*)(?:/(.*))?", re.DOTALL)


def greeting(token: str, sudo: str | None) -> bytes:
    """Asks the shell to answer. Nothing else is sent until it has, so until then the block cannot start."""

    def say(word: str) -> str:
        return f"printf '\\036%s\\n' '{token} {word}'"

    ready = f"{say('stderr')} >&2; {say('ready')}"
    if sudo:
        become = join(["sudo", "-n", "-H", "-u", sudo, "--", "sh", "-c", f"{ready}; exec sh"])
        ready = f"{say('reached')}; {say('reached')} >&2; exec {become}"
    return f"{ready}\n".encode()


def script(token: str, request: Request) -> bytes:
    """One compound command, so that none of it runs unless all of it arrives."""
    if bad := [name for name in request.env if not VARIABLE_NAME.fullmatch(name)]:
        raise OSError(errno.EINVAL, f"{bad[0]!r} cannot be the name of a variable on a target")
    mark = f"{_MARK}={os.urandom(12).hex()}"
    settings = {
        "token": token,
        "mark": mark,
        "beat": str(BEAT),
        "silence": str(SILENCE),
        "proc": PROC,
        "split": "1" if request.split_stdout else "",
        "terminal": "1" if request.window else "",
        "leader_code": _leader_code(request, mark),
        "code": os.fsdecode(request.script.read_bytes()),
    }
    exports = "".join(f"; export {name}={quote(value)}" for name, value in request.env.items())
    lines = [
        "{",
        *(f"rs_{name}={quote(value)}" for name, value in settings.items()),
        f"rs_export() {{ :{exports}; }}",
        f"rs_enter() {{ {_enter(request.cwd)}; }}",
        _functions(),
        "rs_main; exit; }\n",
    ]
    text = "\n".join(lines)
    if "\0" in text:
        raise OSError(errno.EINVAL, "A NUL in a block or a value cannot be sent to a target")
    try:
        return os.fsencode(text)
    except UnicodeError:  # Its message may quote a secret.
        raise OSError(errno.EINVAL, "The block or one of its values cannot be encoded") from None


def _enter(cwd: Path | str | None) -> str:
    if cwd is None:
        return ":"
    if home := _HOME.fullmatch(str(cwd)):
        return f"cd {home[1]}/{quote(home[2] or '.')}"
    return f"cd {quote(os.path.join('.', cwd))}"  # With ./ it is no option, and CDPATH is not searched.


def _leader_code(request: Request, mark: str) -> str:
    """For the shell that leads the block's session. It is an argument, so it holds no code and no value."""
    program = quote(request.command[0])
    found = f"[ -f {program} ] && [ -x {program} ]" if "/" in program else f"command -v {program} >/dev/null"
    lines = [f"{found} || {{ echo missing >&5; exit; }}", "trap : HUP INT QUIT TERM", "echo leader $$ >&5"]
    if request.window:
        rows, columns = request.window
        lines += [
            "SHELL=${rs_shell:-$SHELL}; unset rs_shell; export TERM=${TERM:-xterm}",
            "exec 6>&2 2>/dev/null",
            f"stty sane; stty iutf8; stty rows {rows} cols {columns}; echo tty $(tty) >&5",
        ]
    stdout = 7 if request.split_stdout else 6
    block = f"{join(request.command)} /dev/fd/9 >&{stdout} 2>&6 5>&- 6>&- 7>&-"
    # In a subshell, or this shell's own "Terminated" would go into the block's output.
    return "\n".join([*lines, f"(export {mark}; exec {block})", "echo status $? >&5"])


@cache
def _functions() -> str:
    lines = map(str.strip, Path(__file__).with_suffix(".sh").read_text().splitlines())
    return "\n".join(line for line in lines if line and not line.startswith("#"))
