"""The pipes between runsheets and a block, served without blocking on any one of them."""

import fcntl
import os
import selectors
import socket
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress

from runsheets.limits import KIB, MIB

Sink = Callable[[bytes], None]

_USUAL_PIPE = 64 * KIB
_LARGE_PIPE = 1 * MIB
_LARGE_READ = 128 * KIB  # With more, each copy on the way to the record takes fresh pages from the kernel.
_GATHER = 0.0003  # Seconds for which a large pipe is left to fill: a few large reads beat many small ones.

# Above the numbers that scripts pick (3 to 9, and 100 or 200 for `flock`), and under macOS's limit of 256.
_HIGH_DESCRIPTOR = 211


class Waker:
    """Wakes a thread that is waiting on descriptors. `wake` is safe from any thread, even after `close`."""

    def __init__(self, reader: socket.socket, writer: socket.socket, lock: threading.RLock) -> None:
        self._reader, self._writer, self._lock = reader, writer, lock

    @classmethod
    def pair(cls) -> tuple["Waker", "Waker"]:
        """Two wakers that share one socket pair, to save descriptors. Closing either closes both."""
        one, other = socket.socketpair()
        one.setblocking(False)
        other.setblocking(False)
        lock = threading.RLock()  # Re-entrant, because a signal handler may call `wake`.
        return cls(one, other, lock), cls(other, one, lock)

    def fileno(self) -> int:
        return self._reader.fileno()

    def wake(self) -> None:
        with self._lock, suppress(OSError):
            self._writer.send(b"!")

    def clear(self) -> None:
        with suppress(BlockingIOError):
            self._reader.recv(4096)

    def close(self) -> None:
        with self._lock:
            self._reader.close()
            self._writer.close()


class Streams:
    """Reads and writes descriptors as they become ready. The caller must close them."""

    def __init__(self, waker: Waker) -> None:
        # `poll` needs no descriptor and has no limit of 1,024, but on macOS it cannot watch a terminal.
        self._selector = selectors.DefaultSelector() if sys.platform == "darwin" else selectors.PollSelector()
        self._selector.register(waker, selectors.EVENT_READ)
        self._waker = waker
        self._sinks: dict[int, Sink] = {}
        # Reused: allocating for each read halves the speed.
        self._buffer = memoryview(bytearray(_USUAL_PIPE))
        self._bytes_read: Counter[int] = Counter()
        self._enlarged: set[int] = set()
        self._unwritten: dict[int, tuple[memoryview, Callable[[], None]]] = {}

    @property
    def open(self) -> bool:
        """Whether any process could still write to us."""
        return bool(self._sinks)

    def reads(self, descriptor: int) -> bool:
        return descriptor in self._sinks

    def read(self, descriptor: int, sink: Sink) -> None:
        os.set_blocking(descriptor, False)
        self._selector.register(descriptor, selectors.EVENT_READ)
        self._sinks[descriptor] = sink

    def write(self, descriptor: int, data: bytes, done: Callable[[], None]) -> None:
        os.set_blocking(descriptor, False)
        self._selector.register(descriptor, selectors.EVENT_WRITE)
        self._unwritten[descriptor] = (memoryview(data), done)

    def step(self, timeout: float | None = None) -> None:
        """Wait until a descriptor is ready or the waker is woken, and then read or write."""
        for key, _ in self._selector.select(timeout):
            if key.fd in self._sinks:
                if 0 < self._read_some(key.fd) < _USUAL_PIPE and key.fd in self._enlarged:
                    time.sleep(_GATHER)
            elif key.fd in self._unwritten:
                self._write_some(key.fd)
            else:
                self._waker.clear()

    def drain(self) -> None:
        """Read what has been written, but no more than a pipe holds: a daemon may write for ever."""
        for descriptor in list(self._sinks):
            allowance = _LARGE_PIPE
            while allowance >= 0 and (size := self._read_some(descriptor)):
                allowance -= size

    def redirect(self, sink: Sink) -> None:
        self._sinks = dict.fromkeys(self._sinks, sink)

    def close(self) -> None:
        self._selector.close()

    def _read_some(self, descriptor: int) -> int:
        try:
            size = os.readv(descriptor, [self._buffer])
        except BlockingIOError:
            return 0
        except OSError:  # A terminal reports end of file as EIO.
            size = 0
        if not size:
            self._selector.unregister(descriptor)
            del self._sinks[descriptor]
            return 0
        data = bytes(self._buffer[:size])
        self._enlarge_if_busy(descriptor, size)
        self._sinks[descriptor](data)
        return size

    def _enlarge_if_busy(self, descriptor: int, size: int) -> None:
        """Enlarge the pipe only once the block has printed a lot: large pipes count against a quota."""
        before = self._bytes_read[descriptor]
        self._bytes_read[descriptor] += size
        if before < _LARGE_PIPE <= before + size and _enlarge(descriptor, _LARGE_PIPE):
            self._enlarged.add(descriptor)
            self._buffer = memoryview(bytearray(_LARGE_READ))

    def _write_some(self, descriptor: int) -> None:
        data, done = self._unwritten[descriptor]
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            data = data[:0]
        self._unwritten[descriptor] = (data, done)
        if not data:
            self._selector.unregister(descriptor)
            del self._unwritten[descriptor]
            done()


def pipe(reader_owner: ExitStack, writer_owner: ExitStack) -> tuple[int, int]:
    """A pipe, each end of which closes with its owner."""
    reader, writer = os.pipe()
    reader_owner.callback(os.close, reader)
    writer_owner.callback(os.close, writer)
    return reader, writer


def dup_high(descriptor: int, owner: ExitStack) -> int:
    """Duplicate a descriptor for a block, at a number that the block will not use for something else."""
    try:
        copy = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _HIGH_DESCRIPTOR)
    except OSError:
        copy = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 10)
    owner.callback(os.close, copy)
    return copy


def _enlarge(descriptor: int, size: int) -> bool:
    """Try to enlarge a pipe. Only Linux can, within the user's quota; a small pipe is only slower."""
    if hasattr(fcntl, "F_SETPIPE_SZ"):
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, size)
            return True
    return False
