"""One table of scenarios, run through every front end, and held against what history says afterwards.

A driver takes a scenario's one step as an operator would, marks it done only if it passed, and returns the
result that its front end reported at the time. To add a front end, add a function to `DRIVERS`.
"""

import functools
import json
import re
import signal
import subprocess
from dataclasses import dataclass

import pytest

from runsheets import ConfirmationRequired, History, Runbook, Session
from tests.support import RUNSHEETS, runbook_from, until
from tests.web.serving import WHO_AND_WHY, serving

STEP, BLOCK = "010-go", "010-go-1"


@dataclass(frozen=True)
class Scenario:
    name: str
    code: str
    results: tuple[str, ...]  # Of each attempt.
    state: str  # Of the step, afterwards.
    status: int  # The exit status of `runsheets run`.
    fence: str = "bash run"
    expect: str = ""
    timeout: int = 600
    operator: str = ""  # What the operator does besides: "stops", "confirms" or "skips".

    @property
    def result(self):
        return self.results[-1] if self.results else self.state

    def write(self, directory):
        body = f"## Go\n<!-- timeout: {self.timeout} -->\n```{self.fence}\n{self.code}\n```\n"
        body += f"```text expect\n{self.expect}\n```\n" if self.expect else ""
        return runbook_from(directory, body, "interpreters: {absent: no-such-interpreter}").path


CAPTURE, RETRY = "bash run capture=VALUE", "bash run retry=3 delay=0.01"
SECOND_TIME = "test -e tried || { touch tried; exit 1; }"
SLEEP = "touch started; exec sleep 600"

SCENARIOS = [
    Scenario("success", "echo hi", ("ok",), "done", 0),
    Scenario("non-zero exit", "echo no; exit 3", ("failed",), "failed", 3),
    Scenario("timeout", SLEEP, ("failed",), "failed", 124, timeout=1),
    Scenario("expect mismatch", "echo 2 up", ("mismatch",), "failed", 1, expect="3 up"),
    Scenario("expect match", "echo 3 up", ("ok",), "done", 0, expect="{{any}} up"),
    Scenario("capture", "echo hi", ("ok",), "done", 0, CAPTURE),
    Scenario("capture of a NUL byte", r"printf 'a\0b\n'", ("not_captured",), "failed", 1, CAPTURE),
    Scenario("capture over 64 KiB", "seq 20000", ("not_captured",), "failed", 1, CAPTURE),
    Scenario("retry that passes", SECOND_TIME, ("failed", "ok"), "done", 0, RETRY),
    Scenario(
        "wait that passes", SECOND_TIME, ("failed", "ok"), "done", 0, "bash run retry-for=5m delay=0.01"
    ),
    Scenario("retry that never passes", "exit 4", ("failed", "failed", "failed"), "failed", 4, RETRY),
    Scenario("interpreter that cannot start", "hi", ("failed",), "failed", 1, "absent run"),
    Scenario("stopped", SLEEP, ("stopped",), "ran", 130, operator="stops"),
    Scenario("destructive", "echo gone", ("ok",), "done", 0, "bash destructive", operator="confirms"),
    Scenario("skipped", "echo never", (), "skipped", 0, operator="skips"),
]


def wait_until_started(path):
    until((path.parent / "started").exists)


def result_in(text, wordings):
    """The one result whose wording is in the text."""
    found = [result for result, pattern in wordings.items() if re.search(pattern, text, re.MULTILINE)]
    assert len(found) == 1, (found, text[-2000:])
    return found[0]


def api(scenario, path, root):
    runbook = Runbook.load(path)
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        run, code = session.open(runbook), None
        if scenario.operator == "skips":
            run.mark_step(STEP, "skipped")
            return run.record.to_dict()["steps"][STEP]
        if scenario.operator == "confirms":
            with pytest.raises(ConfirmationRequired) as asked:
                run.execute(BLOCK)
            code = asked.value.challenge
        execution = run.execute(BLOCK, code)
        if scenario.operator == "stops":
            wait_until_started(path)
            session.stop(execution.id)
        execution = execution.last_attempt()
        if execution.passed:
            run.mark_step(STEP)
        return execution.result


def confirmation(path):
    return f"{BLOCK}@{Runbook.load(path).find_block(BLOCK).digest}"


def last_result(events):
    results = [event["result"] for event in events if event["event"] == "block_ended"]
    return (
        results[-1]
        if results
        else next(event["outcome"] for event in events if event["event"] == "step_ended")
    )


def api_walk(scenario, path, root):
    events = []

    def on_event(event):
        events.append(event)
        if scenario.operator == "stops" and event["event"] == "block_started":
            wait_until_started(path)
            session.stop(event["execution"])

    options = {"skips": {"skip": [STEP]}, "confirms": {"confirm": [confirmation(path)]}}.get(
        scenario.operator, {}
    )
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        result = session.open(Runbook.load(path)).walk(on_event=on_event, **options)
    assert result.exit_status == (1 if scenario.operator == "stops" else scenario.status)
    return last_result(events)


