"""`runsheets history`: read, verify, compare and export the records."""

import click

from runsheets.cli import options
from runsheets.cli.history import many_runs, one_run, proof, stored_text

_EPILOG = options.example(
    "history list --failed --since 7d",
    "history show latest",
    "history export latest incident.html",
)


@click.group(
    epilog=_EPILOG, commands=[*many_runs.COMMANDS, *one_run.COMMANDS, *stored_text.COMMANDS, *proof.COMMANDS]
)
@options.where
def command() -> None:
    """Read the records. Nothing is changed, and no session is started.

    RUN is SLUG/ID or an ID, a unique prefix of either, or `latest`. Inside a block it may be `current` or
    `previous`. It is never a path: --dir reads a run directory that was copied elsewhere.
    """
