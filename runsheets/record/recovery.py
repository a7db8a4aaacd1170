"""Closing the sessions and runs that a dead process left open."""

import contextlib
from datetime import datetime

from runsheets import clock
from runsheets.errors import RecordError
from runsheets.record import files, layout
from runsheets.record.entries import Closed, Measure
from runsheets.record.files import measure, read_json
from runsheets.record.journal import Journal, read_journal
from runsheets.record.run import RunRecord, is_cut_short
from runsheets.record.session import OpenSessions, SessionRecord
from runsheets.record.views import Views
from runsheets.record.writer import seal


def close_interrupted(sessions: OpenSessions) -> list[str]:
    """The ids of the sessions closed. One that cannot be closed now is left for a later start."""
    closed = []
    for found in sessions:
        if found.status != "running" or found.is_live():
            continue
        with contextlib.suppress(OSError, RecordError), files.locked(found.dir):
            # Read it again: it may have ended, or been closed by another start, since we looked.
            if (session := SessionRecord.load(found.dir)).status == "running":
                _close_session(session, files.Modes.under(sessions.root))
                closed.append(session.id)
    return sorted(closed)


def _close_session(session: SessionRecord, modes: files.Modes) -> None:
    runs = session.all_runs()
    times = [session.started_at, *(clock.parse(note["at"]) for note in session.notes)]
    times += [run.last_activity() for run in runs]
    with contextlib.suppress(OSError):
        times.append(datetime.fromtimestamp(session.log_path.stat().st_mtime).astimezone())
    ended = clock.parse(clock.stamp(max(times)))
    # Closing a run writes run.json from the journal, which would wipe out the sign of a cut.
    runs = [run for run in runs if not is_cut_short(run.dir)]
    for run in runs:
        _close_run(run, ended, modes)
    statuses = {(run.runbook, run.dir.name): run.status for run in runs}
    for listed in session.data["runs"]:
        if listed["status"] == "running":
            name = listed["runbook"], str(listed.get("dir")).rpartition("/")[2]
            listed["status"] = statuses.get(name, "interrupted")
    session.data.update(status="interrupted", ended_at=clock.stamp(ended))
    session.save(modes)
    (session.dir / layout.SESSION_LOCK).unlink(missing_ok=True)


def _close_run(run: RunRecord, ended: datetime, modes: files.Modes) -> None:
    with contextlib.closing(Views(run.state, modes)) as views:
        if run.status != "running":
            # It died between the closing entry and the renaming of the views.
            if read_json(run.dir / layout.RUN_JSON).get("status") == "running":
                views.save()
            return
        closing: Closed = {
            "at": clock.stamp(ended),
            "type": "interrupted",
            "status": "interrupted",
            "duration": clock.seconds_between(run.started_at, ended),
            "views": {},
        }
        if contents := read_journal(run.dir):
            seal(
                run.state, Journal(run.dir, contents), views, closing | {"outputs": _unfinished_outputs(run)}
            )
        else:
            run.state.apply(closing)
            views.save()


def _unfinished_outputs(run: RunRecord) -> dict[str, Measure]:
    """No `finished` entry vouches for these files, so the closing entry does."""
    outputs = {}
    for execution in run.execution_records():
        with contextlib.suppress(OSError):
            if not execution.ended:
                outputs[execution.id] = measure(execution.out_path)
    return outputs
