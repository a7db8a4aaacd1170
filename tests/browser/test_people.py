"""An incident with several people, each in a browser context of their own."""

import contextlib
import re

import pytest
from playwright.sync_api import expect

from tests.browser.support import WAIT_FOR_GATE, block, button, clipboard, output, status, step
from tests.browser.test_access import faults
from tests.engine.test_walk import fence
from tests.fleet import fleet
from tests.support import runbook_from

DROP = f"## Drop\n<!-- approval: true -->\n{fence('echo dropped $DB')}"
INPUTS = "inputs: [{name: DB, default: shop}]"


@pytest.fixture
def invite(browser):
    """A function that makes a link on the owner's People page, and opens it in another context."""
    errors = []
    with contextlib.ExitStack() as stack:

        def make(owner, name, role):
            people = owner.context.new_page()
            people.goto(owner.url)
            people.get_by_role("link", name="People").click()
            people.get_by_label("Your colleague’s name").fill(name)
            people.get_by_label(f"{role}.").check()
            button(people, "Make the link").click()
            button(people, f"Copy the link of {name}").click()
            link = clipboard(people)
            people.close()
            context = stack.enter_context(browser.new_context())
            context.on("weberror", lambda error: errors.append(error.error))
            (page := context.new_page()).goto(link)
            return page

        yield make
    assert errors == []


def accessible(page):
    assert faults(page) == []


def test_a_second_person_refuses_and_then_approves_what_they_are_shown(job, visit, invite):
    owner = visit(job(DROP, INPUTS), "/steps/010-drop")
    dba = invite(owner, "dba", "Approve")
    expect(owner.get_by_role("link", name="People")).to_contain_text("dba")
    button(block(owner, "010-drop-1"), "Run").click()
    expect(block(owner, "010-drop-1")).to_contain_text("needs a second person's approval")
    button(owner, "Run step").click()
    expect(owner.get_by_label("Approval", exact=True)).to_contain_text("someone else must answer")
    dba.locator(".region-calls").get_by_role("link", name="Drop").click()
    panel = dba.get_by_label("Approval", exact=True)
    for text in ("a test", "shop", "echo dropped $DB"):
        expect(panel).to_contain_text(text)
    accessible(dba)
    dba.get_by_label("A note on your answer").fill("wrong database")
    button(dba, "Refuse").click()
    expect(owner.locator(".walk")).to_contain_text("refused by dba (not signed): wrong database")
    button(owner, "Retry").click()
    button(dba, "Approve").click()
    for page in (owner, dba):
        expect(output(block(page, "010-drop-1"))).to_have_text("dropped shop")


def test_on_a_phone_nothing_covers_the_request_and_no_question_is_for_the_approver(job, visit, invite):
    server = job(DROP.replace("bash run", "bash destructive"), INPUTS)
    owner = visit(server, "/steps/010-drop")
    dba = invite(owner, "dba", "Approve")
    dba.set_viewport_size({"width": 390, "height": 500})
    button(owner, "Run step").click()
    dba.locator(".region-calls").get_by_role("link", name="Drop").click()
    button(dba, "Approve").scroll_into_view_if_needed()
    expect(dba.locator(".region-calls")).not_to_be_in_viewport()
    expect(dba.get_by_role("link", name="Session")).to_be_in_viewport(ratio=1)
    button(dba, "Approve").click()
    expect(owner.locator(".walk")).to_contain_text("waiting for you")
    expect(dba.locator(".walk")).to_contain_text("waiting for an operator")


def test_the_page_follows_a_walk_while_it_offers_a_handover(job, visit, invite):
    owner = visit(job(f"{step('true')}\n{DROP}", INPUTS), "/")
    invite(owner, "next", "Operate")
    expect(owner.locator("select[name=to]")).to_be_attached()
    button(owner, "Run the rest").click()
    expect(owner).to_have_url(re.compile("020-drop"))


def test_a_watcher_follows_has_no_buttons_and_is_told_when_revoked(job, visit, invite):
    server = job(step(f"echo began; {WAIT_FOR_GATE}"), "", "--commands")
    owner = visit(server)
    watcher = invite(owner, "reader", "Watch")
    watcher.goto(f"{server.url}/steps/010-go")
    button(block(owner), "Run").click()
    expect(output(block(watcher))).to_have_text("began")
    assert {each.inner_text() for each in watcher.locator("main, aside").get_by_role("button").all()} == {
        "Copy"
    }
    owner.goto(f"{server.url}/people")
    accessible(owner)
    button(owner, "Revoke the link of reader").click()
    expect(watcher.get_by_text("Your link has been revoked.")).to_be_visible()
    watcher.reload()
    expect(watcher.get_by_text("this link has been revoked")).to_be_visible()


def test_a_run_is_handed_over_while_its_block_runs(job, visit, invite, tmp_path):
    server = job(step(WAIT_FOR_GATE))
    owner = visit(server, "/")
    server.start("010-go-1")
    colleague = invite(owner, "next", "Operate")
    owner.get_by_text("Hand over").first.click()
    owner.get_by_label("Where things stand").fill("It waits for the gate")
    button(owner, "Hand over").click()
    expect(colleague.locator(".region-handovers")).to_contain_text("on-call handed this run over to you")
    colleague.goto(f"{server.url}/steps/010-go")
    (tmp_path / "books" / "gate").touch()
    expect(status(block(colleague))).to_contain_text("ok")
    button(colleague, "Mark done").click()
    button(colleague, "Finish run").click()
    expect(colleague.locator("main")).to_contain_text("It waits for the gate")


def test_the_command_box_streams_stops_and_asks_first(job, visit, tmp_path):
    (books := tmp_path / "books").mkdir()
    page = visit(job(step("true"), f"{INPUTS}\n{fleet(books)}", "--commands"))
    box, commands = page.get_by_label("An unplanned command"), page.locator(".region-commands")
    box.fill('echo "<b>$DB</b>"; sleep 99')
    box.press("Enter")
    expect(page.get_by_label("Output of unplanned-1")).to_have_text("<b>shop</b>")
    button(commands, "Stop unplanned-1").click()
    expect(commands).to_contain_text("stopped")
    box.fill("rm -f old; echo on $TARGET")
    page.get_by_text("Change…").click()
    page.get_by_label("On this set of targets").fill("web")
    box.press("Enter")
    expect(names := page.get_by_label("It will run on these 4 at once")).to_have_value("web[1-4]")
    names.fill("web2")
    names.press("Enter")
    expect(typed := page.get_by_label("looks destructive")).to_be_focused()
    accessible(page)
    typed.fill(page.locator(".command-box [data-code]").inner_text())
    typed.press("Enter")
    expect(page.get_by_label("Output of unplanned-2 on web2")).to_have_text("on web2")
    expect(box).to_have_value("")


def test_a_blank_run_starts_from_the_library(serve, visit, tmp_path):
    runbook_from(tmp_path / "books", step("true"))
    page = visit(serve(tmp_path / "books", "--commands"), "/library")
    button(page, "Start a blank run").click()
    page.get_by_label("An unplanned command").fill("echo hello")
    button(page, "Run").click()
    expect(page.get_by_label("Output of unplanned-1")).to_have_text("hello")
    expect(page.locator(".region-commands")).to_contain_text("ok")
    button(page, "Finish run").click()
    expect(page).to_have_url(re.compile("/runs/"))
    expect(page.locator("main")).to_contain_text("echo hello")
