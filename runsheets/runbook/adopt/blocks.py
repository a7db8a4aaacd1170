"""Turn the shell fences of a plain markdown file into blocks, honouring Runme's attributes."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from runsheets.runbook.adopt.danger import find_danger
from runsheets.runbook.adopt.placeholders import Filled, refer_to_variables
from runsheets.runbook.adopt.remote import RemoteTracker
from runsheets.runbook.adopt.rereading import Rereadings
from runsheets.runbook.adopt.script import Transcript, read_transcript
from runsheets.runbook.blocks import Interpreters
from runsheets.runbook.model import Adoption, Block
from runsheets.shell import SHELLS, base_name, scan

_SESSION_LANGUAGES = frozenset(
    {"console", "shellsession", "shell-session", "sh-session", "bash-session", "terminal"}
)
_SHELL_LANGUAGES = _SESSION_LANGUAGES | {"bash", "sh", "shell", "zsh", "shellscript", "shell-script"}

_LANGUAGE = re.compile(r"[\s{.]*+([^\s{},]*)")
_PAIR = re.compile(r"""(?<![\w-])([\w-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s,]*+))""")
_RUNME_KEYS = frozenset(
    {
        "id",
        "name",
        "cwd",
        "background",
        "interactive",
        "interpreter",
        "ignore",
        "excludeFromRunAll",
        "tag",
        "category",
    }
)


@dataclass(frozen=True)
class Fence:
    id: str
    step: str
    info: str  # The whole info string.
    code: str
    line: int
    prose: str = ""  # The text since the previous fence or the step's heading.
    disabled: str | None = None


class _Defaults(NamedTuple):
    shell: str | None
    cwd: str | None
    interpreters: Interpreters


class _Attributes(NamedTuple):
    """What Runme keeps in braces after a fence's language."""

    present: bool = False  # Other tools use braces too, with other keys.
    name: str | None = None
    cwd: str | None = None
    interpreter: str | None = None
    background: bool = False
    interactive: bool = False
    ignore: bool = False
    in_run_all: bool = True
    problem: str | None = None


def adopt_fences(
    fences: Sequence[Fence], *, shell: str | None, cwd: str | None, interpreters: Interpreters
) -> list[Block]:
    """Return one block for each fence of a file. `shell` and `cwd` come from the front matter."""
    defaults, tracker = _Defaults(shell, cwd, interpreters), RemoteTracker()
    blocks: list[Block] = []
    for fence in fences:
        tracker.read_prose(fence.prose, new_step=not blocks or blocks[-1].step != fence.step)
        blocks.append(_adopt(fence, defaults, tracker))
    return blocks


def _adopt(fence: Fence, defaults: _Defaults, tracker: RemoteTracker) -> Block:
    lang = _LANGUAGE.findall(fence.info)[0]
    display = Block(
        fence.id, fence.step, lang, (), "display", fence.code, fence.line, disabled=fence.disabled
    )
    if lang.lower() not in _SHELL_LANGUAGES:
        return display
    attributes = _read_attributes(fence.info)
    command = _interpreter(lang, attributes, defaults)
    shell = next((name for name in map(base_name, command) if name in SHELLS), None)
    if shell:
        transcript = read_transcript(fence.code, fence.prose, session=lang.lower() in _SESSION_LANGUAGES)
    else:
        transcript = Transcript(fence.code)
    if not transcript.script.strip():
        return display

    scanned = scan(transcript.script)
    rereadings = Rereadings(scanned.commands)
    # Before `ignore` is checked: an ignored `ssh host` still makes the blocks after it remote.
    elsewhere = tracker.read_block(scanned.commands if shell else (), transcript.foreign_prompt, fence.line)
    if attributes.ignore:
        return display
    danger = find_danger(scanned.commands, rereadings)
    filled = refer_to_variables(transcript.script, scanned, rereadings) if shell else Filled(fence.code)
    from_runme = attributes.present or defaults.shell or defaults.cwd
    return replace(
        display,
        kind=_kind(attributes, elsewhere, danger),
        code=(_strict_mode(shell) if from_runme else "") + filled.script,
        command=command,
        disabled=fence.disabled or _problem(fence, command) or attributes.problem or filled.problem,
        interactive=attributes.interactive and not attributes.background,
        cwd=_directory(defaults.cwd, attributes.cwd),
        adoption=Adoption(
            fence.code, filled.placeholders, elsewhere, danger, attributes.name, attributes.in_run_all
        ),
    )


def _interpreter(lang: str, attributes: _Attributes, defaults: _Defaults) -> tuple[str, ...]:
    name = attributes.interpreter or defaults.shell or ("zsh" if lang.lower() == "zsh" else "bash")
    try:
        return defaults.interpreters.get(name) or tuple(shlex.split(name))
    except ValueError:
        return ()


def _problem(fence: Fence, command: tuple[str, ...]) -> str | None:
    if "%>" in fence.code.partition("<%")[2]:
        return "it holds a template tag, <% %>, which is never evaluated"
    return None if command else "its interpreter is not a valid command"


def _kind(attributes: _Attributes, elsewhere: str | None, danger: str | None) -> str:
    if elsewhere:
        return "terminal"
    if attributes.background:
        return "background"
    return "destructive" if danger else "run"


def _strict_mode(shell: str | None) -> str:
    if shell is None:
        return ""
    return "set -e -o pipefail\n" if shell in ("bash", "zsh", "ksh") else "set -e\n"  # sh may lack pipefail.


def _directory(of_file: str | None, of_block: str | None) -> str | None:
    if of_file and of_block and not of_block.startswith("~"):
        return os.path.join(of_file, of_block)
    return of_block or of_file or None


def _read_attributes(info: str) -> _Attributes:
    _, brace, inside = info.partition("{")
    if inside.lstrip().startswith('"'):
        try:
            values = {
                key: str(value) for key, value in json.loads(brace + inside).items() if value is not None
            }
        except (ValueError, RecursionError):
            # Disable the block: the attributes may say where to run it, or not to run it.
            return _Attributes(problem="its attributes are not valid JSON")
    else:
        values = {key: "".join(forms) for key, *forms in _PAIR.findall(inside.rstrip().removesuffix("}"))}
    if not _RUNME_KEYS & values.keys():
        return _Attributes()
    if not all(values.get(key, "").isprintable() for key in ("name", "cwd", "interpreter")):
        return _Attributes(problem="its attributes hold a control character")
    true = {key for key, value in values.items() if value.lower() == "true"}
    return _Attributes(
        present=True,
        name=values.get("name") or None,
        cwd=values.get("cwd") or None,
        interpreter=values.get("interpreter") or None,
        background="background" in true,
        interactive="interactive" in true,
        ignore="ignore" in true,
        in_run_all="excludeFromRunAll" not in true,
    )
