"""RUN, or `--dir` in its place."""

from collections.abc import Callable
from pathlib import Path

import click

from runsheets.cli import options
from runsheets.cli.options import F
from runsheets.history.history import History
from runsheets.history.lookup import Named

page_option = click.option(
    "--page", type=int, default=1, metavar="N", help="Which page of 1,000 to show [1]."
)


def history() -> History:
    return History(options.root())


def takes_run(usage: str = "RUN") -> Callable[[F], F]:
    """Give a command `given`, its positional arguments, and `dirs`."""
    given = click.argument("given", nargs=-1, metavar=usage)
    dirs = click.option(
        "--dir",
        "dirs",
        multiple=True,
        type=click.Path(readable=False, path_type=Path),
        metavar="PATH",
        help="Read the run directory at PATH, in place of RUN.",
    )
    return lambda function: given(dirs(options.where(function)))


def the_run(given: tuple[str, ...], dirs: tuple[Path, ...]) -> Named:
    run, extra = run_and_one_more(given, dirs)
    if extra is not None:
        raise click.UsageError(f"unexpected argument {extra!r}")
    return run


def run_and_one_more(given: tuple[str, ...], dirs: tuple[Path, ...]) -> tuple[Named, str | None]:
    runs: list[Named] = [*dirs, *given]
    if not runs:
        raise click.UsageError("which run? Give SLUG/ID, an ID, `latest`, or --dir PATH")
    if len(runs) > 2 or len(dirs) > 1:
        raise click.UsageError(f"unexpected argument {str(runs[-1])!r}")
    return runs[0], given[-1] if len(runs) == 2 else None
