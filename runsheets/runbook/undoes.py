"""Read a block's `undoes=`. A mistake disables the block, which would otherwise run in every rollback."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from runsheets.humanize import clip
from runsheets.runbook.blocks import KINDS, is_action, is_extension
from runsheets.runbook.model import Block, slugs_named
from runsheets.runbook.step_flow import GuardError
from runsheets.runbook.steps import Draft

Named = Mapping[str, tuple[str, ...]]  # For each slug that an author can write, the steps that it means.

_FLAG = "undoes="
_LIKE_IT = re.compile(
    r"""(?<![a-z"'])(?:undoes(?![a-z])|(?:un[-_]?d[oe]{1,3}s{0,2}|unodes|udnoes|nudoes|undose)(?: ?=|:))""",
    re.IGNORECASE,
)


def with_undoes(draft: Draft, blocks: tuple[Block, ...], named: Callable[[], Named]) -> tuple[Block, ...]:
    if not any(len(block.flags) > 1 for block in blocks):  # The usual case.
        return blocks
    is_rollback = draft.slug == "rollback" and not draft.position
    read = [_read(block, named if is_rollback else None) for block in blocks]
    disabled = {block.id for block in read if block.disabled}
    return tuple(replace(each, expect_for=None) if each.expect_for in disabled else each for each in read)


def mentions_undoes(info: str) -> bool:
    return bool(_LIKE_IT.search(info))


def _read(block: Block, named: Callable[[], Named] | None) -> Block:
    if block.disabled or not is_action(block) or not mentions_undoes(" ".join(block.flags)):
        return block
    try:
        if named is None:
            raise GuardError("undoes only works in the rollback")
        return replace(block, undoes=_steps(block.flags, named()))
    except GuardError as error:
        warning = f"{error}, so it never runs (line {block.line} of the file)"
        return replace(block, disabled=str(error), warnings=(*block.warnings, warning))


def _steps(flags: tuple[str, ...], named: Named) -> tuple[str, ...]:
    names = [name for flag in flags if flag.startswith(_FLAG) for name in flag[len(_FLAG) :].split(",")]
    # An unknown word may be the rest of a list, as in `undoes=lock drain`.
    if not (names and all(names) and all(flag in KINDS or is_extension(flag) for flag in flags)):
        raise GuardError(
            "its flags do not say clearly what it undoes (write undoes=lock or undoes=lock,drain, "
            "in lower case, with no blanks and beside no unknown flag)"
        )
    slugs: list[str] = []
    for name in names:
        if len(found := slugs_named(name, named)) != 1:
            known = clip(", ".join(found or named), 300) or "there is none"
            problem = "matches several steps" if found else "is not one of the numbered steps"
            raise GuardError(f"'{clip(name, 80)}' after undoes= {problem} ({known})")
        slugs += named[found[0]]
    return tuple(dict.fromkeys(slugs))
