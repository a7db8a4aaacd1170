"""Times as records spell them: local, to the millisecond, with a numeric offset."""

from datetime import datetime


def now() -> datetime:
    return datetime.now().astimezone()


def stamp(time: datetime | None = None) -> str:
    return (time or now()).isoformat(timespec="milliseconds")


def parse(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    if not 1970 <= time.year < 9999:  # At either end of the calendar, changing zone overflows.
        raise ValueError(f"{text} is out of range")
    return time if time.tzinfo else time.astimezone()


def parse_optional(text: str | None) -> datetime | None:
    return parse(text) if text else None


def seconds_between(start: datetime, end: datetime) -> float:
    """Never negative, even when the clock was set back in between."""
    return round(max((end - start).total_seconds(), 0.0), 3)
