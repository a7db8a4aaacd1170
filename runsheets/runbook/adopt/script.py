"""Turn a fence into a script: strip its prompts, keep continuation lines, and drop pasted output."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from runsheets.runbook.adopt.appearance import (
    first_word,
    is_code,
    is_ellipsis,
    looks_like_command,
    looks_like_log,
    looks_like_output,
    may_be_command,
    resembles_command,
)
from runsheets.runbook.adopt.logins import login_by
from runsheets.runbook.adopt.prompts import Prompt, any_prompt, usual_prompt
from runsheets.runbook.adopt.prose import labels_output, mentions_output, says_to_run
from runsheets.shell import ASSIGNMENT, Scanner, scan

_ROOT = Prompt("#", foreign="#")
_ANGLE = Prompt(">", is_rare=True)
_COMMAND_START = re.compile(r"\s*[a-z/~(\[{][^:]*$")


class Transcript(NamedTuple):
    script: str  # Empty if the fence holds no command.
    prompts: tuple[Prompt, ...] = ()
    left_out: tuple[int, ...] = ()
    doubt: str | None = None  # Why it may hold no command after all.

    @property
    def first_line(self) -> str:
        return next(filter(is_code, self.script.split("\n")), "")


def read_transcript(code: str, prose: str, *, session: bool) -> Transcript:
    """`session` is true when the fence's language, such as `console`, means a terminal transcript."""
    lines = code.removesuffix("\n").split("\n")
    if _shows_root_prompt(lines, session):
        return _read_marked(lines, _ROOT, _is_root_command)
    if _has_prompt(lines, usual_prompt):
        return _read_prompted(lines)
    doubt = _doubt(lines, prose)
    if _has_prompt(lines, any_prompt):
        return _read_prompted(lines, keeps_logins=True)._replace(doubt=doubt)
    if _is_commented_command(lines) and not any(map(_logs_in, lines[1:])):
        return _read_marked(lines, _ROOT, _follows_hash)._replace(doubt=doubt)
    if _follows_angle(first := next(filter(is_code, lines), "")):
        return _read_marked(lines, _ANGLE, lambda line: line.startswith("> "))._replace(doubt=doubt)
    if doubt and (labels_output(prose) or not resembles_command(first)):
        return Transcript("")
    return _read_plain(lines)._replace(doubt=doubt)


def read_unlabelled(code: str, prose: str) -> Transcript:
    """For a fence with no language and for indented code, which must start with a command."""
    lines = code.removesuffix("\n").split("\n")
    first = next(filter(is_code, lines), "")
    transcript = read_transcript(code, prose, session=False)
    if code.startswith("#!") or labels_output(prose) or not transcript.script:
        return Transcript("")
    start = transcript.first_line
    if transcript.prompts:
        is_command = bool(any_prompt(first)) or resembles_command(start)
    elif ASSIGNMENT.match(start.strip()) and "$(" not in start and " " not in start.strip():
        is_command = says_to_run(prose) or any(map(_runs_a_program, lines))  # Or it is a file of settings.
    else:
        is_asked_for = says_to_run(prose) and not mentions_output(prose)
        has_a_slot = bool(scan(first).slots) and first[0].islower()  # As in `shopctl <env> deploy`.
        is_command = resembles_command(first) or ((is_asked_for or has_a_slot) and may_be_command(first))
    return transcript._replace(doubt="it has no language") if is_command else Transcript("")


def _runs_a_program(line: str) -> bool:
    return resembles_command(line) and not ASSIGNMENT.match(line.strip())


def _doubt(lines: Sequence[str], prose: str) -> str | None:
    """Why a fence with no usual prompt may not be meant to run."""
    first = next(filter(is_code, lines), "")
    if not first:
        return "it may be only a comment"
    # "Check the output of:" often introduces a command, so the fence must not look like one.
    could_be_command = looks_like_command(first) or _COMMAND_START.match(first)
    if labels_output(prose) or (mentions_output(prose) and not could_be_command):
        return "the text before it mentions output"
    start = lines.index(first)
    starts_as_output = looks_like_output("\n".join(lines)) or _starts_output(lines, start)
    if starts_as_output and not any(map(_ends_output, lines[start:])):
        return "it starts like output"
    return None


def _is_root_command(line: str) -> bool:
    return (
        line.startswith("# ") and looks_like_command(line[2:]) and first_word(line[2:]) not in ("if", "for")
    )


def _shows_root_prompt(lines: Sequence[str], session: bool) -> bool:
    """Whether `# ` is root's prompt and not a comment: a command follows it, and then only output."""
    rest = list(filter(is_code, lines))
    if not _is_root_command(lines[0]) or any(looks_like_command(line) or usual_prompt(line) for line in rest):
        return False
    return session or (bool(rest) and looks_like_output(rest[0]))


def _follows_hash(line: str) -> bool:
    return line.startswith("# ") and resembles_command(line[2:]) and first_word(line[2:]) not in ("if", "for")


def _is_commented_command(lines: Sequence[str]) -> bool:
    """As a comment, it would leave the fence with no command, or with only the end of one."""
    rest = (line for before, line in zip(["", *lines], lines, strict=False) if not _goes_on(before))
    following = next(filter(is_code, rest), None)
    is_alone = following is None or looks_like_output(following) or looks_like_log(following)
    return _follows_hash(lines[0]) and is_alone and not any(map(_runs_a_program, filter(is_code, rest)))


def _follows_angle(line: str) -> bool:
    """`> notes.txt` empties a file, but nobody writes `> cat notes.txt` to empty one named cat."""
    rest = line[2:]
    has_arguments = len(rest.split()) > 1 and first_word(rest).isalpha() and may_be_command(rest)
    return line.startswith("> ") and (
        has_arguments or (resembles_command(rest) and "." not in first_word(rest))
    )


