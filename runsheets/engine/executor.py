"""Starts a run's executions, on record before they begin; records how they end; stops and retries them."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shlex
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

from runsheets import clock
from runsheets.engine.context import Change, Context, recording
from runsheets.engine.execution import Execution
from runsheets.engine.identity import Operator
from runsheets.engine.inputs import MASK
from runsheets.engine.launch import Launch
from runsheets.engine.listener import Listener
from runsheets.engine.saver import Saver
from runsheets.engine.variables import Variables
from runsheets.errors import RunError, cause
from runsheets.process import Request
from runsheets.record import backups, files, layout
from runsheets.record.entries import Consent, Execute
from runsheets.record.log import quoted
from runsheets.record.output import OutputFile
from runsheets.record.writer import RunWriter
from runsheets.runbook import Block

_LONGEST_FILE_STEM = 200  # A file's name has 255 bytes at most, and a heading can be longer.


class Attempt(NamedTuple):
    launch: Launch
    consent: Consent
    by: Operator
    number: int = 1
    deadline: float | None = None  # For `retry-for`, by the monotonic clock.


class Executor:
    def __init__(
        self,
        context: Context,
        writer: RunWriter,
        variables: Variables,
        on_values_changed: Callable[[Block], None],
        on_failure: Callable[[Execution], None],
    ) -> None:
        self.context, self.writer, self.variables = context, writer, variables
        self.on_values_changed, self.on_failure = on_values_changed, on_failure
        self.slug = writer.record.runbook
        self.executions: dict[str, Execution] = {}
        self.saver = Saver(context, writer.dir)
        self._counts: Counter[str] = Counter()

    def start(self, attempt: Attempt) -> Execution:
        """Hold the session's lock, so that the ending cannot be recorded before the start."""
        launch, block, context = attempt.launch, attempt.launch.block, self.context
        if attempt.deadline is None and block.retry_for is not None:
            attempt = attempt._replace(deadline=time.monotonic() + block.retry_for)
        with recording(f"block {block.id}", context.root):
            id, fd = self._record(attempt)
        state = self.writer.state
        file = OutputFile(
            state.executions[id].out_path,
            fd,
            context.max_output,
            lambda warning: listener.notice(warning),
            context.on_write_error,
        )
        execution = Execution(state, id, launch, attempt.number, file, context.secrets, self)
        execution.deadline = attempt.deadline
        self.executions[id] = execution
        listener: Listener = Listener(self, execution, launch, lambda: self.plan_retry(execution, attempt))
        self._log_start(execution, attempt)
        listener.warn_of_weak_secrets()
        for warning in launch.warnings if attempt.number == 1 else ():
            listener.notice(warning)
        script = Request(
            command=block.command,
            script=execution.cmd_path,
            cwd=launch.cwd,
            env=launch.env,
            timeout=launch.timeout,
            window=launch.window,
            split_stdout=block.capture is not None,
            restore=launch.restore,
            report_state=launch.carries_out,
        )
        began = clock.stamp()  # Now, because a quick block can have ended by the time that its pid is known.
        try:
            target = launch.target if block.is_remote else None
            execution.child = child = context.supervisor.start(script, listener, target)
        except (OSError, ValueError) as error:
            listener.could_not_start(cause(error) if isinstance(error, OSError) else str(error))
        else:
            # The synced `execute` entry already says that the block may have run; this adds only its pid.
            self.writer.write_fact(
                {"at": began, "type": "started", "execution": id, "pid": child.pid}, sync=False
            )
            self.writer.save_views()
            self.announce(execution)
        return execution

    def _record(self, attempt: Attempt) -> tuple[str, int]:
        """Return the execution's id, and a descriptor for its output."""
        launch, block, modes = attempt.launch, attempt.launch.block, self.context.modes
        name = f"{block.id}@{quote(launch.target.name, safe='@:+=')}" if launch.target else block.id
        name = name.encode(errors="surrogateescape")[-_LONGEST_FILE_STEM:].decode(errors="ignore")
        stem = f"{name}.{self._counts[name.casefold()] + 1}"  # A file system may ignore case.
        cmd, out = (self.writer.dir / layout.BLOCKS / f"{stem}.{suffix}" for suffix in ("cmd", "out"))
        code = block.code.encode(errors="surrogateescape")
        before = [backups.save(path, self.writer.dir, modes) for path in launch.backups]
        entry: Execute = {
            "at": clock.stamp(),
            "type": "execute",
            "by": attempt.by.to_dict(),
            "execution": os.urandom(6).hex(),
            "step": block.step,
            "block": block.id,
            "digest": block.digest,
            "fingerprint": launch.fingerprint,
            "version": launch.version,
            "command": list(block.command),
            "cwd": self.context.secrets.redact(str(launch.cwd or "~")),
            "background": block.kind == "background",
            "cmd": cmd.name,
            "cmd_sha256": hashlib.sha256(code).hexdigest(),
            "log": out.name,
            **attempt.consent,
        }
        if launch.target:
            entry["target"] = launch.target.name
        if block.unplanned:
            entry["unplanned"] = True
        if (block.unplanned or block.adoption) and block.on:
            entry["set"] = block.on.text
        if block.adoption:
            entry["fence"] = block.fence
        if block.adoption and block.adoption.unedited is not None:
            entry["unedited"] = block.adoption.unedited
        if launch.bound:
            entry["bound"] = launch.bound
        if launch.filled:
            entry["filled"] = launch.filled
        if block.retries:
            entry["attempt"] = attempt.number
        if launch.window:
            entry["interactive"] = True
        if before:
            entry["before"] = before
        files.write_new(cmd, [code], modes)
        with files.removed_on_failure(cmd, out), contextlib.ExitStack() as unless_recorded:
            fd = unless_recorded.enter_context(files.closing(files.create(out, modes)))
            self._write_with_saved_files(entry, launch)
            unless_recorded.pop_all()
        self._counts[name.casefold()] += 1
        self.context.clear_write_error()
        return entry["execution"], fd

    def _write_with_saved_files(self, entry: Execute, launch: Launch) -> None:
        part = launch.version, launch.block.step
        writes = launch.script and self.saver.save(launch.script, entry["execution"], part, launch.backups)
        try:
            self.writer.write(entry | {"writes": writes} if writes else entry)
        except OSError:
            if not writes:
                raise
            # The copies may have taken the last of the room, and they are never to stop a block.
            self.writer.write(entry | {"writes": self.saver.give_up(entry["execution"])})

    def _tags(self, execution: Execution) -> list[str]:
        return [self.slug, execution.step, f"#{execution.id}"]

    def _log_start(self, execution: Execution, attempt: Attempt) -> None:
        launch, log, block, tags = attempt.launch, self.context.log, execution.block, self._tags(execution)
        how = " (background)" if execution.background else ""
        how = " (confirmed)" if "confirmed" in attempt.consent else how
        how += " (edited at review)" * bool(block.adoption and block.adoption.unedited is not None)
        how += " (unplanned)" * block.unplanned + self.context.credit(attempt.by)
        where = f" {'on' if block.is_remote else 'for'} {launch.target.name}" if launch.target else ""
        log.write("info", tags, f"execute {block.lang} via {shlex.join(block.command)}{where}{how}")
        log.write("info", tags[-1:], "\n".join(f"$ {line}" for line in block.code.split("\n")[:-1]))
        for text, value in launch.filled.items():
            log.write("info", tags, f"with {text} = {quoted(value)}")
        if log.takes("debug"):
            shown = launch.inputs | dict.fromkeys(launch.secret_inputs, MASK) | launch.ids
            pairs = "".join(f" {name}={value}" for name, value in shown.items())
            log.write("debug", tags, self.context.secrets.redact(f"environment{pairs}"))

    def announce(self, execution: Execution) -> None:
        self.context.announce(Change("execution", self.slug, execution.id))

    def stop(self, execution: Execution, by: Operator | None) -> None:
        with self.context.changing():
            while execution.successor:
                execution = execution.successor
            if execution.active and not execution.stop_requested:
                who = (by or self.context.operator).to_dict()
                self.writer.write_fact(
                    {"at": clock.stamp(), "type": "stop", "by": who, "execution": execution.id}
                )
                self.context.log.write(
                    "info", self._tags(execution), f"stop requested{self.context.credit(by)}"
                )
                self.halt(execution)

    def note_typist(self, execution: Execution, by: Operator) -> None:
        """Before someone other than whoever last did so types to an interactive block."""
        with self.context.changing(), recording("that", self.context.root):
            if by.name != execution.typist and not execution.ended:
                self.writer.write(
                    {"at": clock.stamp(), "type": "keys", "by": by.to_dict(), "execution": execution.id}
                )
                self.context.log.write("info", self._tags(execution), f"{by.name} is typing to it")
                execution.typist = by.name

    def halt(self, execution: Execution) -> None:
        """Like `stop`, with no entry in the journal."""
        execution.stop_requested = True
        if execution.retry:
            execution.retry.cancel()
            self._end_wait(execution)
        elif child := execution.child:
            child.stop()

    def plan_retry(self, execution: Execution, attempt: Attempt) -> None:
        block = execution.block
        if not (execution.went_wrong and block.retries) or execution.stop_requested:
            return
        if execution.time_left == 0:
            execution.notices.append(f"not tried again: the {block.retry_for:g}s of retry-for are up")
            self.context.log.write("warn", self._tags(execution), execution.notices[-1])
        elif execution.has_attempts_left:
            # The last attempt comes as the time is up, so that the whole of it counts.
            execution.delay = min(block.delay, execution.time_left or block.delay)
            text = f"{execution.attempt_label} did not hold; next in {round(execution.delay, 1):g}s"
            self.context.log.write("info", self._tags(execution), text)
            following = attempt._replace(number=attempt.number + 1)
            execution.retry = threading.Timer(execution.delay, self._retry, (execution, following))
            execution.retry.daemon = execution.details.retrying = True
            execution.retry.start()

    def _retry(self, execution: Execution, attempt: Attempt) -> None:
        with self.context.lock:
            try:
                approval = self.writer.state.tracker.people.approval(attempt.consent.get("approval"))
                if approval and approval.void:
                    raise RunError(f"its approval is void, as {approval.void}")
                if not execution.stop_requested:
                    execution.successor = self.start(attempt)
            except RunError as error:
                execution.notices.append(f"not tried again: {error}")
                self.context.log.write("warn", self._tags(execution), execution.notices[-1])
            finally:
                self._end_wait(execution)

    def _end_wait(self, execution: Execution) -> None:
        with execution.changed:
            execution.retry, execution.details.retrying = None, False
            execution.changed.notify_all()
        self.announce(execution)
