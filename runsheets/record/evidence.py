"""Checking the approvals in a stored run, with nothing but its directory and ssh-keygen."""

from pathlib import Path

from runsheets.errors import SignatureError
from runsheets.record import layout
from runsheets.record.entries import Approved, Execute, Open, Requested
from runsheets.record.files import read_tail
from runsheets.record.journal import Contents
from runsheets.record.messages import Message, check_answer, signer_of


def check_approvals(directory: Path, journal: Contents) -> int:
    """Return how many signatures hold. Raise SignatureError at the first thing that does not."""
    requests: dict[str, Requested] = {}
    allowed, count = set(), 0
    for line, entry in enumerate(journal.entries, 1):
        try:
            if entry["type"] == "approval_request" or entry["type"] == "approval_override":
                requests[entry["request"]["id"]] = entry
                count += _check_request(directory, journal.opening, entry)
                allowed |= {entry["request"]["id"]} if entry["type"] == "approval_override" else set()
            elif entry["type"] == "approval":
                count += _check_answer(directory, requests[entry["approval"]], entry)
                allowed |= {entry["approval"]} if entry["answer"]["approved"] else set()
            elif entry["type"] == "approval_void":
                allowed.discard(entry["approval"])
            elif entry["type"] == "execute" and "approval" in entry:
                _check_execution(requests[entry["approval"]], entry, entry["approval"] in allowed)
        except KeyError:
            raise SignatureError(
                f"line {line} of {layout.JOURNAL} is about a request that is not there"
            ) from None
        except SignatureError as error:
            raise SignatureError(f"line {line} of {layout.JOURNAL}: {error}") from None
    return count


def stored_request(directory: Path, entry: Requested) -> Message:
    """With the list of approvers as the run copied it."""
    path = layout.runbook_dir(directory, entry["approvers"]) if "approvers" in entry else None
    try:
        approvers = read_tail(path).data.decode(errors="replace") if path else None
    except OSError:
        approvers = None  # Whoever checks a signature then says so.
    return Message(entry["request"], entry.get("signature"), approvers)


def _check_request(directory: Path, opening: Open | None, entry: Requested) -> bool:
    request = entry["request"]
    if not opening or request["run"] != f"{opening['runbook']}/{opening['id']}":
        raise SignatureError("the request is that of another run")
    if entry["type"] == "approval_override" or not (request["approvers"] or "signer" in entry):
        return False
    message = stored_request(directory, entry)
    if signer_of(message, request, message.approvers, entry["at"]).name != entry.get("signer"):
        raise SignatureError("the request was signed by someone other than the record says")
    return True


def _check_answer(directory: Path, asked: Requested, entry: Approved) -> bool:
    if not (entry["signed"] or "signer" in entry or entry["answer"]["approved"]):
        return False  # Anyone who has a link may refuse.
    given = Message(entry["answer"], entry.get("signature"))
    signer = check_answer(stored_request(directory, asked), asked["at"], given, entry["at"])
    if (signer and signer.name, bool(signer)) != (entry.get("signer"), entry["signed"]):
        raise SignatureError("the answer was not signed as the record says")
    return bool(signer)


def _check_execution(asked: Requested, entry: Execute, is_allowed: bool) -> None:
    if not is_allowed:
        raise SignatureError(f"block {entry['block']} ran under a request that was not approved, or was void")
    blocks = (each for each in asked["request"]["blocks"] if each["sha256"] == entry["cmd_sha256"])
    sets = asked["request"]["targets"]
    if not any(
        entry.get("target") in (sets[each["on"]]["names"] if each["on"] else [None]) for each in blocks
    ):
        raise SignatureError(f"block {entry['block']} ran other code, or elsewhere, than was approved")
