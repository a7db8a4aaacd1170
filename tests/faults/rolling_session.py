"""A program that gets a step approved, rolls it over a fleet until a host fails, and rolls it back."""

import sys
import threading

from runsheets import Operator, Runbook, Session


def block(word, flags="", more=""):
    return f'```bash run {flags}\necho "{word}:$TARGET" >> ../../ran; sleep 0.02{more}\n```\n'


RUNBOOK = f"""
## Change
<!-- on: web, batch: 2, approval: true -->
{block("drain")}{block("restart", more="; [ $TARGET != web6 ]")}
## Rollback
<!-- on: web, batch: 3 -->
{block("undo", "undoes=change")}
"""
WORDS = {"010-change-1": "drain", "010-change-2": "restart", "rollback-1": "undo"}


def main(root, path):
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        run = session.open(Runbook.load(path))

        def approve(event):
            if event["event"] == "approval_wanted":
                threading.Timer(0.05, run.answer_approval, (run.waiting[0].id, Operator("second"))).start()

        run.walk(wait_for_approval=60, rollback_on_failure=True, on_event=approve)


if __name__ == "__main__":
    main(*sys.argv[1:])
