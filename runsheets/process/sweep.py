"""Find the processes that a block started, and end them."""

import math
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

MARK = "_RUNSHEETS_MARK"  # An environment variable that ties even an orphaned process to its block.
GRACE = 2.0  # Seconds between TERM and KILL.
_KILL_WAIT = 2.0
_SETTLE_MIN = 0.1
_SETTLE_MAX = 1.0
_PAUSE = 0.01


class ProcessTree:
    """The processes of some blocks, known by their sessions and their marks."""

    def __init__(self, sessions: Iterable[int], marks: Iterable[str]) -> None:
        self._sessions = set(sessions)
        self._marks = set(marks)
        self._seen: set[psutil.Process] = set()

    def leftovers(self) -> list[psutil.Process]:
        """What is still in the sessions now that their leaders have exited."""
        return self._in_sessions(pid for pid in psutil.pids() if pid not in self._sessions)

    def members(self) -> list[psutil.Process]:
        """Every process in the sessions, every process with one of the marks, and all their descendants."""
        found = {*self._in_sessions(psutil.pids()), *filter(_alive, self._seen)}
        children = defaultdict(list)
        for process in _processes(psutil.pids()):
            with suppress(psutil.Error, OSError):
                children[process.ppid()].append(process)
                if process.environ().get(MARK) in self._marks:
                    found.add(process)
        tree = list(found)
        for process in tree:
            tree.extend(children.pop(process.pid, ()))
        self._seen = set(filter(_alive, tree))
        return sorted(self._seen, key=lambda process: process.pid)

    def settled_leftovers(self) -> list[psutil.Process]:
        """The leftovers after a short wait: `setsid daemon &` on a last line has not called setsid yet."""
        began = time.monotonic()
        was_busy = True
        while found := self.leftovers():
            waited = time.monotonic() - began
            busy = any(map(_busy, found))
            if waited > (_SETTLE_MAX if busy or was_busy else _SETTLE_MIN):
                break
            was_busy = busy
            time.sleep(_PAUSE)
        return found

    def end(self, find: Callable[[], list[psutil.Process]]) -> list[psutil.Process]:
        """Send TERM and then KILL to the processes that `find` returns. Return those that survive."""
        found = find()
        self._send(found, signal.SIGTERM, signal.SIGCONT)  # A stopped process handles TERM only once it runs.
        deadline = time.monotonic() + GRACE
        while found and time.monotonic() < deadline:
            time.sleep(_PAUSE)
            found = list(filter(_alive, found)) or find()
        deadline = time.monotonic() + _KILL_WAIT
        while found and (found := find()) and time.monotonic() < deadline:
            self._send(found, signal.SIGKILL)
            time.sleep(_PAUSE)
        return found

    def _in_sessions(self, pids: Iterable[int]) -> list[psutil.Process]:
        members = {
            pid: session for pid in pids if (session := _id_or_invalid(os.getsid, pid)) in self._sessions
        }
        # The id of an empty session can be reused by an unrelated process, so forget it.
        self._sessions.intersection_update(members.values())
        return list(filter(_alive, _processes(members)))

    def _send(self, processes: list[psutil.Process], *signals: signal.Signals) -> None:
        """Signal each process once. A block's own group is signalled as a whole, so no fork is missed."""
        groups = {process: _id_or_invalid(os.getpgid, process.pid) for process in processes}
        leading = self._sessions.intersection(groups.values())
        for number in signals:
            for group in leading:
                with suppress(OSError):
                    os.killpg(group, number)
            for process in processes:
                if groups[process] not in leading:
                    with suppress(psutil.Error):
                        process.send_signal(number)  # psutil refuses if the pid has been reused.


def start_time(pid: int) -> float:
    try:
        return psutil.Process(pid).create_time()
    except psutil.Error:
        return math.inf


def untraceable_daemons(since: float) -> list[psutil.Process]:
    """Our user's new daemons that show no environment, and so no mark.

    nginx writes its title over its environment, and ssh-agent lets only root read its own.
    """
    reapers = {1}
    with suppress(psutil.Error):
        reapers.update(parent.pid for parent in psutil.Process().parents())
    found = []
    for process in _processes(psutil.pids()):
        with suppress(psutil.Error, OSError):
            is_new = process.create_time() >= since and process.uids().real == os.getuid()
            if is_new and process.ppid() in reapers and _is_daemon(process) and not _environment(process):
                found.append(process)
    return list(filter(_alive, found))


def _is_daemon(process: psutil.Process) -> bool:
    session = os.getsid(process.pid)
    return session == process.pid or not any(map(_alive, _processes([session])))


def _environment(process: psutil.Process) -> dict[str, str]:
    try:
        return process.environ()
    except psutil.AccessDenied:
        return {}


def describe(process: psutil.Process) -> str:
    try:
        return f"{process.name()} (pid {process.pid})"
    except psutil.Error:
        return f"pid {process.pid}"


def _processes(pids: Iterable[int]) -> list[psutil.Process]:
    processes = []
    for pid in pids:
        with suppress(psutil.Error):
            processes.append(psutil.Process(pid))
    return processes


def _id_or_invalid(call: Callable[[int], int], pid: int) -> int:
    try:
        return call(pid)
    except OSError:
        return -1


def _alive(process: psutil.Process) -> bool:
    try:
        # A process whose first thread has exited shows as a zombie while its other threads run.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)


def _busy(process: psutil.Process) -> bool:
    try:
        return process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    except psutil.Error:
        return False
