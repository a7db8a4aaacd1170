"""Flags, attributes, inputs and slugs, beyond what the gem's samples show."""

import pytest

from runsheets.errors import RunbookError
from runsheets.runbook.load import load_runbook
from tests.runbook.helpers import book, load
from tests.support import write


def block(directory, info):
    return load(directory, f"## Go\n```{info}\ntrue\n```\n").find_block("010-go-1")


@pytest.mark.parametrize(
    ("flags", "meaning"),
    [
        ("run", {"attempts": 1, "delay": 0, "capture": None, "interactive": False}),
        ("run retry=10 delay=5", {"attempts": 10, "delay": 5}),
        ("run delay=0.25 retry=2", {"attempts": 2, "delay": 0.25}),
        ("run retry=3", {"attempts": 3, "delay": 1}),
        ("run capture=ID", {"capture": "ID", "capture_secret": False}),
        ("destructive capture-secret=KEY", {"capture": "KEY", "capture_secret": True}),
        ("run interactive", {"interactive": True}),
        ("terminal", {"command": ("bash",), "executable": False}),
    ],
)
def test_flags(tmp_path, flags, meaning):
    found = block(tmp_path, f"bash {flags}")
    assert {key: getattr(found, key) for key in meaning} == meaning
    assert found.warnings == ()


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("destructive retry=3", "a destructive block cannot retry"),
        ("background retry=3", "a background block cannot retry"),
        ("run retry=0", "retry must be a whole number"),
        (f"run retry={'9' * 5000}", "retry must be a whole number"),
        ("run retry=1 delay=nan", "delay must be a number"),
        ("run delay=5", "no effect without retry"),
        ("run retry", "unknown flag: retry"),
        ("background interactive", "cannot be interactive"),
    ],
    ids=lambda text: text[:30],
)
def test_a_flag_that_cannot_work_is_ignored_with_a_warning(tmp_path, flags, warning):
    found = block(tmp_path, f"bash {flags}")
    assert (found.executable, found.attempts, found.interactive) == (True, 1, False)
    assert [warning in text for text in found.warnings] == [True]


@pytest.mark.parametrize(
    "flags",
    [
        "run interactive capture=A",
        "background capture-secret=A",
        "run capture=",
        "run capture=a-b",
        "run capture=RUNSHEETS_STEP",
        "run capture=A capture-secret=B",
    ],
)
def test_a_capture_that_cannot_work_disables_its_block(tmp_path, flags):
    found = block(tmp_path, f"bash {flags}")
    assert not found.executable
    assert found.warnings == (f"{found.disabled}, so it never runs (line 5 of the file)",)


def test_an_extension_does_not_make_a_block_run(tmp_path):
    found = block(tmp_path, "bash capture=A")
    assert (found.executable, found.capture) == (False, None)
    assert found.warnings == ("capture=A has no effect on a block that is not run",)


@pytest.mark.parametrize(
    ("comment", "key", "value", "warns"),
    [
        ("backup: [a.db, '$DIR/b', a.db]", "backup", ("a.db", "$DIR/b"), False),
        ("backup: a.db", "backup", ("a.db",), False),
        ("backup: [a, [b]]", "backup", ("a",), True),
        ("destructive: maybe", "destructive", True, True),
        ("destructive: Off", "destructive", False, False),
        ("cwd: '12'", "cwd", "12", False),
        ("timeout: 1:30", "timeout", 600, True),
        ("timeout: 99999999999999999999", "timeout", 600, True),
        ("title: 2024-13-45", "title", "2024-13-45", False),
    ],
)
def test_step_attributes(tmp_path, comment, key, value, warns):
    step = load(tmp_path, f"## Go\n<!-- {comment} -->\nText.\n").steps[0]
    assert (getattr(step, key), bool(step.warnings)) == (value, warns)
    assert (step.body, step.body_line) == ("Text.\n", 6)


def test_broken_attributes_between_rules_are_prose_with_a_warning(tmp_path):
    runbook = load(tmp_path, "## Go\n---\ndestructive: true\ntitle: a: b\n---\n")
    assert "destructive: true" in runbook.steps[0].body
    assert "sets no attributes" in runbook.warnings[0]


def test_a_step_whose_front_matter_is_left_open_is_warned_of(tmp_path):
    write(tmp_path / "runbook.md", "---\ntitle: T\n---\n")
    write(tmp_path / "steps/1-a.md", "---\ndestructive: true\n\nText.\n")
    write(tmp_path / "steps/2-b.md", "---\nA rule, then text.\n")
    assert load_runbook(tmp_path).warnings == (
        "steps/1-a.md: its front matter has no closing --- line, so it is read as prose",
    )


@pytest.mark.parametrize(
    ("front", "carry", "warnings"), [("", False, 0), ("carry: true\n", True, 0), ("carry: 2\n", False, 1)]
)
def test_carry(tmp_path, front, carry, warnings):
    runbook = load(tmp_path, "## Go\n", front)
    assert (runbook.carry, len(runbook.warnings)) == (carry, warnings)


def test_checked_inputs(tmp_path):
    front = """
        inputs:
          - {name: ENV, choices: [staging, 010, no], default: no}
          - name: LETTER
            pattern: [a-z]
    """
    runbook = load(tmp_path, "## Go\n", front)
    env, letter = runbook.inputs
    assert (env.choices, letter.pattern, runbook.warnings) == (("staging", "010", "no"), "[a-z]", ())
    assert (letter.problem("q"), letter.problem("qq")) == (None, "LETTER must match the pattern [a-z]")


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ("pattern: '(a'", "pattern is not a valid regular expression (missing ), unterminated"),
        ("pattern: 'a{99999999999999999999}'", "pattern is not a valid regular expression"),
        ("pattern: '[[:digit:]]+'", "pattern is not a valid regular expression (classes such as"),
        ("pattern: '[0-9]+', default: x", "its default is refused: A must match the pattern [0-9]+"),
        ("choices: [a, b], default: c", "its default is refused: A must be one of a, b"),
        ("secret: perhaps", "secret must be true or false (using true)"),
    ],
)
def test_input_warnings(tmp_path, keys, warning):
    (found,) = load(tmp_path, "## Go\n", f"inputs: [{{name: A, {keys}}}]\n").warnings
    assert found.startswith(f"input A: {warning}")


def test_a_prerequisite_with_a_colon_reads_as_written(tmp_path):
    assert load(tmp_path, "", "prerequisites:\n- Access: prod\n").prerequisites == ("Access: prod",)


def test_slugs(tmp_path, monkeypatch):
    main = write(tmp_path / "café au lait/runbook.md", book())
    monkeypatch.chdir(main.parent)
    as_file, as_directory = load_runbook("runbook.md"), load_runbook(".")
    assert (as_file.slug, as_file.single_file, len(as_file.steps)) == ("café au lait", True, 1)
    assert (as_directory.slug, as_directory.single_file, as_directory.steps) == ("café au lait", False, ())


@pytest.mark.parametrize("slug", ["sessions", "Sessions", "sessions/a", "..", "a/../b", ""])
def test_a_slug_that_would_write_in_the_wrong_place_is_refused(tmp_path, slug):
    with pytest.raises(RunbookError, match="rename it"):
        load(tmp_path, "", slug=slug)


@pytest.mark.parametrize("slug", ["sessions-old", "redis/sessions"])
def test_other_slugs_with_that_word_are_fine(tmp_path, slug):
    assert load(tmp_path, "", slug=slug).slug == slug
