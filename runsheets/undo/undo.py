"""`Undo`: previews the restoring of a run's files, then does it in a logged session."""

import os
from dataclasses import replace
from pathlib import Path

from runsheets import config, humanize, limits
from runsheets.engine import Session
from runsheets.errors import RecordError, RunError, cause
from runsheets.history.lookup import Named, locate
from runsheets.history.stored import StoredRun
from runsheets.record import backups, files, layout
from runsheets.record.run import RunRecord
from runsheets.record.session import host_name
from runsheets.runbook import slugs_named
from runsheets.undo import restore
from runsheets.undo.file_history import history_of, snapshots_by_path
from runsheets.undo.restore import FileUndo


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
    ) -> None:
        self.root = config.absolute(root or config.runs_dir())
        self.session_id: str | None = None  # The session that `apply` logged in.
        stored = StoredRun(RunRecord.load(locate(self.root, run)))
        self.run = stored.name
        resumes = stored.record.resumes
        self.resumed = resumes and "/".join(resumes)  # That run has its own backups.
        _require_undoable(stored)
        steps = {execution.id: each.slug for each in stored.steps for execution in each.executions}
        snapshots = snapshots_by_path(stored.entries, steps)
        slug = None if step is None else _find_step(stored, step)
        histories = {name: history for name in snapshots if (history := history_of(snapshots[name], slug))}
        if path is not None:
            selected = _find_path(list(histories), path)
            histories = {name: history for name, history in histories.items() if name == selected}
        self.files = [
            restore.decide(Path(name), history, stored.record.dir, self.root, force)
            for name, history in histories.items()
        ]
        if path is not None and not histories:
            self.files = [FileUndo(Path(selected), "unchanged", restore.NO_COPY, incomplete=True)]
        elif not histories:
            scope = f"step {slug} of {self.run}" if slug else self.run
            hint = (
                f"it resumed {self.resumed}, so try that" if resumes else "a step's `backup:` names the files"
            )
            raise RecordError(f"nothing to undo: {restore.NO_COPY} by {scope}; {hint}")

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
            results = []
            for file in self.files:
                results.append(result := self._undo_file(file, session) if file.acts else file)
                message = session.redact(f"{result.action} {result.path}: {result.reason}")
                session.log.write("warn" if result.incomplete else "info", ["undo", self.run], message)
        return results

    def _undo_file(self, file: FileUndo, session: Session) -> FileUndo:
        if restore.changed_since_preview(file):
            return file.refused("it changed after the preview")
        try:
            # The note is synced first, so that a kill cannot leave a change unrecorded.
            session.note(f"undo {self.run}: {file.path} is to be {file.action}")
            if file.forceable and file.now and file.now.sha256:
                kept = backups.save(file.path, session.dir, files.Modes.under(self.root))["sha256"]
                copy = session.dir / layout.BACKUPS / str(kept)
                file = replace(file, reason=f"{file.reason}; what was there is kept as {copy}")
            restore.apply(file)
        except (OSError, RunError) as error:
            return file.refused(cause(error) if isinstance(error, OSError) else str(error))
        return file


def _require_undoable(run: StoredRun) -> None:
    if run.status == "running":
        raise RecordError(f"{run.name} cannot be undone while its session is live; end that first")
    if run.journal and run.journal.broken_at:
        raise RecordError(
            f"{run.name} cannot be undone: its journal was altered at line {run.journal.broken_at}"
        )
    if run.opening and (host := run.opening.get("host")) != host_name():
        raise RecordError(f"{run.name} ran on {host}, and can be undone only there; this is {host_name()}")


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
    """Match `path` from the working directory, or else as the end of a backed-up path."""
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
