"""An adopted block as an operator may correct it at review: in another place, or with another script."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Literal

from runsheets.errors import InputError, TargetError
from runsheets.humanize import clip
from runsheets.runbook.adopt.guesses import reads_from_outside
from runsheets.runbook.adopt.logins import set_entry
from runsheets.runbook.adoption import EXITS, KEEP_STATE, NAMELESS_PROMPT, Placeholder, SeenTarget
from runsheets.runbook.model import Block, Runbook
from runsheets.runbook.target_sets import IN_PLACE, Sets
from runsheets.runbook.unplanned import danger_in
from runsheets.shell import names_set, scan, syntax_problem
from runsheets.targets import TargetSet
from runsheets.yaml_text import Fields, Value

Place = Literal["here", "hand"] | TargetSet

_SHELL_PROMPT = re.compile(r"(?<![=*!-])[$#%]\Z")  # Not a database's, such as `app=#`.
_UNKNOWN = re.compile(r"[$`<]")
_HOW = "name one as ssh:HOST, pod:NAME or docker:NAME"


def shell_of(block: Block) -> Hashable:
    """What a block has in common with the others of the same shell elsewhere, if it is in one."""
    if not (adoption := block.adoption) or not adoption.elsewhere:
        return None
    prompt = adoption.foreign_prompt
    if logs_in(block):
        return adoption.target
    if adoption.opens_shell or (prompt and not _SHELL_PROMPT.search(prompt)):  # As with `psql`.
        return None
    if adoption.target or (prompt and not NAMELESS_PROMPT.fullmatch(prompt)):
        return adoption.target or prompt
    return adoption.since, prompt, prompt and block.step


def goes_on_after(block: Block) -> str | None:
    """The login or the `exit` after which its script has more, which is meant for another shell."""
    adoption = block.adoption
    if adoption is None or adoption.unedited is not None or not adoption.programs[1:]:
        return None
    if adoption.target and logs_in(block):
        is_last = adoption.programs[-1] in adoption.target.command.split()
        return None if is_last else adoption.target.command
    leaves = (each for each in adoption.programs[:-1] if each in EXITS)
    return next(leaves, None) if shell_of(block) else None


def logs_in(block: Block) -> bool:
    """Whether its own script holds the `ssh` or `exec` line."""
    adoption = block.adoption
    is_opener = adoption and adoption.opens_shell and adoption.unedited is None
    return bool(adoption and is_opener and adoption.target and adoption.target.line == block.line)


def only_logs_in_or_out(block: Block) -> bool:
    programs = block.adoption.programs if block.adoption and block.adoption.unedited is None else ()
    return len(programs) == 1 and (logs_in(block) or programs[0] in EXITS)


def placed(block: Block, place: Place) -> Block:
    assert block.adoption
    if place == "hand":
        why = block.adoption.elsewhere or "it was set aside at review, to be run by hand"
        return replace(block, kind="terminal", adoption=block.adoption._replace(elsewhere=why))
    kind = "destructive" if block.destructive else "run"
    return replace(
        block,
        kind=kind if block.kind == "terminal" else block.kind,
        on=place if isinstance(place, TargetSet) else None,
        adoption=block.adoption._replace(elsewhere=None),
    )


def edited(block: Block, script: str) -> Block:
    """Raise InputError if bash could not read it."""
    assert block.adoption
    if block.runs_in_bash and (problem := syntax_problem(scan(script))):
        raise InputError(f"that is not valid shell: {problem}")
    danger = danger_in(script)
    adoption = block.adoption._replace(
        unedited=block.code,
        danger=danger,
        placeholders=tuple(each for each in block.placeholders if re.search(rf"\b{each.variable}\b", script)),
    )
    kind = ("destructive" if danger else "run") if block.kind in ("run", "destructive") else block.kind
    return replace(block, code=script, kind=kind, adoption=adoption)


def offer_of(seen: SeenTarget, filled: Callable[[str], str]) -> str:
    """As an operator would name it. `filled` puts in the values that are known."""
    name = filled(seen.name)
    return f"{_prefix(seen)}:{'' if seen.doubt or _UNKNOWN.search(name) else name}"


def needed_to_reach(seen: SeenTarget, runbook: Runbook) -> list[Placeholder]:
    """The placeholders among its options. The operator types its name anyway."""
    words = [*seen.options, seen.container or ""]
    known = {each.name: each for block in runbook.blocks.values() for each in block.placeholders}
    return [each for each in known.values() if any(each.text in word for word in words)]


def target_named(text: str, seen: SeenTarget | None, filled: Callable[[str], str]) -> TargetSet:
    """Options come only from the author's line: one such as `-o ProxyCommand` would run anything here."""
    prefix, _, name = (part.strip() for part in text.partition(":"))
    if prefix not in IN_PLACE or not name:
        raise TargetError(f"'{clip(text, 80)}' is not a target; {_HOW}")
    found = Sets(Fields()).on(f"{prefix}:{name}")
    if not (found and found.is_single):
        raise TargetError(f"a reviewed block runs on one target; {_HOW}")
    if seen is None or _prefix(seen) != prefix or not (seen.options or seen.container):
        return found
    options, container = tuple(map(filled, seen.options)), seen.container and filled(seen.container)
    words = [*options, *(["-c", container] if container else [])]
    if unknown := next(filter(_UNKNOWN.search, words), None):
        raise TargetError(f"`{seen.command}` has `{unknown}`, whose value is not known")
    entry = set_entry(seen._replace(name=name, options=options, container=container))
    return replace(_read_entry(entry), text=f"{found.text} ({' '.join(words)})")


def _read_entry(entry: dict[str, Value]) -> TargetSet:
    front_matter, sets, fields = Fields(), Fields(), Fields()
    fields.update(entry)
    front_matter["targets"], sets["seen"] = sets, fields
    return Sets(front_matter).named("seen")


def set_only_by(others: Iterable[Block], block: Block) -> list[str]:
    """The variables that it reads, does not set, and that one of the others sets."""
    reads = reads_from_outside(block.code) - {each.variable for each in block.placeholders}
    return sorted(
        reads & {name for each in others if reads for name in names_set(each.code, scan(each.code))}
    )


def state_set_by(others: Iterable[Block]) -> str | None:
    """The last of their commands such as `cd`. A `set` may be a line of ours."""
    commands = (each for other in others for each in scan(other.code).commands)
    calls = [each.call for each in commands if each.program in KEEP_STATE - {"set"}]
    return clip(" ".join(calls[-1]), 80) if calls else None


def _prefix(seen: SeenTarget) -> str:
    return "pod" if seen.kind == "kubectl" else seen.kind
