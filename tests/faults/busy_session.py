"""A program that keeps a session busy until it is killed, and prints each action once it is acknowledged."""

import itertools
import os
import random
import sys
import threading

from runsheets import Runbook, Session

RUNBOOK = """
## Quick
```bash run
echo quick
```
## Loud
```bash run
seq 20000
```
## Stays
```bash background
timeout 99 sleep 99 & sleep 99 & wait
```
## By hand
```bash terminal
:
```
"""


def tell(*words):
    os.write(1, " ".join(words).encode() + b"\n")


def work(session, runbook, chance, worker):
    run = session.open(runbook)
    for number in itertools.count():
        note, action = f"{worker}-{number}", chance.randrange(7)
        if action < 3:
            execution = run.execute(["010-quick-1", "020-loud-1", "030-stays-1"][action])
            tell("started", execution.id)
            if execution.background and len(session.active_executions()) > 4:
                execution.stop()
            if not execution.background or execution.stop_requested:
                tell("ended", execution.wait().id)
        elif action == 3:
            run.mark_step("010-quick", note=note)
            tell("event", note)
        elif action == 4:
            run.acknowledge("040-by-hand-1", note)
            tell("event", note)
        elif action == 5:
            run.change_inputs({"N": note})
            tell("event", note)
        else:
            session.note(note)
            tell("note", note)


def main(root, seed, *paths):
    runbooks = [Runbook.load(path) for path in paths]
    tell("ready")
    session = Session(engineer="on-call", why="a test", runs_root=root)
    for worker, runbook in enumerate([*runbooks, runbooks[0]]):
        threading.Thread(
            target=work, args=(session, runbook, random.Random(f"{seed}-{worker}"), worker)
        ).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
