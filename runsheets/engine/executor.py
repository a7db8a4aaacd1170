"""Starts a run's executions, on record before they begin; stops them; and tries them again."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shlex
import threading
from collections import Counter
from typing import TYPE_CHECKING, Any

from runsheets import clock
from runsheets.engine import inputs
from runsheets.engine.context import Change, recording
from runsheets.engine.execution import Execution
from runsheets.engine.launch import Launch
from runsheets.engine.watcher import Watcher
from runsheets.errors import RunError, cause
from runsheets.process import Request
from runsheets.record import backups, files, layout

if TYPE_CHECKING:
    from runsheets.engine.run import Run

_LONGEST_FILE_STEM = 200  # A file's name has 255 bytes at most, and a heading can be longer.


class Executor:
    def __init__(self, run: Run) -> None:
        self._run, self._context = run, run.context
        self._counts: Counter[str] = Counter()
        self.executions: dict[str, Execution] = {}
        self.latest: dict[str, Execution] = {}  # By block id.

    def start(self, launch: Launch, attempt: int = 1) -> Execution:
        """With the session's lock held, which keeps the ending from being recorded before the start."""
        run, block = self._run, launch.block
        with recording(f"block {block.id}", self._context.root):
            entry, fd = self._record(launch, attempt)
        execution = Execution(run, launch, run.record.executions[-1], attempt)
        self.executions[execution.id] = self.latest[block.id] = execution
        watcher = Watcher(execution, launch, fd, lambda: self._plan_retry(execution, launch))
        self._log_start(execution, launch, entry)
        request = Request(
            command=block.command,
            script=execution.cmd_path,
            cwd=launch.cwd,
            env=launch.env,
            timeout=launch.timeout,
            window=launch.window,
            split_stdout=block.capture is not None,
            restore=launch.restore,
            report_state=launch.restore is not None and block.kind != "background",
        )
        began = clock.stamp()  # Now, because a quick block can have ended by the time that its pid is known.
        try:
            execution.child = self._context.supervisor.start(request, watcher)
        except (OSError, ValueError) as error:
            watcher.could_not_start(cause(error) if isinstance(error, OSError) else str(error))
        else:
            # The synced `execute` entry already says that the block may have run; this adds only its pid.
            run.writer.write_fact(
                "started", sync=False, at=began, execution=execution.id, pid=execution.child.pid
            )
            run.writer.save_views()
            self._context.announce(Change("execution", run.slug, execution.id))
        return execution

    def _record(self, launch: Launch, attempt: int) -> tuple[dict[str, Any], int]:
        run, block, modes = self._run, launch.block, self._context.modes
        name = block.id.encode(errors="surrogateescape")[-_LONGEST_FILE_STEM:].decode(errors="ignore")
        stem = f"{name}.{self._counts[name] + 1}"
        cmd, out = (run.record.dir / layout.BLOCKS / f"{stem}.{suffix}" for suffix in ("cmd", "out"))
        code = block.code.encode(errors="surrogateescape")
        fields = {
            "execution": os.urandom(6).hex(),
            "step": block.step,
            "block": block.id,
            "digest": block.digest,
            "version": launch.runbook.version,
            "command": list(block.command),
            "cwd": self._context.secrets.redact(str(launch.cwd)),
            "background": block.kind == "background",
            "cmd": cmd.name,
            "cmd_sha256": hashlib.sha256(code).hexdigest(),
            "log": out.name,
            **launch.consent,
        }
        if block.adoption:
            fields["fence"] = block.fence
        if block.attempts > 1:
            fields["attempt"] = attempt
        if launch.window:
            fields["interactive"] = True
        run.writer.keep(launch.runbook)
        if launch.backups:
            fields["before"] = [backups.save(path, run.record.dir, modes) for path in launch.backups]
        files.write_new(cmd, [code], modes)
        with files.removed_on_failure(cmd, out), contextlib.ExitStack() as unless_recorded:
            fd = unless_recorded.enter_context(files.closing(files.create(out, modes)))
            entry = run.writer.write("execute", **fields)
            unless_recorded.pop_all()
        self._counts[name] += 1
        self._context.clear_write_error()
        return entry, fd

    def _tags(self, execution: Execution) -> list[str]:
        return [self._run.slug, execution.step, f"#{execution.id}"]

    def _log_start(self, execution: Execution, launch: Launch, entry: dict[str, Any]) -> None:
        log, block, tags = self._context.log, launch.block, self._tags(execution)
        how = " (confirmed)" if entry.get("confirmed") else " (background)" if execution.background else ""
        log.write("info", tags, f"execute {block.lang} via {shlex.join(block.command)}{how}")
        log.write("info", tags[-1:], "\n".join(f"$ {line}" for line in block.code.split("\n")[:-1]))
        if log.takes("debug"):
            log.write(
                "debug",
                tags,
                "environment" + inputs.for_log(launch.runbook, launch.values, self._context.secrets),
            )

    def stop(self, execution: Execution) -> None:
        with self._context.changing():
            while execution.successor:
                execution = execution.successor
            if execution.active and not execution.stop_requested:
                self._run.writer.write_fact("stop", execution=execution.id)
                self._context.log.write("info", self._tags(execution), "stop requested")
                self.halt(execution)

    def halt(self, execution: Execution) -> None:
        execution.stop_requested = True
        if execution.retry:
            execution.retry.cancel()
            self._end_wait(execution)
        elif child := execution.child:
            child.stop()

    def _plan_retry(self, execution: Execution, launch: Launch) -> None:
        block = launch.block
        if execution.went_wrong and execution.attempt < block.attempts and not execution.stop_requested:
            text = f"attempt {execution.attempt} of {block.attempts} did not hold; next in {block.delay:g}s"
            self._context.log.write("info", self._tags(execution), text)
            execution.retry = threading.Timer(block.delay, self._retry, (execution, launch))
            execution.retry.daemon = True
            execution.retry.start()

    def _retry(self, execution: Execution, launch: Launch) -> None:
        with self._context.lock:
            try:
                if not execution.stop_requested:
                    execution.successor = self.start(launch, execution.attempt + 1)
            except RunError as error:
                execution.notices.append(f"not tried again: {error}")
                self._context.log.write("warn", self._tags(execution), execution.notices[-1])
            finally:
                self._end_wait(execution)

    def _end_wait(self, execution: Execution) -> None:
        with execution.changed:
            execution.retry = None
            execution.changed.notify_all()
        self._context.announce(Change("execution", self._run.slug, execution.id))
