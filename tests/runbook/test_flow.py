"""`when`, `ask`, `always`, `undoes=` and `retry-for=`, and the inputs and front matter that go with them."""

from datetime import date

import pytest

from runsheets import Runbook
from runsheets.errors import RunbookError
from runsheets.runbook.blocks import is_extension
from runsheets.runbook.load import load_runbook
from tests.runbook.helpers import load, runnable
from tests.support import write

FRONT = """
inputs:
  - {name: A}
  - {name: CAUSE}
  - {name: KEY, secret: true}
  - {name: FETCHED, fetch: date}
"""
BLOCK = "```bash run\ntrue\n```\n"
CAPTURES = "## Look\n" + "".join(
    f"```bash run {flag}\ntrue\n```\n" for flag in ("capture=USED", "capture-secret=S", "capture=API_TOKEN")
)


def step_with(directory, attributes, body=BLOCK):
    return load(directory, f"## Go\n<!-- {attributes} -->\n{body}{CAPTURES}", FRONT).steps[0]


@pytest.mark.parametrize(
    "condition",
    [
        *("CAUSE in ['disk', 'net']", "'disk' in CAUSE", "A == 'x, y: z # w'", "false", "not A"),
        *('A == "it\'s" or A == \'say "hi"\'', "'a' == A and CAUSE == 'b'", "USED|int < 5", "A == '{a}'"),
        *("A in ('on: web', 'when: x')", r"A == 'a\\b\', c'", "A is defined", "(A == 'x') or (A == ']')"),
    ],
)
@pytest.mark.parametrize("form", ["when: {}, timeout: 30", "title: It's up, timeout: 30, when: {}"])
def test_a_condition_needs_no_quotes_in_a_comment(tmp_path, form, condition):
    step = step_with(tmp_path, form.format(condition))
    assert (step.warnings, step.condition, step.timeout) == ((), condition, 30)


@pytest.mark.parametrize(
    ("attributes", "conditions"),
    [
        ("when: \"A in ['a', 'b']\"", ["A in ['a', 'b']"]),
        ("when: 'A == ''x, y'''", ["A == 'x, y'"]),
        ("when: [A in ['a', 'b'], \"'x' in CAUSE\", not A]", ["A in ['a', 'b']", "'x' in CAUSE", "not A"]),
        ("when: [A == ', on: web']", ["A == ', on: web'"]),
        ("\n  when: A == 'x'\n    and CAUSE == 'y',\n  timeout: 5\n", ["A == 'x' and CAUSE == 'y'"]),
    ],
)
def test_yaml_forms_of_a_condition(tmp_path, attributes, conditions):
    step = step_with(tmp_path, attributes)
    assert (step.warnings, [each.condition.text for each in step.when]) == ((), conditions)


@pytest.mark.parametrize(
    ("attributes", "problem"),
    [
        ("when: CUASE == 'x'", "did you mean CAUSE?"),
        ("when: cause == 'x'", "did you mean CAUSE?"),
        ("when: CAUSE == disk", "write 'disk'"),
        ("when: OTHER is defined", "neither an input nor captured"),
        ("when: A = 'x'", "after its end"),
        ("when: A == 'x", "not a valid expression"),
        ("when: A == 'x' timeout: 5", "after its end"),
        ("when: A == 'x', 'y'", "stray key"),
        ("when: {{ A }}", "bare names"),
        ("when: A, when: CAUSE", "twice"),
        ("when: TARGET == 'a'", "is a target"),
        *((f"when: {name} == 'x'", f"the secret {name}") for name in ("KEY", "S", "API_TOKEN")),
        *((text, "needs a condition") for text in ("when: ", "when: []", "when: ''")),
        ("ask: USED", "not an input"),
        ("ask: $A", "no $"),
        ("ask: FETCHED", "is fetched"),
        ("ask: A, CAUSE", "stray key"),
        *((text, "needs the name") for text in ("ask: ", "ask: {A: b}", "ask: [A, []]")),
        *((text, "true or false") for text in ("always: perhaps", "always: ")),
    ],
)
def test_a_mistake_disables_the_step(tmp_path, attributes, problem):
    step = step_with(tmp_path, attributes)
    assert step.warnings[0].startswith("this step never runs")
    assert problem in step.warnings[0]
    assert (step.actions, len(step.blocked), step.when, step.ask, step.always) == ([], 1, (), (), False)


