"""Targets that are folders on this machine, reached through a `command` that behaves as ssh does."""

from tests.support import write

HOP = """
    #!/bin/sh
    host=$1; shift
    if [ -e "down-$host" ]; then echo "no route to $host" >&2; exit 255; fi
    echo $$ > "client-$host"
    mkdir -p "hosts/$host" && cd "hosts/$host" && exec env -i PATH="$PATH" HOME="$PWD" sh -c "$*"
"""

# For a block to say that it ran, in the runbook's directory.
LOG = 'echo "$TARGET" >> ../../ran'


def fleet(directory, names="web[1-4]", more=""):
    """The front matter for a set named `web`."""
    write(directory / "hop", HOP).chmod(0o755)
    return f'targets:\n  web: {{names: "{names}", command: [./hop, $TARGET]{more}}}'


def ran(directory):
    path = directory / "ran"
    return path.read_text().split() if path.exists() else []
