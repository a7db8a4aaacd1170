"""`Undo`: what putting a run's files back would do, and doing it on record."""

import os
from dataclasses import replace
from pathlib import Path

from runsheets import config, humanize
from runsheets.engine.session import Session
from runsheets.errors import RecordError, RunError, cause
from runsheets.history.lookup import Named, locate
from runsheets.history.stored import StoredRun
from runsheets.record import backups, files, layout
from runsheets.record.run import RunRecord
from runsheets.record.session import host_name
from runsheets.runbook import step_name
from runsheets.undo import restore
from runsheets.undo.file_history import sightings, story
from runsheets.undo.restore import FileUndo


class Undo:
    """Making one changes nothing: `files` is the preview."""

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
        resumes = stored.opening.get("resumes")
        self.resumed = resumes and f"{stored.record.runbook}/{resumes}"  # That run has its own copies.
        _require_undoable(stored)
        seen = sightings(stored.entries)
        slug = None if step is None else _find_step(stored, step)
        stories = {name: told for name in seen if (told := story(seen[name], slug))}
        if path is not None:
            wanted = _find_path(list(stories), path)
            stories = {name: told for name, told in stories.items() if name == wanted}
        self.files = [
            restore.decide(Path(name), told, stored.record.dir, self.root, force)
            for name, told in stories.items()
        ]
        if path is not None and not stories:
            self.files = [FileUndo(Path(wanted), "unchanged", restore.NO_COPY, short=True)]
        elif not stories:
            scope = f"step {slug} of {self.run}" if slug else self.run
            hint = (
                f"it resumed {self.resumed}, so try that" if resumes else "a step's `backup:` names the files"
            )
            raise RecordError(f"nothing to undo: {restore.NO_COPY} by {scope}; {hint}")

    def apply(self, *, engineer: str, why: str | None = None) -> list[FileUndo]:
        """What became of each file. One that fails does not stop the others."""
        if not any(file.acts for file in self.files):
            return self.files
        with Session(engineer=engineer, why=why or f"undo {self.run}", runs_root=self.root) as session:
            self.session_id = session.id
            results = []
            for file in self.files:
                results.append(result := self._carry_out(file, session) if file.acts else file)
                told = session.redact(f"{result.action} {result.path}: {result.reason}")
                session.log.write("warn" if result.short else "info", ["undo", self.run], told)
        return results

    def _carry_out(self, file: FileUndo, session: Session) -> FileUndo:
        if restore.has_moved_on(file):
            return file.refused("it changed after the preview")
        try:
            # Synced before the change, so that a kill cannot leave a file put back off the record.
            session.note(f"undo {self.run}: {file.path} is to be {file.action}")
            if file.forceable and file.now and file.now.sha256:
                kept = backups.save(file.path, session.dir, files.Modes.under(self.root))["sha256"]
                where = session.dir / layout.BACKUPS / str(kept)
                file = replace(file, reason=f"{file.reason}; what was there is kept as {where}")
            restore.put_back(file)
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
    found = [wanted] if wanted in slugs else [slug for slug in slugs if step_name(slug) == wanted]
    if len(found) != 1:
        problem = "more than one step is" if found else "no step is"
        raise RecordError(
            f"{problem} named {wanted} in {run.name}; there are {humanize.some(found or slugs) or 'none'}"
        )
    return found[0]


def _find_path(known: list[str], path: str | os.PathLike[str]) -> str:
    """A path from here, or else the end of a backed-up one, as the runbook will have spelt it."""
    given = config.absolute(path)
    spellings = (os.path.join(os.path.realpath(given.parent), given.name), os.path.realpath(given))
    if exact := [each for each in spellings if each in known]:
        return exact[0]
    endings = (
        [] if os.path.lexists(given) else [each for each in known if each.endswith(f"/{os.fspath(path)}")]
    )
    if len(endings) > 1:
        raise RecordError(f"{os.fspath(path)} could be any of {humanize.some(endings)}")
    return endings[0] if endings else str(given)