def _goes_on(line: str) -> bool:
    return line.rstrip().endswith("\\")


def _read_marked(lines: Sequence[str], prompt: Prompt, has_it: Callable[[str], bool]) -> Transcript:
    """For a prompt of one character, which means something else on other lines."""
    own, continues = [], False
    for line in lines:
        if continues:
            own.append(line.removeprefix(f"{prompt.text} "))
        else:
            own.append(f"$ {line[2:]}" if has_it(line) else line)
        continues = _goes_on(line) and (continues or has_it(line))
    return _read_prompted(own, keeps_logins=prompt.is_rare)._replace(prompts=(prompt,))


def _has_prompt(lines: Sequence[str], prompt_of: Callable[[str], Prompt | None]) -> bool:
    if not any(map(prompt_of, lines)):
        return False
    scanner = Scanner()
    for line in lines:
        if not (scanner.in_text or scanner.after_backslash) and prompt_of(line):
            return True
        scanner.feed(line)
    return not scanner.complete  # An apostrophe in a comment or in output can hide the prompts after it.


def _starts_output(lines: Sequence[str], index: int) -> bool:
    return looks_like_output("\n".join(lines[index : index + 3]))


def _ends_output(line: str) -> bool:
    return looks_like_command(line) and "  " not in line.strip()  # A table's row has wide gaps.


def _read_plain(lines: Sequence[str]) -> Transcript:
    kept: list[str] = []
    left_out: list[int] = []
    programs: set[str] = set()
    index, in_output = 0, False
    while index < len(lines):
        line = lines[index]
        if in_output and not line[:1].isspace():
            is_set_apart = not lines[index - 1].strip() and " " in line.strip()
            is_likely = may_be_command(line) and (is_set_apart or first_word(line) in programs)
            in_output = not (is_likely or resembles_command(line))
        in_output &= not _ends_output(line)
        in_output |= looks_like_log(line) or (_starts_output(lines, index) and not is_ellipsis(line))
        if in_output or is_ellipsis(line):
            # What follows `...` is more often the rest of a file or of some output than a command.
            in_output |= not any(map(may_be_command, lines[index + 1 : index + 2]))
            left_out += [index] if line.strip() else []
            index += 1
            continue
        kept += (command := list(_command(line, lines, index + 1, prompted=False)))
        programs.add(first_word(line))
        index += len(command)
    return Transcript(_script(kept), (), tuple(left_out))


def _read_prompted(lines: Sequence[str], *, keeps_logins: bool = False) -> Transcript:
    """A rare prompt may be misread, and to drop an `ssh` as output would let what follows it run here."""
    kept: list[str] = []
    left_out: list[int] = []
    prompts: dict[str, Prompt] = {}
    index = 0
    while index < len(lines):
        line, command = lines[index], []
        prompt = any_prompt(line)
        # Beside a usual prompt, `$>` may be output, which must not start to run without a review.
        if prompt and (keeps_logins or prompt.foreign or not prompt.is_rare):
            prompts.setdefault(prompt.text, prompt)
            first = line[prompt.end :]
            command = _with_continuation_prompts(first, lines, index + 1, prompt.indent) or list(
                _command(first, lines, index + 1, prompted=True, indent=prompt.indent)
            )
            kept += _without_last_backslash(command)
        elif (not prompts and looks_like_command(line)) or (keeps_logins and _logs_in(line)):
            kept += (command := list(_command(line, lines, index + 1, prompted=True)))
        elif line.startswith("#") or (not line.strip() and kept and kept[-1]):
            kept.append(line.strip())
        elif line.strip():
            left_out.append(index)
        index += len(command) or 1
    while kept and not kept[-1]:
        kept.pop()
    return Transcript(_script(kept), tuple(prompts.values()), tuple(left_out))


def _logs_in(line: str) -> bool:
    return any(login_by(command.call) for command in scan(line).commands)


def _command(
    first: str, lines: Sequence[str], start: int, *, prompted: bool, indent: str = ""
) -> Iterator[str]:
    """The lines of the command that begins with `first` and may go on at `lines[start]`."""
    scanner, line = Scanner(), first
    for index in range(start, len(lines) + 1):
        following = lines[index].removeprefix(indent) if index < len(lines) else None
        # Blanks after a backslash would cut the command short, and its rest would run as another.
        if not scanner.in_text and following and line.rstrip().endswith(" \\"):
            line = line.rstrip()
        scanner.feed(line)
        yield line
        if scanner.complete or following is None:
            return
        line = following
        if prompted and not scanner.in_text and (prompt := any_prompt(line)):
            if scanner.after_backslash:
                return
            line = line[prompt.end :]


def _with_continuation_prompts(first: str, lines: Sequence[str], start: int, indent: str) -> list[str]:
    """The command, if every further line of it starts with the shell's `> `."""
    scanner, command = Scanner(), [first]
    scanner.feed(first)
    for index in range(start, len(lines)):
        line = lines[index].removeprefix(indent)
        if scanner.complete or line[:2] not in (">", "> "):
            break
        command.append(line[2:])
        scanner.feed(line[2:])
    return command if scanner.complete and len(command) > 1 else []


def _without_last_backslash(command: list[str]) -> list[str]:
    """A stray backslash must not join a command to the one at the next prompt."""
    last = command[-1]
    stray = (len(last) - len(last.rstrip("\\"))) % 2
    return [*command[:-1], last[:-1].rstrip() if stray else last]


def _script(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines) if any(map(is_code, lines)) else ""