SUMMARY_WORDINGS = {
    "ok": rf"^  done +{STEP}",
    "failed": rf"^  failed +{STEP} .*(exit [1-9]|timed out|no-such-interpreter)",
    "mismatch": rf"^  failed +{STEP} .*did not match",
    "not_captured": rf"^  failed +{STEP} .*not captured",
    "stopped": rf"^  stopped +{STEP}",
    "skipped": rf"^  skipped +{STEP}",
}


def run_command(scenario, path, root, *flags):
    flags += {"skips": ("--skip", STEP), "confirms": ("--confirm", confirmation(path))}.get(
        scenario.operator, ()
    )
    command = [*RUNSHEETS, "run", path, "--runs-dir", root, *WHO_AND_WHY, *flags]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        try:
            if scenario.operator == "stops":
                wait_until_started(path)
                process.send_signal(signal.SIGINT)
            printed, _ = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == scenario.status
    return printed


def cli(scenario, path, root):
    return result_in(run_command(scenario, path, root), SUMMARY_WORDINGS)


def cli_json(scenario, path, root):
    return last_result(
        [json.loads(line) for line in run_command(scenario, path, root, "--json").splitlines()]
    )


PAGE_WORDINGS = {
    "ok": r"^good: ok$",
    "failed": r"^bad: .*(exit [1-9]|timed out|no-such-interpreter)",
    "mismatch": r"^bad: .*expected",
    "not_captured": r"^bad: .*captured",
    "stopped": r"^skip: stopped",
}


def http(scenario, path, root):
    with serving(path, root) as server:
        server.open()
        if scenario.operator == "skips":
            assert server.post(f"/steps/{STEP}/mark", status="skipped").status_code == 303
            return server.record("job")["steps"][STEP]
        fields = {}
        if scenario.operator == "confirms":
            fields["confirm"] = server.post(f"/blocks/{BLOCK}/execute").json()["challenge"]
        # An execution's JSON does not tell of a later attempt, and a tab is told.
        with server.tab(BLOCK) as tab:
            execution = server.start(BLOCK, **fields)
            if scenario.operator == "stops":
                wait_until_started(path)
                server.post(f"/executions/{execution['id']}/stop")
            (ending,) = tab.news(lambda news: news["finished"])["finished"]
        result = result_in(f"{ending['tone']}: {ending['words']}", PAGE_WORDINGS)
        if result == "ok":
            server.post(f"/steps/{STEP}/mark", status="done")
        return result


def page_walk(scenario, path, root):
    with serving(path, root) as server:
        server.open()
        if scenario.operator == "skips":
            assert server.post(f"/steps/{STEP}/mark", status="skipped").status_code == 303
            assert "nothing left" in server.post("/run/walk", scope="rest", version=server.version()).text
            return server.record("job")["steps"][STEP]
        with server.tab(BLOCK) as tab:
            walk = server.walk("rest")
            if scenario.operator == "confirms":
                walk.answer("confirm", re.search("data-code>([^<]+)", walk.wait("is destructive"))[1])
            if scenario.operator == "stops":
                wait_until_started(path)
                walk.post("stop")
            (ending,) = tab.news(lambda news: news["finished"])["finished"]
        walk.wait("a block failed" if scenario.state == "failed" else "rest: (finished|stopped)")
        return result_in(f"{ending['tone']}: {ending['words']}", PAGE_WORDINGS)


DRIVERS = [api, api_walk, cli, cli_json, http, page_walk]


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    """A function that returns a driver's live result and its `History`. Each pair is run only once."""

    @functools.cache
    def play(scenario, driver):
        directory = tmp_path_factory.mktemp(driver.__name__)
        live = driver(scenario, scenario.write(directory / "book"), directory / "runs")
        return live, History(directory / "runs")

    return play


# A scenario's tests go to one worker, which then plays it once for each driver.
each_scenario = pytest.mark.parametrize(
    "scenario",
    [pytest.param(each, id=each.name, marks=pytest.mark.xdist_group(each.name)) for each in SCENARIOS],
)


@each_scenario
@pytest.mark.parametrize("driver", DRIVERS)
def test_the_front_end_reports_the_result(play, scenario, driver):
    live, _ = play(scenario, driver)
    assert live == scenario.result


@each_scenario
@pytest.mark.parametrize("driver", DRIVERS)
def test_history_reports_the_same(play, scenario, driver):
    _, history = play(scenario, driver)
    shown, (checked,) = history.show("latest").data, history.checklist("latest").data
    for step, executions in ((shown["steps"][0], shown["executions"]), (checked, checked["executions"])):
        assert tuple(execution["result"] for execution in executions) == scenario.results
        assert (step["state"], step["went_wrong"]) == (scenario.state, scenario.state == "failed")
        assert all(execution["confirmed"] == (scenario.operator == "confirms") for execution in executions)
    assert shown["status"] == ("completed" if scenario.state in ("done", "skipped") else "partial")


@each_scenario
@pytest.mark.parametrize("driver", DRIVERS[1:])
def test_the_trace_is_that_of_the_api(play, scenario, driver):
    def trace(driver):
        _, history = play(scenario, driver)
        trace = json.loads(history.export("latest", format="trace"))
        for event in trace["events"]:
            if event.get("status") == "skipped":  # `--skip` writes a note of its own.
                event.pop("note", None)
        return trace

    assert trace(api)["events"]
    assert trace(driver) == trace(api)
