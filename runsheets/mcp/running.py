"""The tools that act. The engine decides what an assistant may do; these only ask it."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import Annotated, NamedTuple

from pydantic import Field

from runsheets.engine import IN_ORDER, Operator, Run, Session, Walk, Workspace
from runsheets.errors import InputError, PersonRequired, RunError
from runsheets.mcp.answers import UNTRUSTED, Data
from runsheets.mcp.runbooks import EnvironmentName, Inputs, Slug, check_given, describe_question, find_runbook

Seconds = Annotated[float, Field(ge=0, le=50, description="How long to wait for news.")]

_ON_THE_PAGE = "Tell the person to go to the runsheets page. Its link is for them alone: do not look for it."
_NOT_KEPT = "The inputs that you gave were not kept. Tell the person which values to enter."
_NOT_ALONE = "Someone else was running this runbook when the run opened. Ask the person before you walk it."


class Page(NamedTuple):
    """What the tools may know of the page. It is never the link."""

    start_session: Callable[[str], Session]  # With this reason, unless there is a session already.
    without_tokens: Callable[[str], str]
    call_person: Callable[[], None]


class RunTools:
    def __init__(self, workspace: Workspace, page: Page, *, allow_output: bool) -> None:
        self._workspace, self._page, self._allow_output = workspace, page, allow_output
        self._opening = threading.Lock()

    def open_run(
        self,
        runbook: Slug,
        why: Annotated[str, Field(description="For the record: a ticket, an alert or a sentence.")],
        environment: EnvironmentName = None,
        inputs: Inputs = None,
    ) -> Data:
        """Open a run on the record, for the person. Nothing runs until walk_run.

        The person must open a run in a protected environment; they are asked to.
        """
        found, given = find_runbook(self._workspace, runbook).in_environment(environment), inputs or {}
        check_given(found, given)
        if not why.strip():
            raise InputError("say why the run is opened, for the record")
        with self._opening:
            session = self._start_session(why)
            if run := session.run_for(found.slug):
                raise RunError(f"run {_name(run)} is open already; wait_for_run says where it stands")
            try:
                with self._withholding(session):
                    run = session.open(found, given, fetch=False, by=self._assistant)
            except PersonRequired:
                if not (found.environment and found.environment.protected):
                    raise
                self._workspace.ask_to_open(found)
                self._page.call_person()
                return self._awaited(found.slug) | ({"warning": _NOT_KEPT} if given else {})
        if session.redact(why.strip()) != session.record.why:  # A run has its session's reason.
            run.note(f"opened for: {why}", by=self._assistant)
        return self._state(run)

    def walk_run(
        self,
        runbook: Slug,
        version: Annotated[str, Field(description="Of the runbook as you read it.")],
        wait: Seconds = 20,
    ) -> Data:
        """Run the open run's remaining steps, in order. They run as the person, on real systems.

        The walk goes on after this call, and waits on the page wherever it needs the person.
        """
        run = self._open(runbook)
        walk = self._workspace.walk(run, IN_ORDER, version, self._assistant)
        self._call_person_when_needed(walk)
        self._wait(lambda: bool(walk.result or walk.question), wait)
        return self._state(run)

    def wait_for_run(self, runbook: Slug, wait: Seconds = 20) -> Data:
        """Say where a runbook's run stands, once its walk has ended or has a new question for the person."""
        slug = find_runbook(self._workspace, runbook).slug
        if self._is_awaited(slug):
            self._wait(lambda: not self._is_awaited(slug), wait)
            if self._is_awaited(slug):
                return self._awaited(slug)
        session = self._workspace.session
        runs = [run for run in session.runs if run.slug == slug] if session else []
        run = runs[-1] if runs else self._open(slug)
        if walk := run.last_walk:
            asked = walk.question
            self._wait(lambda: bool(walk.result or (walk.question and walk.question is not asked)), wait)
        return self._state(run)

    def stop_walk(self, runbook: Slug) -> Data:
        """Stop your walk and its running block. Once the person has answered it, only they can stop it."""
        run = self._open(runbook)
        if not (run.walking and (walk := run.last_walk)):
            raise RunError(f"no steps of {run.slug} are being run")
        asked = walk.question
        walk.stop(by=self._assistant)
        self._wait(lambda: bool(walk.result or (walk.question and walk.question is not asked)), 20)
        return self._state(run)

    def add_note(self, runbook: Slug, text: str) -> Data:
        """Add a note to the open run's record. It cannot be changed afterwards."""
        run = self._open(runbook)
        run.note(text, by=self._assistant)
        return {"run": _name(run), "noted": True}

    def finish_run(self, runbook: Slug) -> Data:
        """Seal a run that you opened and walked to its end. Any other is the person's to finish."""
        run = self._open(runbook)
        self._session.finish(run, by=self._assistant)
        return self._state(run)

    @property
    def _session(self) -> Session:
        assert self._workspace.session
        return self._workspace.session

    @property
    def _assistant(self) -> Operator:
        return Operator(self._session.record.engineer, "mcp")

    def _start_session(self, why: str) -> Session:
        is_new, chosen = self._workspace.session is None, self._workspace.settings.why
        session = self._page.start_session(chosen or why)
        if is_new:
            session.note(
                "started the session" + ("" if chosen else ", and gave its reason"), by=self._assistant
            )
        return session

    @contextlib.contextmanager
    def _withholding(self, session: Session) -> Iterator[None]:
        """A refusal may name other people. One of an input never quotes its value."""
        try:
            yield
        except RunError as error:
            if self._allow_output or isinstance(error, InputError | PersonRequired):
                raise
            session.log.write("warn", ["session"], f"the assistant could not open a run: {error}")
            raise RunError("the run was refused; the session's log, on the page, says why") from None

    def _open(self, slug: str) -> Run:
        if run := self._workspace.run_for(find_runbook(self._workspace, slug).slug):
            return run
        raise RunError(f"{slug} has no open run; call open_run first")

    def _is_awaited(self, slug: str) -> bool:
        return any(each.slug == slug for each in self._workspace.wanted)

    def _awaited(self, slug: str) -> Data:
        need = {"kind": "protected", "person_must": "start the run, as its environment is protected"}
        return {
            "runbook": slug,
            "run": None,
            "state": "waiting_for_person",
            "waiting": need,
            "next": _ON_THE_PAGE,
        }

    def _call_person_when_needed(self, walk: Walk) -> None:
        def watch() -> None:
            self._wait(lambda: bool(walk.result or walk.question), None)
            if not walk.result:
                self._page.call_person()

        threading.Thread(target=watch, name="runsheets-mcp-watch", daemon=True).start()

    def _wait(self, condition: Callable[[], bool], seconds: float | None) -> None:
        changed, began = threading.Event(), time.monotonic()
        unsubscribe = self._session.subscribe(
            lambda change: None if change.kind == "output" else changed.set()
        )
        try:
            while not (condition() or self._workspace.ended):
                if not changed.wait(None if seconds is None else max(began + seconds - time.monotonic(), 0)):
                    return
                changed.clear()
        finally:
            unsubscribe()

    def _state(self, run: Run) -> Data:
        walk, verdict = run.last_walk, run.verdict
        question, result = (walk.question, walk.result) if walk else (None, None)
        state = (
            "walk_ended" if result else "waiting_for_person" if question else "walking" if walk else "open"
        )
        data: Data = {
            "run": _name(run),
            "runbook": run.slug,
            "version": run.runbook.version,
            "environment": run.environment,
            "state": "finished" if run.ending else state,
            "verdict": verdict.state,
            "steps": [{"step": step.slug, "state": run.step_state(step)} for step in run.runbook.steps],
            "running": list(dict.fromkeys(each.block_id for each in run.active_executions())),
        }
        if run.others and not walk:
            data |= {"warning": _NOT_ALONE, "other_runs": [each.run for each in run.others]}
        if result:
            data["outcome"] = result.outcome
        elif question:
            data |= {"waiting": describe_question(question), "next": _ON_THE_PAGE}
        if self._allow_output:
            detail = result.detail if result else question.reason if question else ""
            data |= {"notice": UNTRUSTED, "detail": detail, "reasons": list(verdict.reasons)}
        return data


def _name(run: Run) -> str:
    return f"{run.slug}/{run.record.dir.name}"
