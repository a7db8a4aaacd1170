"""Failing, finishing, resuming and rolling back, and what the page says of each result."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.support import block, button, output, status, step
from tests.web.test_resume import BODY, FRONT, fail


def test_finish_asks_first_and_other_tabs_cannot_act_on_the_next_run(job, visit):
    server = job(step("echo first; sleep 99"))
    other, page = visit(server), visit(server, "/")
    button(other, "Run").click()
    expect(button(page, "Stop 010-go-1")).to_be_visible()
    button(page, "Finish run").click()
    expect(page.get_by_role("dialog")).to_contain_text("stop what is still running: 010-go-1")
    expect(page.get_by_role("dialog")).to_contain_text("010-go was not marked")
    button(page, "Finish anyway").click()
    expect(page.get_by_role("link", name="Download HTML")).to_be_visible()
    expect(other.get_by_text("This run has been finished")).to_be_visible()
    server.open()
    server.start("010-go-1")
    expect(other.get_by_text("Another run of this runbook has started")).to_be_visible()
    expect(status(other)).to_contain_text("stopped")
    for name in ("Run", "Mark done", "Run step"):
        expect(button(other, name)).to_be_disabled()
    button(other, "Note").click()
    expect(other.get_by_role("dialog")).to_contain_text("session note")


def test_a_tab_that_missed_the_finish_is_refused(job, visit, context):
    server = job(step("true"))
    context.route_web_socket(re.compile("/live"), lambda socket: None)
    page = visit(server)
    server.post("/run/finish")
    server.open()
    button(page, "Run").click()
    expect(block(page)).to_contain_text("not open any more")
    button(page, "Run step").click()
    expect(page.locator("[data-toast]")).to_contain_text("not open any more")
    assert server.record("job")["events"] == []


def test_a_run_that_succeeded_is_finished_without_a_question(job, visit):
    server = job(step("true") + "## Verify\nLook at it.\n")
    page = visit(server)
    expect(page.get_by_text("010-go-1 has not been run")).to_be_visible()
    with page.expect_navigation():
        button(page, "Mark done").click()
    expect(page.locator(".region-progress")).to_contain_text("not run, though its step is marked done")
    server.run("010-go-1")
    expect(page.locator(".region-progress")).to_contain_text("succeeded")
    button(page, "Finish run").click()
    page.wait_for_url(re.compile("/runs/"))
    assert server.record("job")["status"] == "completed"


def test_a_fresh_rollback_leads_to_the_failed_run(job, visit):
    fail(job(BODY, FRONT, opened=False), STAGE="production", TICKET="INC-1")
    page = visit(job(BODY, FRONT), "/steps/rollback")
    expect(page.locator(".region-decision")).to_contain_text("the last run had STAGE=production")
    page.get_by_role("link", name="Roll back that run").click()
    button(page, "Finish run").click()
    button(page, "Finish anyway").click()
    expect(page.get_by_label("STAGE")).to_have_value("production")
    assert Axe().run(page).response["violations"] == []
    button(page, "Go to the rollback").click()
    button(page, "Run").click()
    expect(output(page)).to_have_text("undo production INC-1")


def test_a_fresh_rollback_can_go_on_with_its_own_values(job, visit):
    fail(job(BODY, FRONT, opened=False), STAGE="production")
    server = job(BODY, FRONT, opened=False)
    server.open(TICKET="INC-2")
    page = visit(server, "/steps/rollback")
    button(page, "Go on with this run’s values").click()
    expect(page.locator(".region-decision")).to_be_hidden()
    button(page, "Run").click()
    expect(output(page)).to_have_text("undo staging INC-2")


def test_a_rollback_with_no_blocks_is_signed_off(job, visit):
    page = visit(job(step("false") + "## Rollback\nCall them.\n"), "/steps/rollback")
    button(page, "Sign off as done").click()
    expect(page.locator(".region-progress")).to_contain_text("the rollback was run")


def test_a_failure_outlasts_a_stop_and_a_pass_with_other_values(job, visit):
    code = 'test "$HOST" = b && exit; test -e tried && sleep 99; touch tried; exit 4'
    server = job(step(code), "inputs: [{name: HOST, default: a}]")
    server.run("010-go-1")
    page = visit(server)
    button(page, "Run").click()
    button(block(page), "Stop").click()
    expect(status(page)).to_contain_text("stopped")
    expect(block(page)).to_contain_text("Unresolved: block 010-go-1: exit 4")
    server.post("/run/inputs", inputs={"HOST": "b"})
    server.run("010-go-1")
    expect(block(page)).to_contain_text("exit 4 with HOST=a, and it passed only with HOST=b")
    button(page, "Mark done").click()
    expect(page.get_by_role("dialog")).to_contain_text("exit 4")


def test_mark_done_asks_about_a_stopped_block_and_an_unconfirmed_one(job, visit):
    server = job(step("sleep 99") + "```bash terminal\ntop\n```\n")
    execution = server.start("010-go-1")
    server.post(f"/executions/{execution['id']}/stop")
    server.wait(execution)
    page = visit(server)
    button(page, "Mark done").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(r"stopped\s+010-go-2\s+not confirmed"))
    assert server.record("job")["steps"] == {}


def test_what_is_out_of_date_is_not_counted(job, visit):
    server = job(
        step("echo $HOST") + "## Verify\n```bash run\necho $HOST\n```", "inputs: [{name: HOST, default: a}]"
    )
    server.run("010-go-1")
    server.post("/steps/010-go/mark", status="done")
    server.run("verify-1")
    page, checks = visit(server, "/"), visit(server, "/verify")
    expect(checks.locator(".region-checked")).to_have_text("1 passed")
    server.post("/run/inputs", inputs={"HOST": "b"})
    expect(checks.locator(".region-checked")).to_have_text("1 out of date")
    expect(status(checks)).to_contain_text("ok, but out of date")
    expect(page.get_by_text("0 of 1 step marked")).to_be_visible()
    expect(page.locator(".contents .step-state")).to_have_text("out of date")
