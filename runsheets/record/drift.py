"""How a runbook has changed since a run of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from runsheets.runbook.model import Runbook

if TYPE_CHECKING:
    from runsheets.record.run_record import RunRecord


def find_drift(record: RunRecord, runbook: Runbook) -> list[dict[str, Any]]:
    import difflib  # Few commands need it, and every one loads this module.

    drift = []
    for block_id, execution in record.latest_executions().items():
        block = runbook.find_block(block_id)
        then, now = record.source(execution), block.fence if block else None
        if then is None or then == now:
            continue
        lines = difflib.unified_diff(_lines(then), _lines(now or ""), "as it ran", "now", lineterm="")
        drift.append(
            {
                "block_id": block_id,
                "step": execution.step,
                "status": "changed" if block else "missing",
                "recorded": then,
                "current": now,
                "diff": "\n".join(lines),
            }
        )
    return drift


def _lines(code: str) -> list[str]:
    return code.removesuffix("\n").split("\n") if code else []
