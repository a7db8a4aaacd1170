"""Start a program in a session of its own, with no signal ignored or blocked."""

import errno
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from runsheets.process.request import Request
from runsheets.process.streams import dup_high
from runsheets.process.sweep import MARK

_Popen = Callable[[list[str], Mapping[str, str], tuple[int, ...]], subprocess.Popen[bytes]]

_EXEC_MAIN = Path(__file__).with_name("exec_main.py")
# Python itself ignores these two, and `Popen` restores them.
_MAY_BE_IGNORED = frozenset(range(1, 32)) - {signal.SIGPIPE, signal.SIGXFSZ}


def spawn(
    request: Request, env: Mapping[str, str], stdio: tuple[int, int, int], others: tuple[int, ...]
) -> subprocess.Popen[bytes]:
    """The block inherits `stdio` and `others`. An OSError names the program or the directory."""
    argv = [*request.command, os.fspath(request.script)]
    stdin, stdout, stderr = stdio

    def popen(argv: list[str], env: Mapping[str, str], inherited: tuple[int, ...]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            argv,
            env=env,
            pass_fds=inherited,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=request.cwd and os.fspath(request.cwd),
            start_new_session=True,
        )

    try:
        if request.window is None and request.file_limit is None and _signals_are_plain():
            return popen(argv, env, others)
        encoded_env = {os.fsencode(name): os.fsencode(value) for name, value in env.items()}
        on_terminal = request.window is not None
        payload = marshal.dumps((list(map(os.fsencode, argv)), encoded_env, on_terminal, request.file_limit))
        return _spawn_through_exec_main(popen, argv[0], payload, env[MARK], others)
    except ValueError as error:
        # A NUL, or text that the locale cannot encode. The error's message may quote a secret.
        reason = f"The command or its environment cannot be passed to a process ({type(error).__name__})"
        raise OSError(errno.EINVAL, reason, argv[0]) from None


def _signals_are_plain() -> bool:
    """Whether no signal is ignored or blocked. Under `nohup` one is, and a child would inherit that."""
    ignored = signal.SIG_IGN in map(signal.getsignal, _MAY_BE_IGNORED)
    return not ignored and not signal.pthread_sigmask(signal.SIG_BLOCK, ())


def _spawn_through_exec_main(
    popen: _Popen, program: str, payload: bytes, mark: str, others: tuple[int, ...]
) -> subprocess.Popen[bytes]:
    """The block's environment travels in the payload, because Python alters its own at start-up."""
    parent_end, child_end = socket.socketpair()
    with parent_end:
        with child_end, ExitStack() as copies:
            child_end.setblocking(True)
            channel = dup_high(child_end.fileno(), copies)
            process = popen(
                [sys.executable, "-I", "-S", str(_EXEC_MAIN), str(channel)],
                {**os.environ, MARK: mark},
                (channel, *others),
            )
        try:
            parent_end.setblocking(True)
            parent_end.sendall(payload)
            parent_end.shutdown(socket.SHUT_WR)
            if failure := parent_end.recv(16):
                raise OSError(int(failure), os.strerror(int(failure)), program)
        except BaseException:
            process.kill()
            process.wait()
            raise
    return process
