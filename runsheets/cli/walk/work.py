"""What a step asks to be done."""

from runsheets.runbook import Block


def elsewhere(block: Block) -> str:
    """Why an adopted block is the operator's to run, as an aside."""
    return f" ({block.adoption.elsewhere})" if block.adoption else ""


def approval_of(block: Block) -> str:
    """What `--confirm` takes."""
    return f"{block.id}@{block.digest}"
