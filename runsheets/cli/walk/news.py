"""What happens while the operator is looking at something else."""

from collections import Counter

from runsheets.cli.walk import wording
from runsheets.cli.walk.screen import Screen
from runsheets.session.execution import Execution
from runsheets.session.run import Run


class News:
    def __init__(self, screen: Screen, run: Run) -> None:
        self._screen, self._run = screen, run
        self._notices: Counter[str] = Counter()
        self._mourned: set[str] = set()
        self._storage_warning: str | None = None

    def tell(self) -> bool:
        """Say what has not been said yet, and whether there was any."""
        lines = [
            line for execution in list(self._run.launcher.executions.values()) for line in self._of(execution)
        ]
        if (warning := self._run.context.storage_warning) and not self._storage_warning:
            self._storage_warning = warning
            lines.append(f"Warning: {warning}")
        for line in lines:
            self._screen.say(line, fg="yellow")
        return bool(lines)

    def _of(self, execution: Execution) -> list[str]:
        notices = execution.notices[self._notices[execution.id] :]
        self._notices[execution.id] += len(notices)
        lines = [f"{execution.block_id}: {notice}" for notice in notices]
        if ended_early(execution) and execution.id not in self._mourned:
            self._mourned.add(execution.id)
            lines.append(f"{execution.block_id}: the background block has ended: {wording.ending(execution)}")
            lines += wording.last_words(execution)
        return lines


def ended_early(execution: Execution) -> bool:
    return execution.background and execution.done and not execution.stop_requested
