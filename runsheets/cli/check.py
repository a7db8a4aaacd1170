"""`runsheets --check`: load a runbook or library, and say what is wrong with it."""

from pathlib import Path

import click

from runsheets.cli.output import complain, one_line, warn
from runsheets.runbook import Library, Runbook, lint_runbook, load_path, report_lines


def check(path: Path, *, adopt: bool, strict: bool) -> int:
    loaded = load_path(path, adopt=adopt)
    if isinstance(loaded, Library):
        runbooks, problems = [], 0
        for entry in loaded.entries:
            if entry.runbook:
                runbooks.append(entry.runbook)
                problems += _report(entry.runbook, named=True, strict=strict)
            else:
                complain(f"error: {entry.slug}: {entry.error}")
                problems += 1
    else:
        runbooks, problems = [loaded], _report(loaded, named=False, strict=strict)
    if adopt:
        click.echo("\n".join(["", *report_lines(runbooks)]))
    return 1 if problems else 0


def _report(runbook: Runbook, *, named: bool, strict: bool) -> int:
    """Print the runbook's problems, and return how many there are."""
    name = f"{runbook.title} [{runbook.slug}]" if named else runbook.title
    click.echo(one_line(f"{name}: {len(runbook.steps)} steps, {len(runbook.warnings)} warnings"))
    for warning in runbook.warnings:
        warn(f"{runbook.slug}: {warning}" if named else warning)
    findings = lint_runbook(runbook) if strict else []
    for finding in findings:
        complain(f"lint: {finding}")
    return len(runbook.warnings) + len(findings)
