"""Runbooks, plans and results as the terminal shows them."""

import re
import shlex
import textwrap
from collections.abc import Mapping, Sequence

from runsheets import humanize
from runsheets.ansi import strip_escapes
from runsheets.cli.output import colour_of
from runsheets.cli.terminal.console import Screen
from runsheets.engine import (
    Execution,
    MissingValues,
    Plan,
    PlannedStep,
    Preview,
    Resumption,
    StepResult,
    confirmation_of,
    elsewhere,
)
from runsheets.record import RunState, Verdict
from runsheets.runbook import Block, Runbook, Step, is_hidden, read_outline
from runsheets.targets import TargetSet, fold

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


def show_resumption(screen: Screen, resumption: Resumption) -> None:
    who = f" by {resumption.engineer}" if resumption.engineer else ""
    age = humanize.span(resumption.age.total_seconds(), whole=True)
    screen.say(f"Resuming run {resumption.record.id}{who}, last active {age} ago", bold=True)
    show_values(screen, "Its inputs", resumption.inputs)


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
            screen.say(f"{where}, {block.id}: {last.outcome}{since}. This step runs it again.", fg="yellow")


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


def show_plan(
    screen: Screen, plan: Plan, needs: Sequence[str], missing: MissingValues, earlier: RunState | None
) -> None:
    for planned in (planned for planned in plan.steps if not planned.only_text):
        show_heading(screen, planned.label, planned.step)
        if earlier and not (planned.inherited or planned.skip):
            show_earlier_tries(screen, earlier, planned.blocks)
        _show_planned(screen, planned, missing)
    screen.say()
    if needs:
        screen.say("Without a terminal it would be refused:", bold=True)
        for need in needs:
            screen.say(f"  {need}")
    screen.say("This was a dry run: nothing was run or recorded.")


def _rolling(step: Step, on: TargetSet, names: list[str] | None) -> str:
    which = "found when the step is reached" if names is None else fold(names, 2000) or "none"
    batch = "all" if step.batch == (100, True) else f"{step.batch.number}{'%' * step.batch.is_percentage}"
    return f"On {on.text}: {which}; batch {batch}"


def _show_planned(screen: Screen, planned: PlannedStep, missing: MissingValues) -> None:
    values_digest, on = missing.digest, None
    if planned.inherited:
        screen.say(f"Carried over as {planned.inherited}{'; this runs again:' if planned.blocks else '.'}")
    if planned.skip:
        screen.say(f"Skipped: {planned.skip}")
        return
    if planned.decision_reason:
        screen.say(f"Needs a decision: {planned.decision_reason}", fg="yellow")
    for block in planned.blocks:
        if block.on != on:
            on = block.on
            screen.say(
                _rolling(planned.step, on, missing.targets.lists[on]) if on else "Once, on this machine:",
                bold=True,
            )
        show_script(screen, block)
        if block.kind == "terminal":
            screen.say(f"  For your own terminal{elsewhere(block)}", fg="yellow")
        elif block.destructive:
            screen.say(
                f"  Destructive: --confirm {shlex.quote(confirmation_of(block, values_digest))}", fg="red"
            )
            if values_digest:
                what = "inputs and targets" if block.on else "inputs"
                screen.say(
                    f"  That holds for these {what}. If they vary: {shlex.quote(confirmation_of(block))}"
                )
    for block in planned.excluded:
        screen.say(f"  {block.id} is left out: excludeFromRunAll")
    if planned.sign_off:
        screen.say("You are asked whether it is done.")


def show_summary(screen: Screen, results: Sequence[StepResult]) -> None:
    screen.say()
    screen.say("== summary", bold=True, fg="cyan")
    for result in results:
        outcome = screen.styled(f"{result.outcome:8}", fg=colour_of(result.outcome))
        detail = f" ({result.detail})" if result.detail else ""
        screen.line(f"  {outcome} {screen.styled(result.slug + detail)}")


def show_values(screen: Screen, heading: str, values: Mapping[str, str]) -> None:
    if values:
        shown = (f"{name}={value}".replace("\n", "\\n") for name, value in values.items())
        screen.say(f"{heading}: {'  '.join(shown)}")


def show_heading(screen: Screen, label: str, step: Step) -> None:
    screen.say()
    title = "" if step.title.lower() == label or label == "preamble" else f": {step.title} [{step.slug}]"
    screen.say(f"== {label}{title}", bold=True, fg="cyan")
    show_ignored(screen, step)


def show_ignored(screen: Screen, step: Step) -> None:
    for text in step.ignored:
        screen.say(f"Warning: {text}", fg="yellow")


def show_body(screen: Screen, step: Step) -> None:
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
    return f"-> {block.id}: {first[:_GLIMPSE]}{' ...' if rest or len(first) > _GLIMPSE else ''}"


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
