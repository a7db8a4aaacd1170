"""What worked in a run, in order, with all that is needed to do it again."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from runsheets.history.draft_sources import Copy
from runsheets.history.stored import StoredRun, seconds, versions
from runsheets.history.transcript import Item, Part
from runsheets.record.execution import ExecutionRecord
from runsheets.record.tracked import Attempt
from runsheets.runbook import Block, danger_in
from runsheets.runbook.adopt.placeholders import refer_to_variables
from runsheets.runbook.adopt.rereading import Rereadings
from runsheets.runbook.adoption import PLACEHOLDER_PREFIX
from runsheets.shell import SHELLS, scan
from runsheets.yaml_text import Value

_REDACTED = re.compile(r"\[redacted ([A-Za-z_][A-Za-z0-9_]*)\]")
_PLACEHOLDER = re.compile(rf"{PLACEHOLDER_PREFIX}(\w+)")
_STOP = "echo 'A secret was taken out of this command. Put it right, and remove this line.' >&2; exit 1\n"


@dataclass
class Note:
    by: str | None
    text: str


@dataclass
class Work:
    """A block or a command that passed. With no `code`, it is a step that was done by hand."""

    step: str | None  # None for an unplanned command.
    title: str
    code: str | None = None
    language: str = "bash"
    command: tuple[str, ...] = ()
    kind: str = "run"
    options: list[str] = field(default_factory=list)
    expected: str | None = None
    cwd: str | None = None
    on: str | None = None
    definition: Value = None  # Of a set that has a name.
    local: bool | None = False  # With `on`: it ran here, once for each target. None if that is not known.
    targets: list[str] = field(default_factory=list)
    seconds: float = 0
    approval: bool = False
    by: str | None = None
    values: dict[str, str] = field(default_factory=dict)  # The run's inputs at the time.
    inputs: dict[str, str | None] = field(default_factory=dict)  # Those that only it needs. None is a secret.
    remarks: list[str] = field(default_factory=list)


def read_work(parts: list[Part]) -> list[Work | Note]:
    found: list[Work | Note] = []
    done: list[Work] = []
    for part in parts:
        copies = {each["version"]: Copy(part.run, each["version"]) for each in versions(part.run.entries)}
        for item in part.items:
            copy = copies.get(item.event.get("version", "")) or Copy(part.run, None)
            passed = _passed(item)
            work = _work(copy, item, passed) if passed else _by_hand(part.run, item)
            if work and not _repeats(work, done):
                work.remarks += _conditions(copy, item)
                found.append(work)
                done.append(work)
            if item.event.get("note") and "when" not in item.event:
                found.append(Note(item.by, str(item.event["note"])))
    return found


def _passed(item: Item) -> list[Attempt]:
    attempts = [each for group in item.groups for each in group.alike.attempts]
    return [each for each in attempts or filter(None, [item.attempt]) if each.passed]


def _repeats(work: Work, done: list[Work]) -> bool:
    """The same again at once, or the rest of a block's targets, is not more work. It joins the first."""
    for earlier in reversed(done):
        is_same = (earlier.step, earlier.code, earlier.on) == (work.step, work.code, work.on)
        if is_same and (earlier is done[-1] or (work.on and set(work.targets).isdisjoint(earlier.targets))):
            earlier.targets += [name for name in work.targets if name not in earlier.targets]
            return True
    return False


def _by_hand(run: StoredRun, item: Item) -> Work | None:
    if item.event["type"] != "step" or item.event["status"] != "done":
        return None
    step = run.state.tracker.steps.get(item.event["step"])
    if step and (step.only_asks or any(each.passed for block in step.all_blocks for each in block.attempts)):
        return None
    remark = "This step was marked done, and nothing in it passed. Say here what to do."
    return Work(item.event["step"], item.title or "", remarks=[remark])


