"""`Report`: what was found, how much was left out, and any warnings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from runsheets import humanize, limits
from runsheets.errors import RecordError

Row = dict[str, Any]


@dataclass(frozen=True)
class Report:
    data: Any
    summary: dict[str, Any]  # `counted` and `omitted`, at least.
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def tally(counted: int, shown: int, **more: Any) -> dict[str, Any]:
    return {"counted": counted, "omitted": counted - shown, **more}


def bounded(rows: Sequence[Row]) -> list[Row]:
    return [clipped(row) for row in rows[: limits.ROWS]]


def clipped(row: Row) -> Row:
    return {key: humanize.clip(value) if isinstance(value, str) else value for key, value in row.items()}


def require_between(name: str, value: int, low: int, high: int | None = None) -> None:
    if value < low or (high is not None and value > high):
        raise RecordError(f"{name} must be {f'from {low} to {high:,}' if high else f'{low} or more'}")
