"""`environments`: what each gives, binding a runbook to one, and the shared file."""

import pytest

from runsheets import Runbook
from runsheets.errors import RunbookError, TargetError
from runsheets.runbook import Environment, Reloader, public_bytes, public_yaml
from runsheets.runbook.load import load_runbook
from tests.runbook.helpers import load, runnable
from tests.support import runsheets, write

INPUTS = "inputs: [{name: HOST, pattern: 'db[0-9]'}, {name: PW, secret: true}]\n"
FRONT = (
    INPUTS
    + """\
targets: {db: {ssh: any}}
environments:
  staging:
    inputs: {HOST: db1}
    targets: {web: {ssh: "s[1-2]"}}
  production:
    protected: true
    targets: {web: {ssh: "p[1-9]"}, db: {ssh: $HOST}}
"""
)
BODY = "## Go\n<!-- on: web -->\n```bash run\na\n```\n```bash run on=db\nb\n```\n"


def names(runbook):
    return [block.on.names for block in runbook.steps[0].blocks]


def shared(directory, text, body="## Go\n"):
    write(directory / "environments.yml", "").write_bytes(text.encode())
    text = f"---\ntitle: T\n{INPUTS}environments: ../environments.yml\n---\n{body}"
    return write(directory / "ops/book.md", text)


def test_an_environments_sets_are_laid_over_the_runbooks(tmp_path):
    runbook = load(tmp_path, BODY, FRONT)
    runbook.path.unlink()
    staging = runbook.in_environment("staging")
    production = staging.in_environment("production")
    assert (names(staging), names(production)) == ([("s[1-2]",), ("any",)], [("p[1-9]",), ("$HOST",)])
    assert staging.environment == Environment("staging", {"HOST": "db1"})
    assert production.environment == Environment("production", {}, protected=True)
    assert (runbook.warnings, runbook.environment, staging.version) == ((), None, runbook.version)
    assert production is runbook.in_environment("production") is production.in_environment(None)


def test_before_one_is_chosen_a_set_has_a_stand_in(tmp_path):
    runbook = load(tmp_path, BODY, FRONT)
    on = runbook.steps[0].on
    assert (on.text, on.kind, on.is_listed, runbook.has_targets) == ("web", "environment", False, True)
    with pytest.raises(TargetError, match="none is chosen"):
        on.listed_names({})
    for name, problem in ((None, "needs an environment"), ("prod", "has no environment prod")):
        with pytest.raises(RunbookError, match=problem):
            runbook.in_environment(name)


def test_an_environment_that_lacks_a_set(tmp_path):
    runbook = load(tmp_path, BODY, FRONT + "  dev:\n")
    with pytest.raises(RunbookError, match="environment dev: it has no set 'web'"):
        runbook.in_environment("dev")
    assert runbook.in_environment("staging").warnings == ()
    checked = runsheets("--check", runbook.path)
    assert (checked.returncode, "environment dev: it has no set 'web'" in checked.stderr) == (1, True)


@pytest.mark.parametrize("written", ["{ssh: $PW}", "{ssh: $NOTHING}", "{shh: a}"])
def test_a_mistaken_set_disables_its_step_only_there(tmp_path, written):
    runbook = load(tmp_path, BODY, FRONT + f"  dev: {{targets: {{web: {written}}}}}\n")
    (warning,) = runbook.warnings
    assert warning.startswith("environment dev: 010-go: this step never runs")
    assert [len(runnable(runbook.in_environment(name))) for name in ("dev", "staging")] == [0, 2]


def test_a_misplaced_on_knows_the_environments_sets(tmp_path):
    assert runnable(load(tmp_path, BODY.replace("on: web", "hosts: web"), FRONT)) == {}


def test_a_reloader_stays_in_its_environment(tmp_path):
    reloader = Reloader(load(tmp_path, BODY, FRONT).in_environment("staging"))
    load(tmp_path, BODY, FRONT.replace("s[1-2]", "s[1-3]"))
    assert (reloader.refresh(), reloader.error, names(reloader.runbook)[0]) == (True, None, ("s[1-3]",))
    for front in (FRONT.replace("staging", "test"), FRONT.replace('web: {ssh: "s', 'www: {ssh: "s'), INPUTS):
        load(tmp_path, BODY, front)
        assert (reloader.refresh(), "environment staging" in reloader.error) == (True, True)
        assert names(reloader.runbook)[0] == ("s[1-3]",)