def _work(copy: Copy, item: Item, passed: list[Attempt]) -> Work:
    first, title = passed[0], item.title or ""
    entry, execution = first.entry, first.execution
    written = None if item.unplanned else copy.written(entry.get("digest"))
    work = Work(None if item.unplanned else entry["step"], title, by=item.by, approval="approval" in entry)
    work.values = dict(first.values)
    work.targets = [each.entry["target"] for each in passed if "target" in each.entry]
    work.seconds = max((each.execution and seconds(each.execution.duration)) or 0 for each in passed)
    if execution and (code := execution.code()) is not None:
        _take_execution(work, first, execution, code, written.block if written else None)
        work.expected = written.expected if written and execution.details.matched else None
    elif written and not execution:
        work.code, work.language, work.kind = written.block.code, written.block.lang, "terminal"
    else:
        work.remarks.append(f"Block {entry['block']} passed, but its code is not on record.")
        return work
    if work.targets:
        outlined = (each.get("actions", {}).get(entry["block"]) for each in copy.outline)
        work.on = entry.get("set") or next((each.get("on") for each in outlined if each), None) or ""
        work.definition = copy.set_named(work.on)
        work.local = "on=local" in written.block.flags if written else False if "set" in entry else None
    return work


def _conditions(copy: Copy, item: Item) -> Iterator[str]:
    """What the work had depended on. In the draft it does not."""
    for step in (each for each in copy.outline if each["slug"] == item.event["step"]):
        if "when" in step:
            yield f"In its runbook, this applied only when {step['when']}."
        action = step.get("actions", {}).get(item.event.get("block", ""))
        if action and "undoes" in action:
            yield f"In its runbook, this ran only if {' or '.join(action['undoes'])} had started."


def _take_execution(
    work: Work, attempt: Attempt, execution: ExecutionRecord, code: str, block: Block | None
) -> None:
    entry, is_unplanned = attempt.entry, work.step is None
    # An unplanned command that held a secret was handed to bash in another way.
    work.command = ("bash",) if is_unplanned else tuple(execution.command) or ("bash",)
    program = re.sub(r"[^A-Za-z0-9_+-]", "", os.path.basename(work.command[0]))
    work.language, work.cwd = block.lang if block else program or "script", entry.get("cwd")
    is_shell = work.language in SHELLS or program in SHELLS
    if execution.background:
        work.kind = "background"
    elif entry.get("confirmed") or (is_shell and danger_in(code)):
        work.kind = "destructive"
    work.options = [*_options(block, work.kind)] if block else []
    work.code = _with_secrets(code, work) if is_unplanned else code
    if "fence" in entry:  # An adopted block's placeholders become inputs.
        for name in _PLACEHOLDER.findall(code):
            work.inputs[name] = work.values.get(f"<{name}>")
        work.code = _PLACEHOLDER.sub(r"\1", code)
    if "bound" in entry:
        _take_bound(work, entry["bound"], is_shell=is_shell)


def _take_bound(work: Work, bound: dict[str, str], *, is_shell: bool) -> None:
    """An included runbook had inputs of its own. The record has only their values."""
    code = work.code or ""
    own = {name: value for name, value in bound.items() if name in code and work.values.get(name) != value}
    work.remarks.append("This came from an included runbook. Check where it now gets its values.")
    if is_shell:
        work.code = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in own.items()) + code
    else:
        work.values |= own
        work.inputs |= own


def _options(block: Block, kind: str) -> Iterator[str]:
    if block.retries and kind == "run":
        yield from (flag for flag in block.flags if flag.startswith(("retry=", "retry-for=", "delay=")))
    if block.capture:
        yield f"capture{'-secret' * block.capture_secret}={block.capture}"
    if block.interactive:
        yield "interactive"


def _with_secrets(code: str, work: Work) -> str:
    """Put a variable where a secret was redacted, quoted as for a placeholder of an adopted block."""
    if not (names := [*dict.fromkeys(_REDACTED.findall(code))]):
        return code
    work.inputs |= dict.fromkeys(names)
    work.remarks.append(f"A secret was typed in this command. Check how it now uses {', '.join(names)}.")
    slots = {name: f"<redacted secret {number}>" for number, name in enumerate(names)}
    marked = _REDACTED.sub(lambda found: slots[found[1]], code)
    scanned = scan(marked)
    scanned.slots = [slot for slot in scanned.slots if slot.text in slots.values()]
    filled = refer_to_variables(marked, scanned, Rereadings(scanned.commands))
    if filled.problem or len(scanned.slots) != len(_REDACTED.findall(code)):
        return _STOP + code
    reference = rf"(?:{PLACEHOLDER_PREFIX})?REDACTED_SECRET_([0-9]+)"
    return re.sub(reference, lambda found: names[int(found[1])], filled.script)
