"""Run a file of SQL against the practice database, and print the rows of each statement."""

import contextlib
import os
import sqlite3
import sys
from pathlib import Path

database = Path(os.environ.get("TMPDIR") or "/tmp", "runsheets-sqlite", "events.db")
try:
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as connection:
        for statement in Path(sys.argv[1]).read_text().split(";\n"):
            # SQLite reads $NAME as a parameter, so an input arrives as data and never as SQL.
            for row in connection.execute(statement, dict(os.environ)):
                print(*row)
except sqlite3.Error as error:
    sys.exit(f"{database}: {error}")
