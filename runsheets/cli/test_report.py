"""The results of `runsheets test`: as a table, as JSON and as JUnit XML."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from runsheets import humanize
from runsheets.cli import output
from runsheets.cli.terminal import display
from runsheets.engine import RunbookTest, Session

NONE_RAN = "there were checks, and none of them ran"

_SHOWN_TARGETS = 3  # Of one check's failures.


def _counts(tests: Sequence[RunbookTest]) -> Counter[str]:
    return Counter(check.outcome for test in tests for check in test.checks)


def failure_of(tests: Sequence[RunbookTest]) -> str | None:
    if failed := [test.runbook for test in tests if test.outcome == "failed"]:
        return f"{humanize.count(len(failed), 'runbook')} failed: {humanize.some(failed)}"
    return NONE_RAN if _counts(tests).keys() == {"skipped"} else None


def print_table(tests: Sequence[RunbookTest], environment: str | None, failure: str | None) -> None:
    rows = [row for test in tests for row in _rows(test)]
    output.table(("RUNBOOK", "CHECK", "RESULT", "TOOK", "WHY"), rows)
    for test in tests:
        for check in test.checks:
            for execution in [each for each in check.executions if each.went_wrong][:_SHOWN_TARGETS]:
                if lines := display.differences(execution) or display.output_tail(execution):
                    output.say(f"\n{test.runbook}, {execution.label}:")
                    output.say("\n".join(lines))
    counts, where = _counts(tests), f" in {environment}" if environment else ""
    checks = ", ".join(f"{counts[each]:,} {each}" for each in ("passed", "failed", "skipped"))
    problems = humanize.count(sum(len(test.problems) for test in tests), "problem")
    output.say(f"\n{humanize.count(len(tests), 'runbook')}{where}. Checks: {checks}. Lint: {problems}.")
    click.echo(click.style(output.one_line(f"Failed: {failure}."), fg="red") if failure else "Passed.")


def _rows(test: RunbookTest) -> Iterator[tuple[str, ...]]:
    for problem in test.problems:
        yield test.runbook, "lint", "failed", "", problem
    if not test.problems:
        yield test.runbook, "lint", "passed", "", "" if test.checks else "it has no checks"
    for check in test.checks:
        took = humanize.span(check.seconds) if check.executions else ""
        yield test.runbook, check.block, check.outcome, took, check.detail


def print_json(tests: Sequence[RunbookTest], environment: str | None, failure: str | None) -> None:
    runbooks = [
        {
            "runbook": test.runbook,
            "result": test.outcome,
            "environment": test.run and test.run.environment,
            "run": test.run and f"{test.runbook}/{test.run.record.id}",
            "digest": test.run and test.run.digest,
            "lint": list(test.problems),
            "checks": [
                {
                    "block": check.block,
                    "result": check.outcome,
                    "detail": check.detail,
                    "duration": round(check.seconds, 3),
                    "targets": {each.target: each.result for each in check.executions if each.target},
                }
                for check in test.checks
            ],
        }
        for test in tests
    ]
    counts = {each: _counts(tests)[each] for each in ("passed", "failed", "skipped")}
    report = {"ok": not failure, "failure": failure, "environment": environment, "checks": counts}
    click.echo(json.dumps(report | {"runbooks": runbooks}, indent=2))


def write_junit(
    path: Path, tests: Sequence[RunbookTest], session: Session | None, failure: str | None
) -> None:
    from runsheets.cli.terminal.junit import Case, Report  # Most tests need no XML.

    report, tags = Report(session), {"passed": None, "failed": "failure", "skipped": "skipped"}
    for test in tests:
        lint = Case("lint", "failure" if test.problems else None, "; ".join(test.problems), 0, [])
        checks = (
            Case(each.block, tags[each.outcome], each.detail, each.seconds, list(each.executions))
            for each in test.checks
        )
        report.add_suite(test.runbook, [lint, *checks], test.run)
    if failure and not any(test.outcome == "failed" for test in tests):
        report.add_suite("runsheets", [], None, [failure])
    report.save(path)
