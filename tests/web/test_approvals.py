"""Asking and answering through the routes."""

import pytest

from tests.engine.test_walk import fence
from tests.keys import SIGNED, make_keys
from tests.support import runsheets

BODY = f"## Drop\n<!-- approval: true -->\n{fence('echo $DB')}"
INPUTS = "inputs: [{name: DB, default: shop}]"
ASK, RUN = "/steps/010-drop/approval", "/blocks/010-drop-1/execute"


def test_only_a_link_that_has_not_operated_can_approve(job):
    server = job(BODY, INPUTS, "--commands")
    with server.colleague("helper", "operate") as helper, server.colleague("dba", "approve") as dba:
        assert (
            server.post(RUN).status_code
            == server.post("/steps/010-drop/mark", status="done").status_code
            == 409
        )
        helper.post("/run/commands", code="true")
        path = f"/approvals/{server.post(ASK).json()['id']}"
        assert "waiting for approval" in server.post("/run/commands", code="true").text
        for each in (server, helper):
            assert "has operated this run" in each.post(path, answer="approve", name="dba").text
        assert dba.post(path, answer="refuse").status_code == dba.post(path).status_code == 422
        assert dba.post(path, answer="approve").json()["summary"] == "approved by dba (not signed)"
        assert dba.post(path, answer="approve").status_code == 409
        assert dba.post(RUN).status_code == 403
    assert server.run("010-drop-1")["output"] == "shop\n"


@pytest.mark.parametrize("change", ["inputs", "edit"])
def test_an_answer_from_a_page_that_shows_an_old_request_counts_for_nothing(job, tmp_path, change):
    server = job(BODY, INPUTS)
    path = f"/approvals/{server.post(ASK).json()['id']}"
    if change == "inputs":
        server.post("/run/inputs", inputs={"DB": "billing"})
    else:
        (book := tmp_path / "books" / "job.md").write_text(book.read_text().replace("echo", "echo drop"))
        server.get("/")
    server.post(ASK)
    with server.colleague("dba", "approve") as dba:
        assert "void, as" in dba.post(path, answer="approve").text
    assert server.post(RUN).status_code == 409


def test_with_approvers_a_link_only_carries_a_signed_answer(job, tmp_path):
    (books := tmp_path / "books").mkdir()
    keys = make_keys(books)
    server = job(BODY, f"{INPUTS}\n{SIGNED}", "--key", keys["on-call"])
    path = f"/approvals/{server.post(ASK).json()['id']}"
    with server.colleague("second", "approve") as second:
        assert 'value="approve"' not in second.get("/steps/010-drop").text
        assert "must be signed" in second.post(path, answer="approve").text
        arguments = ["approve", "-", "-e", "second", "--yes", "--key", keys["second"]]
        answer = runsheets(*arguments, input=second.get(f"{path}/request").text).stdout
        assert second.post(path, text=answer).json()["summary"].endswith("(signed by second@example.org)")
    assert server.run("010-drop-1")["success"]


def test_the_owner_can_override(job):
    server = job(BODY, INPUTS)
    walk = server.walk("rest")
    walk.wait("waiting for approval")
    assert server.post(f"{ASK}/override").status_code == 422
    assert server.post(f"{ASK}/override", note="the site is down").json()["state"] == "overridden"
    walk.wait(": finished")
    assert "was overridden by on-call: the site is down" in server.get("/session").text


def test_an_approver_can_take_back_only_their_own_yes(job):
    server = job(BODY, INPUTS)
    with server.colleague("dba", "approve") as dba, server.colleague("other", "approve") as other:
        path = f"/approvals/{server.post(ASK).json()['id']}"
        assert dba.post(f"{ASK}/withdraw").status_code == 403
        dba.post(path, answer="approve")
        assert "Withdraw" in dba.get("/steps/010-drop").text
        assert [each.post(f"{ASK}/withdraw").status_code for each in (other, dba)] == [403, 204]
        assert server.post(RUN).status_code == 409
        assert dba.post(f"/approvals/{server.post(ASK).json()['id']}", answer="approve").status_code == 200
