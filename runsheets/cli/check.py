"""`runsheets --check`: load a runbook or library, and say what is wrong with it."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from runsheets.cli import annotations
from runsheets.cli.output import complain, one_line
from runsheets.cli.problems import Problem, from_error, from_warning
from runsheets.errors import RunbookError
from runsheets.runbook import RULES, Finding, Library, Runbook, load_path


class Loaded(NamedTuple):
    slug: str | None  # None when it is not in a library, and so needs no name.
    path: Path
    runbook: Runbook | None
    error: str | None = None


def load_all(path: Path, *, adopt: bool) -> list[Loaded]:
    try:
        loaded = load_path(path, adopt=adopt)
    except RunbookError as error:
        return [Loaded(None, path, None, str(error))]
    return entries_of(loaded) if isinstance(loaded, Library) else [Loaded(None, path, loaded)]


def entries_of(library: Library) -> list[Loaded]:
    return [Loaded(each.slug, each.path, each.runbook, each.error) for each in library.entries]


def check(
    load: Callable[[], list[Loaded]], *, adopt: bool, strict: bool, ignore: Collection[str], as_json: bool
) -> int:
    if unknown := [rule for rule in ignore if rule not in RULES]:
        raise click.UsageError(f"--ignore: there is no rule {unknown[0]}; there are {', '.join(RULES)}")
    try:
        entries = load()
    except RunbookError as error:
        entries = [Loaded(None, Path(), None, str(error))]
    problems = _problems(entries, strict=strict, ignore=ignore)
    if as_json:
        click.echo(json.dumps(_document(entries, problems), indent=2))
    else:
        _print(entries, problems, adopt=adopt)
    return 1 if any(problems) else 0


def _problems(entries: Sequence[Loaded], *, strict: bool, ignore: Collection[str]) -> list[list[Problem]]:
    """Those of each entry. A finding in a file that several include is given to the first."""
    linted: Iterator[list[Finding]] = iter(())
    if strict:
        from runsheets.runbook import lint_runbooks  # Slow to import.

        linted = iter(lint_runbooks([each.runbook for each in entries if each.runbook]))
    problems, seen = [], set()
    for entry in entries:
        if not entry.runbook:
            problems.append([from_error(str(entry.error), entry.path)])
            continue
        findings = [each for each in next(linted, []) if each.rule not in ignore and each not in seen]
        seen.update(findings)
        problems.append(
            [from_warning(warning, entry.runbook) for warning in entry.runbook.warnings]
            + [Problem("lint", each.rule, each.text, each.path, each.line) for each in findings]
        )
    return problems


def _document(entries: Sequence[Loaded], problems: Sequence[Sequence[Problem]]) -> dict[str, object]:
    runbooks, listed = [], []
    for (slug, path, runbook, _), own in zip(entries, problems, strict=True):
        if runbook:
            slug = runbook.slug
            runbooks.append(
                {"slug": slug, "title": runbook.title, "path": str(path), "steps": len(runbook.steps)}
            )
        listed += [
            {
                "runbook": slug,
                "file": each.file and str(each.file),
                "line": each.line,
                "severity": each.severity,
                "rule": each.rule,
                "message": each.message,
            }
            for each in own
        ]
    return {"ok": not listed, "runbooks": runbooks, "problems": listed}


def _print(entries: Sequence[Loaded], problems: Sequence[Sequence[Problem]], *, adopt: bool) -> None:
    on_github = os.environ.get("GITHUB_ACTIONS") == "true"

    def plain(text: str) -> str:
        return annotations.as_plain_text(text) if on_github else text

    for (slug, _, runbook, _), own in zip(entries, problems, strict=True):
        if runbook:
            name = f"{runbook.title} [{slug}]" if slug else runbook.title
            click.echo(
                plain(one_line(f"{name}: {len(runbook.steps)} steps, {len(runbook.warnings)} warnings"))
            )
        for problem in own:
            complain(plain(_sentence(problem, slug)))
            if on_github:
                click.echo(annotations.error(problem.message, problem.rule, problem.file, problem.line))
    runbooks = [each.runbook for each in entries if each.runbook]
    if adopt and (runbooks or any(each.slug for each in entries)):
        from runsheets.runbook import report_lines

        click.echo("\n".join(["", *map(plain, report_lines(runbooks))]))


def _sentence(problem: Problem, slug: str | None) -> str:
    if problem.severity == "lint":
        return f"lint: {problem.file}:{problem.line}: {problem.message} [{problem.rule}]"
    if slug:
        return f"{problem.severity}: {slug}: {problem.message}"
    return problem.message if problem.severity == "error" else f"warning: {problem.message}"
