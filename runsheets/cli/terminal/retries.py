"""Showing a block's attempts. With `retry-for` there may be hundreds, so those with no news are left out."""

import time
from typing import NamedTuple

from runsheets import humanize
from runsheets.engine import Execution

_MOST_COMPARED = 16384  # Bytes. Longer output is always shown.
_REMINDER = 60  # Seconds, after which an attempt gets its line though it is like the last.


class _Shown(NamedTuple):
    output: bytes
    ending: object
    at: float


def will_retry(execution: Execution) -> bool:
    return bool(execution.retry or execution.successor)


def time_left(execution: Execution) -> str:
    left = execution.time_left
    return "" if left is None else f"{humanize.span(left, whole=True)} left"


def attempts_taken(execution: Execution) -> str:
    """How many attempts a block with `retry-for` took, since they were not all shown."""
    if execution.block.retry_for is None or execution.attempt == 1 or execution.stop_requested:
        return ""
    return f", after {execution.attempt:,} attempts"


class Repeats:
    def __init__(self) -> None:
        self._shown: dict[tuple[str, str | None], _Shown] = {}  # The last attempt, by block and target.

    def holds_back(self, execution: Execution) -> bool:
        """Whether all that this attempt has printed so far was shown of the one before."""
        last = self._shown.get((execution.block_id, execution.target))
        if last is None or execution.attempt == 1 or execution.output_size > len(last.output):
            return False
        if not execution.done:
            return last.output.startswith(_output(execution))
        return will_retry(execution) and (_output(execution), _ending(execution)) == last[:2]

    def line_for(self, execution: Execution) -> str | None:
        """What to say of an attempt that will be followed by another, if anything."""
        key, now, is_repeat = (
            (execution.block_id, execution.target),
            time.monotonic(),
            self.holds_back(execution),
        )
        if is_repeat and now - self._shown[key].at < _REMINDER:
            return None
        if execution.block.retry_for is not None and not execution.interactive:
            self._shown[key] = _Shown(_output(execution), _ending(execution), now)
        ending = "the same as before" if is_repeat else execution.ending
        delay = round(execution.delay, 2)
        return f"{execution.block_id}: {execution.attempt_label}: {ending}; next in {delay:g}s"


def _output(execution: Execution) -> bytes:
    return execution.read(0, _MOST_COMPARED).data


def _ending(execution: Execution) -> object:
    return execution.state, execution.exit_status
