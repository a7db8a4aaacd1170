"""Paging and searching logs and stored output, in flat memory at any size and line length."""

import codecs
import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from runsheets import ansi, humanize, limits
from runsheets.errors import RecordError, cause
from runsheets.history.result import Report, Row, require_between, tally
from runsheets.history.stored import StoredRun
from runsheets.record import layout
from runsheets.record.execution import ExecutionRecord
from runsheets.record.files import read_chunks, read_tail
from runsheets.record.log import REST_IS_IN, REST_LINE
from runsheets.targets import fold

MATCHES = 50

_LONGEST_SHOWN = 2000
_LONGEST_TEXT = 1000


@contextlib.contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RecordError(f"cannot read {what}: {cause(error)}") from error


def read_page(path: Path, page: int) -> Report:
    require_between("the page", page, 1)
    wanted = range((page - 1) * limits.ROWS, page * limits.ROWS)
    kept: dict[int, bytes] = {}
    number, unended = 0, False  # The line that the next chunk begins in, from 0.
    with reading(path.name):
        for chunk in read_chunks(path):
            ends = chunk.count(b"\n")
            if number < wanted.stop and number + ends >= wanted.start:
                for index, piece in enumerate(chunk.split(b"\n"), number):
                    if index in wanted:
                        kept[index] = (kept.get(index, b"") + piece)[: 4 * _LONGEST_SHOWN + 1]
            number, unended = number + ends, not chunk.endswith(b"\n")
    total = number + unended
    pages = max(-(-total // limits.ROWS), 1)
    require_between("the page", page, 1, pages)
    texts = {index + 1: line.decode(errors="replace") for index, line in kept.items() if index < total}
    rows = [{"line": line, "text": humanize.clip(text, _LONGEST_SHOWN)} for line, text in texts.items()]
    long = sum(len(text) > _LONGEST_SHOWN for text in texts.values())
    warnings = [f"{humanize.count(long, 'line')} cut at {_LONGEST_SHOWN:,} characters"] if long else []
    return Report(rows, tally(total, len(rows), page=page, pages=pages), warnings)


def grep(logs: Iterable[Path], text: str) -> Report:
    """It stops at the first match past those shown, so `more` says that some were left out, not how many."""
    if not text or "\n" in text or len(text) > _LONGEST_TEXT:
        raise RecordError(f"the text to find must be one line, of 1 to {_LONGEST_TEXT:,} characters")
    warnings: list[str] = []

    @contextlib.contextmanager
    def searching() -> Iterator[None]:
        try:
            yield
        except OSError as error:
            warnings.append(f"not searched to its end: {cause(error)}")

    def matches() -> Iterator[Row]:
        for log in logs:
            session = log.parent.name
            with searching():
                for number, line in _search(log, text.casefold()):
                    yield {"session": session, "line": number, "text": _excerpt(line, text)}
                for name, path, first in _outputs_cut_short(log):
                    with searching():
                        for number, line in _search(path, text.casefold(), first):
                            yield {
                                "session": session,
                                "file": name,
                                "line": number,
                                "text": _excerpt(line, text),
                            }

    found = list(itertools.islice(matches(), MATCHES + 1))
    return Report(
        found[:MATCHES], tally(len(found), len(found[:MATCHES]), more=len(found) > MATCHES), warnings
    )


def _outputs_cut_short(log: Path) -> Iterator[tuple[str, Path, int]]:
    """Each `.out` file that the log has only the start of: its name, its path, and where to go on."""
    for _, line in _search(log, REST_IS_IN):
        if (found := REST_LINE.fullmatch(line)) and (path := layout.runbook_dir(log.parents[2], found[2])):
            yield found[2], path, int(found[1])


def _search(path: Path, folded: str, first_line: int = 1) -> Iterator[tuple[int, str]]:
    number, reported, unended = 1, first_line - 1, ""
    for text in itertools.chain(codecs.iterdecode(read_chunks(path), "utf-8", "replace"), ["\n"]):
        text = unended + text
        unended = text[text.rfind("\n") + 1 :]
        if len(unended) > limits.VALUE:  # Too long to wait for: search it now, and keep enough to overlap.
            unended = unended[-len(folded) :]
        else:
            text = text[: len(text) - len(unended)]
        if folded in text.casefold():
            for index, line in enumerate(text.split("\n"), number):
                if index > reported and folded in line.casefold():
                    yield (reported := index), line
        number += text.count("\n")


def _excerpt(line: str, text: str) -> str:
    found = re.search(re.escape(text), line, re.IGNORECASE) if len(line) > humanize.CELL else None
    return humanize.clip(
        f"…{line[found.start() - 100 :]}" if found and found.start() > humanize.CELL // 2 else line
    )


_SHOWN_BYTES = 256 * limits.KIB


def find_execution(
    run: StoredRun, block: str | None, attempt: int | None, target: str | None
) -> ExecutionRecord:
    if not (executions := run.record.execution_records()):
        raise RecordError(f"no block was executed in {run.name}")
    if block is None:
        block = run.block_of(_on_target(executions, target, run.name)[-1])
    if block not in run.block_ids.values():  # It may be the id that a block had before an edit.
        block = next((run.block_of(each) for each in reversed(executions) if each.block_id == block), block)
    if not (attempts := [each for each in executions if run.block_of(each) == block]):
        ran = humanize.some(list(dict.fromkeys(map(run.block_of, executions))))
        raise RecordError(f"no such block ran in {run.name}: {block}; these did: {ran}")
    attempts = _on_target(attempts, target, block)
    if len(names := _targets_of(attempts)) > 1:
        raise RecordError(f"{block} ran on {len(names):,} targets, so name one with --target: {fold(names)}")
    label = f"{block} on {attempts[-1].target}" if names else block
    if attempt is not None and not 1 <= attempt <= len(attempts):
        raise RecordError(f"no attempt {attempt} of {label}: it ran {humanize.count(len(attempts), 'time')}")
    execution = attempts[-1 if attempt is None else attempt - 1]
    if run.state.result(execution) == "running":
        raise RecordError(f"{label} is still running; `runsheets history log` shows what it has printed")
    return execution


def _targets_of(executions: list[ExecutionRecord]) -> list[str]:
    return list(dict.fromkeys(each.target for each in executions if each.target))


def _on_target(executions: list[ExecutionRecord], target: str | None, what: str) -> list[ExecutionRecord]:
    if not (found := [each for each in executions if target in (None, each.target)]):
        names = fold(_targets_of(executions))
        raise RecordError(f"{what} did not run on {target}; it ran on {names or 'no target'}")
    return found


def output_report(run: StoredRun, execution: ExecutionRecord) -> Report:
    """The end of the output, rendered as text that cannot move a cursor. The summary counts bytes."""
    with reading("the output"):
        tail, size = read_tail(execution.out_path, _SHOWN_BYTES)
    lines = tail.removesuffix(b"\n").split(b"\n")
    tail = tail[sum(len(line) + 1 for line in lines[: -limits.ROWS]) :]
    warnings = run.warnings
    if not execution.ended:
        warnings.append(f"{execution.label} was running when the process died, so there may have been more")
    data = {
        "execution": execution.id,
        "block": run.block_of(execution),
        "target": execution.target,
        "outcome": run.state.outcome(execution),
        "text": ansi.to_text(tail.decode(errors="replace")),
    }
    return Report(data, tally(size, len(tail)), warnings)


def stream(path: Path, what: str) -> Iterator[bytes]:
    """A file's exact bytes. If it is missing or its compacted form is damaged, fail before the first."""
    with reading(what):
        read_tail(path, 0)
        yield from read_chunks(path)
