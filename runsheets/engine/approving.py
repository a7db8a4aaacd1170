"""The approver's side: finding a request, answering it, and getting the answer to the run."""

import contextlib
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

from runsheets import clock, limits
from runsheets.errors import Error, InputError, RunError, cause
from runsheets.record import files, layout, signatures
from runsheets.record.approval_shapes import ApprovalAnswer, ApprovalRequest
from runsheets.record.entries import Requested
from runsheets.record.evidence import stored_request
from runsheets.record.messages import Message, as_bytes, check_answer, sha256_of
from runsheets.record.people import Approval, same_person
from runsheets.record.run import RunRecord
from runsheets.record.running import open_runs
from runsheets.record.session import run_is_live
from runsheets.record.signatures import Signer

_PATIENCE = 15.0  # Seconds for which a run may leave an answer unread.
_POLL = 0.05


def waiting_requests(record: RunRecord) -> list[Message]:
    """Raise RunError, saying why, if the run has none."""
    state, name = record.state, f"run {record.runbook}/{record.id}"
    if not run_is_live(record.root, record):
        raise RunError(f"{name} has ended, and an approval holds only in the run that asked for it")
    state.run.live = True
    if not (waiting := [each for each in state.approvals if each.state == "waiting"]):
        last = f"; the last was {state.approvals[-1].summary}" if state.approvals else ""
        raise RunError(f"{name} is waiting for no approval{last}")
    return [stored_request(record.dir, cast(Requested, each.asked)) for each in waiting]


def latest_waiting(root: Path) -> RunRecord | None:
    """The last run to have begun among those that wait for an approval."""
    for directory in open_runs(root):
        with contextlib.suppress(Error):
            waiting_requests(record := RunRecord.load(directory))
            return record
    return None


def require_second_person(names: Iterable[str], operators: Sequence[str]) -> None:
    for name in (name for name in names if any(same_person(name, each) for each in operators)):
        raise RunError(f"{name} has operated this run, so someone else must answer")


def names_of(signer: Signer | None) -> list[str]:
    """An operator who is `dba` to runsheets is likely `dba@example.org` among the approvers."""
    principals = signer.principals if signer else []
    return [*principals, *(each.partition("@")[0] for each in principals)]


def require_whole(answer: ApprovalAnswer) -> None:
    name = answer["name"]
    if not name.strip() or not name.isprintable() or len(name) > limits.NAME:
        raise InputError(
            f"an answer needs the approver's name, on one line of up to {limits.NAME} characters"
        )
    if not (answer["approved"] or answer["note"].strip()):
        raise InputError("say why it is refused, for the record")
    if len(answer["note"].encode(errors="replace")) > limits.NOTE:
        raise InputError(f"the note is over the limit of {limits.format_limit(limits.NOTE)}")


def make_answer(
    asked: Message,
    name: str,
    *,
    approve: bool,
    note: str = "",
    key: str | os.PathLike[str] | None = None,
    sign: bool = True,
) -> Message:
    """It is signed if the request is, unless `sign` is false. What the run would refuse is refused here."""
    request = cast(ApprovalRequest, asked.body)
    answer: ApprovalAnswer = {
        "type": "answer",
        "request": request["id"],
        "sha256": sha256_of(request),
        "at": clock.stamp(),
        "run": request["run"],
        "name": " ".join(name.split()),
        "approved": approve,
        "note": note.strip(),
    }
    require_whole(answer)
    require_second_person([name], request["operators"])
    if not (request["approvers"] and sign):
        return Message(answer)
    signed = Message(answer, signatures.sign(as_bytes(answer), key, asked.approvers or "", name))
    signer = check_answer(asked, request["at"], signed, answer["at"])
    require_second_person(names_of(signer), request["operators"])
    return signed


def deliver(record: RunRecord, answer: Message) -> Approval:
    """Leave the answer in the run's directory, and wait until the run has put it on record."""
    request = cast(ApprovalAnswer, answer.body)["request"]
    if not any(cast(ApprovalRequest, each.body)["id"] == request for each in waiting_requests(record)):
        raise RunError("that request is no longer waiting")
    before = _approval(record, request)
    path = record.dir / layout.APPROVALS / f"{os.urandom(6).hex()}.answer"
    try:
        files.replace(path, [answer.text.encode()], files.Modes.under(record.root))
    except OSError as error:
        raise RunError(f"cannot leave the answer in the run's directory ({cause(error)})") from None
    deadline = time.monotonic() + _PATIENCE
    while os.path.lexists(path) and _approval(record, request, fresh=True).answered is None:
        if time.monotonic() > deadline:
            raise RunError(f"the run has not read the answer yet, which waits for it in {path}")
        time.sleep(_POLL)
    after = _approval(record, request, fresh=True)
    if after.answered and after.answered["answer"] == answer.body:
        return after
    why = after.rejected[-1] if len(after.rejected) > len(before.rejected) else f"it was {after.summary}"
    raise RunError(f"the run did not take the answer: {why}")


def _approval(record: RunRecord, request: str, *, fresh: bool = False) -> Approval:
    state = (RunRecord.load(record.dir) if fresh else record).state
    return next(each for each in state.approvals if each.id == request)


def answers_in(run_dir: Path) -> list[Path]:
    with contextlib.suppress(OSError):
        return sorted(each for each in (run_dir / layout.APPROVALS).iterdir() if each.suffix == ".answer")
    return []


def read_file(path: Path) -> str:
    return files.read_tail(path, limits.APPROVAL_REQUEST).data.decode(errors="replace")
