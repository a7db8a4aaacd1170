"""Environments: which values a run gets, and that nothing crosses from one to another."""

import pytest

from runsheets import History, RunbookError, RunError, Session, Store
from runsheets.engine import choose_environment, confirmation_of
from runsheets.history import Index
from tests.engine.support import killed, log_of
from tests.engine.test_walk import fence
from tests.support import entries, runbook_from

FRONT = """
inputs:
  - {name: HOST, default: localhost}
  - {name: TICKET, optional: true}
environments:
  staging: {inputs: {HOST: db-staging}}
  production: {inputs: {HOST: db-live}, protected: true}
"""
SAY = "## Say\n" + fence('echo "$RUNSHEETS_ENVIRONMENT $HOST"')
FAIL = "## Fail\n" + fence("test -e fixed")
UNDO = "## Rollback\n" + fence("true")


@pytest.fixture
def runbook(tmp_path):
    return runbook_from(tmp_path, SAY + FAIL + UNDO, FRONT)


def new_session(root):
    return Session(engineer="a", why="b", runs_root=root)


def walked(root, runbook, environment):
    with new_session(root) as session:
        (run := session.open(runbook, environment=environment)).walk()
    return run.record


def test_a_runbook_never_picks_an_environment_by_itself(session, runbook, tmp_path):
    only = runbook_from(tmp_path, SAY, "environments: {staging: {}}", "only")
    for each in (runbook, only):
        with pytest.raises(RunbookError, match="needs an environment; choose one of staging"):
            session.open(each)
    with pytest.raises(RunbookError, match="has no environment prod; it has staging, production"):
        session.open(runbook, environment="prod")
    assert session.runs == []


def test_its_values_beat_the_process_and_a_given_one_is_an_override(session, runbook, root, monkeypatch):
    monkeypatch.setenv("HOST", "from-the-shell")
    run = session.open(runbook, environment="staging")
    assert (run.execute("010-say-1").wait().output(), run.overrides) == ("staging db-staging\n", [])
    run.change_inputs({"HOST": "spare"})
    row = History(root).list().data[0]
    assert (run.overrides, row["environment"], row["overrides"]) == (["HOST"], "staging", ["HOST"])
    run.change_inputs({})
    assert (run.values["HOST"], run.overrides) == ("db-staging", [])


def test_the_name_is_in_every_record(session, runbook, root):
    run = session.open(runbook, environment="production")
    session.end()
    opening = entries(run.record)[0]
    assert (opening["format"], opening["environment"], opening["protected"]) == (2, "production", True)
    assert "run opened in production" in log_of(session)
    assert "- Environment: `production`" in (run.record.dir / "run.md").read_text()
    assert all(
        "production" in History(root).export("latest", format=each) for each in ("md", "html", "trace")
    )


def test_another_environment_is_refused_until_the_run_is_finished(session, runbook):
    run = session.open(runbook, {"TICKET": "OPS-1", "HOST": "spare"}, environment="staging")
    with pytest.raises(RunError, match="is open in staging; finish it before you open one in production"):
        session.open(runbook, environment="production")
    session.finish(run)
    live = session.open(runbook, environment="production")
    assert live.values == {"HOST": "db-live", "TICKET": ""}
    session.finish(live)
    assert session.open(runbook, environment="staging").values == {"HOST": "db-staging", "TICKET": "OPS-1"}


def test_a_protected_one_is_typed_when_chosen_from_a_list(runbook):
    assert choose_environment(runbook, "staging").environment_name == "staging"
    with pytest.raises(RunError, match="production is protected; type its name"):
        choose_environment(runbook, "production", "staging")
    assert choose_environment(runbook, "production", " production").environment.protected


def test_a_confirmation_does_not_cross_and_a_protected_one_must_cover_the_values(session, tmp_path):
    front = "environments: {staging: {}, production: {protected: true}}"
    runbook = runbook_from(tmp_path, "## Drop\n" + fence("true", "bash destructive"), front)
    block = runbook.blocks["010-drop-1"]

    def whole(run):
        return confirmation_of(block, run.values_digest)

    staging = session.open(runbook, environment="staging")
    assert staging.walk(confirm=[confirmation_of(block)]).ok
    session.finish(staging)
    run = session.open(runbook, environment="production")
    with pytest.raises(RunError, match="covers only the code, and production is protected"):
        run.walk(confirm=[confirmation_of(block)])
    with pytest.raises(RunError, match="must cover its values"):
        run.execute(block.id, preconfirmed=block.digest)
    with pytest.raises(RunError, match="was made for other values"):
        run.execute(block.id, preconfirmed=whole(staging).partition("@")[2])
    with pytest.raises(RunError, match="or another environment"):
        run.walk(confirm=[whole(staging)])
    assert run.walk(confirm=[whole(run)]).ok


