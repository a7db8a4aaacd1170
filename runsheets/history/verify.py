"""Checks a run's files against its journal, and the journal against itself."""

import contextlib
import hashlib
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from runsheets import humanize
from runsheets.errors import RecordError, SignatureError, UnknownFormat, cause
from runsheets.history.stored import versions
from runsheets.record import layout
from runsheets.record.entries import Closed, Measure
from runsheets.record.evidence import check_approvals
from runsheets.record.files import COMPACTED, read_chunks, read_json
from runsheets.record.journal import Contents, read_journal
from runsheets.record.run import RunRecord

_VIEWS = (layout.RUN_JSON, layout.RUN_MD)
# Undo checks a backup when it uses one, and its owner may delete it for the secrets that it holds.
# A request or an answer counts only once it is in the journal.
_UNCHECKED = (layout.BACKUPS, layout.APPROVALS)


@dataclass(frozen=True)
class Verification:
    state: Literal["intact", "altered", "unsealed"]
    message: str  # One line, which does not repeat the state.
    digest: str | None = None  # The final digest, of an intact run only.


class _Altered(Exception):
    pass


def verify_run(
    record: RunRecord | Path, digest: str | None = None, *, signatures: bool = True
) -> Verification:
    """Only the run's directory is used. RecordError means that the check itself could not be made."""
    directory = record.dir if isinstance(record, RunRecord) else record
    if digest is not None and not re.fullmatch("[0-9a-f]{64}", digest := digest.strip().lower()):
        raise RecordError("a digest is 64 hex digits, as printed when the session ended")
    try:
        found = _examine(directory, signatures)
    except _Altered as altered:
        return Verification("altered", str(altered).replace(f"{directory}/", ""))
    if digest is None:
        return found
    if found.state == "unsealed":
        return Verification("altered", f"a run that has a digest was sealed, but {found.message}")
    if found.digest != digest:
        return Verification("altered", f"the journal's digest is {found.digest}, not the one given")
    return Verification("intact", f"the digest is the one given, and {found.message}", digest)


def _examine(directory: Path, signatures: bool) -> Verification:
    # Read run.json before the journal, or a run that closes in between would seem to lack its closing line.
    claimed = _claimed_status(directory)
    journal = _journal(directory)
    if journal is None or not journal.entries:
        return _without_journal(directory, journal, claimed)
    _check_chain(journal)
    covered = _check_versions(directory, journal) | _check_executions(directory, journal)
    approvals = (
        _check_approvals(directory, journal) if signatures else "; its signatures could not be checked"
    )
    if (closing := journal.closing) is None:
        unclosed = _unclosed(journal, claimed)
        return replace(unclosed, message=unclosed.message + approvals)
    if not all([_view_is_in_place(directory, name, closing) for name in _VIEWS]):  # noqa: C419
        return Verification("unsealed", "the run was still being closed; the next session to start ends that")
    _check_closing(directory, closing)
    others = _other_files(directory, covered | {layout.JOURNAL, *_VIEWS})
    _check_additions(directory, journal, others)
    lines, files = humanize.count(len(journal.entries), "journal line"), len(covered) + len(_VIEWS)
    aside = f"; the journal says nothing of {humanize.some(others, 3)}" if others else ""
    return Verification("intact", f"{lines} and {files:,} files agree{approvals}{aside}", journal.digest)


def _check_approvals(directory: Path, journal: Contents) -> str:
    """What to add to the message."""
    try:
        held = check_approvals(directory, journal)
    except SignatureError as error:
        raise _Altered(error) from error
    given = [each for each in journal.entries if each["type"] == "approval" and each["answer"]["approved"]]
    counts = (
        (held, "signature holds", "signatures hold"),
        (sum(not each["signed"] for each in given), "approval was not signed", "approvals were not signed"),
        (
            sum(each["type"] == "approval_override" for each in journal.entries),
            "approval was overridden",
            "approvals were overridden",
        ),
    )
    return "".join(f"; {humanize.count(*each)}" for each in counts if each[0])


def _claimed_status(directory: Path) -> object:
    with contextlib.suppress(RecordError):
        return read_json(directory / layout.RUN_JSON).get("status")
    return None


def _journal(directory: Path) -> Contents | None:
    try:
        return read_journal(directory)
    except RecordError as error:
        if isinstance(error, UnknownFormat) or isinstance(error.__cause__, PermissionError):
            raise
        raise _Altered(error) from error


def _without_journal(directory: Path, journal: Contents | None, claimed: object) -> Verification:
    if journal is not None:
        if claimed or _other_files(directory / layout.BLOCKS, set()):
            raise _Altered(f"{layout.JOURNAL} has been emptied")
        return Verification("unsealed", "the run was never opened: its journal has no whole line")
    if os.path.lexists(directory / layout.VERSIONS):  # The gem keeps no copy of the runbook.
        raise _Altered(f"{layout.JOURNAL} is missing")
    RunRecord.load(directory)
    return Verification("unsealed", "this run has no journal to check against, as the gem writes none")


def _check_chain(journal: Contents) -> None:
    if line := journal.broken_at:
        what = f"line {line} does not follow from line {line - 1}" if line > 1 else "does not begin at line 1"
        raise _Altered(f"{layout.JOURNAL} {what}: a line there was changed, removed or added")
    for line, entry in enumerate(journal.entries, 1):
        if entry["type"] in ("closed", "interrupted") and (line < len(journal.entries) or journal.torn):
            raise _Altered(f"{layout.JOURNAL} goes on after line {line}, which closed the run")


