"""`runsheets undo`: put back the files that a run changed."""

import shlex

import click

from runsheets import humanize
from runsheets.cli import options, output
from runsheets.cli.output import one_line
from runsheets.engine import likely_engineer
from runsheets.undo import FileUndo, Undo, describe_outside

_EPILOG = options.example(
    "undo latest", "undo latest --all", "undo latest /etc/app.conf --diff", "undo db/failover --step rotate"
)
_PLANNED = {"restored": "restore", "removed": "remove", "unchanged": "unchanged", "left alone": "leave alone"}


@click.command(epilog=_EPILOG)
@click.argument("run")
@click.argument("path", required=False, type=click.Path(readable=False))
@click.option("--all", "every", is_flag=True, help="Also the files that no step names under `backup:`.")
@click.option("--step", metavar="STEP", help="Only that step's files, as they were before it first ran.")
@click.option("--force", is_flag=True, help="Put back even a file changed since, or one it keeps no copy of.")
@click.option("--diff", is_flag=True, help="Show the lines that would change. They are not redacted.")
@options.yes_option
@options.engineer_option
@options.why_option
@options.records_options
def command(
    run: str,
    path: str | None,
    every: bool,
    step: str | None,
    force: bool,
    diff: bool,
    yes: bool,
    **overrides: str,
) -> int:
    """Put back the files that RUN's steps named under `backup:`, or just PATH.

    With PATH or --all, it also puts back files that shell blocks wrote through `>`, `tee`, `cp` and `mv`. It
    shows what it will do and asks first, and is logged in a session of its own. RUN is as for `runsheets
    history`. Exits 1 if a file that may need putting back was not put back.
    """
    if path is not None and every:
        raise click.UsageError("give PATH or --all, not both")
    settings = options.settings(**overrides)
    undo = Undo(settings.runs_dir, run, path, step=step, force=force, all=every)
    acting = sum(file.acts for file in undo.files)
    output.say(f"Undo {one_line(undo.run)}")
    for file in undo.files:
        _print_file(_PLANNED[file.action] if acting else file.action, file, is_plan=True)
        output.changes(file.changes() if diff else ())
    _print_not_covered(undo, step)
    if undo.resumed:
        output.say(
            f"This run resumed {one_line(undo.resumed)}. What was done there is undone by naming that run."
        )
    if any(file.forceable and not file.acts for file in undo.files):
        output.say(
            "--force puts back a file that has been changed since, and keeps a copy of what it replaces."
            " Where a file may be the only copy, --force can destroy it."
        )
    if copies := sum(file.acts and file.keeps_replaced for file in undo.files):
        output.say(f"Undo first keeps a copy of {humanize.count(copies, 'file')}, and then says where.")
    if not acting:
        output.say("Nothing was changed.")
        return int(not undo.files or any(file.incomplete for file in undo.files))
    if not options.confirm(f"Change {humanize.count(acting, 'file')}?", yes):
        return 1
    results = undo.apply(engineer=settings.engineer or likely_engineer() or "unknown", why=settings.why)
    output.say("\nResult")
    for file in results:
        _print_file(file.action, file, is_plan=False)
    output.say(f"Logged in session {undo.session_id}")
    return int(any(file.incomplete for file in results))


def _print_not_covered(undo: Undo, step: str | None) -> None:
    if undo.others:
        output.say(f"Not put back, as no step names {'them' if undo.others[1:] else 'it'} under `backup:`")
        for path in undo.others:
            output.say(f"  {one_line(str(path))}")
        command = shlex.join(["runsheets", "undo", undo.run, *(["--step", step] if step else ())])
        output.say(f"To put those back too: {one_line(command)} --all, or a PATH in place of --all")
    if undo.outside:
        output.say(one_line(f"Note: {describe_outside(undo.outside)}"))


def _print_file(action: str, file: FileUndo, *, is_plan: bool) -> None:
    text = file.reason if is_plan and file.acts else file.answer
    colour = "yellow" if file.incomplete else "green" if file.acts else None
    click.echo(f"  {click.style(f'{action:11}', fg=colour)}  {one_line(f'{file.path}: {text}')}")
