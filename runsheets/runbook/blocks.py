"""From the fences of one document to its blocks."""

from collections.abc import Mapping, Sequence

from runsheets.runbook.flags import RUNNABLE, read_flags
from runsheets.runbook.model import Block
from runsheets.runbook.outline import Fence

Interpreters = Mapping[str, tuple[str, ...]]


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
