"""Formatting counts, sizes, durations and long texts for people to read."""

import re

from runsheets import limits

CELL = 800  # The most characters of one value in a report.

SECONDS = re.compile(r"[0-9]{1,6}(?:\.[0-9]+)?")
_DURATION = re.compile(rf"(?:([0-9]{{1,4}})h)?(?:([0-9]{{1,6}})m)?(?:({SECONDS.pattern})s)?")
# By a state's first word.
_TONES = {
    **dict.fromkeys(("ok", "done", "carried", "completed", "succeeded", "passed", "intact"), "good"),
    **dict.fromkeys(
        ("exit", "failed", "timed", "output", "value", "unavailable", "altered", "unreachable"), "bad"
    ),
    **dict.fromkeys(("outcome", "interrupted", "crashed", "abandoned", "unfinished", "unsealed"), "warn"),
    **dict.fromkeys(("unknown", "rolled", "rolled_back", "lost", "partway", "out"), "warn"),
    **dict.fromkeys(("partial", "incomplete", "ran"), "half"),
    **dict.fromkeys(("skipped", "stopped"), "skip"),
    "running": "busy",
    "approved": "good",
    "refused": "bad",
    "overridden": "warn",
    "waiting": "busy",
}


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def clip(text: str, most: int = CELL) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def some(names: list[str], most: int = 10) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(clip(name, 200) for name in names[:most]) + rest


def span(seconds: float | None, *, whole: bool = False) -> str:
    """Format a duration. `whole` drops fractions of a second, for a timer that is still running."""
    if seconds is None:
        return ""
    if whole and seconds < 60:
        return f"{max(int(seconds), 0)}s"
    if seconds < 59.95:
        return f"{seconds:.2f}s" if seconds < 10 else f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return f"{days}d {hours}h" if days else f"{hours}h {minutes:02}m" if hours else f"{minutes}m {rest:02}s"


def seconds_in(duration: str) -> float:
    """Read a time such as `90`, `90s`, `5m` or `1h30m`. It is 0 if it cannot be read."""
    if not (found := _DURATION.fullmatch(f"{duration}s" if SECONDS.fullmatch(duration) else duration)):
        return 0
    hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return hours * 3600 + minutes * 60 + seconds


def size(number: int) -> str:
    for unit, name in ((limits.KIB * limits.MIB, "GiB"), (limits.MIB, "MiB"), (limits.KIB, "KiB")):
        if number >= unit:
            return f"{number / unit:.1f} {name}"
    return f"{number} B"


def exact_size(number: int) -> str:
    return count(number, "byte") + (f" ({size(number)})" if number >= limits.KIB else "")


def tone(state: str) -> str:
    """How the state of anything is shown: good, bad, warn, half, busy, skip or plain."""
    if state.startswith("not applicable"):
        return "skip"
    return _TONES.get(state.partition(" ")[0].rstrip(",:"), "plain")
