"""Say where a run with no review differs from what a review would have offered."""

from collections.abc import Iterator

from runsheets.runbook.adopt.blocks import Adopted


def unreviewed_warnings(guessed: Adopted, certain: Adopted) -> Iterator[str]:
    """Both are readings of one fence: with guesses, and without."""
    block, adoption = certain.block, guessed.block.adoption
    name = f"block {block.id} (line {block.line})"
    if not block.adoption:
        if adoption:
            yield f"{name} is left out, as it is offered only with a review"
        elif certain.why_shown:
            yield f"{name} is left out, as {certain.why_shown}"
    elif not block.executable:
        return
    elif not adoption:
        yield f"{name} runs, though {guessed.why_shown}"
    else:
        if adoption.elsewhere:
            yield f"{name} runs here, though it may be meant for another machine: {adoption.elsewhere}"
        if kept := [
            each for each in adoption.placeholders if each.guessed and each not in block.placeholders
        ]:
            texts = ", ".join(f"`{each.text}` ({each.name})" for each in kept)
            yield f"{name} runs as written, though it may need a value for {texts}"
        if adoption.danger and not block.destructive:
            yield f"{name} runs with no confirmation, though `{adoption.danger}` looks destructive"
