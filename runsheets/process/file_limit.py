"""The limit on open files, of which each running block takes several."""

import errno
import resource
from contextlib import suppress

import psutil

_RESERVE = 64  # For one more block, and for the record, the page's connections and ending the blocks.
_RAISED = 10_240  # The most that macOS allows.


class FileLimit:
    """Raised only once it is near, because a block then starts more slowly, to get the usual limit back."""

    def __init__(self) -> None:
        self.usual: int | None = None  # The soft limit from before it was raised.

    def make_room(self, running: int) -> None:
        """Raises OSError if another block would leave too few files for everything else."""
        if not running:
            return
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        needed = psutil.Process().num_fds() + min(_RESERVE, soft // 3)
        if soft == resource.RLIM_INFINITY or needed <= soft:
            return
        raised = _RAISED if hard == resource.RLIM_INFINITY else min(hard, _RAISED)
        if raised > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
                self.usual, soft = self.usual or soft, raised
        if needed > soft:
            advice = "stop some, or raise `ulimit -n` and start runsheets again"
            raise OSError(
                errno.EMFILE, f"too many blocks are running for the limit of {soft} open files; {advice}"
            )

    def restore(self) -> None:
        if self.usual:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (self.usual, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
            )
            self.usual = None
