"""The guard process: when runsheets dies, however it dies, end the blocks that were running.

Run as a script. Each line of stdin is `MARK starting`, `MARK PID` or `MARK ended`, and the arguments are
the import path. It imports next to nothing until there is something to end.
"""

import sys
import time


def main() -> None:
    running: dict[str, str] = {}
    for line in sys.stdin:
        mark, news = line.split()
        if news == "ended":
            running.pop(mark, None)
        else:
            running[mark] = news
    if not running:
        return
    if "starting" in running.values():
        time.sleep(0.2)  # A process that was forked as runsheets died shows its mark only after its exec.

    sys.path[:0] = sys.argv[1:]
    from runsheets.process.sweep import Family

    family = Family((int(news) for news in running.values() if news.isdigit()), running)
    family.end(family.everyone)


if __name__ == "__main__":
    main()
