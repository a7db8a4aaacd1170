"""Finishing one run while the session goes on."""

from tests.browser.support import step


def test_finishing_seals_the_run_and_the_runbook_can_be_started_again(job):
    server = job(step("sleep 99"))
    execution, first = server.start("010-go-1"), server.record("job")["id"]
    answer = server.post("/run/finish")
    assert (answer.status_code, answer.headers["location"]) == (303, f"/runs/{first}")
    assert server.get(f"/executions/{execution['id']}").json()["state"] == "stopped"
    assert server.record("job")["status"] == "partial"
    assert server.post("/run/finish").status_code == 409
    server.open()
    ended = server.end().text
    assert ended.count('class="sealed"') == 2
    assert "could not be closed" not in ended


def test_a_request_for_a_finished_run_never_acts_on_the_next(job):
    server = job(step("true"))
    first = server.record("job")["id"]
    server.post("/run/finish", run=first)
    assert server.post("/runs", run=first).status_code == 409
    server.open()
    for path in ("/blocks/010-go-1/execute", "/steps/010-go/mark", "/run/finish", "/run/inputs"):
        answer = server.post(path, run=first, status="done")
        assert (answer.status_code, "not open any more" in answer.text) == (409, True)
    assert (server.record("job")["status"], server.record("job")["events"]) == ("running", [])