@pytest.mark.parametrize(
    ("attributes", "body", "only_asks"),
    [
        ("ask: [A, KEY, A]", "Which?\n```text\nshown\n```\n", True),
        ("ask: [A, KEY]", BLOCK, False),
        ("ask: [A, KEY]", "```cobol run\nx\n```\n", False),
        ("ask: [A, KEY], kind: manual", "Do it.\n", False),
    ],
)
def test_ask(tmp_path, attributes, body, only_asks):
    step = step_with(tmp_path, attributes, body)
    assert (step.ask, step.only_asks) == (("A", "KEY"), only_asks)


def test_a_disabled_step_is_not_done_by_an_answer(tmp_path):
    step = step_with(tmp_path, "ask: A, when: NOPE", "")
    assert (step.only_asks, step.kind, len(step.warnings)) == (False, "manual", 1)


@pytest.mark.parametrize("heading", ["Verify", "Rollback"])
def test_the_checks_and_the_rollback_take_when_and_ask_but_not_always(tmp_path, heading):
    body = f"## Go\n<!-- always: true -->\n{BLOCK}## {heading}\n<!-- {{}} -->\n{BLOCK}"
    runbook = load(tmp_path, body.format("when: A, ask: CAUSE"), FRONT)
    step = runbook.step(heading.lower())
    assert (runbook.warnings, runbook.steps[0].always, step.condition, step.ask) == (
        (),
        True,
        "A",
        ("CAUSE",),
    )
    runbook = load(tmp_path, body.format("always: true"), FRONT)
    assert (list(runnable(runbook)), "only a numbered step" in runbook.warnings[0]) == (["010-go-1"], True)


def test_a_step_file_with_crlf_and_a_byte_order_mark(tmp_path):
    write(tmp_path / "runbook.md", f"---\ntitle: T{FRONT}---\n")
    text = f"\ufeff---\nwhen:\n  - A in ['a', 'b']\n  - \"'x' in CAUSE\"\nask: A\nalways: yes\n---\n{BLOCK}"
    write(tmp_path / "steps/010-go.md", "").write_bytes(text.replace("\n", "\r\n").encode())
    (step,) = Runbook.load(tmp_path).steps
    assert (step.condition, step.ask, step.always) == ("(A in ['a', 'b']) and ('x' in CAUSE)", ("A",), True)


def test_optional_and_fetched_inputs(tmp_path):
    front = """
    inputs:
      - {name: NOTE, optional: true}
      - name: PW
        secret: true
        default: hunter2
        fetch: op read "op://ops/$DB" | tr -d x
    """
    runbook = load(tmp_path, "## Go\n", front)
    note, password = runbook.inputs
    assert (note.optional, note.fetch, password.optional, password.default) == (True, None, False, None)
    assert password.fetch == 'op read "op://ops/$DB" | tr -d x'
    assert runbook.warnings == (
        "input PW: it is fetched, so its default is never used; take the default out",
    )


@pytest.mark.parametrize("value", ["[op, read]", "''", "{a: b}"])
def test_fetch_is_a_command(tmp_path, value):
    with pytest.raises(RunbookError, match="input PW: fetch must be a shell command"):
        load(tmp_path, "## Go\n", f"inputs: [{{name: PW, fetch: {value}}}]\n")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        *((f"run retry-for={text}", (90, 1, 1, 0)) for text in ("90", "90s", "1m30s")),
        ("run retry-for=1h30m delay=5", (5400, 1, 5, 0)),
        ("run retry-for=0.5 retry=3", (0.5, 3, 1, 0)),
        ("run retry-for=5m retry=1", (None, 1, 1, 0)),
        *(
            (f"run retry-for={text}", (None, 1, 0, 1))
            for text in ("", "0", "5min", "1h30", "-1", "5m retry=x")
        ),
        *((f"{kind} retry-for=5m", (None, 1, 0, 1)) for kind in ("destructive", "background", "terminal")),
    ],
)
def test_retry_for(tmp_path, flags, expected):
    (block,) = load(tmp_path, f"## Go\n```bash {flags}\ntrue\n```\n").steps[0].blocks
    assert (block.retry_for, block.attempts, block.delay, len(block.warnings)) == expected


