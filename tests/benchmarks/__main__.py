"""`make bench`: print each figure as a ratio to a baseline measured in the same run."""

import os
import platform
import tempfile
from pathlib import Path

import click

from tests.benchmarks import executing, live, reading, rendering, stored, targets
from tests.benchmarks.measuring import HEADER

BENCHMARKS = {
    each.__name__: each
    for each in (
        executing.no_op,
        executing.output,
        executing.zeros,
        executing.long_runs,
        executing.many_secrets,
        reading.library,
        reading.runs,
        stored.many_runs,
        rendering.export,
        rendering.long_step,
        executing.start_up,
        live.latency,
        targets.one_block,
        targets.ten_blocks,
        targets.many_targets,
    )
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(BENCHMARKS))
@click.option("--scale", default=1, help="Multiply each size by this.")
def main(names, scale):
    click.echo(f"Python {platform.python_version()}, {platform.platform(terse=True)}, {os.cpu_count()} cores")
    click.echo(f"\n{HEADER}")
    # An installed program has its bytecode cached, so the one that is measured must too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as directory:
            os.environ["HOME"] = directory
            for figure in BENCHMARKS[name](Path(directory), scale):
                click.echo(figure.row())


main()
