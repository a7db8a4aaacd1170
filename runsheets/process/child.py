"""One running block: start its process, pass on its output, and end all that it started."""

import errno
import os
import select
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Literal

import psutil

from runsheets.process.carry import Carry
from runsheets.process.guard import Guard
from runsheets.process.pty import Terminal
from runsheets.process.request import Listener, Outcome, Request, WindowSize
from runsheets.process.safe_listener import SafeListener
from runsheets.process.spawn import spawn
from runsheets.process.streams import Streams, Waker, pipe
from runsheets.process.sweep import MARK, ProcessTree, describe, start_time, untraceable_daemons

_ECHO_CHECK = 0.03  # Seconds between checks of a terminal's echo: no event reports a change.
_INPUT_RETRY = 0.002

_LONGEST_POLL = 86_400.0  # `poll` overflows at 25 days.
_REAP_WAIT = 0.5


class Child:
    """One thread waits for the end and one calls the listener, so a stuck listener cannot delay a stop."""

    def __init__(self, request: Request, listener: Listener, guard: Guard) -> None:
        self._listener = SafeListener(listener)
        self._guard = guard
        self._mark = os.urandom(12).hex()
        self._owned = ExitStack()
        self._terminal: Terminal | None = None
        self._carry: Carry | None = None
        self._outcome: Outcome | None = None
        self._echo_reported = True
        self._released = False
        self._waiter = threading.Thread(target=self._wait_for_end, name="wait-block", daemon=True)
        self._watcher = threading.Thread(target=self._watch, name="watch-block", daemon=True)
        with ExitStack() as on_failure:
            on_failure.callback(self._owned.close)
            on_failure.callback(guard.forget, self._mark)
            guard.expect(self._mark)
            self._spawn(request)
            on_failure.callback(self._abandon)
            guard.watch(self._mark, self.pid)
            try:
                self._waiter.start()
                self._watcher.start()
            except RuntimeError as error:
                raise OSError(errno.EAGAIN, str(error), request.command[0]) from error
            on_failure.pop_all()

    def stop(self) -> None:
        """Returns at once. The listener's `ended` is called when the block has ended."""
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
        self._waker.wake()
        if threading.current_thread() is not self._watcher:
            self._watcher.join()

    def _spawn(self, request: Request) -> None:
        stop_waker, self._waker = Waker.pair()
        self._owned.callback(self._waker.close)
        self._streams = Streams(self._waker)
        self._owned.callback(self._streams.close)
        with ExitStack() as child_ends:
            stdio = self._connect(request, child_ends)
            env = {**request.env, MARK: self._mark}
            if request.restore is not None:
                self._carry = Carry(request, self._streams, self._owned, child_ends)
                env |= self._carry.env
            began = time.monotonic()
            process = spawn(request, env, stdio, self._carry.descriptors if self._carry else ())
        self.pid = process.pid
        self._lifetime = _Lifetime(process, self._mark, began, request.timeout, stop_waker)

    def _connect(self, request: Request, child_ends: ExitStack) -> tuple[int, int, int]:
        """Return the block's stdin, stdout and stderr."""
        if request.window is not None:
            self._terminal = Terminal(request.window)
            self._owned.callback(self._terminal.close)
            reader, stdin, stderr = self._terminal.master, self._terminal.slave, self._terminal.slave
        else:
            stdin = subprocess.DEVNULL
            reader, stderr = pipe(self._owned, child_ends)
        self._streams.read(reader, self._pass_output)
        stdout = stderr
        if request.split_stdout:
            reader, stdout = pipe(self._owned, child_ends)
            self._streams.read(reader, self._listener.stdout)
        return stdin, stdout, stderr

    def _abandon(self) -> None:
        """End a process that started but cannot be watched."""
        self.stop()
        if self._waiter.ident is None:
            self._wait_for_end()
        else:
            self._waiter.join()

    def _wait_for_end(self) -> None:
        outcome = self._lifetime.wait_and_clean_up()
        self._guard.forget(self._mark)
        self._outcome = outcome
        self._waker.wake()

    def _watch(self) -> None:
        with self._owned:
            while (outcome := self._outcome) is None:
                self._streams.step(self._poll_terminal())
            if self._terminal:
                self._terminal.close_slave()
            self._streams.drain()
            for notice in self._lifetime.notices:
                self._listener.notice(notice)
            self._listener.ended(self._with_change(outcome))
            self._waiter.join()
            # A daemon may have kept the output open. Keep reading, so that it gets no SIGPIPE.
            self._streams.redirect(self._drop)
            while self._streams.open and not self._released:
                self._streams.step()

    def _with_change(self, outcome: Outcome) -> Outcome:
        if self._carry is None or outcome.state != "finished":
            return outcome
        if self._carry.was_ignored():
            self._listener.notice(
                "the block ran without the carried state, because its shell did not read BASH_ENV"
            )
        return replace(outcome, change=self._carry.change(self._listener.notice))

    def _poll_terminal(self) -> float | None:
        """Check echo and send pending input. Returns the seconds until the next call is due."""
        if self._terminal is None:
            return None
        self._check_echo()
        return _INPUT_RETRY if self._terminal.flush() else _ECHO_CHECK

    def _check_echo(self) -> None:
        if self._outcome is None and self.echo != self._echo_reported:
            self._echo_reported = not self._echo_reported
            self._listener.echo_changed()

    def _pass_output(self, data: bytes) -> None:
        self._check_echo()  # First, so that input is masked by the time that a password prompt shows.
        self._listener.output(data)

    def _drop(self, data: bytes) -> None:
        self._listener.notice(
            "a process that outlived the block is still printing; that output is not recorded"
        )


