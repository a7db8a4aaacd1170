"""What a run's journal says of the files that it wrote: those that its steps declare, and the others."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from runsheets.history.stored import StoredRun
from runsheets.record.backups import Key
from runsheets.record.entries import Transfer, Writes
from runsheets.undo.file_history import FileHistory, history_of, snapshots_by_path


class ChangedFile(NamedTuple):
    path: str
    change: str  # In words.
    declared: bool
    not_kept: str | None  # Why it cannot come back.


class RunFiles:
    """With `step`, only what that step wrote. No saved contents are read here."""

    def __init__(self, run: StoredRun, step: str | None = None) -> None:
        self._run, self._step, self.dir = run, step, run.record.dir
        self._steps = {execution.id: each.slug for each in run.steps for execution in each.executions}
        self.transfers: dict[str, list[Transfer]] = defaultdict(list)  # By destination.
        # The block that first saved each file, or None if nothing had run before it.
        self.saved_late: dict[str, str | None] = {}
        outside: dict[str, None] = {}
        executions = (
            each
            for each in run.entries
            if each["type"] == "execute" and step in (None, self._steps.get(each["execution"], each["step"]))
        )
        for index, entry in enumerate(executions):
            writes = entry.get("writes", Writes(files=[], transfers=[], outside=[]))
            outside |= dict.fromkeys(writes["outside"])
            for transfer in writes["transfers"]:
                self.transfers[transfer["path"]].append(transfer)
            for file in (*entry.get("before", ()), *writes["files"]):
                self.saved_late.setdefault(file["path"], entry["block"] if index else None)
        self.outside = list(outside)

    @cached_property
    def key(self) -> Key | str:
        """Or why it cannot be had."""
        try:
            return Key.read(self.dir)
        except FileNotFoundError:
            return "the run's backups are missing"
        except PermissionError:
            return "only the account that made the run can read its backups"
        except OSError as error:
            return f"the run's backups cannot be read: {error.strerror}"

    @cached_property
    def declared(self) -> dict[str, FileHistory]:
        """As if nothing else had been saved."""
        return self._histories(declared_only=True)

    @cached_property
    def every(self) -> dict[str, FileHistory]:
        """Also the files that the run might have written, and did not."""
        histories = self._histories(declared_only=False)
        # A declared copy is kept whatever it holds, so it is not given up for a history that has gaps.
        return histories | {
            path: history
            for path, history in self.declared.items()
            if not histories[path].keyed or histories[path].has_gaps or isinstance(self.key, str)
        }

    def _histories(self, *, declared_only: bool) -> dict[str, FileHistory]:
        def key() -> Key | None:
            return self.key if isinstance(self.key, Key) else None

        snapshots = snapshots_by_path(self._run.entries, self._steps, None if declared_only else key)
        return {path: found for path, each in snapshots.items() if (found := history_of(each, self._step))}

    @cached_property
    def changed(self) -> list[ChangedFile]:
        return [
            ChangedFile(path, history.change, history == self.declared.get(path), history.not_kept)
            for path, history in self.every.items()
            if history.written and history.final != history.original
        ]
