"""What an operator types to an interactive block. A line typed unseen becomes a secret."""

import os
import re
import threading

from runsheets.process import Running
from runsheets.redact import Secrets

SECRET_NAME = "TYPED"

_ECHO_WAIT = 0.3
_SHORTEST_RAW_SECRET = 4  # Shorter answers to a program that reads single keys are such as `y` and `q`.
_PIECES = re.compile(rb"[\r\n\x04]|[^\r\n\x04]+")
_ENTER = (b"\r", b"\n", b"\x04")
_ERASE, _ABANDON = b"\x08\x7f", b"\x03\x15\x17"  # Systems differ on how much Ctrl-W erases.


class Keyboard:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._typing = threading.Lock()
        self._heard = threading.Condition()
        self._line = bytearray()  # Typed with echo off since the last Enter.
        self._canonical = True  # Whether the terminal was collecting whole lines then.
        self._printed = b""  # What the program has printed meanwhile.

    def heard(self, output: bytes) -> None:
        with self._heard:
            if self._line:
                self._printed = (self._printed + output)[-4 * len(self._line) - 4096 :]
                self._heard.notify_all()

    def type(self, child: Running, keys: bytes) -> None:
        with self._typing:
            for piece in _PIECES.findall(keys):
                echo, canonical = child.echo, child.canonical
                # A line ends before the program has it, and so before it can print it. It also ends with its
                # prompt, or the answer to "press any key" would be taken for the start of the next password.
                if piece in _ENTER or echo or canonical != self._canonical:
                    self._end_line()
                if piece not in _ENTER and not echo:
                    self._canonical = canonical
                    self._edit(piece)
                child.send(piece)

    def _edit(self, keys: bytes) -> None:
        with self._heard:
            for key in keys:
                if key in _ERASE:
                    self._line[:] = os.fsencode(os.fsdecode(bytes(self._line))[:-1])
                elif key in _ABANDON:
                    self._line.clear()
                else:
                    self._line.append(key)

    def _end_line(self) -> None:
        with self._heard:
            line = bytes(self._line)
            # Line editors and ssh also turn echo off, but they take single keys and print them back.
            if line and (self._canonical or not self._shown_or_trivial(line)):
                self._secrets.add_typed(SECRET_NAME, os.fsdecode(line))
            self._line.clear()
            self._printed = b""

    def _shown_or_trivial(self, line: bytes) -> bool:
        return len(line) < _SHORTEST_RAW_SECRET or self._heard.wait_for(
            lambda: line in self._printed, _ECHO_WAIT
        )
