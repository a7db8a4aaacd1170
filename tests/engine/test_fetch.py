"""Inputs that are fetched by a command."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from runsheets import History, RunError, Session, limits
from runsheets.errors import FetchError
from tests.engine.support import log_of, stored
from tests.engine.test_walk import GATE, fence, reply, start, until_needed
from tests.support import alive, entries, runbook_from, until, write

SECRET = "kite-7741-plum"
USE = "## Use\n" + fence('echo "$PASS"; test "$PASS" = "$(cat vault)"')


def fetching(directory, command="cat vault", body=USE, more=""):
    write(directory / "vault", f"{SECRET}\n")
    return runbook_from(
        directory, body, f"inputs:\n{more}  - name: PASS\n    secret: true\n    fetch: {command}"
    )


def test_the_command_is_on_record_before_it_runs_and_the_value_never_is(session, tmp_path, root):
    run = session.open(fetching(tmp_path, f"grep -rq 'type...fetch' {root} && cat vault"))
    assert run.walk().ok
    fetch, fetched = entries(run.record)[1:3]
    assert (fetch["type"], fetch["input"], fetched["fetched"]) == ("fetch", "PASS", ["PASS"])
    session.end()
    assert SECRET.encode() not in stored(root)
    assert History(root).verify("latest").state == "intact"
    assert "fetching PASS with: grep" in History(root).export("latest")


@pytest.mark.parametrize(
    ("command", "why"),
    [
        ("echo 'not signed in' >&2; exit 6", "exit 6: not signed in"),
        ("cat vault; cat vault >&2; exit 1", r"exit 1: \[redacted PASS\]"),
        ("false | cat", "exit 1"),
        ("no-such-program", "exit 127.*not found"),
        ("test 1", "it printed nothing"),
        ("head -c 70000 /dev/zero | tr '\\0' x", "over the limit of 64 KiB"),
        ("printf 'a\\0b'", "NUL"),
        ("read -r x", "exit 1"),
    ],
)
def test_a_failure_says_why_and_leaves_the_input_blank(session, tmp_path, root, command, why):
    with pytest.raises(FetchError, match=f"could not fetch PASS with `.*`: .*{why}"):
        session.open(fetching(tmp_path, command))
    run = session.run_for("job")
    assert (run.values, list(run.fetch_errors)) == ({"PASS": ""}, ["PASS"])
    assert entries(run.record)[-1]["type"] == "fetch_failed"
    assert SECRET.encode() not in stored(root)
    run.change_inputs({"PASS": SECRET})
    assert (run.walk().ok, run.fetch_errors) == (True, {})


def test_a_command_that_hangs_is_ended(session, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FETCH_SECONDS", 1)
    with pytest.raises(FetchError, match="no answer in 1s"):
        session.open(fetching(tmp_path, "echo $$ > pid; exec sleep 600"))
    assert not alive(int((tmp_path / "pid").read_text()))


def test_a_fetch_holds_up_no_block_and_ends_with_its_run(session, tmp_path):
    run = session.open(
        fetching(tmp_path, "echo $$ > p; mv p pid; sleep 600", "## A\n" + fence("true")), fetch=False
    )
    with ThreadPoolExecutor() as pool:
        fetch = pool.submit(run.fetch)
        until((tmp_path / "pid").exists)
        assert (run.fetching, run.execute("010-a-1").wait().passed) == ("PASS", True)
        session.finish(run)
    assert isinstance(fetch.exception(), RunError)
    assert not alive(int((tmp_path / "pid").read_text()))


def test_a_value_that_is_given_is_not_fetched(session, tmp_path, monkeypatch):
    monkeypatch.setenv("PASS", SECRET)
    assert session.open(fetching(tmp_path, "touch fetched")).walk().ok
    assert not (tmp_path / "fetched").exists()
    assert "PASS has a value already, so it is not fetched" in log_of(session)


def test_a_value_is_dropped_when_an_input_of_its_command_changes(session, tmp_path):
    more = "  - {name: FILE, default: vault}\n  - name: OTHER\n"
    run = session.open(fetching(tmp_path, 'cat "$FILE"', more=more))
    run.change_inputs({"OTHER": "x"})
    assert run.values["PASS"] == SECRET
    write(tmp_path / "second", "pear-2209-fig")
    run.change_inputs({"FILE": "second"})
    assert (run.values["PASS"], run.unfetched) == ("", ["PASS"])
    run.fetch()
    assert run.values["PASS"] == "pear-2209-fig"


def test_a_command_gets_only_the_secrets_that_it_mentions(session, tmp_path):
    runbook = fetching(tmp_path, "env > seen; cat vault", more="  - {name: KEY, secret: true}\n")
    session.open(runbook, {"KEY": "wren-5512-oak"})
    assert "wren-5512-oak" not in (tmp_path / "seen").read_text()


def test_a_command_does_not_run_with_a_blank_input(session, tmp_path):
    with pytest.raises(FetchError, match="it needs FILE, which is blank"):
        session.open(fetching(tmp_path, "touch ran; cat $FILE", more="  - name: FILE\n"))
    assert not (tmp_path / "ran").exists()


def test_a_resume_fetches_again(root, tmp_path):
    runbook = fetching(tmp_path, body="## First\n" + fence("test -e go") + USE)
    with Session(engineer="a", why="b", runs_root=root) as session:
        session.open(runbook).walk()
    write(tmp_path / "vault", "pear-2209-fig")
    (tmp_path / "go").touch()
    with Session(engineer="a", why="b", runs_root=root) as session:
        assert session.resume(runbook).walk().ok


@pytest.mark.parametrize("rollback", [False, True])
def test_a_plain_value_that_has_changed_needs_a_decision_but_a_rollback_keeps_it(root, tmp_path, rollback):
    body = (
        "## Back up\n"
        + fence("echo $PRIMARY")
        + "## Fail\n"
        + fence("false")
        + "## Rollback\n"
        + fence("true")
    )
    runbook = runbook_from(tmp_path, body, "inputs: [{name: PRIMARY, fetch: cat primary}]")
    write(tmp_path / "primary", "db1")
    with Session(engineer="a", why="b", runs_root=root) as session:
        session.open(runbook).walk()
    write(tmp_path / "primary", "db2")
    with Session(engineer="a", why="b", runs_root=root) as session:
        run = session.resume(runbook, rollback=rollback)
        assert run.values == {"PRIMARY": "db1" if rollback else "db2"}
        assert bool(run.decision_for("010-back-up")) != rollback


def test_a_command_that_needs_an_answer_waits_for_it(session, tmp_path):
    body = "## Which\n<!-- ask: FILE -->\n" + USE
    run = session.open(fetching(tmp_path, 'cat "$FILE"', body, "  - {name: FILE, default: wrong}\n"))
    assert run.values["PASS"] == ""
    walk = start(run)
    reply(walk, "ask", "answer", "vault")
    assert until_needed(walk).ok


def test_a_walk_fetches_what_a_condition_reads_and_retries_what_failed(session, tmp_path):
    body = "## Go\n<!-- when: ROLE == 'primary' -->\n" + fence("true")
    run = session.open(runbook_from(tmp_path, body, "inputs: [{name: ROLE, fetch: cat role}]"), fetch=False)
    walk = start(run)
    assert "could not fetch ROLE with `cat role`" in until_needed(walk).reason
    write(tmp_path / "role", "primary")
    reply(walk, "failure", "retry")
    assert (until_needed(walk).ok, run.record.steps) == (True, {"010-go": "done"})


def test_a_value_that_is_typed_meanwhile_stands(session, tmp_path):
    run = session.open(fetching(tmp_path, f"{GATE}; cat vault"), fetch=False)
    with ThreadPoolExecutor() as pool:
        fetch = pool.submit(run.fetch)
        until((tmp_path / "began").exists)
        run.change_inputs({"PASS": "pear-2209-fig"})
        (tmp_path / "go").touch()
    assert (fetch.result(), run.values["PASS"]) == (None, "pear-2209-fig")


def test_a_value_is_dropped_with_the_fetched_one_that_its_command_used(session, tmp_path):
    more = "  - {name: SITE, default: blue}\n  - {name: HOST, fetch: echo db-$SITE}\n"
    run = session.open(fetching(tmp_path, "echo password-of-$HOST", more=more))
    run.change_inputs({"SITE": "green"})
    run.fetch()
    assert run.values["PASS"] == "password-of-db-green"


def test_a_resume_after_a_rollback_fetches_again(session, tmp_path):
    body = "## Fail\n" + fence("false") + "## Rollback\n" + fence("true")
    runbook = runbook_from(tmp_path, body, "inputs: [{name: PRIMARY, fetch: cat primary}]")
    write(tmp_path / "primary", "db1")
    (run := session.open(runbook)).walk()
    session.finish(run)
    write(tmp_path / "primary", "db2")
    (run := session.resume(runbook, rollback=True)).walk(steps=["rollback"])
    session.finish(run)
    assert session.resume(runbook, record=run.record).values == {"PRIMARY": "db2"}


@pytest.mark.parametrize("text", ["pg://u:$(cat vault)@db/x", "--key $(cat vault)"])
def test_a_plain_value_that_holds_a_secret_is_not_stored(session, tmp_path, root, text):
    run = session.open(fetching(tmp_path, more=f'  - name: OPTIONS\n    fetch: echo "{text}"\n'))
    assert SECRET in run.values["OPTIONS"]
    assert SECRET.encode() not in stored(root)


def test_a_fetch_that_failed_does_not_hold_up_a_block_that_does_not_name_it(session, tmp_path):
    with pytest.raises(FetchError):
        session.open(fetching(tmp_path, "exit 1", "## Tidy\n" + fence("true")))
    assert until_needed(start(session.run_for("job"))).ok
