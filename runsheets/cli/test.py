"""`runsheets test PATH`: lint each runbook and run its checks, to find rot before an incident does."""

import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click

from runsheets.cli import options, output
from runsheets.cli.test_report import failure_of, print_json, print_table, write_junit
from runsheets.config import Settings
from runsheets.engine import (
    STOPPED,
    RunbookTest,
    Session,
    likely_engineer,
    problems_of,
    start_session,
    untested,
)
from runsheets.errors import RunbookError, RunError
from runsheets.runbook import Finding, Library, Runbook, lint_runbooks, load_path
from runsheets.signals import Interrupted, Signals, own_signals

_EPILOG = options.example(
    "test ops/runbooks", "test ops/runbooks --env staging --tag db -j 4 --junit out.xml"
)


@click.command(epilog=_EPILOG)
@click.argument("path", type=click.Path(readable=False))
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only runbooks with this tag. Repeatable.")
@options.env_option
@click.option("--junit", type=click.Path(readable=False), metavar="FILE", help="Write a JUnit XML report.")
@output.json_option
@click.option(
    "-j", "--jobs", type=click.IntRange(1, 64), default=1, metavar="N", help="Test N runbooks at a time [1]."
)
@options.engineer_option
@options.why_option
@options.runs_dir_option
@options.config_option
def command(
    path: str,
    tags: tuple[str, ...],
    environment: str | None,
    junit: str | None,
    as_json: bool,
    jobs: int,
    config: str | None,
    **given: Any,
) -> int:
    """Lint every runbook under PATH, run its checks, and record each as a test.

    The checks are the plain `run` blocks of verify steps and of `verify`. Nothing destructive or interactive
    runs, and nothing is asked. Exits 1 if anything failed, or if there were checks and none ran.
    """
    settings = options.settings_from(config, **given)
    if junit:  # The file is tried early, and a test that is killed leaves no old success in it.
        write_junit(Path(junit), [], None, "the test did not get to its end")
    loaded = load_path(options.locate(path, settings))
    runbooks, tests = _choose(loaded, tags, environment)
    with own_signals() as signals:
        session = _start(settings, loaded)
        how = "error"
        with ThreadPoolExecutor(jobs) as pool:
            try:
                pairs = zip(runbooks, lint_runbooks(runbooks), strict=True)
                tests += _wait([pool.submit(_test, session, *each, environment) for each in pairs], signals)
                how = "finished"
            except Interrupted as interrupted:
                how = STOPPED
                output.complain(f"stopped by {interrupted}; the test did not get to its end")
                return interrupted.status
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                session.end(how)
    tests.sort(key=lambda test: test.runbook)
    failure = failure_of(tests) or session.seal_error
    (print_json if as_json else print_table)(tests, environment, failure)
    if junit:
        write_junit(Path(junit), tests, session, failure)
    return 1 if failure else 0


def _choose(
    loaded: Runbook | Library, tags: Sequence[str], environment: str | None
) -> tuple[list[Runbook], list[RunbookTest]]:
    """The runbooks to test, and a failure for each that does not load, since its tags cannot be known."""
    entries = loaded.entries if isinstance(loaded, Library) else []
    runbooks = [each.runbook for each in entries if each.runbook] if isinstance(loaded, Library) else [loaded]
    broken = [RunbookTest(each.slug, [str(each.error)]) for each in entries if not each.runbook]
    # A mistyped name would test nothing, and pass every night.
    if unknown := [tag for tag in tags if not any(tag in each.tags for each in runbooks)]:
        known = ", ".join(sorted({tag for each in runbooks for tag in each.tags})) or "none"
        raise RunbookError(f"no runbook has the tag {unknown[0]}; the tags are: {known}")
    known = ", ".join(sorted({name for each in runbooks for name in each.environments})) or "none"
    if environment and not broken and not any(environment in each.environments for each in runbooks):
        raise RunbookError(f"no runbook has the environment {environment}; the environments are: {known}")
    return [each for each in runbooks if not tags or not set(tags).isdisjoint(each.tags)], broken


def _start(settings: Settings, loaded: Runbook | Library) -> Session:
    engineer, why = settings.engineer or likely_engineer(), settings.why or "runsheets test"
    return start_session(settings, engineer or "runsheets", why, loaded, "cli")


def _test(session: Session, runbook: Runbook, findings: list[Finding], name: str | None) -> RunbookTest:
    problems = problems_of(runbook, findings)
    if runbook.environments and name not in runbook.environments:
        has = ", ".join(runbook.environments)
        reason = f"it has no environment {name}, only {has}" if name else f"it needs --env, one of {has}"
        return untested(runbook, problems, reason)
    try:
        return session.test(runbook, environment=name if runbook.environments else None, findings=findings)
    except (RunError, RunbookError) as error:
        return untested(runbook, [*problems, session.redact(str(error))], "the test could not be run")


def _wait(futures: list[Future[RunbookTest]], signals: Signals) -> list[RunbookTest]:
    """Say how far it has got on standard error, so that standard output is the table alone."""
    for future in futures:
        future.add_done_callback(signals.wake)
    tests, waiting = list[RunbookTest](), list(futures)
    with signals.unsuspended():
        while waiting:
            if not (done := [future for future in waiting if future.done()]):
                signals.wait()
            for future in done:
                waiting.remove(future)
                tests.append(test := future.result())
                if sys.stderr:
                    output.notice(f"[{len(tests)}/{len(futures)}] {test.runbook}: {test.outcome}")
    return tests
