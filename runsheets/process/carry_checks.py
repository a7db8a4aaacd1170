"""Keep out of the carried state what would break every later block."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace

from runsheets.limits import KIB
from runsheets.process.shell_state import ShellChange, ShellState

_LONGEST_EXPORT = 128 * KIB - 1 if sys.platform == "linux" else sys.maxsize  # Of `NAME=value`.


def without_large_exports(
    change: ShellChange, state: ShellState, notice: Callable[[str], None]
) -> ShellChange:
    """No program can start with too large an environment, so such variables lose their export."""
    sizes = {
        name: len(os.fsencode(f"{name}={variable.value}"))
        for name, variable in state.merged(change).variables.items()
        if variable and "x" in variable.attributes and isinstance(variable.value, str)
    }
    room = os.sysconf("SC_ARG_MAX") // 2  # The rest is for the inherited environment, and for arguments.
    variables, total = dict(change.variables), sum(sizes.values())
    for name in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if (variable := variables.get(name)) and (sizes[name] > _LONGEST_EXPORT or total > room):
            variables[name] = replace(variable, attributes=variable.attributes.replace("x", ""))
            total -= sizes[name]
            notice(f"{name} is too large for a program's environment, so it is carried but not exported")
    return replace(change, variables=variables)


def restorable(
    functions: Mapping[str, str | None], bash: str, notice: Callable[[str], None]
) -> dict[str, str | None]:
    """bash cannot read back all that `declare -f` prints: 3.2 moves the `| y` of `cat <<EOF | y`."""
    texts = {name: text for name, text in functions.items() if text is not None}
    all_parse = not texts or _parses(bash, "\n".join(texts.values()))
    broken = [name for name, text in texts.items() if not (text and (all_parse or _parses(bash, text)))]
    for name in broken:
        notice(f"this bash cannot carry the function {name}; define it in each block that calls it")
    return {**functions, **dict.fromkeys(broken)}  # Unset, or an older definition would stand in for it.


def _parses(bash: str, code: str) -> bool:
    try:
        command = [bash, "-O", "extglob", "-n"]
        return not subprocess.run(command, input=os.fsencode(code), capture_output=True, env={}).returncode
    except OSError:  # Unchecked, a broken function is still named by the block that loads it.
        return True
