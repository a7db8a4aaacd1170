"""Runbooks, plans and results as the terminal shows them."""

import os
import re
import textwrap
from collections.abc import Mapping, Sequence

from runsheets import humanize
from runsheets.ansi import strip_escapes
from runsheets.cli.output import colour_of
from runsheets.cli.terminal.console import Screen
from runsheets.engine import Execution, PlannedStep, Preview, Resumption
from runsheets.record import OtherRun, RunState, Verdict
from runsheets.runbook import Block, Runbook, Step, is_hidden, read_outline

_WIDEST = 100
_GLIMPSE = 50
_LAST_LINES, _LAST_BYTES = 10, 2048
_MOST_DIFFERENCES = 40
_CODE_SPAN_OR_COMMENT = re.compile(r"(`[^`\n]*`)|<!--(?:.*?-->|.*)", re.DOTALL)
_NOT_RUNNING_TEXT = re.compile(r"^(?:[\s>#|<=]|[-*+][\s-]|[0-9]+[.)]\s)|\|", re.MULTILINE)
_AS_WRITTEN = re.compile(r"\A(?: {4}|\t)|\|")  # Indented code, and tables.
_MARKER = re.compile(r"[ >]{0,8}(?:(?:[-*+]|[0-9]{1,9}[.)]) )?")


def show_runbook(screen: Screen, runbook: Runbook) -> None:
    screen.say(runbook.title, bold=True)
    facts = [
        ("When to use", runbook.when_to_use),
        *(("Needs", each) for each in runbook.prerequisites),
        ("Blast radius", runbook.blast_radius),
        ("Escalation", runbook.escalation),
    ]
    for name, text in facts:
        if text:
            screen.say(_filled(screen, f"{name}: {text}", hanging="  "))
    for warning in runbook.warnings:
        screen.say(f"Warning: {warning}", fg="yellow")


def show_others(screen: Screen, others: Sequence[OtherRun]) -> None:
    for other in others:
        screen.say(f"Someone else is running this: {other}", fg="yellow", bold=True)


def show_resumption(screen: Screen, resumption: Resumption) -> None:
    who = f" by {', '.join(resumption.people)}" if resumption.people else ""
    age = humanize.span(resumption.age.total_seconds(), whole=True)
    screen.say(f"Resuming run {resumption.record.id}{who}, last active {age} ago", bold=True)
    show_values(screen, "Its inputs", resumption.inputs)
    for each in resumption.state.handovers:
        screen.say(f"{each['by']['name']} handed it over to {each['to']}: {each['note']}")
    if commands := resumption.state.commands:
        count = humanize.count(len(commands), "unplanned command")
        screen.say(f"It had {count}, which a resume does not repeat. `runsheets history show` lists them.")


def show_earlier_tries(screen: Screen, state: RunState, blocks: Sequence[Block]) -> None:
    """An unfinished step starts again from its top, so say what of it has run already."""
    for grid in state.grids(blocks[0].step) if blocks else ():
        for target_state, text in grid.recap() if any(block.attempts for block in grid.blocks) else ():
            screen.say(f"So far, {target_state}: {text}", fg="yellow")
    for block in blocks:
        if not block.on and (attempts := state.attempts(block.id)):
            last = attempts[-1]
            since = f", but {why}" if (why := state.tracker.out_of_date(last)) else ""
            where = "Earlier in this run" if last.run.live else "In the earlier run"
            screen.say(f"{where}, {block.id}: {last.outcome}{since}. The step would repeat it.", fg="yellow")


def show_verdict(screen: Screen, verdict: Verdict) -> None:
    screen.say(f"Verdict: {verdict.label}", fg=colour_of(verdict.state), bold=True)
    for reason in verdict.reasons:
        screen.say(f"  {reason}")


def show_inherited(screen: Screen, planned: PlannedStep, to_repeat: Sequence[str]) -> None:
    screen.say(f"Carried over as {planned.inherited}.", dim=True)
    for block in planned.blocks:
        if block.id not in to_repeat:
            screen.say(f"{block.id} was started again in the background.")
        elif not planned.skip:
            screen.say("What this block gave was not kept, so it must run again:", fg="yellow")
            show_script(screen, block)


def show_values(screen: Screen, heading: str, values: Mapping[str, str]) -> None:
    if values:
        shown = (f"{name}={value}".replace("\n", "\\n") for name, value in values.items())
        screen.say(f"{heading}: {'  '.join(shown)}")


def show_heading(screen: Screen, planned: PlannedStep) -> None:
    screen.say()
    screen.line(screen.tag() + screen.styled(_heading(planned), bold=True, fg="cyan"))
    show_ignored(screen, planned.step)


def show_inapplicable(screen: Screen, planned: PlannedStep, reason: str) -> None:
    screen.say()
    screen.line(screen.tag() + screen.styled(f"{_heading(planned)}: not applicable ({reason})", dim=True))


def _heading(planned: PlannedStep) -> str:
    label, step = planned.label, planned.step
    title = "" if step.title.lower() == label or label == "preamble" else f": {step.title} [{step.slug}]"
    return f"== {label}{' (clean-up)' * step.always}{title}"


def show_origin(screen: Screen, runbook: Runbook, text: Step) -> None:
    if text.home:
        screen.say(f"Included from {os.path.relpath(text.path, runbook.dir)}", dim=True)