def rollback_with(directory, flags):
    steps = "## Lock\n## Drain\n## Twice\n## Twice\n## Verify\n"
    body = f"{steps}## Rollback\n{BLOCK}```bash {flags}\ntrue\n```\n```text expect\nx\n```\n"
    return load(directory, body).rollback


@pytest.mark.parametrize("kind", ["run", "destructive", "terminal"])
def test_undoes(tmp_path, kind):
    rollback = rollback_with(tmp_path, f"{kind} undoes=lock,040-twice,010-lock")
    assert (rollback.warnings, rollback.blocks[1].undoes) == ((), ("010-lock", "040-twice"))
    assert is_extension("undoes=lock")
    assert is_extension("retry-for=5m")


@pytest.mark.parametrize(
    "flags",
    [
        *("undoes=nothing", "undoes=twice", "undoes=verify", "undoes=", "undoes=lock,", "undoes=lock, drain"),
        *("undoes=lock drain", "undo=lock", "Undoes=lock", "undoes:lock", "undoes lock", "undoes = lock"),
        *("undos=lock", "retry=2,undoes=lock", "{undoes=lock}", "--undoes=lock"),
    ],
)
def test_a_mistake_in_undoes_disables_its_block(tmp_path, flags):
    rollback = rollback_with(tmp_path, f"run {flags}")
    assert ([each.id for each in rollback.actions], rollback.blocks[2].expect_for) == (["rollback-1"], None)
    assert "so it never runs" in rollback.warnings[-1]


def test_undoes_outside_the_rollback(tmp_path):
    runbook = load(tmp_path, "## Lock\n## Go\n```bash run undoes=lock\ntrue\n```\n")
    assert (runnable(runbook), "only works in the rollback" in runbook.warnings[0]) == ({}, True)


@pytest.mark.parametrize(
    ("reviewed", "every", "expected"),
    [
        *(("2026-03-04", text, (date(2026, 3, 4), 84)) for text in ("84", "84d", "12w", "12 weeks")),
        *(("2026-02-30", text, (None, 180)) for text in ("6m", "6 months")),
        ("March", "1y", (None, 365)),
        *(("[1]", text, (None, None)) for text in ("often", "0", "[1]", "-5d")),
    ],
)
def test_review_dates(tmp_path, reviewed, every, expected):
    runbook = load(tmp_path, "## Go\n", f"owner: DBAs\nlast_reviewed: {reviewed}\nreview_every: {every}\n")
    assert (runbook.last_reviewed, runbook.review_every) == expected
    assert (runbook.owner, runbook.warnings) == ("DBAs", ())


@pytest.mark.parametrize(
    ("comment", "info"),
    [
        *((f"<!-- {text} -->", "bash") for text in ("when: A", "ask: A", "always: true", "include: a.md")),
        *(("", info) for info in ("bash undoes=go", "bash retry-for=5m")),
    ],
)
def test_an_adopted_file_ignores_none_of_these(tmp_path, comment, info):
    path = write(tmp_path / "plain.md", f"---{FRONT}---\n## Go\n{comment}\n```{info}\nuptime\n```\n")
    runbook = load_runbook(path, adopt=True)
    assert (runnable(runbook), [each.fetch for each in runbook.inputs]) == ({}, [None] * 4)
    assert ("fetch is not run" in runbook.warnings[0], "never runs" in runbook.warnings[1]) == (True, True)


@pytest.mark.parametrize(
    ("front", "due", "overdue"),
    [
        ("last_reviewed: 2020-01-01\nreview_every: 1w\n", date(2020, 1, 8), True),
        ("last_reviewed: 9999-12-30\nreview_every: 1y\n", date.max, False),
        ("last_reviewed: 2020-01-01\n", None, False),
    ],
)
def test_when_a_review_is_due(tmp_path, front, due, overdue):
    runbook = load(tmp_path, "## Go\n", front)
    assert (runbook.review_due, runbook.review_overdue) == (due, overdue)
