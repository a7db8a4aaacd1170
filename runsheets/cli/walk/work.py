"""What a step asks to be done."""

from runsheets.runbook.flags import RUNNABLE
from runsheets.runbook.model import Block, Step
from runsheets.runbook.outline import is_hidden


def work_of(step: Step) -> list[Block]:
    """The blocks that are run, by us or by the operator."""
    return [
        block
        for block in step.blocks
        if block.executable or (block.kind == "terminal" and not block.disabled)
    ]


def stranded(step: Step) -> list[Block]:
    """Blocks that are meant to be run, and cannot be. Running the others does not get the step done."""
    work = work_of(step)
    meant = (block for block in step.blocks if block.kind in (*RUNNABLE, "terminal"))
    return [block for block in meant if block not in work and not is_hidden(block.disabled)]


def elsewhere(block: Block) -> str:
    """Why an adopted block is the operator's to run, as an aside."""
    return f" ({block.adoption.elsewhere})" if block.adoption else ""


def approval_of(block: Block) -> str:
    """What `--confirm` takes."""
    return f"{block.id}@{block.digest}"