def show_left_out(screen: Screen, block: Block, reason: str) -> None:
    screen.say(f"{block.id} is left out: {reason}.", fg="yellow")


def show_ignored(screen: Screen, step: Step) -> None:
    for text in step.ignored:
        screen.say(f"Warning: {text}", fg="yellow")


def show_body(screen: Screen, runbook: Runbook, step: Step) -> None:
    for number, text in enumerate(step.texts):
        if number and text.home:
            screen.say()
        show_origin(screen, runbook, text)
        show_text(screen, text)


def show_list_in_brief(screen: Screen, step: Step) -> None:
    """Each item is shown whole when it is reached."""
    show_text(screen, step.lines(step.body_line, step.items[0].line))
    screen.say()
    for item in step.items:
        screen.say(humanize.clip(f"{item.number}. {item.text}", _GLIMPSE + 10))
    show_text(screen, step.lines(step.items[-1].end))


def show_text(screen: Screen, step: Step) -> None:
    lines, position = step.body.split("\n"), 0
    for fence in read_outline(step.body, step.body_line).fences:
        if not is_hidden(fence.disabled):
            _show_prose(screen, step, lines[position : fence.line - step.body_line])
            block = step.blocks_by_line.get(fence.line)
            screen.say()
            _show_fence(screen, _caption(block) if block else "", block.fence if block else fence.code, block)
            position = fence.end - step.body_line
    _show_prose(screen, step, lines[position:])


def glimpse(block: Block) -> str:
    first, *rest = block.code.strip().split("\n")
    where = f" {'on' if block.is_remote else 'here, for each of'} {block.on.text}" if block.on else ""
    return f"-> {block.id}{where}: {first[:_GLIMPSE]}{' ...' if rest or len(first) > _GLIMPSE else ''}"


def show_script(screen: Screen, block: Block) -> None:
    """Exactly what would run."""
    _show_fence(screen, f"{block.label} ({block.id})", block.code, block)


def show_setting(screen: Screen, preview: Preview) -> None:
    screen.say(f"In: {preview.cwd}")
    show_values(screen, "With", preview.values)
    show_values(screen, "Also set", preview.others)


def show_blast_radius(screen: Screen, runbook: Runbook) -> None:
    radius = f" Blast radius: {runbook.blast_radius}" if runbook.blast_radius else ""
    screen.say(_filled(screen, f"DESTRUCTIVE.{radius}"), fg="red", bold=True)
    if runbook.escalation:
        screen.say(_filled(screen, f"Escalation: {runbook.escalation}"), fg="red")


def _caption(block: Block) -> str:
    if block.disabled:
        return f"{block.label} (never runs: {block.disabled})"
    if block.kind == "expect":
        return "expected output"
    return f"{block.label} ({block.id if block.executable or block.kind == 'terminal' else 'only shown'})"


def _show_fence(screen: Screen, caption: str, code: str, block: Block | None) -> None:
    live = block and (block.executable or block.kind == "terminal")
    colour = "red" if block and block.destructive else "green" if live else None
    if caption:
        screen.say(f"  {caption}", fg=colour, dim=not live)
    gutter = screen.styled("  | ", fg=colour, dim=not live)
    for line in code.removesuffix("\n").split("\n"):
        screen.line(gutter + screen.styled(line))


def _show_prose(screen: Screen, step: Step, lines: list[str]) -> None:
    text = _CODE_SPAN_OR_COMMENT.sub(lambda found: found[1] or "", "\n".join(lines))
    for paragraph in re.split(r"\n\s*\n", text):
        paragraph = paragraph.strip("\n").rstrip()
        paragraph = paragraph.removeprefix(f"# {step.title}\n")
        if paragraph and paragraph != f"# {step.title}":
            screen.say()
            pieces = paragraph.split("\n") if _NOT_RUNNING_TEXT.search(paragraph) else [paragraph]
            for piece in pieces:
                screen.say(piece if _AS_WRITTEN.search(piece) else _filled(screen, piece, _hanging(piece)))


def _hanging(line: str) -> str:
    """What goes before the further lines of a list item or a quote."""
    marker = _MARKER.match(line)
    return re.sub("[^>]", " ", marker[0]) if marker else ""


def _filled(screen: Screen, text: str, hanging: str = "") -> str:
    # Words stay whole, so that a link or a path can be copied.
    width = max(min(screen.window.columns - 1, _WIDEST), 20)
    return textwrap.fill(
        text, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )


def output_tail(execution: Execution) -> list[str]:
    text = strip_escapes(execution.output(_LAST_BYTES)).replace("\r\n", "\n").rstrip("\n")
    return [f"  > {line}" for line in text.split("\n")[-_LAST_LINES:]] if text else []


def differences(execution: Execution) -> list[str]:
    """The lines by which a block that exited 0 missed its expect block: `-` expected, `+` printed."""
    comparison = execution.expected if execution.result == "mismatch" else None
    if not comparison:
        return []
    lines = [
        f"  {sign} {''.join(text for text, _ in row[side])}"
        for row in comparison["rows"]
        for sign, side in (("-", "expected"), ("+", "actual"))
        if row["tag"] != "same" and row[side] is not None
    ]
    if (more := len(lines) - _MOST_DIFFERENCES) > 0:
        lines[_MOST_DIFFERENCES:] = [f"  and {more} more"]
    return [*lines, f"  {comparison['note']}"] if "note" in comparison else lines
