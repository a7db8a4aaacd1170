"""How the end of an execution is put into words."""

from runsheets.escapes import strip_escapes
from runsheets.session.execution import Execution

_LAST_LINES, _LAST_BYTES = 10, 2048
_MOST_DIFFERENCES = 40


def ending(execution: Execution) -> str:
    if execution.state == "timed_out":
        return f"timed out after {execution.timeout}s"
    if execution.state != "finished":
        return execution.verdict
    if execution.success and execution.went_wrong:
        return execution.problem or "output did not match"
    return f"finished exit {execution.exit_status} in {execution.duration:.2f}s"


def last_words(execution: Execution) -> list[str]:
    text = strip_escapes(execution.output(_LAST_BYTES)).replace("\r\n", "\n").rstrip("\n")
    return [f"  > {line}" for line in text.split("\n")[-_LAST_LINES:]] if text else []


def differences(execution: Execution) -> list[str]:
    """The lines by which a block that exited 0 missed its expect block: `-` expected, `+` printed."""
    comparison = execution.expected if execution.success and execution.matched is False else None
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
