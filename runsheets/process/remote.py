"""One block on a target: the client that reaches it, the heartbeat, the timeout and the stop."""

import errno
import math
import os
import select
import signal
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from runsheets.process import far_side
from runsheets.process.clients import Client
from runsheets.process.conversation import Conversation, Stop
from runsheets.process.guard import Guard
from runsheets.process.request import Listener, Request, WindowSize
from runsheets.process.safe_listener import SafeListener
from runsheets.process.spawn import spawn
from runsheets.process.streams import Streams, Waker, pipe
from runsheets.process.sweep import GRACE, MARK

REACH = 30.0  # Seconds for the target's shell to answer.
CONFIRM = 15.0  # Seconds for it to confirm a stop.

_EXIT_CHECK = 0.5  # A client's own child may keep its pipes open, so their end cannot be relied on.
_KEYS_IN_A_LINE = 512


class Remote:
    """One thread writes to the client and one reads from it, so a stuck listener cannot delay a stop."""

    def __init__(self, request: Request, client: Client, listener: Listener, guard: Guard) -> None:
        self._client, self._guard = client, guard
        self._listener = SafeListener(listener)
        self._talk = Conversation(request, client.sudo, self._listener, self._write)
        self._mark = os.urandom(12).hex()
        self._lock = threading.RLock()  # Re-entrant, because a SIGWINCH handler may resize.
        self._unsent = bytearray(self._talk.greeting)
        self._typed = bytearray()  # Lines for the terminal, which wait until there is one.
        self._on_terminal = request.window is not None
        self._began = self._heard = time.monotonic()
        self._deadline = math.inf if request.timeout is None else self._began + request.timeout
        self._stop: Stop | None = None
        self._problem = ""  # Why we gave up on the client.
        self._code: int | None = None  # The client's, if it exited by itself.
        self._exited = self._finished = self._released = self._closed = False
        self._owned = ExitStack()
        self._writer = threading.Thread(target=self._drive, name="drive-target", daemon=True)
        self._watcher = threading.Thread(target=self._watch, name="watch-target", daemon=True)
        with ExitStack() as on_failure:
            on_failure.callback(self._owned.close)
            on_failure.callback(guard.forget, self._mark)
            guard.expect(self._mark)
            self._spawn(request.file_limit)
            on_failure.callback(self._abandon)
            guard.watch(self._mark, self.pid)
            try:
                self._writer.start()
                self._watcher.start()
            except RuntimeError as error:
                raise OSError(errno.EAGAIN, str(error), client.argv[0]) from error
            on_failure.pop_all()

    def stop(self) -> None:
        """Returns at once. The listener's `ended` is called when the block has ended."""
        self._ask_to_stop("stopped")

    def send(self, data: bytes) -> None:
        """Type on the block's terminal."""
        for start in range(0, len(data), _KEYS_IN_A_LINE):
            self._type("keys " + "".join(f"\\{key:03o}" for key in data[start : start + _KEYS_IN_A_LINE]))

    def resize(self, window: WindowSize) -> None:
        self._type(f"size {window.rows} {window.columns}")

    @property
    def echo(self) -> bool:
        return self._talk.echo

    @property
    def canonical(self) -> bool:
        return self._talk.canonical

    @property
    def watched(self) -> bool:
        return self._watcher.is_alive()

    def release(self) -> None:
        """Stop the block if it is running, end the client, and wait for the threads."""
        self._released = True
        self.stop()
        self._wake_watcher.wake()
        if threading.current_thread() is not self._watcher:
            self._watcher.join()

    def _spawn(self, file_limit: int | None) -> None:
        self._wake_writer, self._wake_watcher = Waker.pair()
        self._owned.callback(self._wake_watcher.close)
        self._streams = Streams(self._wake_watcher)
        self._owned.callback(self._streams.close)
        self._input = self._owned.enter_context(ExitStack())
        with ExitStack() as child_ends:
            stdin, self._stdin = pipe(child_ends, self._input)
            (out, stdout), (err, stderr) = pipe(self._owned, child_ends), pipe(self._owned, child_ends)
            os.set_blocking(self._stdin, False)
            self._streams.read(out, self._hear)
            self._streams.read(err, self._hear_stderr)
            self._stdout = out
            *command, last = self._client.argv
            local = Request(command, Path(last), self._client.directory, {}, file_limit=file_limit)
            env = {**os.environ, **self._client.env, MARK: self._mark}
            self._process = spawn(local, env, (stdin, stdout, stderr), ())
        self.pid = self._process.pid

    def _abandon(self) -> None:
        """End a client that started but cannot be watched."""
        self.stop()
        self._drive() if self._writer.ident is None else self._writer.join()

    def _ask_to_stop(self, why: Stop) -> None:
        self._stop = self._stop or why
        self._talk.cancelled = True
        self._wake_writer.wake()

    def _type(self, line: str) -> None:
        if self._on_terminal and not self._finished:
            with self._lock:
                self._typed += f"{line}\n".encode()
            self._wake_writer.wake()

    def _write(self, data: bytes) -> None:
        with self._lock:
            self._unsent += data
        self._wake_writer.wake()

    # The writing thread. It alone signals and reaps the client, so the pid is always still the client's.

    def _drive(self) -> None:
        try:
            self._converse()
            self._input.close()
            # A daemon that the block started may keep the client open. Leave it, so that it gets no SIGPIPE.
            while self._finished and not self._problem and not self._released and not self._has_exited():
                self._wait(_EXIT_CHECK)
            self._end_client()
        finally:
            self._guard.forget(self._mark)
            self._exited = True
            self._wake_watcher.wake()

    def _converse(self) -> None:
        beat, give_up, stop_sent = self._began + far_side.BEAT, math.inf, False
        while not self._finished and not self._problem:
            now, talk = time.monotonic(), self._talk
            if self._has_exited():
                self._code = self._process.returncode
                return
            if now >= self._deadline and not self._stop:
                self._ask_to_stop("timed_out")
            if not talk.sent and (self._stop or now >= self._began + REACH):
                talk.cancelled = True
                self._problem = f"No answer from the target in {now - self._began:.0f}s"
                return
            if self._stop:
                give_up = min(give_up, now + CONFIRM)
            if now >= give_up:
                self._problem = f"no answer in {CONFIRM:.0f}s"
                return
            with self._lock:
                if talk.listening and self._stop and not stop_sent:
                    self._unsent += b"stop\n"
                    stop_sent = True
                if talk.listening and now >= beat:
                    self._unsent += b"ping\n" if now - self._heard >= far_side.BEAT / 2 else b"beat\n"
                    beat = now + far_side.BEAT
                if talk.has_terminal:
                    self._unsent += self._typed
                    self._typed.clear()
                self._flush()
            self._wait(_EXIT_CHECK if self._stop else min(_EXIT_CHECK, self._deadline - now))

    def _flush(self) -> None:
        try:
            while self._unsent:
                del self._unsent[: os.write(self._stdin, self._unsent[:65536])]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent.clear()

    def _wait(self, seconds: float) -> None:
        poll = select.poll()
        poll.register(self._wake_writer, select.POLLIN)
        if self._unsent and not self._finished:
            poll.register(self._stdin, select.POLLOUT)
        poll.poll(max(seconds, 0) * 1000)
        self._wake_writer.clear()

    def _has_exited(self) -> bool:
        """Once its stdout has closed, the exit is worth waiting for."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0.1 if self._closed else 0)
        return self._process.returncode is not None

    def _end_client(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self._process.poll() is None:
                # The jump host's client is in this group, and a shared connection goes on using it.
                shared = self._client.socket is not None and self._client.socket.exists()
                with suppress(OSError):
                    (os.kill if shared else os.killpg)(self.pid, number)
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(GRACE)

    # The reading thread.

    def _hear(self, data: bytes) -> None:
        self._talk.stdout(data)
        self._heard = time.monotonic()  # Afterwards, so that a slow listener is not taken for silence.

    def _hear_stderr(self, data: bytes) -> None:
        self._talk.stderr(data)
        self._heard = time.monotonic()

    def _watch(self) -> None:
        with self._owned:
            while not self._talk.is_over and not self._exited:
                self._step(min(self._talk.attend(), far_side.BEAT))
                if self._talk.sent and time.monotonic() - self._heard > far_side.SILENCE:
                    self._problem = self._problem or f"No answer from the target for {far_side.SILENCE}s"
                    self._wake_writer.wake()
            if not self._talk.is_over:
                self._talk.cancelled = True
                self._streams.drain()
            self._finished = True
            self._wake_writer.wake()
            problem = self._problem or f"{self._client.argv[0]} ended with status {self._code}"
            duration = time.monotonic() - self._began
            self._listener.ended(self._talk.outcome(self._stop, duration, problem, self._code))
            self._streams.redirect(lambda data: None)
            while self._streams.open and not self._released:
                self._step(None)
            self._writer.join()

    def _step(self, timeout: float | None) -> None:
        self._streams.step(timeout)
        if not self._closed and not self._streams.reads(self._stdout):
            self._closed = True
            self._wake_writer.wake()