class _Lifetime:
    """Waits for a block to exit, time out or be stopped, and ends the processes that it leaves."""

    def __init__(
        self, process: subprocess.Popen[bytes], mark: str, began: float, timeout: float | None, waker: Waker
    ) -> None:
        self.notices: list[str] = []
        self._process = process
        self._tree = ProcessTree([process.pid], [mark])
        self._began = began
        self._deadline = float("inf") if timeout is None else began + timeout
        self._waker = waker
        self._stop_asked = False

    def stop(self) -> None:
        self._stop_asked = True
        self._waker.wake()

    def wait_and_clean_up(self) -> Outcome:
        """Reaps the process last, so that its pid cannot be reused while we still send signals to it."""
        state = self._wait()
        exited = time.monotonic()
        try:
            if state == "finished":
                self._end_leftovers()
            else:
                self._end_all()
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
        poll.register(self._waker, select.POLLIN)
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
        """Return a pidfd, readable once the process exits. Without pidfds, a thread wakes us instead."""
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
            self._waker.wake()

        threading.Thread(target=reap, name=f"reap-{self._process.pid}", daemon=True).start()

    def _end_all(self) -> None:
        started = start_time(self._process.pid)
        self._report_survivors(self._tree.end(self._tree.members))
        self.notices.extend(
            f"{describe(process)} started while the block ran, and is still running: "
            "it was not ended, because nothing shows whether the block started it"
            for process in untraceable_daemons(started)
        )

    def _end_leftovers(self) -> None:
        names = {process: describe(process) for process in self._tree.settled_leftovers()}
        if not names:
            return
        survivors = self._tree.end(self._tree.leftovers)
        if ended := [name for process, name in names.items() if process not in survivors]:
            what = "a leftover process" if len(ended) == 1 else f"{len(ended)} leftover processes"
            self.notices.append(f"ended {what}: {', '.join(ended)}")
        self._report_survivors(survivors)

    def _report_survivors(self, survivors: list[psutil.Process]) -> None:
        self.notices.extend(
            f"could not end {describe(process)}: it is still running" for process in survivors
        )

    def _reap(self) -> int | None:
        try:
            return self._process.wait(_REAP_WAIT)
        except subprocess.TimeoutExpired:
            self._reap_in_a_thread()
            return None
