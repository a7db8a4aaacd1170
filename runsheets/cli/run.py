"""`runsheets run RUNBOOK`: walk through a runbook at the terminal or in CI, or resume it."""

import functools
from pathlib import Path
from typing import Any

import click

from runsheets import runbook as runbooks
from runsheets.cli import options
from runsheets.cli.completion import step_names
from runsheets.cli.terminal.run_command import Request, run_at_terminal
from runsheets.config import Settings, absolute
from runsheets.humanize import seconds_in

_EPILOG = """\b
Exit status: 0; the failing block's own; 124 for a timeout;
1 for a mismatch or a refusal; 130 for Ctrl-C.

\b
Examples:
  runsheets run ops/disk-triage.md -e on-call -w "INC-204: disk alert"
  runsheets run ops/disk-triage.md --resume
  runsheets run ops/purge --env staging --dry-run
  runsheets run ops/purge -e ci -w nightly --input DAYS=30 --junit out.xml
"""


_NEED_A_RUNBOOK = (
    "resume",
    "steps",
    "start",
    "skips",
    "preconfirmed",
    "limit",
    "dry_run",
    "junit",
    "as_json",
)


def _pairs(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if not all(each.partition("=")[0] and "=" in each for each in given):
        raise click.UsageError("--input takes NAME=VALUE")  # Without repeating what may be a secret.
    return {name: value for name, _, value in (each.partition("=") for each in given)}


def _period(context: click.Context, parameter: click.Parameter, given: str | None) -> float | None:
    if given is not None and not seconds_in(given):
        raise click.UsageError("--wait-for-approval takes a time such as 90s, 30m or 2h")
    return seconds_in(given) if given else None


def _reason(context: click.Context, parameter: click.Parameter, given: str | None) -> str | None:
    if given is not None and (not given.strip() or given.startswith("--")):
        raise click.UsageError("--override-approval takes a reason, for the record")
    return given


_OPTIONS = (
    options.engineer_option,
    options.why_option,
    options.env_option,
    click.option("-y", "--yes", is_flag=True, help="Do not wait for Enter before each step."),
    click.option(
        "--step",
        "steps",
        multiple=True,
        metavar="STEP",
        shell_complete=step_names,
        help="Run only STEP. Repeatable.",
    ),
    click.option("--from", "start", metavar="STEP", shell_complete=step_names, help="Start at STEP."),
    click.option(
        "--skip",
        "skips",
        multiple=True,
        metavar="STEP",
        shell_complete=step_names,
        help="Skip STEP, on the record. Repeatable.",
    ),
    click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_pairs,
        help="Give an input or a placeholder. A secret comes from the environment. Repeatable.",
    ),
    click.option(
        "--confirm",
        "preconfirmed",
        multiple=True,
        metavar="BLOCK-ID@DIGEST",
        help="Run one destructive block without typing its code; --dry-run prints the value. Repeatable.",
    ),
    click.option(
        "--limit", multiple=True, metavar="NAMES", help="Take only these targets, such as web[01-02]."
    ),
    click.option(
        "--targets",
        "changed_targets",
        type=click.Choice(["recorded", "current"]),
        help="On a resume or rollback: which list to go by, if a set of targets has changed.",
    ),
    click.option(
        "--rollback-on-failure", is_flag=True, help="If a step fails, run the rollback without asking."
    ),
    click.option(
        "--wait-for-approval",
        metavar="TIME",
        callback=_period,
        help="Without a terminal: wait this long, such as 30m, at a step that needs approval.",
    ),
    click.option(
        "--override-approval",
        metavar="REASON",
        callback=_reason,
        help="In an emergency, run steps that need approval with none. The verdict says so.",
    ),
    options.key_option,
    click.option("--dry-run", is_flag=True, help="Print the plan. Run nothing and record nothing."),
    click.option(
        "--junit", type=click.Path(readable=False), metavar="FILE", help="Write a JUnit XML report."
    ),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON event a line, and ask nothing."),
    options.adopt_option,
    click.option("--no-review", is_flag=True, help="With --adopt: run the blocks without asking about each."),
    click.option("-q", "--quiet", is_flag=True, help="Show only the last lines of a block that fails."),
    options.runs_dir_option,
    options.config_option,
    options.log_level_option,
    options.verbose_option,
)


def run_options(function: options.F) -> options.F:
    """Those that `resume` and `rollback` take too."""
    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), function)


def read_options(given: dict[str, Any]) -> tuple[Request, Settings]:
    request = Request(
        **{name: given.pop(name) for name in Request._fields if name in given}, where=_where(given)
    )
    return request, options.settings_from(given.pop("config"), **given)


def _where(given: dict[str, Any]) -> list[str]:
    """The options with which another command, in any directory, finds the same records."""
    named = (("--runs-dir", given["runs_dir"]), ("--config", given["config"]))
    return [word for option, path in named if path for word in (option, str(absolute(path)))]


@click.command(epilog=_EPILOG)
@click.argument("runbook", required=False, type=click.Path(readable=False))
@click.option("--blank", is_flag=True, help="Start a run with no runbook, and type its commands.")
@click.option("--resume", is_flag=True, help="Continue the last run, if it did not finish.")
@run_options
def command(runbook: str | None, blank: bool, adopt: bool, **given: Any) -> int:
    """Run the preamble, the numbered steps and then `verify`, and record it all.

    At a terminal it waits before each step, asks for what it lacks, and lets you retry, skip or roll back.
    Without one it never waits: it refuses to start if anything would need a person, and stops at the first
    failure. STEP is a step's slug, with or without its number.
    """
    if given["no_review"] and not adopt:
        raise click.UsageError("--no-review goes with --adopt")
    if not (runbook or blank):
        raise click.UsageError("Missing argument 'RUNBOOK'. For a run that has none, give --blank.")
    if blank and (runbook or adopt or any(given[name] for name in _NEED_A_RUNBOOK)):
        raise click.UsageError(
            "--blank goes with no runbook, and with no option that is about steps or reports"
        )
    request, settings = read_options(given)
    if blank:
        return run_at_terminal(lambda: runbooks.blank_runbook(Path.cwd(), request.inputs), request, settings)
    return run_at_terminal(lambda: options.load_one(runbook, settings, adopt=adopt), request, settings)
