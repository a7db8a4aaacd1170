"""What a walk waits for besides blocks and people: programs that list targets or fetch an input."""

import threading
from collections.abc import Callable, Collection

from runsheets.engine.needs import inputs_read_by, names_in
from runsheets.engine.plan import PlannedStep
from runsheets.engine.progress import Running
from runsheets.engine.walk_control import Stopped, T, Updates, WalkControl
from runsheets.runbook import Block


class Waiting(WalkControl):
    def _aside(self, planned: PlannedStep, work: Callable[[], T]) -> Updates[T]:
        """On a thread, since a walk holds the session's lock."""
        from concurrent.futures import Future  # Slow to import, and most walks wait for no program.

        future: Future[T] = Future()

        def do() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
            self._announce()

        threading.Thread(target=do, name="walk-aside", daemon=True).start()
        while not future.done():
            yield Running(None)
            self._check(planned)
        return future.result()

    def _fetch_for(self, planned: PlannedStep, block: Block) -> Updates[None]:
        """Once a fetch has failed, it holds up only the blocks that name its input. A vault may be down."""
        if self._run.unfetched:
            named, failed = names_in(block), self._run.fetch_errors
            read = inputs_read_by(self.plan.runbook, block)
            yield from self._fetch(planned, [name for name in read if name in named or name not in failed])

    def _fetch(self, planned: PlannedStep, names: Collection[str]) -> Updates[None]:
        """A value waits for its command after an answer, a change of inputs, or a fetch that failed."""
        while self._run.fetching and self._run.to_fetch_for(names):
            yield Running(None)
            self._check(planned)
        if due := self._run.to_fetch_for(names):
            try:
                yield from self._aside(planned, lambda: self._run.fetch(due, by=self._by))
            except Stopped:
                self._run.stop_fetching()
                raise
