"""Run step and Run the rest."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.support import WAIT_FOR_GATE, block, button, output
from tests.engine.support import steps
from tests.support import runbook_from, until, write

TRUE, GATED = ("bash run", "true"), ("bash run", f"echo waiting; {WAIT_FOR_GATE}")


def panel(page):
    return page.locator("[data-walk]")


def marks(server):
    return server.record("job")["steps"]


def test_the_tab_follows_the_walk_and_is_asked_in_place(job, visit):
    body = steps(
        TRUE,
        ("bash run", 'test "$N" = 4'),
        ("bash terminal", "top"),
        ("bash destructive", "echo gone"),
        ("text", "Look."),
    )
    server = job(body, "inputs: [{name: N}]")
    page = visit(server, "/steps/010-s1")
    button(page, "Run the rest").click()
    page.wait_for_url(re.compile("020-s2"))
    panel(page).get_by_label("N", exact=True).fill("4")
    button(panel(page), "Continue").click()
    page.wait_for_url(re.compile("030-s3"))
    panel(page).get_by_label("A note").fill("on <b>db-1</b>")
    button(panel(page), "I ran this").click()
    page.wait_for_url(re.compile("040-s4"))
    expect(panel(page)).to_contain_text("echo gone")
    assert Axe().run(page).response["violations"] == []
    panel(page).get_by_label("The code", exact=True).fill(panel(page).locator("[data-code]").inner_text())
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("050-s5"))
    button(panel(page), "It is done").click()
    expect(panel(page)).to_contain_text(
        re.compile("Run the rest: finished.*The run is still open", re.DOTALL)
    )
    assert list(marks(server).values()) == ["done"] * 5
    assert server.record("job")["acks"]["030-s3-1"]["note"] == "on <b>db-1</b>"
    page.get_by_role("link", name="See the verdict").click()
    expect(button(page, "Finish run")).to_be_visible()


def test_it_outlives_its_tab_and_shows_in_the_others(job, visit, tmp_path):
    server = job(steps(GATED, TRUE, ("text", "Look.")))
    first, other = visit(server, "/steps/010-s1"), visit(server, "/")
    button(first, "Run the rest").click()
    expect(panel(other)).to_contain_text("0 of 3 steps finished")
    expect(button(other, "Run the rest")).to_be_disabled()
    first.reload()
    expect(output(block(first, "010-s1-1"))).to_have_text("waiting")
    first.close()
    write(tmp_path / "books/gate", "")
    expect(panel(other)).to_contain_text("2 of 3 steps finished")
    assert other.url == f"{server.url}/"


def test_pause_continue_and_stop(job, visit, tmp_path):
    server = job(steps(GATED, ("bash run", "echo second; sleep 99"), TRUE))
    page = visit(server, "/steps/010-s1")
    button(page, "Run the rest").click()
    expect(output(block(page, "010-s1-1"))).to_have_text("waiting")
    button(panel(page), "Pause").click()
    expect(panel(page)).to_contain_text("pausing after this block")
    write(tmp_path / "books/gate", "")
    expect(panel(page)).to_contain_text("paused")
    assert (marks(server), len(server.record("job")["executions"])) == ({"010-s1": "done"}, 1)
    button(panel(page), "Continue").click()
    expect(output(block(page, "020-s2-1"))).to_have_text("second")
    button(panel(page), "Stop").click()
    expect(panel(page)).to_contain_text("Run the rest: stopped")
    assert [each["state"] for each in server.record("job")["executions"]] == ["finished", "stopped"]


def test_a_failure_waits_and_enter_in_the_note_skips_rather_than_retries(job, visit):
    server = job(steps(("bash run", "echo '<i>no</i>'; exit 3"), TRUE))
    page = visit(server, "/steps/010-s1")
    button(page, "Run step").click()
    expect(panel(page).get_by_label("The end of its output")).to_have_text("<i>no</i>")
    panel(page).get_by_label("Why skip").fill("known")
    page.keyboard.press("Enter")
    expect(panel(page)).to_contain_text("Run step: finished, with 1 unresolved failure")
    assert (marks(server), len(server.record("job")["executions"])) == ({"010-s1": "skipped"}, 1)


def test_neither_focus_nor_text_passes_to_the_next_question(job, visit):
    server = job("## Go\n" + "```bash terminal\ntop\n```\n" * 2)
    page = visit(server)
    button(page, "Run step").click()
    panel(page).get_by_label("A note").fill("first")
    button(panel(page), "I ran this").press("Enter")
    expect(panel(page)).to_contain_text("Run 010-go-2")
    expect(panel(page).get_by_label("A note")).to_have_value("")
    expect(panel(page).locator(":focus")).to_have_count(0)


def test_an_edit_stops_it_and_says_so(job, visit, tmp_path):
    server = job(steps(GATED, TRUE))
    page = visit(server, "/steps/010-s1")
    button(page, "Run the rest").click()
    until(lambda: server.record("job")["executions"])
    runbook_from(tmp_path / "books", steps(GATED, ("bash run", "touch unseen")))
    write(tmp_path / "books/gate", "")
    expect(panel(page)).to_contain_text("Stopped because the runbook was edited")
    assert len(server.record("job")["executions"]) == 1


def test_each_answer_keeps_its_meaning_and_an_adopted_step_is_left(serve, visit, tmp_path):
    fences = "".join(f"```sh\ntouch {name}\n```\n\n" for name in ("one", "two", "three"))
    path = write(tmp_path / "books/notes.md", f"# Notes\n## Go\n{fences}## Then\n```sh\ndate\n```\n")
    server = serve(path, "--adopt")
    server.open()
    page = visit(server)
    button(page, "Run the rest").click()
    for name, answer in (("one", "Run it"), ("two", "Leave it out"), ("three", "Run it")):
        expect(panel(page)).to_contain_text(f"touch {name}")
        button(panel(page), answer).click()
    button(panel(page), "It is done").click()
    page.wait_for_url(re.compile("020-then"))
    assert [each["block_id"] for each in server.record("notes")["executions"]] == ["010-go-1", "010-go-3"]


def test_typing_goes_to_an_interactive_block_that_the_walk_starts(job, visit):
    page = visit(job(steps(("bash run interactive", 'read -r word; echo "got $word"'))), "/steps/010-s1")
    button(page, "Run step").click()
    button(panel(page), "Start it").click()
    expect(page.get_by_label("Answer to 010-s1-1")).to_be_focused()
    page.keyboard.type("fresh\n")
    expect(output(page)).to_contain_text("got fresh")


def test_a_destructive_block_is_declined_without_its_code(job, visit):
    server = job(steps(("bash destructive", "true")))
    page = visit(server, "/steps/010-s1")
    button(page, "Run step").click()
    button(panel(page), "Do not run it").click()
    expect(panel(page)).to_contain_text("not confirmed")
    assert server.record("job")["executions"] == []
