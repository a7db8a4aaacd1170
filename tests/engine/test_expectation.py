import json

import pytest
from hypothesis import given, strategies as st

from runsheets import limits
from runsheets.engine.expect import MOST_ROWS, compare, matches
from tests.support import GEM, entries, runbook_from

*CASES, COLOURED = json.loads((GEM / "expectations.json").read_text())
TEXTS = st.lists(st.sampled_from(["a", "b", " ", "\n", "\r", "{{any}}", "\x1b[1m"]), max_size=12).map("".join)


@pytest.mark.parametrize("case", CASES)
def test_comparisons_are_the_gems(case):
    assert compare(case["expected"], case["actual"].encode()) == {
        "match": case["match"],
        "rows": case["rows"],
    }


def test_colours_are_ignored():
    assert matches(COLOURED["expected"], COLOURED["actual"].encode())


@given(TEXTS, TEXTS)
def test_the_rows_agree_with_the_verdict(expected, actual):
    assert compare(expected, actual.encode())["match"] == matches(expected, actual.encode())


def test_many_wildcards_do_not_backtrack():
    assert not matches("{{any}}a" * 2000 + "b{{any}}", b"a" * 500_000)


def test_output_past_the_limit_is_a_mismatch():
    assert matches("{{any}}", b"x" * limits.EXPECTED_OUTPUT)
    assert "too large" in compare("{{any}}", b"x" * (limits.EXPECTED_OUTPUT + 1))["note"]


def test_a_long_comparison_keeps_the_lines_that_differ():
    same = "x\n" * 2 * MOST_ROWS
    assert [row["tag"] for row in compare(same + "a", f"{same}b".encode())["rows"]] == ["changed"]


def test_a_mismatch_is_on_record(session, tmp_path):
    run = session.open(runbook_from(tmp_path, "## A\n```bash run\necho 4\n```\n```text expect\n5\n```\n"))
    execution = run.execute("010-a-1").wait()
    assert (execution.success, execution.matched, execution.passed) == (True, False, False)
    assert entries(run.record)[-1]["expect"] is False
    assert "did not match its expect block" in (run.record.dir / "run.md").read_text()


def test_expected_text_is_redacted_before_it_is_compared(session, tmp_path):
    body = '## A\n```bash run\necho "$KEY"\n```\n```text expect\nswordfish\n```\n'
    run = session.open(
        runbook_from(tmp_path, body, "inputs: [{name: KEY, secret: true}]"), {"KEY": "swordfish"}
    )
    execution = run.execute("010-a-1").wait()
    assert execution.matched
    assert "[redacted KEY]" in json.dumps(execution.expected)
    assert "swordfish" not in json.dumps(execution.expected)
    assert "the secret KEY is written in job.md" in (session.dir / "session.log").read_text()
