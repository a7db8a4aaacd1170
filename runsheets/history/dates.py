"""A moment as an operator types one."""

import re
from datetime import date, datetime, timedelta

from runsheets.errors import RecordError
from runsheets.record import clock

When = str | date

_HOURS = {"h": 1, "d": 24, "w": 7 * 24}


def moment(when: When) -> datetime:
    """A date means its midnight here, and `36h`, `7d` and `2w` mean that long ago."""
    text = when.strip() if isinstance(when, str) else when.isoformat()
    try:
        if ago := re.fullmatch(r"([0-9]{1,5})([hdw])", text):
            return clock.now() - timedelta(hours=int(ago[1]) * _HOURS[ago[2]])
        return clock.parse(text)
    except (ValueError, OverflowError) as error:
        raise RecordError(f"{text!r} is not a date; write 2026-01-31, 2026-01-31T09:00 or 7d") from error
