"""One WebSocket for each tab, which is sent the regions that it shows as they change, and their output.

The tab sends one message:
`{"runbook": SLUG, "run": ID, "environment": NAME, "version": VERSION, "regions": [NAME],
"digests": {BLOCK: FINGERPRINT}, "offsets": {EXECUTION: BYTES_IT_HAS}, "watching": {BLOCK: TARGET},
"grids": {STEP: {"find": TEXT, "page": NUMBER}}}`. To change any of that, it connects again.
An update is JSON text. Output is binary: a line of JSON with the block, execution and offset, then the bytes.
"""

import asyncio
import contextlib
import json
import time
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from runsheets import limits
from runsheets.engine import Change, Session
from runsheets.web.people import Person
from runsheets.web.render import states
from runsheets.web.render.targets import GridQuery
from runsheets.web.state import ServerState
from runsheets.web.view import BLOCK_REGIONS, Shown, View, in_environment

WINDOW = 256 * limits.KIB  # A tab that is further behind than this skips ahead, and says so.
_BYTES_A_SECOND = 1 * limits.MIB  # The most that a tab can render and stay responsive.
_PAUSE = 0.01  # Seconds between updates, so that many tabs do not slow a busy block.
_REST = 10  # With targets: times as long as an update took to draw, as that grows with their number.
_LONGEST_REST = 1.0
_COMMAND_REST = 0.25
_MOST_ANNOUNCED = 5
REVOKED = 4001  # The code with which a socket is then closed.


@dataclass
class Tab:
    """What a tab shows and has been sent. Updates are read from the session, so a slow tab has no queue."""

    server: ServerState
    person: Person
    session: Session
    slug: str | None
    regions: list[str]
    shown: Shown
    offsets: dict[str, int]
    environment: str = ""  # Of a page that has no run.
    sent: dict[str, str] = field(default_factory=dict)
    awaited: set[str] = field(default_factory=set)  # Executions whose end has not been announced.
    following: dict[str, str] = field(default_factory=dict)  # The execution that each block last showed.

    def view(self) -> View:
        if run := self.shown.run:
            return View(self.server, self.person, run.runbook, self.shown)
        runbook = self.server.workspace.find(self.slug, fresh=False)[0] if self.slug else None
        if runbook and runbook.environments and runbook.environment_name != (self.environment or None):
            # The page stays in its own environment, or in none, even if a run has opened in another.
            runbook = next(
                (each for each in self.server.workspace.runbooks() if each.slug == self.slug), None
            )
            runbook = (runbook and in_environment(runbook, self.environment or None)[0]) or runbook
        return View(self.server, self.person, runbook, self.shown, chosen=self.environment)

    def update(self, changes: set[Change]) -> dict[str, Any]:
        view, ended = self.view(), self.server.workspace.ended
        touched = [each for change in changes if (each := self.session.execution(change.execution or ""))]
        attempts = view.run.state.tracker.attempts if view.run else {}
        blocks = {attempts[execution.id].block for execution in touched if execution.id in attempts}
        everything = any(change.kind not in ("execution", "output") for change in changes)
        self.awaited |= {execution.id for execution in (*touched, *self.session.active_executions())}
        finished = [each for id in self.awaited if (each := self.session.execution(id)) and not each.active]
        self.awaited -= {execution.id for execution in finished}
        # One target's pass says nothing of its block.
        rolled = {each for each in finished if each.target and not each.block.adoption}
        failed = [each for each in finished if each in rolled and not each.passed][:_MOST_ANNOUNCED]
        finished = [each for each in finished if each not in rolled] + failed
        regions = {}
        for name in self.regions:
            kind, _, key = name.partition(":")
            if everything or kind not in BLOCK_REGIONS or view.tracked(key) in blocks:
                html = view.render_region(name)
                if html is not None and html != self.sent.get(name):
                    regions[name] = self.sent[name] = str(html)
        return {
            "now": time.time(),
            "regions": regions,
            "finished": [states.announcement(each) for each in finished if not each.successor],
            "closed": bool(self.shown.run and self.shown.run.ending),
            "ended": str(view.macro("parts.html", "digests")) if ended else None,
        }

    @property
    def shows_a_running_command(self) -> bool:
        """Its output comes in a region, and not in frames."""
        run = self.shown.run if "commands:" in self.regions else None
        return bool(run and run.state.commands and any(each.unplanned for each in run.active_executions()))

    def output(self) -> list[bytes]:
        view, frames = self.view(), []
        for kind, _, block_id in (name.partition(":") for name in self.regions):
            if kind == "status" and (execution := view.latest(block_id)):
                if (before := self.following.get(block_id, execution.id)) != execution.id:
                    self.offsets.pop(before, None)  # The tab has cleared it, and may come back to its target.
                self.following[block_id] = execution.id
                size = execution.output_size
                offset = max(self.offsets.get(execution.id, 0), size - WINDOW)
                offset, data = execution.read(offset, WINDOW)
                if data:
                    self.offsets[execution.id] = offset + len(data)
                    head = {"block": block_id, "execution": execution.id, "offset": offset}
                    frames.append(f"{json.dumps(head)}\n".encode() + data)
        return frames