def _unclosed(journal: Contents, claimed: object) -> Verification:
    torn = "its last line is torn" if journal.torn else "it has no closing line"
    if claimed not in (None, "running", "interrupted"):
        raise _Altered(
            f"{layout.JOURNAL} was cut short: {layout.RUN_JSON} says that the run ended, but {torn}"
        )
    why = "was closed without a seal, as the gem does" if claimed == "interrupted" else "has not been closed"
    return Verification("unsealed", f"this run {why}; the journal holds as far as it goes, and {torn}")


def _problem(directory: Path, name: str, sha256: object, size: int | None = None) -> str | None:
    if (path := layout.runbook_dir(directory, name)) is None:
        return "is a symbolic link, or is outside the run"
    seen, digest = 0, hashlib.sha256()
    try:
        for chunk in read_chunks(path):
            digest.update(chunk)
            seen += len(chunk)
            if size is not None and seen > size:  # Stop early: a forged .gz could unpack to any size.
                return f"is longer than the {size:,} bytes on record"
    except FileNotFoundError:
        return "is missing"
    except PermissionError as error:
        raise RecordError(f"cannot check the record: {cause(error)}") from error
    except (OSError, ValueError) as error:
        return f"cannot be read ({getattr(error, 'strerror', error)})"
    if size is not None and seen < size:
        return f"has {seen:,} bytes, not the {size:,} on record"
    return None if digest.hexdigest() == sha256 else "has been changed"


def _require(directory: Path, name: str, sha256: object, size: int | None = None) -> str:
    if problem := _problem(directory, name, sha256, size):
        raise _Altered(f"{humanize.clip(name)} {problem}")
    return name


def _check_versions(directory: Path, journal: Contents) -> set[str]:
    return {
        _require(directory, f"{layout.VERSIONS}/{entry['version']}/{name}", sha256)
        for entry in versions(journal.entries)
        for name, sha256 in entry["files"].items()
    }


def _check_executions(directory: Path, journal: Contents) -> set[str]:
    outputs: dict[str, Measure] = dict(journal.closing.get("outputs", {})) if journal.closing else {}
    outputs |= {entry["execution"]: entry for entry in journal.entries if entry["type"] == "finished"}
    covered = set()
    for entry in [entry for entry in journal.entries if entry["type"] == "execute"]:
        covered.add(_require(directory, f"{layout.BLOCKS}/{entry['cmd']}", entry["cmd_sha256"]))
        if output := outputs.get(entry["execution"]):
            name = f"{layout.BLOCKS}/{entry['log']}"
            covered.add(_require(directory, name, output["sha256"], output["size"]))
    return covered


def _view_is_in_place(directory: Path, name: str, closing: Closed) -> bool:
    """The final views have a temporary name until the closing line is written."""
    sha256 = closing["views"].get(name)
    if _problem(directory, name, sha256) is None:
        return True
    if _claimed_status(directory) in ("running", None) and not _problem(directory, f".{name}.tmp", sha256):
        return False
    return bool(_require(directory, name, sha256))  # It may have been renamed between the two checks.


def _check_closing(directory: Path, closing: Closed) -> None:
    """No later line holds the closing line's hash, so compare that line with run.json."""
    try:
        view = read_json(directory / layout.RUN_JSON)
    except RecordError as error:
        if os.path.lexists(directory / layout.RUN_JSON):
            raise  # Its hash matched, so it is only too large to read.
        raise _Altered(error) from error
    shown = (view.get("status"), view.get("finished_at"), view.get("duration"))
    kind = "interrupted" if shown[0] == "interrupted" else "closed"
    if (*shown, kind) != (closing["status"], closing["at"], closing.get("duration"), closing["type"]):
        raise _Altered(f"the closing line of {layout.JOURNAL} has been changed")


def _other_files(directory: Path, covered: set[str]) -> list[str]:
    found = []
    for folder, folders, names in os.walk(directory):
        prefix = f"{folder}/"[len(str(directory)) + 1 :]
        folders[:] = [] if prefix.count("/") > 16 else [n for n in folders if prefix + n not in _UNCHECKED]
        found += [prefix + name for name in names if (prefix + name).removesuffix(COMPACTED) not in covered]
    return sorted(found)


def _check_additions(directory: Path, journal: Contents, others: list[str]) -> None:
    """A block may leave files of its own in the run's directory, but none named like a part of the record."""
    copies = tuple(f"{layout.VERSIONS}/{entry['version']}/" for entry in versions(journal.entries))
    unrecorded = [name for name in others if re.fullmatch(rf"{layout.BLOCKS}/[^/]*\.(cmd|out)(\.gz)?", name)]
    if journal.entries[-1]["type"] == "interrupted" and _never_started(directory, unrecorded):
        unrecorded = []
    for name in unrecorded + [name for name in others if name.startswith(copies)]:
        raise _Altered(f"{name} has been added")


def _never_started(directory: Path, names: list[str]) -> bool:
    """A kill just before an `execute` line leaves that block's code, and perhaps an empty output."""
    if not names or not names[0].endswith(".cmd"):
        return False
    out = f"{names[0].removesuffix('.cmd')}.out"
    return names[1:] == [] or (names[1:] == [out] and (directory / out).lstat().st_size == 0)
