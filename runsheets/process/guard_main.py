"""The guard process: when runsheets dies, however it dies, end the blocks that were running.

Run as a script. Each line of stdin is `MARK starting`, `MARK PID`, `MARK ended` or `connections DIRECTORY`,
and the arguments are the import path. It imports almost nothing until there is something to end.
"""

import sys
import time


def main() -> None:
    running: dict[str, str] = {}
    for line in sys.stdin:
        mark, state = line.split()
        if state == "ended":
            running.pop(mark, None)
        else:
            running[mark] = state
    if not running:
        return
    if "starting" in running.values():
        time.sleep(0.2)  # A process that was forked as runsheets died shows its mark only after its exec.

    sys.path[:0] = sys.argv[1:]
    from runsheets.process.sweep import ProcessTree

    sockets = running.pop("connections", None)
    tree = ProcessTree((int(state) for state in running.values() if state.isdigit()), running)
    tree.end(tree.members)
    if sockets:
        from pathlib import Path

        from runsheets.process.connections import close_all

        close_all(Path(sockets))


if __name__ == "__main__":
    main()
