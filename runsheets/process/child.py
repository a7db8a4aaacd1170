"""One running block: start its process, pass on its output, and end all that it started."""

import errno
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Literal

import psutil

from runsheets.process.carry import Carry
from runsheets.process.guard import Guard
from runsheets.process.pty import Terminal
from runsheets.process.request import Listener, Outcome, Request, WindowSize
from runsheets.process.spawn import Inheritance, spawn
from runsheets.process.streams import Bell, Streams, pipe
from runsheets.process.sweep import MARK, Family, describe

_ECHO_CHECK = 0.03  # No event tells of a change of echo, so a terminal is looked at this often, in seconds.
_INPUT_RETRY = 0.002

_LONGEST_POLL = 86_400.0  # `poll` overflows at 25 days.
_LAST_WAIT = 0.5


class Child:
    """Two threads serve it, so that a listener which is stuck cannot hold up a timeout or a stop."""

    def __init__(self, request: Request, listener: Listener, guard: Guard) -> None:
        self._listener = listener
        self._guard = guard
        self._mark = os.urandom(12).hex()
        self._owned = ExitStack()
        self._terminal: Terminal | None = None
        self._carry: Carry | None = None
        self._outcome: Outcome | None = None
        self._echo_told = True
        self._released = False
        self._said: set[str] = set()
        self._keeper = threading.Thread(target=self._keep, name="keep-block", daemon=True)
        self._watcher = threading.Thread(target=self._watch, name="watch-block", daemon=True)
        with ExitStack() as on_failure:
            on_failure.callback(self._owned.close)
            on_failure.callback(guard.forget, self._mark)
            guard.expect(self._mark)
            self._spawn(request)
            on_failure.callback(self._abandon)
            guard.watch(self._mark, self.pid)
            try:
                self._keeper.start()
                self._watcher.start()
            except RuntimeError as error:
                raise OSError(errno.EAGAIN, str(error), request.command[0]) from error
            on_failure.pop_all()

    def stop(self) -> None:
        """Returns at once. The listener hears of the end."""
        self._lifetime.stop()

    def send(self, data: bytes) -> None:
        """Type on the block's terminal."""
        if self._terminal:
            self._terminal.send(data)

    def resize(self, window: WindowSize) -> None:
        if self._terminal:
            self._terminal.resize(window)

    @property
    def echo(self) -> bool:
        """Whether what is typed now would be shown. True without a terminal, and after the end."""
        return self._terminal is None or self._terminal.echo

    @property
    def canonical(self) -> bool:
        """Whether the terminal is collecting whole lines. True without a terminal, and after the end."""
        return self._terminal is None or self._terminal.canonical

    @property
    def watched(self) -> bool:
        return self._watcher.is_alive()

    def release(self) -> None:
        """Stop the block if it is running, stop draining any daemon, and wait for the threads."""
        self.stop()
        self._released = True
        self._bell.ring()
        if threading.current_thread() is not self._watcher:
            self._watcher.join()

    def _spawn(self, request: Request) -> None:
        stop_bell, self._bell = Bell.pair()
        self._owned.callback(self._bell.close)
        self._streams = Streams(self._bell)
        self._owned.callback(self._streams.close)
        with ExitStack() as theirs:
            ends = self._connect(request, theirs)
            env = {**request.env, MARK: self._mark}
            if request.restore is not None:
                self._carry = Carry(request, self._streams, self._owned, theirs)
                env |= self._carry.env
                ends = replace(ends, others=self._carry.descriptors)
            began = time.monotonic()
            process = spawn(request, env, ends)
        self.pid = process.pid
        self._lifetime = Lifetime(process, self._mark, began, request.timeout, stop_bell)

    def _connect(self, request: Request, theirs: ExitStack) -> Inheritance:
        if request.window is not None:
            self._terminal = Terminal(request.window)
            self._owned.callback(self._terminal.close)
            reader, stdin, stderr = self._terminal.master, self._terminal.slave, self._terminal.slave
        else:
            stdin = subprocess.DEVNULL
            reader, stderr = pipe(self._owned, theirs)
        self._streams.read(reader, self._pass_output)
        stdout = stderr
        if request.split_stdout:
            reader, stdout = pipe(self._owned, theirs)
            self._streams.read(reader, partial(self._tell, self._listener.stdout))
        return Inheritance(stdin, stdout, stderr)

    def _abandon(self) -> None:
        """End a process that started but cannot be watched."""
        self.stop()
        if self._keeper.ident is None:
            self._keep()
        else:
            self._keeper.join()

    def _keep(self) -> None:
        outcome = self._lifetime.see_out()
        self._guard.forget(self._mark)
        self._outcome = outcome
        self._bell.ring()

    def _watch(self) -> None:
        with self._owned:
            while (outcome := self._outcome) is None:
                self._streams.step(self._tend_terminal())
            if self._terminal:
                self._terminal.retire()
            self._streams.read_the_rest()
            for notice in self._lifetime.notices:
                self._say(notice)
            self._tell(self._listener.ended, self._with_change(outcome))
            self._keeper.join()
            # A daemon may have kept the output open. Reading on spares it a SIGPIPE.
            self._streams.divert(self._drop)
            while self._streams.open and not self._released:
                self._streams.step()

    def _with_change(self, outcome: Outcome) -> Outcome:
        if self._carry is None or outcome.state != "finished":
            return outcome
        if self._carry.was_ignored():
            self._say("the block ran without the carried state, because its shell did not read BASH_ENV")
        return replace(outcome, change=self._carry.change())

    def _tend_terminal(self) -> float | None:
        """Gives the seconds until it needs tending again."""
        if self._terminal is None:
            return None
        self._check_echo()
        return _INPUT_RETRY if self._terminal.flush() else _ECHO_CHECK

    def _check_echo(self) -> None:
        if self._outcome is None and self.echo != self._echo_told:
            self._echo_told = not self._echo_told
            self._tell(self._listener.echo_changed)

    def _pass_output(self, data: bytes) -> None:
        self._check_echo()  # First, so that input is masked by the time that a password prompt shows.
        self._tell(self._listener.output, data)

    def _drop(self, data: bytes) -> None:
        self._say("a process that outlived the block is still printing; that output is not recorded")

    def _tell(self, hear: Callable[..., None], *news: object) -> None:
        try:
            hear(*news)
        except Exception as error:
            # Its message is left out because it may quote output that has not been redacted.
            self._say(f"runsheets failed while recording this block ({type(error).__name__})")

    def _say(self, notice: str) -> None:
        if notice not in self._said:
            self._said.add(notice)
            with suppress(Exception):
                self._listener.notice(notice)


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
