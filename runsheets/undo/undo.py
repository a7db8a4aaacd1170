"""`Undo`: previews the restoring of a run's files, then does it in a logged session."""

import os
from dataclasses import replace
from pathlib import Path

from runsheets import config, humanize, limits
from runsheets.engine import Session
from runsheets.errors import RecordError, RunError, cause
from runsheets.history.lookup import Named, locate
from runsheets.history.stored import StoredRun
from runsheets.record import backups, files
from runsheets.record.run import RunRecord
from runsheets.record.session import host_name
from runsheets.runbook import slugs_named
from runsheets.undo import restore, sources
from runsheets.undo.restore import FileUndo
from runsheets.undo.run_files import RunFiles


class Undo:
    """`files` is the preview. Nothing changes until `apply`."""

    def __init__(
        self,
        root: str | os.PathLike[str] | None,
        run: Named,
        path: str | os.PathLike[str] | None = None,
        *,
        step: str | None = None,
        force: bool = False,
        all: bool = False,
    ) -> None:
        """With neither `path` nor `all`, it keeps to declared files, and `others` has the rest."""
        self.root = config.absolute(root or config.runs_dir())
        self.session_id: str | None = None  # The session that `apply` logged in.
        stored = StoredRun(RunRecord.load(locate(self.root, run)))
        self.run = stored.name
        self.resumed = stored.resumes  # That run has its own backups.
        if reason := refusal(stored):
            raise RecordError(reason)
        slug = None if step is None else _find_step(stored, step)
        self._saved = saved = RunFiles(stored, slug)
        self.changed, self.outside = saved.changed, saved.outside
        self.others: list[Path] = []
        if path is not None or all:
            changed = {each.path for each in saved.changed} | saved.declared.keys()
            histories = {name: history for name, history in saved.every.items() if name in changed}
        else:
            histories = saved.declared
            self.others = [Path(each.path) for each in saved.changed if not each.declared]
        if path is not None:
            selected = _find_path(list(histories), path)
            histories = {name: history for name, history in histories.items() if name == selected}
        decided = [
            restore.decide(Path(name), history, saved, self.root, force)
            for name, history in histories.items()
        ]
        kept = (restore.keeping_contents(file, saved.dir, force) for file in decided)
        restored = {str(file.path) for file in kept if file.action == "restored"}
        # The guard speaks first, so that force is not offered for what it would not change.
        guarded = (sources.guard(file, saved, restored) for file in decided)
        self.files = [restore.keeping_contents(file, saved.dir, force) for file in guarded]
        if path is not None and not histories:
            self.files = [restore.not_written(Path(selected))]
        elif not (histories or self.others):
            scope = f"step {slug} of {self.run}" if slug else self.run
            hints = [f"it resumed {self.resumed}, so try that"] if self.resumed else []
            hints += [describe_outside(self.outside)] if self.outside else []
            hint = "; ".join(hints) or "a step's `backup:` names the files to keep whatever writes them"
            raise RecordError(f"nothing to undo: no copy was kept by {scope}; {hint}")

    def apply(self, *, engineer: str, why: str | None = None) -> list[FileUndo]:
        """Return the result for each file. A file that fails does not stop the others."""
        if not any(file.acts for file in self.files):
            return self.files
        why = why or f"undo {self.run}"
        # It runs no block, so it has no need to read the settings.
        with Session(
            engineer=engineer, why=why, runs_root=self.root, max_output=limits.OUTPUT, fanout=1
        ) as session:
            self.session_id = session.id
            results = {}
            # Removals come last, since one may have to wait for a moved file to be back.
            for file in sorted(self.files, key=lambda each: each.action == "removed"):
                results[file.path] = result = self._undo_file(file, session) if file.acts else file
                message = session.redact(f"{result.action} {result.path}: {result.reason}")
                session.log.write("warn" if result.incomplete else "info", ["undo", self.run], message)
        return [results[file.path] for file in self.files]

    def _undo_file(self, file: FileUndo, session: Session) -> FileUndo:
        if restore.changed_since_preview(file, self._saved.key):
            return file.refused("it changed after the preview")
        if file.action == "removed" and not (again := sources.guard(file, self._saved, ())).acts:
            return again
        try:
            # The note is synced first, so that a kill cannot leave a change unrecorded.
            session.note(f"undo {self.run}: {file.path} is to be {file.action}")
            if file.keeps_replaced and file.now and file.now.id and file.now.mode is not None:
                copy = backups.keep(file.path, session.dir, files.Modes.under(self.root))
                file = replace(file, reason=f"{file.reason}; what was there is kept as {copy}")
            restore.apply(file)
        except (OSError, RunError) as error:
            return file.refused(cause(error) if isinstance(error, OSError) else str(error))
        return file


def describe_outside(outside: list[str]) -> str:
    return f"undo does not cover files that were written by: {humanize.some(outside)}"


def refusal(run: StoredRun) -> str | None:
    """Why nothing of this run can be undone here and now."""
    if run.status == "running":
        return f"{run.name} cannot be undone while it is open and its session is live; finish it first"
    if run.journal and run.journal.broken_at:
        return f"{run.name} cannot be undone: its journal was altered at line {run.journal.broken_at}"
    if run.opening and (host := run.opening.get("host")) != host_name():
        return f"{run.name} ran on {host}, and can be undone only there; this is {host_name()}"
    return None


def _find_step(run: StoredRun, wanted: str) -> str:
    slugs = [step.slug for step in run.steps]
    found = slugs_named(wanted, slugs)
    if not found:  # It may be what the step was called when it ran.
        found = [s.slug for s in run.steps if slugs_named(wanted, {each.step for each in s.executions})]
    if len(found) != 1:
        problem = "more than one step is" if found else "no step is"
        raise RecordError(
            f"{problem} named {wanted} in {run.name}; there are {humanize.some(found or slugs) or 'none'}"
        )
    return found[0]


def _find_path(known: list[str], path: str | os.PathLike[str]) -> str:
    """Match `path` from the working directory, or else as the end of a saved path."""
    given = config.absolute(path)
    resolved = (os.path.join(os.path.realpath(given.parent), given.name), os.path.realpath(given))
    if exact := [each for each in resolved if each in known]:
        return exact[0]
    endings = (
        [] if os.path.lexists(given) else [each for each in known if each.endswith(f"/{os.fspath(path)}")]
    )
    if len(endings) > 1:
        raise RecordError(f"{os.fspath(path)} could be any of {humanize.some(endings)}")
    return endings[0] if endings else str(given)
