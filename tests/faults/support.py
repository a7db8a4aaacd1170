"""What the fault tests share. SOAK=1 gives each its long form."""

import contextlib
import os
import resource
from pathlib import Path

import psutil


def scaled(short, long):
    return long if os.environ.get("SOAK") else short


@contextlib.contextmanager
def files_limited_to(size):
    """To this process, a write past `size` bytes of any file fails, as it would on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def blocks_under(root):
    """The pids of the live processes that belong to a run under `root`."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get("RUNSHEETS_RUN_DIR", "").startswith(f"{root}/"):
                found.append(process.pid)
    return found


def directories_in_use():
    """The working directory of each live process."""
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            yield Path(process.cwd())
