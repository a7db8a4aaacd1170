"""Targets that are folders on this machine, reached through a `command` that behaves as ssh does."""

from tests.hosts import unprivileged
from tests.support import write

HOP = """
    #!/bin/sh
    host=$1; shift
    if [ -e "down-$host" ]; then echo "no route to $host" >&2; exit 255; fi
    echo $$ > "client-$host"
    umask 0; mkdir -p "hosts/$host"; : >> ran; chmod a+w ran
    cd "hosts/$host" && exec env -i PATH="$PATH" HOME=/ {unprivileged} sh -c "$*"
"""

# For a block to say that it ran, in the runbook's directory.
LOG = 'echo "$TARGET" >> ../../ran'


def fleet(directory, names="web[1-4]", more=""):
    """The front matter for a set named `web`."""
    write(directory / "hop", HOP.format(unprivileged=" ".join(unprivileged()))).chmod(0o755)
    directory.chmod(0o777)  # A target reaches it as `../..`, though its parents are closed.
    return f'targets:\n  web: {{names: "{names}", command: [./hop, $TARGET]{more}}}'


def ran(directory):
    path = directory / "ran"
    return path.read_text().split() if path.exists() else []