class _Changes:
    """Collects changes on the session's threads, and wakes a task on the event loop."""

    def __init__(self) -> None:
        self._loop, self._event = asyncio.get_running_loop(), asyncio.Event()
        self._changes = {Change("session")}
        self._woken = True
        self._event.set()

    def add(self, change: Change) -> None:
        if change.kind != "output":
            self._changes.add(change)
        if not self._woken:  # A flood of output then costs the block one wake-up, not thousands.
            self._woken = True
            self._loop.call_soon_threadsafe(self._event.set)

    async def wait(self) -> set[Change]:
        await self._event.wait()
        self._event.clear()
        self._woken = False  # Before the changes are taken, so that one which comes later wakes it again.
        return {self._changes.pop() for _ in range(len(self._changes))}


async def follow(server: ServerState, socket: WebSocket) -> None:
    if server.workspace.session is None:
        await socket.close()
        return
    person: Person = socket.state.person
    revoked, loop = asyncio.Event(), asyncio.get_running_loop()

    def close() -> None:
        loop.call_soon_threadsafe(revoked.set)

    with contextlib.suppress(WebSocketDisconnect), server.open_tab(person, close):
        await socket.accept()
        if not person.revoked:  # As it may have been since the guards let it in.
            await _until_one_ends(
                server, _serve(server, person, server.workspace.session, socket), revoked.wait()
            )
        if person.revoked and socket.application_state == WebSocketState.CONNECTED:
            await socket.close(REVOKED, "this link has been revoked")


async def _serve(server: ServerState, person: Person, session: Session, socket: WebSocket) -> None:
    try:
        tab = _tab_for(server, person, session, await socket.receive_json())
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError):
        await socket.close(1003, "say which regions to follow")
        return
    pending = _Changes()
    unsubscribe = await asyncio.to_thread(session.subscribe, pending.add)
    try:
        await _until_one_ends(server, _push(tab, pending, socket), socket.receive())
    finally:
        await asyncio.to_thread(unsubscribe)


async def _until_one_ends(server: ServerState, *work: Coroutine[Any, Any, object]) -> None:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        ending, *_ = await asyncio.gather(*tasks, return_exceptions=True)
    if isinstance(ending, Exception) and not isinstance(ending, WebSocketDisconnect):
        server.log("error", f"a tab could not be kept up to date: {ending!r}")


def _tab_for(server: ServerState, person: Person, session: Session, hello: dict[str, Any]) -> Tab:
    offsets = {id: max(int(offset), 0) for id, offset in hello.get("offsets", {}).items()}
    # A page that shows no runbook sends a blank.
    slug = str(hello.get("runbook", server.on_screen) or "") or None
    regions = [str(name) for name in hello["regions"]]
    run = next((run for run in session.runs if (run.slug, run.record.id) == (slug, hello.get("run"))), None)
    watching = {block: str(target) for block, target in hello.get("watching", {}).items()}
    grids = {
        step: GridQuery(str(each["find"]), int(each["page"])) for step, each in hello.get("grids", {}).items()
    }
    shown = Shown(run, str(hello.get("version", "")), dict(hello.get("digests", {})), watching, grids)
    return Tab(server, person, session, slug, regions, shown, offsets, str(hello.get("environment", "")))


async def _push(tab: Tab, pending: _Changes, socket: WebSocket) -> None:
    while True:
        changes = await pending.wait()
        if redraws := not changes and tab.shows_a_running_command:
            changes = {Change("output")}
        update, cost = await asyncio.to_thread(_timed_update, tab, changes) if changes else (None, 0)
        if update and not update["ended"]:
            await socket.send_text(json.dumps(update))
        frames = await asyncio.to_thread(tab.output)
        for frame in frames:
            await socket.send_bytes(frame)
        if update and update["ended"]:
            await socket.send_text(json.dumps(update))
            await socket.close()
            return
        has_targets = any(run.runbook.has_targets and run.busy for run in tab.session.runs)
        rest = min(cost * _REST, _LONGEST_REST) if has_targets else 0
        rest = max(rest, _COMMAND_REST if redraws else 0)
        await asyncio.sleep(_PAUSE + rest + min(sum(map(len, frames)), WINDOW) / _BYTES_A_SECOND)


def _timed_update(tab: Tab, changes: set[Change]) -> tuple[dict[str, Any], float]:
    began = time.thread_time()
    return tab.update(changes), time.thread_time() - began
