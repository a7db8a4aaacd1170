"""A whole walk over a real sshd. The process tests cover the far side in detail."""

import psutil

from runsheets import History
from tests.engine.support import stored
from tests.engine.test_walk import fence, outcomes
from tests.support import runbook_from, until


def test_a_rolling_step_over_ssh_has_a_true_record_of_each_host(hosts, session, tmp_path):
    blocks = (
        fence('echo "$(id -un)@$TARGET"', "bash run capture=WHO"),
        fence('echo "$WHO $KEY"; [ "$TARGET" != web2 ] || exit 255'),
    )
    body = f"## Roll\n<!-- on: web, batch: all, max_failures: 100% -->\n{''.join(blocks)}"
    front = 'inputs: [{name: KEY, secret: true}]\ntargets: {web: {ssh: "web[1-2] fish1 closed1 stranger1"}}'
    run = session.open(runbook_from(tmp_path, body, front), {"KEY": "hush-hush-1"})
    assert outcomes(run.walk()) == ["failed"]
    assert {row.target: row.state for row in run.state.grids("010-roll")[0].rows} == {
        "web1": "ok",
        "web2": "failed",
        "fish1": "ok",
        "closed1": "unreachable",
        "stranger1": "unreachable",
    }
    assert run.latest("010-roll-2", "fish1").output() == f"{hosts.user}@fish1 [redacted KEY]\n"
    assert run.latest("010-roll-2", "web2").outcome == "exit 255"
    assert "Host key verification failed" in run.latest("010-roll-1", "stranger1").outcome
    session.end()
    assert History(session.root).verify("latest").state == "intact"
    assert b"hush-hush" not in stored(session.root)


def test_a_cut_connection_is_lost_and_leaves_nothing_running(hosts, session, tmp_path):
    pid_file = hosts.shared / "pid"
    code = f"sleep 99 & echo $! > {pid_file}.new; mv {pid_file}.new {pid_file}; wait"
    run = session.open(
        runbook_from(tmp_path, f"## Wait\n<!-- on: ssh:web1 -->\n{fence(code, 'bash run retry=3')}")
    )
    execution = run.execute("010-wait-1")
    until(pid_file.exists)
    sleeper = psutil.Process(int(pid_file.read_text()))
    psutil.Process(execution.pid).kill()  # The ssh client that this run started.
    assert (execution.last_attempt(), execution.result, run.verdict.state) == (execution, "lost", "unknown")
    until(lambda: not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE)
