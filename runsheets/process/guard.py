"""Tell the guard process which blocks are running."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_SCRIPT = Path(__file__).with_name("guard_main.py")


class Guard:
    """The guard process starts with the first block, and is restarted if it has been killed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: dict[str, str] = {}
        self._process: subprocess.Popen[bytes] | None = None

    def expect(self, mark: str) -> None:
        """Called before the spawn, so that there is no instant in which a block is unguarded."""
        self._set_state(mark, "starting")

    def watch(self, mark: str, pid: int) -> None:
        self._set_state(mark, str(pid))

    def watch_connections(self, directory: Path) -> None:
        self._set_state("connections", str(directory))

    def forget(self, mark: str) -> None:
        with self._lock:
            self._running.pop(mark, None)
            with suppress(BrokenPipeError):
                self._write(mark, "ended")

    def close(self) -> None:
        with self._lock:
            self._end_process()

    def _set_state(self, mark: str, state: str) -> None:
        with self._lock:
            self._running[mark] = state
            try:
                self._write(mark, state)
            except BrokenPipeError:
                self._end_process()
                self._process = _start_process()
                for entry in self._running.items():
                    self._write(*entry)

    def _write(self, mark: str, state: str) -> None:
        if not (self._process and self._process.stdin):
            raise BrokenPipeError
        self._process.stdin.write(f"{mark} {state}\n".encode())

    def _end_process(self) -> None:
        if self._process:
            with self._process:
                self._process.kill()  # Quicker than waiting for a Python that may still be starting.
            self._process = None


def _start_process() -> subprocess.Popen[bytes]:
    import_path = [str(_SCRIPT.parents[2]), *(entry for entry in sys.path if os.path.isabs(entry))]
    return subprocess.Popen(
        [sys.executable, "-I", "-S", _SCRIPT, *import_path],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,  # Out of reach of Ctrl-C, a hangup and a kill of our whole group.
    )
