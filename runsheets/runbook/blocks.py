"""Turn the fences of a document into blocks, by the flags that follow each fence's language."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from runsheets.humanize import SECONDS, seconds_in
from runsheets.runbook.ignored import name_problem
from runsheets.runbook.model import RUNNABLE, Block
from runsheets.runbook.outline import Fence, is_hidden
from runsheets.variable_names import VARIABLE_NAME

Interpreters = Mapping[str, tuple[str, ...]]

KINDS = (*RUNNABLE, "terminal", "expect")
# Each is written NAME=VALUE.
OPTIONS = ("retry", "retry-for", "delay", "capture", "capture-secret", "on", "undoes")
DEFAULT_DELAY = 1.0

_ATTEMPTS = re.compile(r"[1-9][0-9]{0,5}")
_FOR_A_TERMINAL = ("on=", "undoes=")


@dataclass
class _Flags:
    """What the words after a fence's language ask for."""

    kind: str
    warnings: list[str] = field(default_factory=list)
    disabled: str | None = None
    attempts: int = 1
    delay: float = 0
    retry_for: float | None = None
    capture: str | None = None
    capture_secret: bool = False
    interactive: bool = False


def is_action(block: Block) -> bool:
    """Whether it is meant to be run, by runsheets or by the operator."""
    return (block.kind in RUNNABLE or block.kind == "terminal") and not is_hidden(block.disabled)


def numbered(step: str, fences: Sequence[Fence], first: int = 1) -> list[tuple[str, Fence]]:
    """The fences that are blocks, each with its id."""
    labelled = (fence for fence in fences if fence.info)
    return [(f"{step}-{number}", fence) for number, fence in enumerate(labelled, first)]


def build_blocks(
    step: str, fences: Sequence[Fence], interpreters: Interpreters, first: int = 1
) -> tuple[Block, ...]:
    blocks = []
    above = None  # The block that an expect block here would check.
    for block_id, fence in numbered(step, fences, first):
        block = _block(block_id, step, fence, interpreters, above)
        if block.executable:
            above = block.id
        elif block.disabled and block.kind in RUNNABLE:
            above = None
        blocks.append(block)
    return tuple(blocks)


def _block(block_id: str, step: str, fence: Fence, interpreters: Interpreters, above: str | None) -> Block:
    lang, *words = fence.info.split()
    flags = tuple(words)
    parsed = _read_flags(flags)
    kind, warnings = parsed.kind, parsed.warnings
    command = interpreters.get(lang, ())
    disabled = fence.disabled or parsed.disabled
    if kind in RUNNABLE and not command:
        warnings.append(
            f"{lang} blocks cannot execute; displayed only "
            "(map it under interpreters in the runbook front matter)"
        )
    if disabled and kind != "display":
        outcome = "it is never compared" if kind == "expect" else "it never runs"
        warnings.append(f"{disabled}, so {outcome} (line {fence.line} of the file)")
    return Block(
        id=block_id,
        step=step,
        lang=lang,
        flags=flags,
        kind=kind,
        code=fence.code,
        line=fence.line,
        command=command,
        disabled=disabled,
        expect_for=above if kind == "expect" and not disabled else None,
        warnings=tuple(warnings),
        attempts=parsed.attempts,
        delay=parsed.delay,
        retry_for=parsed.retry_for,
        capture=parsed.capture,
        capture_secret=parsed.capture_secret,
        interactive=parsed.interactive,
    )


def _read_flags(flags: tuple[str, ...]) -> _Flags:
    if len(flags) == 1 and flags[0] in KINDS:  # A fast path for the usual case.
        return _Flags(flags[0])
    kinds = [flag for flag in dict.fromkeys(flags) if flag in KINDS]
    parsed = _Flags(_choose_kind(kinds))
    others = [flag for flag in flags if flag not in KINDS]
    if unknown := [flag for flag in others if not is_extension(flag)]:
        parsed.warnings.append(f"unknown flag{'s' * (len(unknown) > 1)}: {', '.join(unknown)}")
    if len([kind for kind in kinds if kind != "run" or parsed.kind not in RUNNABLE]) > 1:
        parsed.warnings.append(f"conflicting flags: {', '.join(kinds)}; using {parsed.kind}")
    if extensions := [flag for flag in others if is_extension(flag)]:
        _read_extensions(parsed, extensions)
    return parsed


def is_extension(flag: str) -> bool:
    """Whether a flag is one that we know and the Ruby gem does not."""
    name, equals, _ = flag.partition("=")
    return name in OPTIONS if equals else name == "interactive"


def _choose_kind(kinds: list[str]) -> str:
    if "destructive" in kinds:
        return "destructive"
    return next((kind for kind in kinds if kind != "run"), "run" if kinds else "display")


def _read_extensions(parsed: _Flags, flags: list[str]) -> None:
    if parsed.kind not in RUNNABLE:
        used = _FOR_A_TERMINAL if parsed.kind == "terminal" else ()
        if unused := [flag for flag in flags if not flag.startswith(used)]:
            parsed.warnings.append(f"{', '.join(unused)} has no effect on a block that is not run")
        return
    options = {name: value for name, _, value in (flag.partition("=") for flag in flags)}
    if "interactive" in options and parsed.kind == "background":
        parsed.warnings.append("a background block cannot be interactive; it runs with no terminal")
    else:
        parsed.interactive = "interactive" in options
    _read_retry(parsed, options.get("retry"), options.get("retry-for"), options.get("delay"))
    _read_capture(parsed, [flag for flag in dict.fromkeys(flags) if flag.startswith("capture")])


def _read_retry(parsed: _Flags, attempts: str | None, duration: str | None, delay: str | None) -> None:
    if attempts is None and duration is None:
        if delay is not None:
            parsed.warnings.append("delay has no effect without retry")
    elif parsed.kind != "run":
        parsed.warnings.append(f"a {parsed.kind} block cannot retry; it runs once")
    elif attempts is not None and not _ATTEMPTS.fullmatch(attempts):
        parsed.warnings.append("retry must be a whole number from 1 to 999999; it runs once")
    elif duration is not None and not seconds_in(duration):
        parsed.warnings.append("retry-for must be a time such as 90s, 5m or 1h30m; it runs once")
    else:
        parsed.attempts, parsed.delay = int(attempts or 1), DEFAULT_DELAY
        if duration and attempts != "1":  # Beside `retry_for`, one attempt would mean no limit.
            parsed.retry_for = seconds_in(duration)
        if delay is not None and SECONDS.fullmatch(delay):
            parsed.delay = float(delay)
        elif delay is not None:
            parsed.warnings.append(f"delay must be a number of seconds (using {DEFAULT_DELAY:g})")


def _read_capture(parsed: _Flags, flags: list[str]) -> None:
    """An invalid capture disables its block, which could otherwise print a secret unredacted."""
    if not flags:
        return
    option, _, name = flags[-1].partition("=")
    if VARIABLE_NAME.fullmatch(name) and not name.startswith("RUNSHEETS_"):
        parsed.capture, parsed.capture_secret = name, option == "capture-secret"
        if problem := name_problem(name, is_input=False):
            parsed.warnings.append(problem)
    if not parsed.capture:
        parsed.disabled = f"{option} needs a variable name that does not start with RUNSHEETS_"
    elif len(flags) > 1:
        parsed.disabled = "it has more than one capture"
    elif parsed.kind == "background":
        parsed.disabled = f"{option} cannot be used with background"
    elif parsed.interactive:
        parsed.disabled = f"{option} cannot be used with interactive"