def test_a_resume_takes_the_last_run_of_its_own_environment(root, runbook, tmp_path):
    live = walked(root, runbook, "production")
    (tmp_path / "fixed").touch()
    walked(root, runbook, "staging")
    with new_session(root) as session:
        with pytest.raises(RunError, match="nothing to resume"):
            session.resume(runbook, environment="staging")
        for rollback in (False, True):
            with pytest.raises(RunError, match="is in production, so it cannot be taken up in staging"):
                session.resume(runbook, record=live, environment="staging", rollback=rollback)
        with pytest.raises(RunError, match="which is protected; name it"):
            session.resume(runbook, record=live)
        assert session.resume(runbook, environment="production").record.resumes == ("job", live.id)


def test_a_named_run_says_its_own_environment(root, runbook):
    staging = walked(root, runbook, "staging")
    with new_session(root) as session:
        assert session.resume(runbook, record=staging).environment == "staging"


def test_history_keeps_environments_apart(root, runbook, tmp_path, monkeypatch):
    first = walked(root, runbook, "production")
    (tmp_path / "fixed").touch()
    staging = walked(root, runbook, "staging")
    history, index = History(root), Index(root)
    assert [row["id"] for row in history.list(environment="staging").data] == [staging.id]
    assert [(row["environment"], row["completed"]) for row in history.stats().data["runbooks"]] == [
        ("production", 0),
        ("staging", 1),
    ]
    block = runbook.blocks["020-fail-1"]
    last = {
        name: index.past(runbook.in_environment(name)).of_block(block).outcome
        for name in runbook.environments
    }
    assert last == {"staging": "succeeded", "production": "tried"}
    assert index.past(runbook).of_block(block) is None
    monkeypatch.setenv("RUNSHEETS_RUN_DIR", str(walked(root, runbook, "production").dir))
    assert history.find("previous").id == first.id


def test_a_sweep_keeps_an_interrupted_run_though_another_environment_has_run_since(
    session, runbook, tmp_path
):
    session.open(runbook, environment="production").execute("010-say-1").wait()
    root = killed(session, tmp_path / "killed")
    walked(root, runbook, "staging")
    assert list(Store(root).sweep("2999-01-01").kept) == [session.id]


def test_an_edit_that_adds_environments_is_not_taken_up_by_a_run_in_none(session, tmp_path):
    run = session.open(runbook_from(tmp_path, SAY))
    runbook_from(tmp_path, SAY, FRONT)
    run.refresh()
    assert "this run is in none" in run.load_error
    assert not run.runbook.environments


def test_an_edit_keeps_the_run_in_its_environment(session, runbook, tmp_path, root):
    run = session.open(runbook, environment="staging")
    runbook_from(tmp_path, SAY + FAIL, FRONT.replace("db-staging", "db-new"))
    run.refresh()
    assert (run.environment, run.values["HOST"], run.overrides) == ("staging", "db-staging", ["HOST"])
    assert History(root).show("latest").data["overrides"] == ["HOST"]


def test_a_blank_that_it_gives_beats_the_process(session, tmp_path, monkeypatch):
    monkeypatch.setenv("FLAGS", "--force")
    front = "inputs: [{name: FLAGS, optional: true}]\nenvironments: {live: {inputs: {FLAGS: ''}}}"
    run = session.open(runbook_from(tmp_path, SAY, front), environment="live")
    assert run.values == {"FLAGS": ""}
    run.change_inputs({"FLAGS": "-v"})
    assert run.overrides == ["FLAGS"]


@pytest.mark.parametrize(("rollback", "host"), [(False, "db-new"), (True, "db-staging")])
def test_a_resume_takes_a_corrected_value_and_a_rollback_does_not(root, runbook, tmp_path, rollback, host):
    walked(root, runbook, "staging")
    edited = runbook_from(tmp_path, SAY + FAIL + UNDO, FRONT.replace("db-staging", "db-new"))
    with new_session(root) as session:
        assert session.resume(edited, environment="staging", rollback=rollback).values["HOST"] == host


@pytest.mark.parametrize(("name", "mark"), [("staging", "skipped"), ("production", "done")])
def test_a_condition_and_a_set_can_read_its_name(session, tmp_path, name, mark):
    body = "## Live\n<!-- when: RUNSHEETS_ENVIRONMENT == 'production' -->\n" + fence("true")
    body += "## Each\n<!-- each: N in db-$RUNSHEETS_ENVIRONMENT -->\n" + fence("true")
    run = session.open(runbook_from(tmp_path, body, FRONT), environment=name)
    assert (run.walk().ok, run.record.steps["010-live"], run.targets("020-each-1")) == (
        True,
        mark,
        [f"db-{name}"],
    )
    assert run.verdict.state == "succeeded"
