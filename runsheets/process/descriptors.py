"""Pipes, and the descriptors that a block inherits."""

import fcntl
import os
import socket
import threading
from contextlib import ExitStack, suppress

# Clear of the numbers that scripts pick (3 to 9, and 100 or 200 for `flock`), and under macOS's limit of 256.
_OUT_OF_THE_WAY = 211


def pipe(reader_owner: ExitStack, writer_owner: ExitStack) -> tuple[int, int]:
    """A pipe, each end of which closes with its owner."""
    reader, writer = os.pipe()
    reader_owner.callback(os.close, reader)
    writer_owner.callback(os.close, writer)
    return reader, writer


def out_of_the_way(descriptor: int, owner: ExitStack) -> int:
    """A copy to pass to a block, at a number that the block will not use for something else."""
    try:
        copy = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, _OUT_OF_THE_WAY)
    except OSError:
        copy = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 10)
    owner.callback(os.close, copy)
    return copy


def enlarge(descriptor: int, size: int) -> bool:
    """Only Linux can, and only within the user's quota. A small pipe is merely slower."""
    if hasattr(fcntl, "F_SETPIPE_SZ"):
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, size)
            return True
    return False


class Bell:
    """Wakes a thread that is waiting on descriptors. Ringing is safe from any thread, even after `close`."""

    def __init__(self, ear: socket.socket, rope: socket.socket, lock: threading.RLock) -> None:
        self._ear, self._rope, self._lock = ear, rope, lock

    @classmethod
    def pair(cls) -> tuple["Bell", "Bell"]:
        """Two bells for the price of two descriptors. Close them together."""
        one, other = socket.socketpair()
        one.setblocking(False)
        other.setblocking(False)
        lock = threading.RLock()  # Re-entrant, because a signal handler may ring.
        return cls(one, other, lock), cls(other, one, lock)

    def fileno(self) -> int:
        return self._ear.fileno()

    def ring(self) -> None:
        with self._lock, suppress(OSError):
            self._rope.send(b"!")

    def hush(self) -> None:
        with suppress(BlockingIOError):
            self._ear.recv(4096)

    def close(self) -> None:
        with self._lock:
            self._ear.close()
            self._rope.close()
