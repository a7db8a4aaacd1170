"""A step with targets, as an operator works it."""

import os
import signal

import pytest
from playwright.sync_api import expect

from tests.browser.support import block, button, output, status
from tests.browser.test_access import faults
from tests.fleet import LOG, fleet, ran
from tests.support import until, write

FAILS_ON = 'if [ -e "../../broken-$TARGET" ]; then echo "<b>port in use</b>"; exit 3; fi; echo restarted'
WAITS = 'echo "hello from $TARGET"; until [ -e ../../go ]; do sleep 0.02; done; echo bye'


def body(*blocks, attributes="on: web"):
    pairs = (("run", each) if isinstance(each, str) else each for each in blocks)
    return f"## Go\n<!-- {attributes} -->\n\n" + "".join(
        f"```bash {flags}\n{code}\n```\n\n" for flags, code in pairs
    )


@pytest.fixture
def books(tmp_path):
    return tmp_path / "books"


@pytest.fixture
def rolling(job, books):
    def serve(*blocks, attributes="on: web", names="web[1-4]", after="", **options):
        return job(body(*blocks, attributes=attributes) + after, fleet(books, names), **options)

    return serve


def row(page, name):
    return page.locator(f'[data-row="{name}"]')


def names(page):
    return page.locator("[data-row] > th")


def walk(page):
    return page.locator("[data-walk]")


def test_a_failure_comes_first_in_every_tab_and_is_retried_from_its_block(rolling, visit, books):
    server = rolling(
        ("run on=local", 'echo "$TARGET" >> drained'), FAILS_ON, attributes="on: web, batch: all"
    )
    (books / "broken-web3").touch()
    page, other = visit(server), visit(server)
    expect(page.locator(".region-lists")).to_contain_text("web[1-4]")
    expect(block(page)).to_contain_text("here, for each target of web")
    button(page, "Run step").click()
    expect(walk(page)).to_contain_text("1 target did not pass")
    page.reload()
    for tab in (page, other):
        expect(names(tab)).to_have_text(["web3", "web1", "web2", "web4"])
        expect(row(tab, "web3")).to_contain_text("left partway")
    groups = block(page, "010-go-2").locator(".alike")
    expect(groups.nth(0)).to_contain_text("<b>port in use</b>")
    expect(groups.nth(1)).to_contain_text("web[1-2,4]")
    assert faults(page) == []
    button(walk(page), "Stop").click()
    (books / "broken-web3").unlink()
    button(page.locator(".region-recap"), "Retry failed").click()
    expect(groups).to_have_count(1)
    expect(other.locator(".region-step_state")).to_contain_text("done")
    assert sorted((books / "drained").read_text().split()) == ["web1", "web2", "web3", "web4"]


def test_targets_are_skipped_from_the_question_or_the_grid_with_a_reason(rolling, visit, books):
    page = visit(rolling(LOG))
    (books / "down-web2").touch()
    button(page, "Run step").click()
    expect(row(page, "web2")).to_contain_text("unreachable")
    button(page, "Skip target web4").click()
    page.keyboard.type("being rebuilt\n")
    expect(row(page, "web4")).to_contain_text("being rebuilt")
    page.get_by_label("Why go on without web2?").fill("it is down")
    page.keyboard.press("Enter")
    expect(walk(page)).to_contain_text("finished, with 1 unresolved failure")
    assert ran(books) == ["web1", "web3"]


def test_a_failed_target_that_is_skipped_in_the_grid_is_not_offered_a_retry(rolling, visit, books):
    page = visit(rolling(f"{LOG}; test $TARGET = web2", names="web1 web2"))
    button(page, "Run step").click()
    expect(button(walk(page), "Retry failed")).to_be_visible()
    button(page, "Skip target web1").click()
    page.keyboard.type("retired\n")
    button(page, "Go on without it").click()
    expect(walk(page).locator("h2")).to_contain_text(": finished")
    assert ran(books) == ["web1", "web2"]


def test_a_cell_shows_its_output_live_and_stop_all_ends_the_roll(rolling, visit):
    server = rolling(WAITS, attributes="on: web, batch: 5", names="web[1-6]")
    page = visit(server)
    button(block(page), "Run").click()
    expect(block(page).locator(".region-tally")).to_contain_text("running on 5")
    expect(page.locator(".region-running li")).to_have_count(1)
    for name in ("web2", "web1", "web2"):
        row(page, name).locator("[data-watch]").press("Enter")
        expect(output(block(page))).to_have_text(f"hello from {name}")
    page.reload()
    expect(output(block(page))).to_have_text("hello from web2")
    button(block(page), "Stop all").click()
    expect(walk(page)).to_contain_text("Run 010-go-1: stopped")
    expect(status(block(page))).to_contain_text("stopped")
    expect(row(page, "web6")).to_contain_text("not started")


def test_a_lost_target_runs_again_only_after_a_choice_that_says_so(rolling, visit, books):
    server = rolling(f"{LOG}; {WAITS}", names="web1 web2")
    page = visit(server)
    execution = server.start("010-go-1", target="web1")
    execution = server.wait(execution, lambda now: "hello" in now["output"])
    assert execution["pid"] == int((books / "client-web1").read_text()) > 1
    os.kill(execution["pid"], signal.SIGKILL)  # The client, which this test's server started.
    expect(row(page, "web1")).to_contain_text("lost, outcome unknown")
    expect(button(page, "Retry failed")).to_have_count(0)
    button(page, "Retry… web1").click()
    expect(walk(page)).to_contain_text("nobody knows how its block ended")
    assert ran(books) == ["web1"]
    (books / "go").touch()
    button(page, "Run it again").click()
    expect(walk(page)).to_contain_text("has work left (010-go-1: not run on web2)")


