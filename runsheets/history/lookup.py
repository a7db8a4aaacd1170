"""Turning the RUN, DATE and ZONE arguments into a directory, a time and a time zone."""

import contextlib
import os
import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from runsheets import clock, humanize
from runsheets.errors import RecordError
from runsheets.record import finding, layout

Named = str | os.PathLike[str]  # Text is a name, never a path; a Path is a run's directory.


def locate(root: Path, run: Named) -> Path:
    if not isinstance(run, str):
        directory = Path(os.path.realpath(run))
    elif run in ("current", "previous"):
        directory = _current(run) if run == "current" else _previous(_current(run))
    else:
        directory = _find(root, run)
    if not os.path.isdir(directory):
        raise RecordError(f"no such directory: {directory}")
    os.scandir(directory).close()  # Or a directory that we may not enter would seem to be empty.
    if not layout.has_record(directory):
        raise RecordError(f"no record in {directory}: it has no {layout.RUN_JSON} and no {layout.JOURNAL}")
    return directory


def _current(word: str) -> Path:
    if not (directory := os.environ.get("RUNSHEETS_RUN_DIR")):
        raise RecordError(f"`{word}` works only inside a block, where RUNSHEETS_RUN_DIR is set; try `latest`")
    return Path(directory).absolute()


def _previous(current: Path) -> Path:
    now, runs = layout.began(current), filter(layout.has_record, layout.subdirectories(current.parent))
    if not (earlier := [each for each in runs if layout.began(each) < now and _is_alike(each, current)]):
        raise RecordError(f"no runs of this runbook before {current.name}")
    return max(earlier, key=layout.began)


def _is_alike(run: Path, other: Path) -> bool:
    """Staging's run is not the one before production's, nor is a test the one before a real run."""
    openings = (finding.read_opening(each, "") for each in (run, other))
    return len({(each.environment, each.is_test) if each else (None, False) for each in openings}) == 1


def _latest(root: Path, known: list[layout.RunLocation]) -> Path:
    # One with no record is a run that is only now being opened.
    for each in sorted(
        known, key=lambda each: (layout.has_record(each.dir), layout.began(each.dir)), reverse=True
    ):
        if not ((found := finding.read_opening(each.dir, each.slug)) and found.is_test):
            return each.dir
    raise RecordError(
        f"{root} has only tests, and `latest` is never one; `runsheets history list` shows them"
    )


def _find(root: Path, run: str) -> Path:
    if not (known := layout.all_runs(root)):
        raise RecordError(f"no runs in {root}")
    if run == "latest":
        return _latest(root, known)
    exact = [location for location in known if run in (location.name, location.id)]
    found = exact or [
        each for each in known if run and (each.name.startswith(run) or each.id.startswith(run))
    ]
    if len(found) == 1:
        return found[0].dir
    if found:
        names = [each.name for each in sorted(found, key=lambda each: (each.id, each.slug), reverse=True)]
        raise RecordError(f"{run} could be any of {len(found):,} runs: {humanize.some(names)}")
    is_path = run.startswith(("/", ".", "~")) or os.path.isdir(run)
    hint = "RUN is never a path: use --dir for that" if is_path else "`runsheets history list` shows them"
    raise RecordError(f"no match for {run!r} among the runs in {root}; {hint}")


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


def last_moment(when: When) -> datetime:
    """For the end of a range, in which a date counts whole."""
    start = moment(when)
    try:
        day = date.fromisoformat(when.strip() if isinstance(when, str) else when.isoformat())
    except ValueError:
        return start
    return datetime.combine(day, time.max).astimezone()


def zone_named(name: str) -> tzinfo | None:
    """None is this machine's zone, as for `astimezone`."""
    if (name := name.strip()).lower() in ("utc", "local"):
        return UTC if name.lower() == "utc" else None
    with contextlib.suppress(ValueError):
        return datetime.strptime(name, "%z").tzinfo
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError) as error:
        raise RecordError(
            f"{name!r} is not a time zone; write UTC, local, Europe/Berlin or +05:30"
        ) from error
