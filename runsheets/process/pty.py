"""The pseudo-terminal of an interactive block."""

import os
import termios
import threading
from contextlib import suppress

from runsheets.process.request import WindowSize

_INPUT_FLAGS, _LOCAL_FLAGS = 0, 3
_IUTF8 = 0x4000  # Backspace erases a whole character. `termios` names it only from Python 3.13.
_LARGEST_SIDE = 0xFFFF


class Terminal:
    """Safe to use from any thread. Once it is closed, its methods do nothing."""

    def __init__(self, window: WindowSize) -> None:
        self.master, self.slave = os.openpty()
        self._lock = threading.RLock()  # Re-entrant, because a SIGWINCH handler may resize.
        self._open = [self.master, self.slave]
        self._unsent = bytearray()
        os.set_blocking(self.master, False)
        modes = termios.tcgetattr(self.slave)
        modes[_INPUT_FLAGS] |= _IUTF8
        termios.tcsetattr(self.slave, termios.TCSANOW, modes)
        self.resize(window)

    @property
    def echo(self) -> bool:
        return self._has(termios.ECHO)

    @property
    def canonical(self) -> bool:
        return self._has(termios.ICANON)

    def send(self, data: bytes) -> None:
        with self._lock:
            if self._in_use:
                self._unsent += data
                self.flush()

    def flush(self) -> bool:
        """Pass on as much input as the terminal has room for. Returns whether some is still waiting."""
        with self._lock:
            with suppress(OSError):
                while self._unsent:
                    del self._unsent[: os.write(self.master, self._unsent[:4096])]
            return bool(self._unsent)

    def resize(self, window: WindowSize) -> None:
        rows, columns = (min(max(side, 0), _LARGEST_SIDE) for side in window)
        with self._lock, suppress(termios.error):
            if self._in_use:
                termios.tcsetwinsize(self.master, (rows, columns))

    def close_slave(self) -> None:
        """Close the block's side, which we held open so that the block could close and reopen /dev/tty."""
        self._close(self.slave)

    def close(self) -> None:
        self.close_slave()
        self._close(self.master)

    @property
    def _in_use(self) -> bool:
        return self.slave in self._open

    def _has(self, flag: int) -> bool:
        with self._lock, suppress(termios.error):
            if self._in_use:
                return bool(termios.tcgetattr(self.master)[_LOCAL_FLAGS] & flag)
        return True

    def _close(self, descriptor: int) -> None:
        with self._lock:
            self._unsent.clear()
            if descriptor in self._open:
                self._open.remove(descriptor)
                os.close(descriptor)
