"""Conditions, a step's questions, waiting, cleaning up and `undoes`."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.support import block, button, output, status, step
from tests.browser.test_access import faults
from tests.browser.test_walk import marks, panel
from tests.support import until
from tests.web.books import BRANCH_INPUTS, BRANCHES, CLEAN_UP, with_include


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_steps_buttons_follow_its_condition_with_no_reload(job, visit, theme):
    server = job(BRANCHES, BRANCH_INPUTS)
    asking, page = visit(server, "/steps/010-look"), visit(server, "/steps/020-disk")
    for each in (asking, page):
        each.emulate_media(color_scheme=theme)
    buttons = [button(page, name) for name in ("Run", "Run step", "Mark done")]
    expect(page.get_by_role("heading", name="Waiting for CAUSE")).to_be_visible()
    assert (faults(asking), faults(page)) == ([], [])
    button(asking, "disk").click()
    for each in buttons:
        expect(each).to_be_visible()

    asking.get_by_text("Change CAUSE").click()
    button(asking, "memory").click()
    expect(page.get_by_role("heading", name="Not applicable")).to_be_visible()
    expect(page.get_by_role("link", name="Disk")).to_contain_text("not applicable")
    for each in buttons:
        expect(each).to_be_hidden()
    page.get_by_text("Do this step all the same").click()
    assert faults(page) == []
    page.get_by_label("Why, for the record").fill("it is both")
    button(page, "Override").click()
    button(page, "Run").click()
    expect(output(page)).to_have_text("freed")


def test_a_first_step_that_does_not_apply_can_be_passed_by_hand(job, visit):
    body = "## Go\n<!-- when: MODE == 'b' -->\nLook.\n## Next\n"
    server = job(body, "inputs: [{name: MODE}]")
    page = visit(server)
    page.get_by_label("MODE", exact=True).fill("a")
    button(page, "Save").click()
    button(page, "Record that, and go on").click()
    page.wait_for_url(re.compile("020-next"))
    assert marks(server) == {"010-go": "skipped"}


def test_a_walk_asks_once_and_sums_up_the_branch_that_it_did_not_take(job, visit):
    server = job(BRANCHES, BRANCH_INPUTS)
    page = visit(server, "/steps/010-look")
    button(page, "Run the rest").click()
    expect(button(panel(page), "memory")).to_be_visible()
    assert faults(page) == []
    button(page, "memory").click()
    page.wait_for_url(re.compile("030-memory"))
    expect(panel(page)).to_contain_text("Run the rest: finished")
    expect(panel(page)).to_contain_text("not applicable Disk · CAUSE == 'disk' is false, with CAUSE=memory")


def test_an_asked_secret_is_masked_and_is_kept_nowhere_in_the_page(job, visit):
    body = '## Go\n<!-- ask: [CODE, SIZE] -->\n```bash run\necho "${#CODE} $CODE $SIZE"\n```\n'
    server = job(body, "inputs: [{name: CODE, secret: true}, {name: SIZE, default: big}]")
    page = visit(server)
    field = page.locator("[type=password]")
    field.fill("hush-hush-1")
    page.get_by_label("SIZE", exact=True).fill("small")
    assert list(until(lambda: server.get("/drafts").json()["drafts"]).values()) == ["small"]
    field.press("Enter")
    expect(page.get_by_text("Change CODE")).to_be_visible()
    expect(field).to_have_value("")
    expect(page.get_by_label("SIZE", exact=True)).to_have_value("small")
    button(page, "Keep big").click()
    expect(page.get_by_text("Change SIZE")).to_be_visible()
    button(page, "Run").click()
    expect(output(page)).to_have_text("11 [redacted CODE] big")


def test_an_answer_stays_in_its_own_field_when_a_walks_question_is_drawn_again(job, visit):
    server = job("## Go\n<!-- ask: SIZE -->\n```bash run\ntrue\n```\n", "inputs: [{name: SIZE}]")
    server.post("/run/answer", answers={"SIZE": "big"})
    server.post("/steps/010-go/mark", status="done")
    page = visit(server)
    button(page, "Run step").click()
    field = panel(page).get_by_label("SIZE", exact=True)
    field.fill("small")
    server.post("/run/answer", answers={"SIZE": "huge"})
    expect(button(panel(page), "Keep huge")).to_be_visible()
    expect(field).to_be_focused()
    expect(field).to_have_value("small")
    expect(panel(page).get_by_label("Why skip")).to_have_value("")


def test_the_tab_follows_a_walk_on_from_a_typed_answer(job, visit):
    server = job("## Go\n<!-- ask: SIZE -->\n## Next\nLook.\n", "inputs: [{name: SIZE}]")
    page = visit(server)
    button(page, "Run the rest").click()
    panel(page).get_by_label("SIZE", exact=True).fill("small")
    page.route(
        "**/run/walk/answer", lambda route: route.fetch()
    )  # The response is never passed on, so the draft stays.
    button(panel(page), "Answer").click()
    page.wait_for_url(re.compile("020-next"))
    assert server.record("job")["inputs"] == {"SIZE": "small"}


def test_the_time_left_to_retry_counts_down_until_it_is_stopped(job, visit):
    page = visit(job(step("false", flags="run retry-for=20m delay=600")))
    expect(block(page)).to_contain_text("tries for up to 20m")
    button(page, "Run").click()
    expect(status(block(page))).to_contain_text("will try again")
    left = status(block(page)).locator("[data-until]")
    expect(left).not_to_have_text(left.inner_text())
    expect(left).to_have_text(re.compile(r"19m \d+s"))
    button(block(page), "Stop").click()
    expect(status(block(page))).to_contain_text("stopped")
    expect(left).to_have_count(0)


def test_each_target_shows_its_time_left(job, visit):
    page = visit(job('## Go\n<!-- each: "N in a" -->\n```bash run retry-for=20m delay=600\nfalse\n```\n'))
    button(page, "Run step").click()
    expect(page.get_by_role("table").locator("[data-until]")).to_have_text(re.compile(r"19m \d+s"))


def test_after_one_answer_the_focus_goes_to_the_next_question(job, visit):
    page = visit(job("## Go\n<!-- ask: [ONE, TWO] -->\n", "inputs: [{name: ONE}, {name: TWO}]"))
    page.locator("[name='answers[ONE]']").fill("first")
    page.keyboard.press("Enter")
    expect(page.locator("[name='answers[TWO]']")).to_be_focused()


def test_a_clean_up_that_is_declined_is_pointed_out_until_it_has_run(job, visit):
    page = visit(job(CLEAN_UP), "/")
    notice = page.get_by_text("The clean-up has not been run.").locator("visible=true")
    button(page, "Run the rest").click()
    page.wait_for_url(re.compile("020-work"))
    expect(button(panel(page), "Retry")).to_be_visible()
    button(panel(page), "Stop").click()
    expect(button(panel(page), "Clean up")).to_be_visible()
    assert faults(page) == []
    button(panel(page), "Do not clean up").click()
    expect(notice).to_be_visible()
    page.get_by_role("main").get_by_role("link", name="Unlock").last.click()
    expect(page.get_by_text("always runs", exact=True).locator("visible=true")).to_be_visible()
    button(page, "Run step").click()
    expect(output(page)).to_have_text("unlocked")
    expect(notice).to_have_count(0)


def test_a_rollbacks_block_is_offered_once_its_step_has_started(job, visit):
    server = job(CLEAN_UP)
    page = visit(server, "/steps/rollback")
    first, second = block(page, "rollback-1"), block(page, "rollback-2")
    expect(page.get_by_text("This rollback needs a decision")).to_be_visible()
    expect(button(first, "Run")).to_be_hidden()
    server.run("010-lock-1")
    expect(button(first, "Run")).to_be_visible()
    expect(second).to_contain_text("undoes Later")
    expect(button(second, "Run")).to_be_hidden()
    page.get_by_text("Undo every step all the same").click()
    assert faults(page) == []
    page.get_by_label("Why, for the record").fill("it ran by hand")
    button(page, "Override").click()
    expect(button(second, "Run")).to_be_visible()


def test_a_rollbacks_block_is_withheld_while_its_values_are_not_its_steps(job, visit):
    body = "## Lock\n```bash run\necho $HOST\n```\n## Rollback\n```bash run undoes=lock\necho $HOST\n```\n"
    server = job(body, "inputs: [{name: HOST, default: first}]")
    server.run("010-lock-1")
    page = visit(server, "/steps/rollback")
    expect(button(page, "Run")).to_be_visible()
    server.post("/run/inputs", inputs={"HOST": "second"})
    expect(block(page, "rollback-1")).to_contain_text(re.compile("may undo something else.*HOST=first"))
    expect(button(page, "Run")).to_be_hidden()
    page.get_by_text("Undo every step all the same").click()
    page.get_by_label("Why, for the record").fill("it has been renamed")
    button(page, "Override").click()
    button(page, "Run").click()
    expect(output(page)).to_have_text("second")


def test_a_walk_asks_before_a_block_that_may_undo_something_else(job, visit):
    body = "## Lock\n```bash run\necho $HOST\n```\n## Rollback\n```bash run undoes=lock\necho $HOST\n```\n"
    server = job(body, "inputs: [{name: HOST, default: first}]")
    server.run("010-lock-1")
    server.post("/run/inputs", inputs={"HOST": "second"})
    page = visit(server, "/steps/rollback")
    button(page, "Run step").click()
    walk = page.locator("[data-question]")
    expect(walk).to_contain_text("rollback-1 may undo something else")
    server.post("/run/inputs", inputs={"HOST": "first"})
    button(walk, "Look again").click()
    expect(output(page)).to_have_text("first")


def test_an_edit_of_an_included_file_asks_for_a_reload(serve, visit, tmp_path):
    server = serve(with_include(tmp_path / "lib"))
    server.open("team/job")
    page = visit(server, "/steps/010-drain--stop")
    assert page.get_by_role("img", name="The map").evaluate("image => image.naturalWidth") == 9
    assert faults(page) == []
    shared = tmp_path / "lib/common/drain.md"
    shared.write_text(shared.read_text().replace("draining", "emptying"))
    button(page, "Run").click()
    with page.expect_navigation():
        button(page, "Reload").click()
    button(page, "Run").click()
    expect(output(page)).to_have_text("emptying db1")
