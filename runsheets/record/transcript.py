"""The text of `run.md`, as the gem writes it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from runsheets.record.execution import ExecutionRecord

if TYPE_CHECKING:
    from runsheets.record.run import RunRecord

OUTPUT_TAIL = 65_536
MISMATCH = "The output did not match its expect block."
INCOMPLETE = "This record is incomplete: some of the output could not be stored."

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


def header(record: RunRecord) -> str:
    finished = record.finished_at
    lines = [f"# {_one_line(record.title)} — {record.kind} {record.id}", ""]
    lines.append(f"- Runbook: {code_span(record.runbook)}")
    if record.session:
        lines.append(f"- Session: {code_span(record.session)}")
    lines.append(f"- Started: {record.started_at.isoformat(timespec='seconds')}")
    lines.append(f"- Finished: {finished.isoformat(timespec='seconds') if finished else 'in progress'}")
    lines.append(f"- Status: {record.status}")
    if record.inputs:
        lines += ["- Inputs:", *(f"  - {pair}" for pair in _pairs(record.inputs))]
    return "\n".join([*lines, "", "## Timeline", "", ""])


def section(record: RunRecord, event: Mapping[str, Any]) -> str:
    """One event of the timeline; nothing for a type that we do not know."""
    if event["type"] == "execute" and (execution := record.execution(event["execution"])):
        return _execution(record, event, execution)
    if event["type"] == "step":
        text = f"step {code_span(event['step'])} marked {event['status']}"
    elif event["type"] == "ack":
        text = f"{_place(event)} confirmed run in the operator's terminal"
    elif event["type"] == "inputs":
        text = f"inputs changed: {', '.join(_pairs(event['inputs']))}"
    else:
        return ""
    note = f" — {prose(str(event['note']))}" if event.get("note") else ""
    return f"- {event['at']} {text}{note}\n\n"


def _pairs(inputs: Mapping[str, str]) -> list[str]:
    return [f"{code_span(name)} = {code_span(str(value))}" for name, value in inputs.items()]


def _place(event: Mapping[str, Any]) -> str:
    return f"{code_span(event['block'])} ({_one_line(event['step'])})"


def _execution(record: RunRecord, event: Mapping[str, Any], execution: ExecutionRecord) -> str:
    heading = f"### {event['at']} {_place(event)} — {_one_line(execution.verdict)}"
    if execution.duration is not None:
        heading += f" in {execution.duration}s"
    if execution.background:
        heading += " [background]"
    if event.get("confirmed"):
        heading += " [confirmed]"
    language = os.path.basename(execution.command[0]) if execution.command else ""
    parts = [f"{heading}\n\n", fence(execution.code() or "", language)]
    data, size = execution.tail(OUTPUT_TAIL)
    if data:
        omitted = f"[… {size - len(data)} earlier bytes omitted]\n" if size > len(data) else ""
        parts += ["Output:\n\n", fence(omitted + data.decode(errors="replace"), "text")]
    if record.remarks.matched.get(execution.id) is False:
        parts.append(f"{MISMATCH}\n\n")
    if execution.id in record.remarks.incomplete:
        parts.append(f"{INCOMPLETE}\n\n")
    return "".join(parts)
