"""The bars of a step's chart on the History page."""

from typing import NamedTuple

from runsheets import clock, humanize
from runsheets.history import Row

HEIGHT = 56  # Of the longest bar, in pixels.

# A sign as well as a colour, for those who cannot tell red from green.
RESULTS = {
    "succeeded": ("succeeded", "good", ""),
    "retried": ("succeeded after a failure", "warn", "!"),
    "failed": ("failed", "bad", "×"),
    "unfinished": ("did not finish", "skip", "?"),
}

_LEAST_HEIGHT = 3
_LEAST_SLOTS = 12  # So that a few runs do not make a few very wide bars.


class Bar(NamedTuple):
    run: Row
    duration: float | None
    words: str
    tone: str
    sign: str
    left: float  # These two are of its slot, in percent.
    width: float
    height: float

    @property
    def tip(self) -> str:
        began = f"{clock.parse(self.run['started_at']).astimezone():%Y-%m-%d %H:%M}"
        return ", ".join(filter(None, (began, self.words, humanize.span(self.duration))))


def longest(step: Row) -> float:
    return max((point["duration"] or 0.0 for point in step["points"] if point), default=0.0)


def slot_width(runs: list[Row]) -> float:
    return 100 / max(len(runs), _LEAST_SLOTS)


def bars(runs: list[Row], step: Row) -> list[Bar]:
    """Each run has the same place in every step's chart. A step that it did not reach leaves a gap."""
    width, scale = slot_width(runs), HEIGHT / (longest(step) or 1)
    return [
        Bar(
            run,
            point["duration"],
            *RESULTS[point["result"]],
            number * width,
            width,
            max((point["duration"] or 0) * scale, _LEAST_HEIGHT),
        )
        for number, (run, point) in enumerate(zip(runs, step["points"], strict=True))
        if point
    ]


def day(run: Row) -> str:
    return f"{clock.parse(run['started_at']).astimezone():%Y-%m-%d}"
