"""A run without its times, ids and paths, so that equal runs compare equal. Only a shared one has names."""

import hashlib
import itertools
import re
from typing import Any

from runsheets import limits
from runsheets.history.logs import reading
from runsheets.history.stored import StoredRun
from runsheets.record.execution import ExecutionRecord
from runsheets.record.files import CHUNK, open_stored
from runsheets.record.gem import Event
from runsheets.record.transcript import OUTPUT_TAIL

_LONGEST_PATH = 4 * limits.KIB
_OF_TARGETS = ("type", "set", "list", "names", "step", "targets")
_PATH_START = re.compile(rb"""(?:^|(?<=[\s"'`=:(\[<]))/""")


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


class Tracer:
    def __init__(self, run: StoredRun) -> None:
        self._run, record = run, run.record
        listed = [each.get("dir") for each in run.session.data["runs"]] if run.session else []
        dirs = [str(record.dir.absolute()), *(each for each in listed if isinstance(each, str))]
        self._ending = _bytes(f"/{run.name}")
        self._run_dirs = sorted(
            (path for path in map(_bytes, dirs) if path.endswith(self._ending)), key=len, reverse=True
        )
        ids = {record.session: "[run]", record.id: "[run]", run.opening.get("resumes"): "[earlier run]"}
        self._ids = [
            (_bytes(id), ids[id].encode()) for id in sorted(filter(None, ids), key=len, reverse=True)
        ]

    def trace(self) -> dict[str, Any]:
        run, record = self._run, self._run.record
        handovers = [{"by": run.author(each), "to": each["to"]} for each in run.state.handovers]
        return {
            "runbook": record.runbook,
            "title": record.title,
            **({"environment": record.environment} if record.environment else {}),
            "status": "unfinished" if run.unfinished else record.status,
            "inputs": self.inputs(run.opening.get("inputs", record.inputs)),
            "events": self._events(),
            **({"targets": targets} if (targets := self._targets()) else {}),
            **({"approvals": approvals} if (approvals := self._approvals()) else {}),
            **self._named(people=run.people, handovers=handovers),
        }

    def _named(self, **people: Any) -> dict[str, Any]:
        """The same work by one person gives the same trace whoever that is."""
        return {key: each for key, each in people.items() if each and self._run.is_shared}

    def _events(self) -> list[dict[str, Any]]:
        """Targets that are under way together finish in any order, so they are listed by name."""
        acks = (entry for entry in self._run.entries if entry["type"] == "ack")
        events = [
            self._event(next(acks, event) if event["type"] == "ack" else event)
            for event in list(self._run.record.events)
        ]
        rolls = itertools.groupby(events, lambda event: "target" in event and event["step"])
        return [event for _, roll in rolls for event in sorted(roll, key=lambda each: each.get("target", ""))]

    def _targets(self) -> list[dict[str, Any]]:
        return [
            {key: value for key, value in entry.items() if key in _OF_TARGETS}
            for entry in self._run.entries
            if entry["type"] in ("targets", "limit", "skip")
        ]

    def _approvals(self) -> list[dict[str, Any]]:
        """An override counts even if it was made in a run that this one resumes."""
        state = self._run.state
        return [
            {"step": each.step.slug, "state": each.state, "signed": bool(each.signer)}
            | self._named(asked_by=each.request["name"], answered_by=each.answered and each.name)
            | ({"reason": self._text(each.note)} if each.state == "overridden" else {})
            for each in state.tracker.people.approvals
            if each.run is state.run or each.state == "overridden"
        ]

    def inputs(self, inputs: dict[str, Any]) -> dict[str, str]:
        return {name: self._text(str(value)) for name, value in inputs.items()}

    def execution(self, execution: ExecutionRecord) -> dict[str, Any]:
        with reading("the record"):
            with open_stored(execution.cmd_path) as file:
                code = file.read(limits.MARKDOWN_FILE).decode(errors="replace")
            output = self._output(execution)
        return {
            "command": execution.command,
            **({"unplanned": True} if execution.unplanned else {}),
            "code": code.removesuffix("\n").split("\n"),
            "outcome": self._text(execution.verdict) if execution.ended else "unfinished",
            "expect": execution.details.matched,
            **({"problem": execution.details.problem} if execution.details.problem else {}),
            **({"filled": self.inputs(execution.details.filled)} if execution.details.filled else {}),
            **({"not_stored_bytes": execution.details.omitted} if execution.details.omitted else {}),
            "output": output,
        }

    def _event(self, event: Event) -> dict[str, Any]:
        kept = {
            key: event[key]
            for key in event
            if key in ("type", "step", "block", "target", "status", "confirmed")
        }
        if event["type"] == "execute" and (execution := self._run.record.execution(event["execution"])):
            place = {"block": execution.block_id, "target": execution.target} if execution.target else {}
            return kept | place | self._named(by=execution.details.by) | self.execution(execution)
        kept |= self._named(by=self._run.state.actors.get((event["at"], event["type"])))
        if event["type"] == "inputs":
            return kept | {"inputs": self.inputs(event["inputs"])}
        return kept | {"note": self._text(str(event["note"]))} if event.get("note") else kept

    def _output(self, execution: ExecutionRecord) -> dict[str, Any]:
        size, digest, tail = 0, hashlib.sha256(), b""
        with open_stored(execution.out_path) as file:
            # To the end of a line, so that no path is cut in two.
            while chunk := self._normalise(file.read(CHUNK) + file.readline(CHUNK)):
                size, tail = size + len(chunk), (tail + chunk)[-OUTPUT_TAIL:]
                digest.update(chunk)
        lines = tail.decode(errors="replace").removesuffix("\n").split("\n") if tail else []
        return {"sha256": digest.hexdigest(), "omitted_bytes": size - len(tail), "lines": lines}

    def _text(self, text: str) -> str:
        return self._normalise(_bytes(text)).decode(errors="replace")

    def _normalise(self, data: bytes) -> bytes:
        """Output names the run too: bash begins each of its errors with the path of the script."""
        for path in self._run_dirs:
            data = data.replace(path, b"[run dir]")
        *before, last = data.split(self._ending)  # A copied run's output has its old path.
        data = b"[run dir]".join([*map(_without_last_path, before), last])
        for id, placeholder in self._ids:
            data = data.replace(id, placeholder)
        return data


def _without_last_path(data: bytes) -> bytes:
    line = max(data.rfind(b"\n") + 1, len(data) - _LONGEST_PATH)
    starts = [found.start() for found in _PATH_START.finditer(data, line)]
    return data[: starts[-1]] if starts else data
