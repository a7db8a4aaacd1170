"""A captured value belongs to an execution that passed."""

import pytest

from runsheets import History, RunError, Session
from tests.cli.terminal import WHO, Job, fence
from tests.engine.support import block, log_of, opened, said, stored
from tests.support import runsheets, until
from tests.web.serving import serving

ANSWER = "bash answer"


def expecting(code, expected):
    return f"{code}\n```\n```text expect\n{expected}"


LEADER = ("bash run capture=LEADER", expecting(ANSWER, "node-{{any}}"))


def answering(run, code):
    (run.runbook.dir / "answer").write_text(code)
    return run.execute(block(1))


@pytest.mark.parametrize("code", [r"printf 'a\0b'", "seq 20000"])
def test_a_failed_capture_is_failed_in_every_report(session, tmp_path, code):
    run = opened(session, tmp_path, ("bash run capture=X", code))
    said(run, 1)
    session.end()
    history = History(session.root)
    assert history.stats().data["steps"][0]["failure_rate"] == 1
    assert history.list(failed=True).data[0]["not_captured"] == 1
    assert history.output("latest").data["outcome"] == "value not captured"
    assert "not_captured" in [row.get("result") for row in history.events("latest").data]
    for format in ("md", "html", "trace"):
        export = history.export("latest", format=format)
        assert "X was not captured" in export
        assert [word for word in ("— ok", '"ok"', ">ok<") if word in export] == []


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize(
    ("code", "result"),
    [("echo none", "mismatch"), ("echo node-2; exit 1", "failed"), ("touch began; sleep 99", "stopped")],
)
def test_a_capture_that_does_not_pass_leaves_no_value(session, root, tmp_path, earlier, code, result):
    run = opened(session, tmp_path, LEADER, "echo $LEADER", "printenv LEADER")
    if earlier:
        assert (answering(run, "echo node-1").wait().passed, said(run, 2)) == (True, "node-1\n")
    execution = answering(run, code)
    if result == "stopped":
        until((tmp_path / "began").exists)
        execution.stop()
    assert (execution.wait().result, said(run, 3)) == (result, "")
    assert any("LEADER no longer has a value" in each for each in execution.notices) == earlier
    with pytest.raises(RunError, match="LEADER has no value yet"):
        said(run, 2)
    session.end()
    assert History(root).show("latest").data["executions"][-2]["result"] == result
    with Session(engineer="on-call", why="going on", runs_root=root) as later:
        assert later.resume(run.runbook).variables.captured == {}


def test_only_the_attempt_that_passes_gives_the_value(session, tmp_path):
    run = opened(session, tmp_path, (f"{LEADER[0]} retry=2 delay=0.01", LEADER[1]), "echo $LEADER")
    answering(run, "test -e tried && echo node-2 || echo none; touch tried").last_attempt()
    assert said(run, 2) == "node-2\n"
    answering(run, "echo none").last_attempt()
    assert run.variables.captured == {}


def test_nothing_stands_in_for_a_value_that_was_not_captured(session, tmp_path, monkeypatch):
    monkeypatch.setenv("LEADER", "node-0")
    run = opened(
        session, tmp_path, LEADER, "echo $LEADER", "printenv LEADER", front="inputs: [{name: LEADER}]"
    )
    answering(run, "echo none").wait()
    with pytest.raises(RunError, match="LEADER has no value yet"):
        said(run, 2)
    assert said(run, 3) == ""
    run.change_inputs({"LEADER": "node-7"})
    assert said(run, 2) == "node-7\n"


def test_a_mismatch_carries_nothing_and_drops_a_carried_value_of_that_name(session, tmp_path):
    capture = LEADER[0], expecting("LEADER=none OTHER=x; echo $LEADER", "node-{{any}}")
    run = opened(
        session, tmp_path, "LEADER=node-1", capture, "set | grep -E '^(LEADER|OTHER)='", front="carry: true"
    )
    assert [said(run, n) for n in (1, 3, 2, 3)] == ["", "LEADER=node-1\n", "none\n", ""]


@pytest.mark.parametrize("flag", ["capture-secret=V", "capture=V_TOKEN", "capture=V"])
@pytest.mark.parametrize(
    ("expected", "result"), [("pg://app:{{any}}@db", "ok"), ("my://{{any}}", "mismatch")]
)
def test_a_captured_secret_is_compared_and_not_shown(session, tmp_path, flag, expected, result):
    code = expecting("printf %s pg://app:sword fish@db", expected)
    run = opened(session, tmp_path, (f"bash run {flag}", code))
    execution = run.execute(block(1)).wait()
    assert (execution.result, bool(run.variables.captured)) == (result, result == "ok")
    assert "swordfish" not in str(execution.expected)
    assert flag == "capture=V" or execution.expected["rows"] == []
    session.end()
    assert b"swordfish" not in stored(session.root)


@pytest.mark.parametrize(
    ("giver", "front"),
    [
        (("bash run capture=POD", "true"), ""),
        (("bash run capture-secret=POD", "echo ' '"), ""),
        ("POD=$(true)", "carry: true"),
    ],
)
def test_a_blank_value_is_warned_of_and_refuses_nothing(session, tmp_path, giver, front):
    run = opened(session, tmp_path, giver, 'echo "/srv/$POD/"', "echo unconcerned", front=front)
    said(run, 1)
    (warning,), others = (run.preview(run.runbook.blocks[block(n)]).warnings for n in (2, 3))
    assert (warning.startswith("POD is blank"), others) == (True, [])
    assert run.walk().ok
    assert run.latest(block(2)).notices == [warning]
    assert log_of(session).index(warning) < log_of(session).index("> /srv/")


@pytest.fixture
def job(tmp_path, root):
    job = Job(tmp_path / "book", root)
    job.write(Tidy=fence("true", "bash run capture=POD") + fence('touch "ran$POD"'))
    return job


@pytest.mark.parametrize(("answer", "ran"), [("yes", True), ("no", False)])
def test_the_terminal_asks_before_a_blank_value_is_used(job, answer, ran):
    with job.at_terminal("--yes") as terminal:
        terminal.expect("POD is blank: an earlier block captured nothing")
        terminal.expect("Run it anyway")
        assert not job.made("ran")
        terminal.send(f"{answer}\n")
        terminal.expect("== summary" if ran else "not confirmed")
    assert job.made("ran") == ran


def test_with_nobody_there_it_says_so_and_goes_on(job):
    step = ("--run", "tidy", job.path, "--runs-dir", job.root, *WHO)
    for done in (job.run(), job.run("--json"), runsheets(*step)):
        assert (done.returncode, done.stdout.count("POD is blank")) == (0, 1)


def test_the_page_says_so_at_the_block_and_asks_in_a_walk(job):
    with serving(job.path, job.root) as server:
        server.open()
        walk = server.walk("rest")
        assert "POD is blank" in walk.wait("Run it anyway")
        assert (server.get("/steps/010-tidy").text.count("POD is blank") > 1, job.made("ran")) == (
            True,
            False,
        )
        walk.answer("yes")
        walk.wait("rest: finished")
    assert job.made("ran")