def test_a_confirmation_shows_the_targets_that_the_limit_leaves(rolling, visit, books):
    server = rolling(("destructive", LOG), opened=False)
    page = visit(server, "/")
    page.get_by_label("Only these targets").fill("web[2-5]")
    button(page, "Start run").click()
    expect(page.get_by_text("the limit names web5")).to_be_visible()
    page.get_by_label("Only these targets").fill("web[2-4]")
    button(page, "Start run").click()
    page.get_by_role("link", name="Begin").click()
    button(block(page), "Run…").click()
    expect(walk(page).locator(".names")).to_contain_text("web[2-4]")
    expect(page.get_by_label("The code", exact=True)).to_be_focused()
    page.keyboard.type(walk(page).locator("[data-code]").inner_text() + "\n")
    expect(walk(page).locator("h2")).to_contain_text(": finished")
    expect(row(page, "web1")).to_contain_text("outside the limit")
    page.get_by_text("Limit the run to some targets").click()
    page.get_by_label("Only these targets").fill("")
    button(page, "Save the limit").click()
    expect(row(page, "web1")).to_contain_text("not started")
    assert ran(books) == ["web2", "web3", "web4"]


def test_blocks_that_need_a_person_take_one_target_at_a_time(rolling, visit):
    asks = ("run interactive", 'read -p "Name on $TARGET? " name; echo "got $name"')
    page = visit(rolling(("terminal", "reboot-by-hand $TARGET"), asks, names="web1 web2"))
    page.get_by_label("Targets that 010-go-1 was run for").fill("web1")
    button(block(page), "I ran this").click()
    expect(row(page, "web1")).to_contain_text("confirmed")
    button(page, "Run step").click()
    for name in ("web1", "web2"):
        if name == "web2":
            expect(walk(page)).to_contain_text("in your own terminal for web2")
            assert "export TARGET=web2" in button(walk(page), "Copy").get_attribute("data-copy")
            button(walk(page), "I ran this").click()
        expect(walk(page)).to_contain_text(f"Start it for {name}")
        button(page, "Start it").click()
        expect(output(block(page, "010-go-2"))).to_contain_text(f"Name on {name}?")
        expect(page.get_by_label("Answer to 010-go-2")).to_be_focused()
        page.keyboard.type(f"{name}-answer\n")
        expect(block(page, "010-go-2").locator(".region-outputs")).to_contain_text(f"got {name}-answer")
    expect(walk(page)).to_contain_text("Run step: finished")


def test_a_background_block_is_stopped_on_one_target_or_on_all(rolling, visit):
    page = visit(rolling(("background", WAITS), attributes="on: web, batch: all", names="web[1-3]"))
    button(page, "Run step").click()
    expect(walk(page).locator("h2")).to_contain_text(": finished")
    button(page, "Stop 010-go-1 on web2").click()
    expect(block(page).locator(".region-tally")).to_contain_text("running on 2")
    button(page, "Stop all").click()
    expect(block(page).locator(".region-tally")).to_have_text("stopped on 3")


def test_a_long_list_is_paged_and_a_target_is_found_by_name(rolling, visit):
    page = visit(rolling("true", names="web[1-1000]"))
    button(page, "Show each target").click()
    expect(names(page)).to_have_count(20)
    button(page, "Next →").press("Enter")
    expect(names(page).first).to_have_text("web21")
    expect(button(page, "Next →")).to_be_focused()
    page.get_by_label("Find a target").fill("web77")
    expect(names(page)).to_have_count(11)
    button(page, "Run web777").click()
    expect(row(page, "web777")).to_contain_text("ok")
    assert len(page.content()) < 100_000


@pytest.mark.parametrize(("choice", "then"), [("recorded", ["web2"]), ("current", ["web2", "web3"])])
@pytest.mark.parametrize("asked_by", ["Run step", "Check the list"])
def test_a_resumed_run_asks_which_list_to_go_by(rolling, visit, books, asked_by, choice, then):
    server = rolling(LOG, names="web1 web2")
    server.run("010-go-1", target="web1")
    server.post("/run/finish")
    write(books / "job.md", (books / "job.md").read_text().replace("web1 web2", "web1 web2 web3"))
    page = visit(server, "/run")
    page.get_by_role("link", name="Resume", exact=True).click()
    expect(page.get_by_label("What had run")).to_contain_text("not started web2")
    button(page, "Resume").click()
    page.get_by_role("link", name="Begin").click()
    button(page, asked_by).click()
    expect(page.get_by_text("new: web3")).to_be_visible()
    button(page, f"Use the {choice} list").click()
    if asked_by != "Run step":
        expect(button(page, asked_by)).to_have_count(0)
        button(page, "Run step").click()
    expect(walk(page)).to_contain_text("Run step: finished")
    expect(row(page, "web1")).to_contain_text("in the earlier run")
    assert ran(books) == ["web1", *then]


def test_run_the_rest_shows_a_list_that_its_page_did_not(job, visit, books):
    server = job("## First\n\n```bash run\ntrue\n```\n\n" + body(LOG), fleet(books))
    page = visit(server, "/steps/010-first")
    button(page, "Run the rest").click()
    page.wait_for_url("**/steps/020-go")
    expect(walk(page).locator(".names")).to_contain_text("web[1-4]")
    assert ran(books) == []
    button(page, "Start it").click()
    until(lambda: len(ran(books)) == 4)
