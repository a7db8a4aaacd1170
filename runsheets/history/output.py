"""What an execution printed."""

from collections.abc import Iterator
from pathlib import Path

from runsheets import limits
from runsheets.errors import RecordError
from runsheets.history import screen, words
from runsheets.history.answer import Answer, tally
from runsheets.history.logs import reading
from runsheets.history.stored import StoredRun
from runsheets.record.execution_record import ExecutionRecord
from runsheets.record.reading import read_chunks, read_tail

_SHOWN_BYTES = 256 * limits.KIB


def choose(run: StoredRun, block: str | None, attempt: int | None) -> ExecutionRecord:
    if not (executions := run.record.execution_records()):
        raise RecordError(f"no block was executed in {run.name}")
    block = executions[-1].block_id if block is None else block
    if not (attempts := [each for each in executions if each.block_id == block]):
        ran = words.some(list(run.record.latest_executions()))
        raise RecordError(f"no such block ran in {run.name}: {block}; these did: {ran}")
    if attempt is not None and not 1 <= attempt <= len(attempts):
        raise RecordError(f"no attempt {attempt} of {block}: it ran {words.count(len(attempts), 'time')}")
    execution = attempts[-1 if attempt is None else attempt - 1]
    if run.result(execution) == "running":
        raise RecordError(f"{block} is still running; `runsheets history log` shows what it has printed")
    return execution


def shown(run: StoredRun, execution: ExecutionRecord) -> Answer:
    """The end of the output, drawn as text that cannot move a cursor. The summary counts bytes."""
    with reading("the output"):
        tail, size = read_tail(execution.out_path, _SHOWN_BYTES)
    lines = tail.removesuffix(b"\n").split(b"\n")
    tail = tail[sum(len(line) + 1 for line in lines[: -limits.ROWS]) :]
    warnings = run.warnings
    if not execution.ended:
        warnings.append(
            f"{execution.block_id} was running when the process died, so there may have been more"
        )
    data = {
        "execution": execution.id,
        "block": execution.block_id,
        "outcome": run.outcome(execution),
        "text": screen.to_text(tail.decode(errors="replace")),
    }
    return Answer(data, tally(size, len(tail)), warnings)


def stream(path: Path, what: str) -> Iterator[bytes]:
    """A file's exact bytes. If it is missing or its compacted form is damaged, there are none."""
    with reading(what):
        read_tail(path, 0)
        yield from read_chunks(path)
