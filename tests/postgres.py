"""The practice servers of examples/postgres, made by its own script, and a copy of its runbooks.

They listen only on sockets in a temporary directory. Under root, they run as the unprivileged test account.
"""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.hosts import cannot_run, unprivileged
from tests.support import EXAMPLES, until, write


class Practice:
    def __init__(self, directory):
        self.dir = shutil.copytree(EXAMPLES / "postgres", directory / "postgres")
        self.script = self.dir / "practice.sh"
        self.runbook = self.dir / "switchover.md"
        self.scratch = directory / "scratch"
        self.scratch.mkdir()
        self.scratch.chmod(0o777)
        real = shutil.move(self.script, directory)
        Path(real).chmod(0o755)
        write(
            self.script,
            f"""
            #!/bin/sh
            cd / && TMPDIR={self.scratch} exec {" ".join(unprivileged())} {real} "$@"
            """,
        ).chmod(0o755)
        # No slip in a test can then reach for a host that is not ours.
        environments = self.dir / "environments.yml"
        environments.write_text(environments.read_text().partition("\nproduction:")[0])

    def call(self, *arguments, check=True):
        done = subprocess.run(
            [self.script, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stderr
        return done

    def shell(self, host, command, check=True):
        return self.call("ssh", host, command, check=check)

    def sql(self, host, query, role="postgres", check=True):
        return self.call("psql", host, role, "-Atqc", query, check=check).stdout.strip()

    def roles(self):
        words = {"f": "primary", "t": "standby", "": "down"}
        return [words[self.sql(host, "SELECT pg_is_in_recovery()", check=False)] for host in ("db1", "db2")]

    def order(self, host):
        """Write as the application. Give the row's id, or "" if it was refused."""
        return self.sql(host, "INSERT INTO orders DEFAULT VALUES RETURNING id", role="app", check=False)

    def orders(self, host):
        return self.sql(host, "SELECT id FROM orders ORDER BY id").split()

    def silenced(self):
        return sorted(path.parent.name for path in self.scratch.glob("*/*/maintenance"))

    def pause_replay(self):
        self.sql("db2", "SELECT pg_wal_replay_pause()")
        until(lambda: self.sql("db2", "SELECT pg_get_wal_replay_pause_state()") == "paused")

    def resume_replay(self):
        self.sql("db2", "SELECT pg_wal_replay_resume()")

    def shorten_wait(self, path):
        """Let the first two-minute wait in this file run out soon."""
        text = path.read_text()
        assert "retry-for=2m" in text
        path.write_text(text.replace("retry-for=2m", "retry-for=2s", 1))

    @contextmanager
    def application(self, host):
        """An open session, which runs what is written to its standard input."""
        command = [self.script, "psql", host, "app", "-Atq"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, text=True, bufsize=1, **pipes) as session:
            session.stdin.write("SELECT 'connected';\n")
            assert session.stdout.readline() == "connected\n"
            yield session


@contextmanager
def practice_servers():
    if not (shutil.which("initdb") or list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))):
        cannot_run("needs the PostgreSQL server; run `make hosts` as root")
    # pytest's own directories are closed to other accounts, and too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as name:
        os.chmod(name, 0o755)
        practice = Practice(Path(name))
        try:
            practice.call("up")
            yield practice
        finally:
            if any(practice.scratch.iterdir()):
                practice.call("down")
