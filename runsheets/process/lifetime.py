"""Wait for a block to exit, time out or be stopped, and see that nothing of it is left."""

import os
import select
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from typing import Literal

import psutil

from runsheets.process.descriptors import Bell
from runsheets.process.request import Outcome
from runsheets.process.sweep import Family, describe

_LONGEST_POLL = 86_400.0  # `poll` overflows at 25 days.
_LAST_WAIT = 0.5


class Lifetime:
    def __init__(
        self, process: subprocess.Popen[bytes], mark: str, began: float, timeout: float | None, bell: Bell
    ) -> None:
        self.notices: list[str] = []
        self._process = process
        self._family = Family([process.pid], [mark])
        self._began = began
        self._deadline = float("inf") if timeout is None else began + timeout
        self._bell = bell
        self._stop_asked = False

    def stop(self) -> None:
        self._stop_asked = True
        self._bell.ring()

    def see_out(self) -> Outcome:
        """Blocks until the end. The process is reaped last, so that its id is ours while we signal by it."""
        state = self._wait()
        exited = time.monotonic()
        try:
            if state == "finished":
                self._end_leftovers()
            else:
                self._name_survivors(self._family.end(self._family.everyone))
        except OSError as error:  # Out of descriptors, most likely. The block must still end.
            self.notices.append(
                f"could not look for the block's processes ({error.strerror}); some may be left"
            )
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        duration = (exited if state == "finished" else time.monotonic()) - self._began
        code = self._reap()
        if code is not None and code < 0:
            return Outcome(state, 128 - code, -code, duration)
        return Outcome(state, code, None, duration)

    def _wait(self) -> Literal["finished", "timed_out", "stopped"]:
        poll = select.poll()
        poll.register(self._bell, select.POLLIN)
        with ExitStack() as owner:
            exited = self._watch_exit(owner)
            if exited is not None:
                poll.register(exited, select.POLLIN)
            while True:
                # Both are read before the poll, so that an exit which came first is seen first.
                stop_asked, left = self._stop_asked, self._deadline - time.monotonic()
                ready = dict(poll.poll(0 if stop_asked else min(max(left, 0), _LONGEST_POLL) * 1000))
                if exited in ready or self._process.returncode is not None:
                    return "finished"
                if stop_asked:
                    return "stopped"
                if left <= 0:
                    return "timed_out"

    def _watch_exit(self, owner: ExitStack) -> int | None:
        """A descriptor that is readable at the exit. Where there are none, a thread rings the bell."""
        if hasattr(os, "pidfd_open"):
            with suppress(OSError):
                descriptor = os.pidfd_open(self._process.pid)
                owner.callback(os.close, descriptor)
                return descriptor
        self._reap_in_a_thread()
        return None

    def _reap_in_a_thread(self) -> None:
        def reap() -> None:
            self._process.wait()
            self._bell.ring()

        threading.Thread(target=reap, name=f"reap-{self._process.pid}", daemon=True).start()

    def _end_leftovers(self) -> None:
        names = {process: describe(process) for process in self._family.settled_leftovers()}
        if not names:
            return
        survivors = self._family.end(self._family.leftovers)
        if ended := [name for process, name in names.items() if process not in survivors]:
            what = "a leftover process" if len(ended) == 1 else f"{len(ended)} leftover processes"
            self.notices.append(f"ended {what}: {', '.join(ended)}")
        self._name_survivors(survivors)

    def _name_survivors(self, survivors: list[psutil.Process]) -> None:
        self.notices.extend(
            f"could not end {describe(process)}: it is still running" for process in survivors
        )

    def _reap(self) -> int | None:
        try:
            return self._process.wait(_LAST_WAIT)
        except subprocess.TimeoutExpired:
            self._reap_in_a_thread()
            return None
