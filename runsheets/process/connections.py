"""The ssh connections that a session's blocks share."""

import hashlib
import os
import re
import shutil
import socket
import struct
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

# A socket's path has 103 bytes on macOS. We add 36 to this, and ssh adds 17. It would also expand % and $.
_USABLE_PARENT = re.compile(r"[A-Za-z0-9_./-]{1,48}")
# From OpenSSH's PROTOCOL.mux: hello in version 4, then terminate. It is `ssh -O exit` without a process each.
_EXIT = struct.pack(">6I", 8, 1, 4, 8, 0x10000005, 0)
_AT_ONCE = 32
_EXIT_WAIT = 1.0


def make_directory() -> Path:
    """A directory for control sockets, which only we can enter."""
    parent = tempfile.gettempdir()
    return Path(
        tempfile.mkdtemp(prefix="runsheets-", dir=parent if _USABLE_PARENT.fullmatch(parent) else "/tmp")
    )


def socket_name(*identity: str) -> str:
    """Not ssh's own %C, which is the same for two names that differ only in their key or jump host."""
    return hashlib.sha256(os.fsencode("\0".join(identity))).hexdigest()[:16]


def close_all(directory: Path) -> None:
    paths = list(directory.glob("*"))
    for start in range(0, len(paths), _AT_ONCE):
        with ExitStack() as owner:
            asked = []
            for path in paths[start : start + _AT_ONCE]:
                with suppress(OSError):
                    master = owner.enter_context(socket.socket(socket.AF_UNIX))
                    master.settimeout(_EXIT_WAIT)
                    master.connect(os.fspath(path))
                    master.sendall(_EXIT)
                    asked.append(master)
            for master in asked:
                with suppress(OSError):
                    while master.recv(4096):
                        pass
    shutil.rmtree(directory, ignore_errors=True)
