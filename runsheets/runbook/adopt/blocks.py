"""Turn the shell fences of a plain markdown file into blocks."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from runsheets.runbook.adopt.appearance import is_other_language, resembles_command
from runsheets.runbook.adopt.danger import find_danger, find_known_danger
from runsheets.runbook.adopt.placeholders import Filled, Marked, with_variables
from runsheets.runbook.adopt.prose import file_to_save, says_to_run
from runsheets.runbook.adopt.remote import Location, RemoteTracker
from runsheets.runbook.adopt.rereading import Rereadings
from runsheets.runbook.adopt.runme import Attributes, read_attributes
from runsheets.runbook.adopt.script import Transcript, read_transcript, read_unlabelled
from runsheets.runbook.adopt.values import Script, Value, find_values
from runsheets.runbook.adoption import NOT_VALID, Adoption, Reason
from runsheets.runbook.blocks import Interpreters
from runsheets.runbook.model import Block
from runsheets.shell import SHELLS, base_name, scan, syntax_problem

_SESSION_LANGUAGES = frozenset(
    {"console", "shellsession", "shell-session", "sh-session", "bash-session", "terminal"}
)
_SHELL_LANGUAGES = _SESSION_LANGUAGES | {"bash", "sh", "shell", "zsh", "shellscript", "shell-script"}
_LANGUAGE = re.compile(r"[\s{.]*+([^\s{},]*)")


@dataclass(frozen=True)
class Fence:
    id: str
    step: str
    info: str  # The whole info string.
    code: str
    line: int
    prose: str = ""  # The text since the previous fence or the step's heading.
    disabled: str | None = None
    heading: str = ""  # The step's.
    is_extra: bool = False  # In a native runbook it is no block: it has no language, or it is indented.
    end: int = 0  # The line after it.
    after_code: str | None = None  # The end of `prose`, if that has indented code in it.

    @property
    def own_prose(self) -> str:
        return self.prose if self.after_code is None else self.after_code

    @property
    def has_attributes(self) -> bool:
        return bool(_LANGUAGE.sub("", self.info, count=1).strip("{} \t"))


class Adopted(NamedTuple):
    block: Block
    marked: Marked | None = None  # Its script, before any variable was put in.
    why_shown: str | None = None  # Why it is not offered, although it holds a script.
    strict_mode: str = ""  # The line that its script starts with.


class Defaults(NamedTuple):
    """From the front matter."""

    shell: str | None
    cwd: str | None
    interpreters: Interpreters
    inputs: Collection[str] = ()


class _Reading(NamedTuple):
    """What a fence says by itself."""

    attributes: Attributes
    command: tuple[str, ...]
    shell: str | None  # None if another interpreter runs it.
    transcript: Transcript
    script: Script


class FileReader:
    def __init__(self, fences: Sequence[Fence], defaults: Defaults) -> None:
        self._fences, self._defaults = fences, defaults
        self._readings = [_read(fence, defaults) for fence in fences]

    def read(self, *, guessing: bool = True, given: Collection[str] = ()) -> Iterator[Adopted]:
        """One for each fence. Without `guessing`, a guessed value counts only if its name is `given`."""
        scripts = [each.script for each in self._readings if each and each.shell]
        all_values = iter(find_values(scripts, self._defaults.inputs, given))
        tracker = RemoteTracker(guessing=guessing)
        for fence, reading in zip(self._fences, self._readings, strict=True):
            if guessing or not fence.is_extra:
                tracker.read_prose(fence.own_prose if guessing else fence.prose, fence.step, fence.heading)
            values = next(all_values) if reading and reading.shell else []
            if not reading or (reading.transcript.doubt and not guessing):
                yield Adopted(_display(fence))
            elif guessing and (name := _saved_as(fence, reading.script)):
                yield Adopted(_display(fence), why_shown=f"the text before it says to save it as `{name}`")
            else:
                # Before `ignore` is checked: an ignored `ssh host` still makes the blocks after it remote.
                commands = reading.script.scanned.commands if reading.shell else ()
                location = tracker.read_block(commands, reading.transcript, fence.line)
                values = [v for v in values if guessing or not v.why or v.placeholder.name in given]
                yield self._adopt(fence, reading, location, values, guessing=guessing)

    def _adopt(
        self, fence: Fence, reading: _Reading, location: Location, values: Sequence[Value], *, guessing: bool
    ) -> Adopted:
        attributes, command, shell, transcript, script = reading
        problem = fence.disabled or _problem(fence, command) or attributes.problem
        if attributes.ignore:
            return Adopted(_display(fence))
        if shell and not (problem or location.is_elsewhere):
            problem = _syntax_problem(script, shell)
            is_text = problem and (fence.is_extra or not _has_command(reading))
            if is_other_language(transcript.first_line) or is_text:
                return Adopted(_display(fence), why_shown="it is not shell code")
        elif shell and guessing and location.only_shell and not problem and _is_stray_text(reading, shell):
            return Adopted(_display(fence), why_shown="it is not shell code")

        known_danger = find_known_danger(script.scanned.commands, script.rereadings)
        danger = find_danger(script.scanned.commands, script.rereadings) if guessing else known_danger
        marked = Marked(script, values)
        # A stray `~` must not turn `rm -r` on the home directory.
        filled = (
            with_variables(script, marked, expands_home=not known_danger) if shell else Filled(fence.code)
        )
        elsewhere = location.reason.text if location.reason and location.is_elsewhere else None
        reasons = [
            *(
                [Reason("command", f"it looks like a command, though {transcript.doubt}")]
                if transcript.doubt
                else ()
            ),
            *([location.reason] if location.reason else ()),
            *_value_reasons(values, marked, expands_home=not known_danger),
            *([Reason("danger", f"`{danger}` looks destructive", bool(known_danger))] if danger else ()),
        ]
        adoption = Adoption(
            fence.code,
            filled.placeholders,
            elsewhere,
            danger,
            attributes.name,
            attributes.in_run_all,
            transcript.left_out,
            tuple(each.text for each in transcript.prompts),
            tuple(reasons),
            location.target,
            location.opens_shell,
            location.prompt,
            since=location.since,
            programs=tuple(
                each.program for each in script.scanned.commands if each.words and not each.inside
            ),
        )
        defaults = self._defaults
        strict_mode = _strict_mode(shell) if attributes.present or defaults.shell or defaults.cwd else ""
        block = replace(
            _display(fence),
            kind=_kind(attributes, elsewhere, danger),
            code=strict_mode + filled.script,
            command=command,
            disabled=problem or filled.problem,
            interactive=attributes.interactive and not attributes.background,
            cwd=_directory(defaults.cwd, attributes.cwd),
            adoption=adoption,
        )
        return Adopted(block, marked if shell else None, strict_mode=strict_mode)


def _language(fence: Fence) -> str:
    return _LANGUAGE.findall(fence.info)[0] if fence.info else "bash"


def _display(fence: Fence) -> Block:
    return Block(
        fence.id, fence.step, _language(fence), (), "display", fence.code, fence.line, disabled=fence.disabled
    )


def _read(fence: Fence, defaults: Defaults) -> _Reading | None:
    lang = _language(fence).lower()
    if lang not in _SHELL_LANGUAGES:
        return None
    attributes = read_attributes(fence.info)
    command = _interpreter(lang, attributes, defaults)
    shell = next((name for name in map(base_name, command) if name in SHELLS), None)
    if not fence.info:
        transcript = read_unlabelled(fence.code, fence.prose) if shell else Transcript("")
    elif shell:
        transcript = read_transcript(fence.code, fence.prose, session=lang in _SESSION_LANGUAGES)
    else:
        transcript = Transcript(fence.code)
    if not transcript.script.strip():
        return None
    if fence.is_extra and not transcript.doubt:
        transcript = transcript._replace(doubt="it is indented")
    scanned = scan(transcript.script)
    script = Script(transcript.script, scanned, Rereadings(scanned.commands), fence.own_prose)
    return _Reading(attributes, command, shell, transcript, script)


def _saved_as(fence: Fence, script: Script) -> str | None:
    """A script that names the file, or writes one, does the saving itself."""
    name = file_to_save(fence.own_prose)
    is_content = name and base_name(name) not in fence.code
    writes = any(
        each.input and (each.output or each.program == "tee") for each in script.scanned.commands[:1]
    )
    return name if is_content and not writes else None


def _has_command(reading: _Reading) -> bool:
    return bool(reading.transcript.prompts) or any(map(resembles_command, reading.script.text.split("\n")))


def _is_stray_text(reading: _Reading, shell: str) -> bool:
    """No shell could run it. SQL may still be for a prompt that only the prose opens."""
    is_for_typing = _has_command(reading) or is_other_language(reading.transcript.first_line.upper())
    if is_for_typing or says_to_run(reading.script.prose):
        return False
    return bool(_syntax_problem(reading.script, shell))


def _syntax_problem(script: Script, shell: str) -> str | None:
    problem = None if shell in ("zsh", "ksh") else syntax_problem(script.scanned)  # They allow more.
    return problem and f"{NOT_VALID}: {problem}"


def _value_reasons(values: Sequence[Value], marked: Marked, *, expands_home: bool) -> Iterator[Reason]:
    names = {each.name for each in marked.placeholders}
    guesses = (each for each in values if each.why and each.placeholder.name in names)
    yield from dict.fromkeys(Reason("value", f"`{each.placeholder.text}` {each.why}") for each in guesses)
    for each in () if expands_home else marked.paths():
        yield Reason(
            "value", f"a `~` in `{each.text}` is not expanded, as the block looks destructive", sure=True
        )


def _interpreter(lang: str, attributes: Attributes, defaults: Defaults) -> tuple[str, ...]:
    name = attributes.interpreter or defaults.shell or ("zsh" if lang == "zsh" else "bash")
    try:
        return defaults.interpreters.get(name) or tuple(shlex.split(name))
    except ValueError:
        return ()


def _problem(fence: Fence, command: tuple[str, ...]) -> str | None:
    if "%>" in fence.code.partition("<%")[2]:
        return "it holds a template tag, <% %>, which is never evaluated"
    return None if command else "its interpreter is not a valid command"


def _kind(attributes: Attributes, elsewhere: str | None, danger: str | None) -> str:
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
