"""Find what an author wrote that looks as if it takes effect, and does not."""

import re
from collections.abc import Iterator, Sequence

from runsheets.runbook.model import Block
from runsheets.runbook.outline import Fence
from runsheets.shell import base_name, program_call

_INDENTED_FENCE = re.compile(
    r"(?:```|~~~)(?:(?<= {4}...)|(?<=\t...))[`~]*+[ \t]*+[^\s`]++[^\n`]*?[ \t]"
    r"(?:run|destructive|background|terminal|expect)(?!\S)"
)
_READ_THEIR_FIRST_LINE = ("perl", "ruby")

_SET_FOR_A_BLOCK = re.compile(
    r"_|BASH(?:OPTS|PID|_VERSION)?|DIRSTACK|E?[UG]ID|EPOCH(?:REALTIME|SECONDS)|FUNCNAME|GROUPS|HISTCMD|IFS|LINENO"
    r"|(?:OLD)?PWD|OPT(?:ERR|IND)|PIPESTATUS|PPID|PS[124]|S?RANDOM|SECONDS|SHELLOPTS|SHLVL"
    r"|RUNSHEETS_(?:SESSION_ID|RUN_ID|RUN_DIR|RUNBOOK|STEP|BLOCK|ENVIRONMENT)"
)
_SET_AT_LOGIN = ("HOME", "LANG", "LOGNAME", "MAIL", "PATH", "SHELL", "TERM", "USER")


def suggestion(word: str, known: Sequence[str]) -> str | None:
    """The known word that an unknown one is probably a misspelling of."""
    if word in known:
        return None
    import difflib  # Few runbooks need it.

    # difflib misses two swapped letters in a short word.
    swapped = [other for other in known if sorted(other) == sorted(word.lower())]
    return next(iter(swapped + difflib.get_close_matches(word.lower(), known, 1, 0.75)), None)


def outside_fences(
    pattern: re.Pattern[str], body: str, first_line: int, fences: Sequence[Fence]
) -> Iterator[tuple[int, re.Match[str]]]:
    """Each match that starts in prose, with its line."""
    line, offset, passed = first_line, 0, 0
    for found in pattern.finditer(body):
        line, offset = line + body.count("\n", offset, found.start()), found.start()
        while passed < len(fences) and fences[passed].end <= line:
            passed += 1
        if passed == len(fences) or line < fences[passed].line:
            yield line, found


def indented_fences(body: str, first_line: int, fences: Sequence[Fence]) -> Iterator[str]:
    for line, found in outside_fences(_INDENTED_FENCE, body, first_line, fences):
        if not body[body.rfind("\n", 0, found.start()) + 1 : found.start()].strip(" \t>"):
            yield (
                f"the fence on line {line} of the file is indented too far, so it is only text, "
                "and not a block; take off the indent"
            )


def unused_shebang(block: Block) -> str | None:
    """A `#!` line that asks for another program, or for options that the interpreter is not given."""
    if not (block.fence.startswith("#!") and block.executable):
        return None
    asked = program_call(block.fence[2:].partition("\n")[0].split())
    used = program_call(block.command)
    same = asked and used and base_name(asked[0]) == (program := base_name(used[0]))
    if not asked or (same and (set(asked[1:]) <= set(used[1:]) or program in _READ_THEIR_FIRST_LINE)):
        return None
    return (
        f"its #! line is not used, as it runs with `{' '.join(block.command)}`; "
        f"to change that, map {block.lang} under interpreters in the runbook front matter"
    )


def is_set_for_a_block(name: str) -> bool:
    return bool(_SET_FOR_A_BLOCK.fullmatch(name)) or name in ("HOME", "PATH")


def name_problem(name: str, *, is_input: bool) -> str | None:
    """Why a variable of this name would not hold the value that its author expects."""
    if _SET_FOR_A_BLOCK.fullmatch(name):
        return f"the shell or runsheets sets {name} itself, so a block may not see the value; rename it"
    if is_input and name in _SET_AT_LOGIN:
        return f"every login sets {name}, and that value is taken before any default or question; rename it"
    return None
