"""What `--check --adopt` says: how many blocks are ready, and what the others need."""

from collections import Counter
from collections.abc import Iterator, Sequence

from runsheets.ansi import visible
from runsheets.runbook.model import Block, Runbook

_READY, _VALUES, _TERMINAL, _NEVER = "ready", "need values", "need your terminal", "cannot run"


def report_lines(runbooks: Sequence[Runbook]) -> list[str]:
    """Each file's counts, with a line for every block that needs something, and then the totals."""
    lines: list[str] = []
    total: Counter[str] = Counter()
    for runbook in runbooks:
        blocks = [block for block in runbook.blocks.values() if block.kind not in ("display", "expect")]
        counts = Counter(map(_state, blocks))
        total += counts
        lines.append(f"{runbook.slug}: {_summary(counts) if blocks else 'no blocks to run'}")
        lines += [f"  line {block.line}: {why}" for block in blocks if (why := "; ".join(_reasons(block)))]
    lines.append(f"Total in {len(runbooks)} file{'' if len(runbooks) == 1 else 's'}: {_summary(total)}")
    return [visible(line) for line in lines]


def _state(block: Block) -> str:
    if block.kind == "terminal" and not block.disabled:
        return _TERMINAL
    if not block.executable:
        return _NEVER
    return _VALUES if block.placeholders else _READY


def _summary(counts: Counter[str]) -> str:
    states = (_READY, _VALUES, _TERMINAL, *([_NEVER] if counts[_NEVER] else []))
    return ", ".join(
        f"{counts[state]} {state.replace('need', 'needs') if counts[state] == 1 else state}"
        for state in states
    )


def _reasons(block: Block) -> Iterator[str]:
    state, adoption = _state(block), block.adoption
    if state == _NEVER:
        yield f"cannot run: {block.blocked_reason}"
        return
    if state == _TERMINAL:
        yield f"needs your terminal: {adoption.elsewhere if adoption else 'it is marked terminal'}"
    if block.placeholders:
        names = (f"{each.name} (a guess)" if each.guessed else each.name for each in block.placeholders)
        yield f"needs {', '.join(names)}"
    if adoption and any(each.about == "command" for each in adoption.reasons):
        yield "offered only with a review"
    if adoption and adoption.danger:
        yield f"looks destructive: `{adoption.danger}`"
