"""Turn the fences of a document into blocks, by the flags that follow each fence's language."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from runsheets.runbook.model import RUNNABLE, Block
from runsheets.runbook.outline import Fence

Interpreters = Mapping[str, tuple[str, ...]]

KINDS = (*RUNNABLE, "terminal", "expect")
OPTIONS = ("retry", "delay", "capture", "capture-secret")  # Each is written NAME=VALUE.
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
DEFAULT_DELAY = 1.0

_ATTEMPTS = re.compile(r"[1-9][0-9]{0,5}")
_SECONDS = re.compile(r"[0-9]{1,6}(?:\.[0-9]+)?")


@dataclass
class Meaning:
    kind: str
    warnings: list[str] = field(default_factory=list)
    disabled: str | None = None
    attempts: int = 1
    delay: float = 0
    capture: str | None = None
    capture_secret: bool = False
    interactive: bool = False


def numbered(step: str, fences: Sequence[Fence]) -> list[tuple[str, Fence]]:
    """The fences that are blocks, each with its id."""
    labelled = (fence for fence in fences if fence.info)
    return [(f"{step}-{number}", fence) for number, fence in enumerate(labelled, 1)]


def build_blocks(step: str, fences: Sequence[Fence], interpreters: Interpreters) -> tuple[Block, ...]:
    blocks = []
    above = None  # The block that an expect block here would check.
    for block_id, fence in numbered(step, fences):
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
    meaning = read_flags(flags)
    kind, warnings = meaning.kind, meaning.warnings
    command = interpreters.get(lang, ())
    disabled = fence.disabled or meaning.disabled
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
        attempts=meaning.attempts,
        delay=meaning.delay,
        capture=meaning.capture,
        capture_secret=meaning.capture_secret,
        interactive=meaning.interactive,
    )


def read_flags(flags: tuple[str, ...]) -> Meaning:
    if len(flags) == 1 and flags[0] in KINDS:  # As nearly all are.
        return Meaning(flags[0])
    kinds = [flag for flag in dict.fromkeys(flags) if flag in KINDS]
    meaning = Meaning(_winner(kinds))
    others = [flag for flag in flags if flag not in KINDS]
    if unknown := [flag for flag in others if not is_extension(flag)]:
        meaning.warnings.append(f"unknown flag{'s' * (len(unknown) > 1)}: {', '.join(unknown)}")
    if len([kind for kind in kinds if kind != "run" or meaning.kind not in RUNNABLE]) > 1:
        meaning.warnings.append(f"conflicting flags: {', '.join(kinds)}; using {meaning.kind}")
    if extensions := [flag for flag in others if is_extension(flag)]:
        _read_extensions(meaning, extensions)
    return meaning


def is_extension(flag: str) -> bool:
    """Whether a flag is one of ours that the Ruby gem does not know."""
    name, equals, _ = flag.partition("=")
    return name in OPTIONS if equals else name == "interactive"


def _winner(kinds: list[str]) -> str:
    if "destructive" in kinds:
        return "destructive"
    return next((kind for kind in kinds if kind != "run"), "run" if kinds else "display")


def _read_extensions(meaning: Meaning, flags: list[str]) -> None:
    if meaning.kind not in RUNNABLE:
        meaning.warnings.append(f"{', '.join(flags)} has no effect on a block that is not run")
        return
    options = {name: value for name, _, value in (flag.partition("=") for flag in flags)}
    if "interactive" in options and meaning.kind == "background":
        meaning.warnings.append("a background block cannot be interactive; it runs with no terminal")
    else:
        meaning.interactive = "interactive" in options
    _read_retry(meaning, options.get("retry"), options.get("delay"))
    _read_capture(meaning, [flag for flag in dict.fromkeys(flags) if flag.startswith("capture")])


def _read_retry(meaning: Meaning, attempts: str | None, delay: str | None) -> None:
    if attempts is None:
        if delay is not None:
            meaning.warnings.append("delay has no effect without retry")
    elif meaning.kind != "run":
        meaning.warnings.append(f"a {meaning.kind} block cannot retry; it runs once")
    elif not _ATTEMPTS.fullmatch(attempts):
        meaning.warnings.append("retry must be a whole number from 1 to 999999; it runs once")
    else:
        meaning.attempts, meaning.delay = int(attempts), DEFAULT_DELAY
        if delay is not None and _SECONDS.fullmatch(delay):
            meaning.delay = float(delay)
        elif delay is not None:
            meaning.warnings.append(f"delay must be a number of seconds (using {DEFAULT_DELAY:g})")


def _read_capture(meaning: Meaning, flags: list[str]) -> None:
    """A capture that cannot work disables its block: run without it, the block could print a secret."""
    if not flags:
        return
    option, _, name = flags[-1].partition("=")
    if VARIABLE_NAME.fullmatch(name) and not name.startswith("RUNSHEETS_"):
        meaning.capture, meaning.capture_secret = name, option == "capture-secret"
    if not meaning.capture:
        meaning.disabled = f"{option} needs a variable name that does not start with RUNSHEETS_"
    elif len(flags) > 1:
        meaning.disabled = "it has more than one capture"
    elif meaning.kind == "background":
        meaning.disabled = f"{option} cannot be used with background"
    elif meaning.interactive:
        meaning.disabled = f"{option} cannot be used with interactive"
