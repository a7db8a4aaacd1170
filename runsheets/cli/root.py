"""`runsheets [options] [RUNBOOK]`: serve the runbook, or handle --dump, --new, --run or --check."""

import click

from runsheets.cli import options
from runsheets.version import VERSION

_EPILOG = """\b
Commands, each with its own --help:
  runsheets run RUNBOOK    Walk through a runbook at the terminal or in CI, or resume it
  runsheets resume RUN     Continue a run, with its runbook, inputs and captured values
  runsheets rollback RUN   Run the rollback, with the same
  runsheets approve RUN    Approve or refuse a step that someone else is about to run
  runsheets test PATH      Lint runbooks and run their checks, to find rot
  runsheets mcp PATH       Serve runbooks and records to an AI assistant
  runsheets adopt FILE     Print a plain markdown file as a runbook, or rewrite it
  runsheets history ...    Read, verify, compare and export the records
  runsheets store ...      See the disk that records use, and free some
  runsheets undo RUN       Put back the files that a run backed up

\b
Examples:
  runsheets ops/runbooks -e on-call -w "INC-204: disk alert"
  runsheets --check --strict ops/runbooks
"""


@click.command(epilog=_EPILOG, context_settings={"allow_extra_args": True})  # For --changed.
@click.argument("runbook", required=False, type=click.Path(readable=False))
@options.config_option
@click.option("-p", "--port", metavar="PORT", help="The port to serve on; 0 picks a free one [4567].")
@click.option("-b", "--bind", metavar="ADDRESS", help="The address to serve on [127.0.0.1].")
@click.option("--tls-cert", type=click.Path(), metavar="FILE", help="Serve HTTPS with this PEM certificate.")
@click.option("--tls-key", type=click.Path(), metavar="FILE", help="That certificate's private key.")
@click.option(
    "--commands/--no-commands", default=None, help="Let the page run commands that are in no runbook."
)
@options.key_option
@options.runs_dir_option
@click.option("-o", "--open/--no-open", default=None, help="Open the page in a browser.")
@options.engineer_option
@options.why_option
@click.option("-q", "--quiet/--no-quiet", default=None, help="Do not show the session's log on the terminal.")
@options.log_level_option
@options.verbose_option
@options.adopt_option
@click.option(
    "--check/--no-check", default=None, help="Load RUNBOOK, report its warnings and errors, and exit."
)
@click.option("--strict", is_flag=True, help="With --check: lint as well.")
@click.option(
    "--ignore", multiple=True, metavar="RULE", help="With --strict: leave out a rule, or several with commas."
)
@click.option("--json", "as_json", is_flag=True, help="With --check: print JSON, for scripts.")
@click.option(
    "--changed",
    is_flag=True,
    help="With --check: take files as arguments, and check the runbooks they affect.",
)
@click.option(
    "--dump/--no-dump", default=None, help="Print the settings in force as a config file, and exit."
)
@click.option(
    "--run", "step", is_flag=False, flag_value="", metavar="[STEP]", help="Run one step at the terminal."
)
@options.env_option
@click.option(
    "--new", is_flag=False, flag_value="", metavar="[DIR]", help="Write a new runbook from a template."
)
@click.version_option(VERSION, "-v", "--version", message="runsheets %(version)s")
def command(
    runbook: str | None,
    config: str | None,
    adopt: bool,
    strict: bool,
    ignore: tuple[str, ...],
    as_json: bool,
    changed: bool,
    step: str | None,
    environment: str | None,
    new: str | None,
    **overrides: object,
) -> int:
    """Serve a runbook, or a directory of them, on a local page, and record all that is done there.

    With no RUNBOOK, serve the `dir` setting, or else a bundled example.
    """
    others = click.get_current_context().args
    if others and not changed:
        raise click.UsageError(f"Got unexpected extra argument{'s' * (len(others) > 1)} ({' '.join(others)})")
    settings = options.settings_from(config, **overrides)
    settings.require_chosen_bind()
    if step is not None and (new is not None or overrides["check"]):
        raise click.UsageError("--run cannot be combined with --new or --check")
    for flag, is_given in (("--strict", strict), ("--json", as_json), ("--changed", changed)):
        if is_given and not settings.check:
            also = ", or with `runsheets run RUNBOOK`" if flag == "--json" else ""
            raise click.UsageError(f"{flag} goes with --check{also}")
    if environment is not None and step is None:
        raise click.UsageError("--env goes with --run, or with `runsheets run RUNBOOK`; the page asks for it")
    if ignore and not strict:
        raise click.UsageError("--ignore goes with --check --strict")

    # Import each mode only when it is chosen: loading the web stack takes longer than running a step.
    if settings.dump:
        from dataclasses import replace

        shown = replace(settings, dir=options.locate(runbook, settings)) if runbook else settings
        click.echo(shown.as_file(), nl=False)
        return 0
    if new is not None:
        from runsheets.cli.new import new_runbook

        return new_runbook(new or runbook, settings)
    if step is not None:
        from runsheets.cli.step import run_step

        return run_step(step or None, runbook, settings, adopt=adopt, environment=environment)
    if settings.check:
        from runsheets.cli.changed import load_changed
        from runsheets.cli.check import Loaded, check, load_all

        def load() -> list[Loaded]:
            if changed:
                return load_changed([runbook, *others] if runbook else [], adopt=adopt)
            return load_all(options.locate(runbook, settings), adopt=adopt)

        rules = [rule.strip() for each in ignore for rule in each.split(",")]
        return check(load, adopt=adopt, strict=strict, ignore=rules, as_json=as_json)
    from runsheets.cli.serve import serve

    return serve(options.locate(runbook, settings), settings, adopt=adopt)
