"""The text of `run.md`, as the gem writes it."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from runsheets import clock
from runsheets.ansi import last_frames, visible
from runsheets.record.execution import ExecutionRecord
from runsheets.record.state import RunState

OUTPUT_TAIL = 65_536
MISMATCH = "The output did not match its expect block."

_LINE_END = re.compile(r"\r\n|[\r\n]")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {mark: f"\\{mark}" for mark in "`*_[]\\"})


def _one_line(text: str) -> str:
    return " ".join(filter(None, (line.strip(" \t") for line in _LINE_END.split(text)))).strip()


def prose(text: str) -> str:
    """Someone's words, on one line and with no effect as markdown."""
    return _one_line(text).translate(_ESCAPES)


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def code_span(text: str) -> str:
    text = _LINE_END.sub(" ", text)
    ticks = "`" * (_longest_ticks(text) + 1)
    padding = " " if text.startswith("`") or text.endswith("`") else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def fence(text: str, language: str) -> str:
    ticks = "`" * max(_longest_ticks(text) + 1, 3)
    language = re.sub(r"[`\s]", "", language)
    body = text.removesuffix("\n").removesuffix("\r")
    return f"{ticks}{language}\n{body}\n{ticks}\n\n"


def header(run: Mapping[str, Any], environment: str | None, more: Iterable[str] = ()) -> str:
    started, finished = clock.parse(run["started_at"]), clock.parse_optional(run.get("finished_at"))
    title = _one_line(run.get("title") or run["runbook"])
    lines = [
        f"# {title} — {run.get('kind') or 'run'} {run['id']}",
        "",
        f"- Runbook: {code_span(run['runbook'])}",
    ]
    if environment:
        lines.append(f"- Environment: {code_span(environment)}")
    if run.get("session"):
        lines.append(f"- Session: {code_span(run['session'])}")
    lines.append(f"- Started: {started.isoformat(timespec='seconds')}")
    lines.append(f"- Finished: {finished.isoformat(timespec='seconds') if finished else 'in progress'}")
    lines.append(f"- Status: {run['status']}")
    if run.get("inputs"):
        lines += ["- Inputs:", *(f"  - {pair}" for pair in _pairs(run["inputs"]))]
    return "\n".join([*lines, *more, "", "## Timeline", "", ""])


def own_header(state: RunState) -> str:
    """With the handovers and approvals, for which `run.json` has no event."""
    assisted = state.tracker.people.assisted
    lines = [f"- An assistant acted for {prose(assisted)}"] if assisted else []
    lines += [
        f"- Handed over at {each['at']} by {prose(each['by']['name'])} to {prose(each['to'])}: "
        + prose(each["note"])
        for each in state.handovers
    ]
    lines += (f"- Approval of {code_span(each.step.slug)}: {prose(each.summary)}" for each in state.approvals)
    return header(state.data, state.environment, lines)


def section(state: RunState, event: Mapping[str, Any], *, plain: bool = False) -> str:
    """One event of the timeline; nothing for a type that we do not know.

    `plain` gives output with no escapes and no earlier frames, which `run.md` keeps as the gem does.
    """
    if event["type"] == "execute" and (execution := state.executions.get(event["execution"])):
        return _execution(event, execution, plain, _by(state, execution.details.by))
    if event["type"] == "step":
        text = f"step {code_span(event['step'])} marked {event['status']}"
    elif event["type"] == "ack":
        text = f"{_place(event)} confirmed run in the operator's terminal"
    elif event["type"] == "inputs":
        text = f"inputs changed: {', '.join(_pairs(event['inputs']))}"
    else:
        return ""
    note = f" — {prose(str(event['note']))}" if event.get("note") else ""
    return f"- {event['at']} {text}{_by(state, state.actors.get((event['at'], event['type'])))}{note}\n\n"


def _by(state: RunState, name: str | None) -> str:
    """Nothing for whoever opened the run, so that one person's record reads as the gem's does."""
    return f" [by {prose(name)}]" if name and name != state.tracker.people.opener else ""


def _pairs(inputs: Mapping[str, str]) -> list[str]:
    return [f"{code_span(name)} = {code_span(str(value))}" for name, value in inputs.items()]


def _place(event: Mapping[str, Any]) -> str:
    return f"{code_span(event['block'])} ({_one_line(event['step'])})"


def _execution(event: Mapping[str, Any], execution: ExecutionRecord, plain: bool, by: str) -> str:
    if execution.target:  # As `run.json` names it, whichever record the event is from.
        event = {**event, "block": f"{execution.block_id}@{execution.target}"}
    heading = f"### {event['at']} {_place(event)} — {_one_line(execution.verdict)}"
    if execution.duration is not None:
        heading += f" in {execution.duration}s"
    if execution.background:
        heading += " [background]"
    if event.get("confirmed"):
        heading += " [confirmed]"
    if execution.unplanned:
        heading += " [unplanned]"
    return f"{heading}{by}\n\n{code_of(execution)}{output_of(execution, plain=plain)}"


def code_of(execution: ExecutionRecord) -> str:
    return fence(execution.code() or "", os.path.basename(execution.command[0]) if execution.command else "")


def output_of(execution: ExecutionRecord, *, plain: bool) -> str:
    parts = []
    if (unedited := execution.details.unedited) is not None:
        parts += ["It was edited at review. Before that it read:\n\n", fence(unedited, "bash")]
    if execution.details.filled:
        parts.append(f"With {', '.join(_pairs(execution.details.filled))}\n\n")
    data, size = execution.tail(OUTPUT_TAIL)
    if data:
        omitted = f"[… {size - len(data)} earlier bytes omitted]\n" if size > len(data) else ""
        text = data.decode(errors="replace")
        parts += ["Output:\n\n", fence(omitted + (visible(last_frames(text)) if plain else text), "text")]
    if execution.details.matched is False:
        parts.append(f"{MISMATCH}\n\n")
    if execution.details.problem:
        parts.append(f"{prose(execution.details.problem)}.\n\n")
    if missing := execution.details.missing_output:
        parts.append(f"This record is incomplete: {missing}.\n\n")
    return "".join(parts)
