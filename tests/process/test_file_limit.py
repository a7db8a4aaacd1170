"""Many blocks at once, under a low limit on open files."""

import json
import subprocess
import sys

from tests.engine.support import steps
from tests.support import runbook_from

START_ALL = """
import json, resource, sys, time
from runsheets import Runbook, Session
resource.setrlimit(resource.RLIMIT_NOFILE, (256, int(sys.argv[3])))
runbook = Runbook.load(sys.argv[2])
with Session(engineer="on-call", why="a test", runs_root=sys.argv[1]) as session:
    run = session.open(runbook)
    *waiting, last = [run.execute(id) for id in runbook.blocks]
    spare = [open(sys.argv[2]) for _ in range(30)]  # As the page's connections would be.
    last.wait()
    (runbook.dir / "go").touch()
    said = [each.wait().output() or each.verdict for each in (*waiting, last)]
print(json.dumps([said, resource.getrlimit(resource.RLIMIT_NOFILE)[0]]))
"""


def seventy_blocks(root, tmp_path, hard):
    waits = ("bash run", "ulimit -Sn; until [ -e go ]; do sleep 0.5; done")
    runbook = runbook_from(tmp_path, steps(*[waits] * 69, ("bash run", "A=1; ulimit -Sn")), "carry: true")
    command = [sys.executable, "-c", START_ALL, root, runbook.path, str(hard)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stderr == ""
    assert "no shell state" not in "".join(log.read_text() for log in root.rglob("session.log"))
    return json.loads(done.stdout)


def test_the_soft_limit_is_raised_for_runsheets_alone(root, tmp_path):
    assert seventy_blocks(root, tmp_path, 1024) == [["256\n"] * 70, 256]


def test_at_the_hard_limit_a_block_is_refused_and_all_else_goes_on(root, tmp_path):
    said, _ = seventy_blocks(root, tmp_path, 256)
    (refusal,) = set(said) - {"256\n"}
    assert "too many blocks are running for the limit of 256 open files" in refusal
    assert said.count("256\n") > 15