@pytest.mark.parametrize("start", ["", "\ufeff---\r\n", "notes: hunter2\r\nenvironments:\r\n"])
def test_a_shared_file(tmp_path, start):
    text = (
        "  prod:\r\n    inputs: {HOST: db1, OTHER: hunter2}\r\n    targets: {web: {inventory: hosts.yml}}\r\n"
    )
    path = shared(tmp_path, start + text, "## Go\n<!-- on: web -->\n")
    runbook = Runbook.load(path).in_environment("prod")
    assert (runbook.warnings, runbook.environment.inputs) == ((), {"HOST": "db1"})
    assert runbook.steps[0].on.inventory == str(tmp_path / "hosts.yml")
    (name,) = set(runbook.sources) - {"book.md"}
    assert (".." in name, b"db1" in runbook.sources[name], b"hunter2" in runbook.sources[name]) == (0, 1, 0)
    assert not runbook.stamps.changed()
    (tmp_path / "environments.yml").write_bytes((start + text).replace("db1", "db2").encode())
    assert (runbook.stamps.changed(), Runbook.load(path).version == runbook.version) == (True, False)


@pytest.mark.parametrize(
    "text",
    [
        "prod: {inputs: {PW: hunter2}}",
        "prod: {inputs: {PW: hunter2, PW: ''}}",
        "prod: {inputs: {PW:hunter2}}",
    ],
)
def test_a_secrets_value_is_refused_and_never_shown(tmp_path, text):
    own = write(tmp_path / "own.md", f"---\ntitle: T\n{INPUTS}environments:\n  {text}\n---\n")
    for path in (own, shared(tmp_path, text)):
        with pytest.raises(RunbookError, match=r"fetch: |not the name of a variable") as caught:
            Runbook.load(path)
        assert "hunter2" not in str(caught.value)
    if "PW: " in text:
        assert b"hunter2" not in public_bytes(own) + public_yaml(tmp_path / "environments.yml")


def test_other_yaml_is_served_as_it_is(tmp_path):
    for text in ("all: {hosts: {a: b}}\n", "a: &b [\n"):
        assert public_yaml(write(tmp_path / "hosts.yml", text)) == text.encode()


@pytest.mark.parametrize(
    ("written", "warning"),
    [
        ("{inputs: {PWW: hunter2}}", "PWW is not declared"),
        ("{inputs: {HOST: web1}}", "HOST must match the pattern"),
        ("{targets: {spare: {ssh: ''}}}", "the set 'spare'"),
        *((f"{{protected: {value}}}", "(using true)") for value in ("very", "", "[no]")),
    ],
)
def test_warnings(tmp_path, written, warning):
    runbook = load(tmp_path, "## Go\n", f"{INPUTS}environments: {{prod: {written}}}\n")
    assert (len(runbook.warnings), warning in runbook.warnings[0]) == (1, True)
    assert runbook.environments["prod"].protected == ("protected" in written)
    assert b"hunter2" not in runbook.sources["book.md"]


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        ("{prod: {protectd: true}}", r"did you mean 'protected'\? .*book.md:3"),
        ("{prod: {HOST: a}}", "it takes inputs"),
        ("{prod: db1}", "must be a mapping"),
        ("{prod: {protected: true}, prod: {}}", "twice"),
        ("{prod: {protected: true, protected: false}}", "twice"),
        *((f"{{'{name}': {{}}}}", "an environment's name") for name in ("a b", "../a", "-a", "")),
        ("{prod: {inputs: [a]}}", "inputs must map"),
        ("{prod: {inputs: {A: [b]}}}", "must be text"),
        ("{prod: {targets: a}}", "targets must map"),
        ("[{name: prod, protected: true}]", "must be one file"),
        ("missing.yml", "missing.yml"),
    ],
)
def test_errors(tmp_path, written, problem):
    with pytest.raises(RunbookError, match=problem):
        load(tmp_path, "## Go\n", f"environments: {written}\n")


@pytest.mark.parametrize("text", ["", "a: [", "- a", "environments: a", "a:\n  protect: true"])
def test_a_shared_file_that_is_wrong_is_named(tmp_path, text):
    with pytest.raises(RunbookError, match=r"environments\.yml:[0-9]"):
        Runbook.load(shared(tmp_path, text))


@pytest.mark.parametrize("written", ["[staging, production]", "production only", "[{name: a}]"])
def test_another_tools_key_is_only_said_to_be_ignored(tmp_path, written):
    runbook = load(tmp_path, "## Go\n", f"environments: {written}\n")
    assert (runbook.environments, runbook.warnings, runbook.in_environment(None)) == ({}, (), runbook)
    assert runbook.ignored[0].startswith("environments is ignored")


def test_an_adopted_file_says_that_it_has_none(tmp_path):
    path = write(tmp_path / "plain.md", "---\nenvironments: {prod: {protected: true}}\n---\n## Go\n")
    assert "environments has no effect" in load_runbook(path, adopt=True).warnings[0]
