"""Read `last_reviewed` and `review_every`. Another tool may own these keys, so a bad value is only None."""

import re
from datetime import date

from runsheets.yaml_text import Value

_DATE = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:[T ][0-9]{2}:.*)?")
_PERIOD = re.compile(r"([0-9]{1,5}) ?(|d|days?|w|weeks?|m|months?|y|years?)", re.IGNORECASE | re.ASCII)
_DAYS = {"": 1, "d": 1, "w": 7, "m": 30, "y": 365}


def read_date(value: Value) -> date | None:
    found = isinstance(value, str) and _DATE.fullmatch(value.strip())
    try:
        return date.fromisoformat(found[1]) if found else None
    except ValueError:
        return None


def read_days(value: Value) -> int | None:
    if not (isinstance(value, str) and (found := _PERIOD.fullmatch(value.strip()))):
        return None
    return int(found[1]) * _DAYS[found[2][:1].lower()] or None
