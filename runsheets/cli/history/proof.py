"""`history verify` and `export`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from runsheets.cli import output
from runsheets.cli.history.arguments import history, run_and_one_more, takes_run, the_run
from runsheets.cli.options import example
from runsheets.cli.output import one_line
from runsheets.history.export import FORMATS
from runsheets.history.lookup import locate


@click.command(
    epilog=example("history verify latest", 'history verify db/failover/20260114 --digest "$DIGEST"')
)
@takes_run()
@click.option("--digest", metavar="HEX", help="The digest that was printed when the session ended.")
@output.json_option
def verify(given: tuple[str, ...], dirs: tuple[Path, ...], digest: str | None, as_json: bool) -> int:
    """Check that a record has not been altered.

    Says intact, unsealed (the gem's, or not closed yet) or altered, which exits 1. Without --digest, a
    record that was rewritten as a whole cannot be told from a true one.
    """
    source = history()
    directory = locate(source.root, the_run(given, dirs))
    found = source.verify(directory, digest)
    if as_json:
        click.echo(json.dumps({"dir": str(directory), **asdict(found)}, indent=2))
    else:
        click.echo(f"{output.judged(found.state)}: {one_line(found.message)}")
        output.fields({"Record": directory, "Digest": found.digest})
    return int(found.state == "altered")


@click.command(epilog=example("history export latest incident.html", "history export latest --format trace"))
@takes_run("RUN [PATH]")
@click.option("--format", type=click.Choice(FORMATS), help="By default what PATH's suffix says, else md.")
def export(given: tuple[str, ...], dirs: tuple[Path, ...], format: str | None) -> None:
    """Write a run as markdown, HTML or a trace.

    It goes to PATH, which must not exist, or to standard output. Equal runs give equal traces.
    """
    run, path = run_and_one_more(given, dirs)
    text = history().export(run, None if path == "-" else path, format=format)
    if path not in (None, "-"):
        output.say(f"Wrote {path}")
    elif sys.stdout.isatty():
        output.say(text.removesuffix("\n"))
    else:
        sys.stdout.buffer.write(text.encode())


COMMANDS = (verify, export)
