import re
import threading
import warnings

import pytest
from hypothesis import assume, example, given, settings, strategies as st

from runsheets import RunError
from runsheets.runbook import values
from runsheets.runbook.pattern import matches, pattern_problem
from tests.engine.support import block, opened, steps
from tests.support import imported_by, runbook_from

SLOW = "inputs: [{name: HOST, pattern: '(a|aa|aaa)+-?'}]"
HARD = "a" * 200 + "."

PIECES = [
    *[
        r"a",
        r"b",
        r"e",
        r"-",
        r"_",
        r"é",
        r".",
        r"^",
        r"$",
        r"|",
        r"*",
        r"+",
        r"?",
        r"*?",
        r"*+",
        r"(",
        r")",
        r"(?:",
        r"(?=",
        r"(?!",
        r"(?i:",
        r"[",
        r"[^",
        r"]",
        r"{",
        r"}",
        r"{2}",
        r"{,2}",
        r"{1,",
        r"{e}",
        r"{d}",
        r"{e<=1}",
        r"\{",
        r"\[",
        r"\\",
    ],
    *[
        r"\w",
        r"\W",
        r"\d",
        r"\D",
        r"\s",
        r"\S",
        r"\b",
        r"\B",
        r"\Z",
        r"\1",
        r"[^\W\d_]",
        r"[\w.-]",
        r"[[:^a:]]",
        r"(?#[)",
        r"\N{DASH}",
        r"#",
    ],
    " ",
    "\n",
]


@settings(max_examples=1500)
@given(
    st.sampled_from(["", "(?i)", "(?x)", "(?a)", "(?s)"]),
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join),
    st.text("aAbe1_-{}[]: \n\x1fé²\u0301٣", min_size=1, max_size=4),
)
@example("", "a{e}", "a{e}")
@example("", "a{e<=1}", "b")
@example("", r"\w+", "e\u0301")
@example("", r"[^\W_]+\b", "m²")
@example("", r"\S", "\x1f")
def test_a_pattern_matches_as_it_does_in_re(flags, pattern, value):
    with warnings.catch_warnings(action="ignore"):  # `re` warns of what it may read differently one day.
        assume(not pattern_problem(flags + pattern))
        assert matches(flags + pattern, value) is bool(re.fullmatch(flags + pattern, value))


def test_a_match_that_would_never_end_is_refused(session, tmp_path):
    with pytest.raises(RunError, match=r"HOST must match .* over the limit of 1 s"):
        opened(session, tmp_path, ":", front=SLOW, inputs={"HOST": HARD})


def test_a_block_times_out_and_is_recorded_during_a_match(session, tmp_path, monkeypatch):
    run = session.open(
        runbook_from(tmp_path, "## S1\n<!-- timeout: 1 -->\n```bash run\nsleep 2\n```\n", SLOW)
    )
    monkeypatch.setattr("runsheets.limits.PATTERN_SECONDS", 3)
    execution = run.execute(block(1))
    with pytest.raises(RunError, match="over the limit"):
        run.change_inputs({"HOST": HARD})
    assert execution.wait().state == "timed_out"


def test_no_match_is_made_under_the_sessions_lock(session, tmp_path, monkeypatch):
    locked = []

    def try_lock():
        if free := session._context.lock.acquire(blocking=False):
            session._context.lock.release()
        locked.append(not free)

    def spy(pattern, value):
        (thread := threading.Thread(target=try_lock)).start()
        thread.join()
        return matches(pattern, value)

    monkeypatch.setattr(values, "matches", spy)
    run = opened(session, tmp_path, ":", front=SLOW, inputs={"HOST": "a"})
    run.change_inputs({"HOST": "aa"})
    runbook_from(tmp_path, steps(("bash run", ":")), "inputs: [{name: HOST, pattern: 'a*', default: aaa}]")
    assert run.execute(block(1), digest=run.runbook.fingerprint(run.runbook.blocks[block(1)])).wait().success
    assert locked == [False] * 5


def test_regex_is_imported_only_to_match(tmp_path):
    load = (
        f"import runsheets; runbook = runsheets.Runbook.load({str(runbook_from(tmp_path, '', SLOW).path)!r})"
    )
    assert imported_by(load, {"regex"}) == set()
    assert imported_by(f"{load}; runbook.inputs[0].problem('a')", {"regex"}) == {"regex"}
