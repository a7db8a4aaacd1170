import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.process.programs import DAEMON, DEAF, OWN_GROUP
from tests.support import alive, until

OWNER = """
import os, sys
from pathlib import Path
from unittest.mock import Mock
from runsheets.process.guard import Guard
from runsheets.process.request import Request
from runsheets.process.supervisor import Supervisor

def die(guard, mark, pid):
    Path("block").write_text(str(pid))
    os.kill(os.getpid(), 9)

if "--die-at-spawn" in sys.argv:
    Guard.watch = die
supervisor = Supervisor()
listener = Mock(ended=lambda outcome: print("ended", flush=True))
for line in sys.stdin:
    supervisor.start(Request(["bash"], Path(line.strip()), Path.cwd(), os.environ), listener)
"""


@pytest.fixture
def owner(tmp_path, request):
    """A process that runs blocks, for the test to kill."""
    with subprocess.Popen(
        [sys.executable, "-c", OWNER, *getattr(request, "param", ())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=tmp_path,
        start_new_session=True,
        text=True,
    ) as owner:

        def run(name, code):
            (tmp_path / name).write_text(code)
            print(name, file=owner.stdin, flush=True)

        owner.run = run
        yield owner
        owner.kill()


def guard_of(owner):
    (guard,) = (
        child for child in psutil.Process(owner.pid).children() if "guard_main" in " ".join(child.cmdline())
    )
    return guard


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_nothing_survives_the_death_of_our_whole_group(owner, pid_in, number):
    owner.run("a.cmd", f"echo $$ > block; ({DAEMON} &); {OWN_GROUP} & {DEAF}")
    pids = [*map(pid_in, ("block", "daemon", "grouped", "deaf")), guard_of(owner).pid]
    os.killpg(owner.pid, number)
    until(lambda: not any(map(alive, pids)))


@pytest.mark.parametrize("owner", [["--die-at-spawn"]], indirect=True)
def test_death_in_the_instant_after_the_spawn(owner, pid_in):
    owner.run("a.cmd", "exec sleep 99")
    pid = pid_in("block")
    until(lambda: not alive(pid))


def test_the_daemon_of_a_finished_block_is_spared(owner, pid_in):
    owner.run("a.cmd", f"{DAEMON} &")
    assert owner.stdout.readline() == "ended\n"
    owner.run("b.cmd", "echo $$ > block; exec sleep 99")
    block, guard = pid_in("block"), guard_of(owner)
    owner.kill()
    until(lambda: not alive(guard.pid))
    assert not alive(block)
    assert alive(pid_in("daemon"))


def test_a_killed_guard_is_replaced_and_told_of_earlier_blocks(owner, pid_in):
    owner.run("a.cmd", "echo $$ > first; exec sleep 99")
    first, guard = pid_in("first"), guard_of(owner)
    guard.kill()
    until(lambda: not alive(guard.pid))
    owner.run("b.cmd", "echo $$ > second; exec sleep 99")
    second = pid_in("second")
    owner.kill()
    until(lambda: not alive(first) and not alive(second))
