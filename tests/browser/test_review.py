"""The review of adopted blocks on the page."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import block, button, output
from tests.browser.test_access import faults
from tests.engine.test_reviews import LIST, shell
from tests.engine.test_walk import fence
from tests.support import write


@pytest.fixture
def adopted(serve, visit, tmp_path):
    def adopted(body, *options):
        server = serve(write(tmp_path / "books" / "plain.md", f"# Plain\n## Go\n{body}"), "--adopt", *options)
        server.open()
        return server, visit(server)

    return adopted


def test_the_script_is_beside_the_fence_and_a_guess_can_be_kept(adopted):
    server, page = adopted(fence("$ basename TARGET_POD\n<b>pasted</b>", "console"))
    button(page, "Keep TARGET_POD as written").click()
    button(page, "Review and run…").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("del")).to_have_text("<b>pasted</b>")
    expect(dialog.get_by_label("Why it was read this way")).to_contain_text("a guess: TARGET_POD")
    expect(dialog.get_by_text("Edit the script")).to_have_count(0)
    assert faults(page) == []
    button(dialog, "Run it").click()
    expect(output(block(page))).to_have_text("TARGET_POD")
    assert "commands are off" in server.post("/blocks/010-go-1/script", script="id").text


def test_a_target_is_remembered_and_a_block_can_be_done_by_hand(hosts, adopted):
    _, page = adopted(shell("ssh -l <login> db-1", "id -un", "echo two", "exit", "echo mine"))
    dialog = page.get_by_role("dialog")
    button(block(page, "010-go-2"), "Run here or on a target…").click()
    expect(dialog.get_by_label("A target for")).to_have_value("ssh:db-1")
    dialog.get_by_label("The value of <login>").fill(hosts.user)
    button(dialog, "On this target").click()
    button(dialog, "Run it").click()
    expect(output(block(page, "010-go-2"))).to_have_text(hosts.user)
    button(block(page, "010-go-3"), "Run here or on a target…").click()
    expect(dialog).to_contain_text("Exactly this will run on ssh:db-1")
    button(dialog, "Cancel").click()
    button(block(page, "010-go-5"), "Review and run…").click()
    button(dialog, "By hand").click()
    button(dialog, "I ran this by hand").click()
    expect(block(page, "010-go-5")).to_contain_text("Confirmed")
    expect(dialog).to_have_count(0)


def test_a_walk_goes_item_by_item_and_takes_an_edit(adopted):
    _, page = adopted(LIST, "--commands")
    walk = page.locator(".walk")
    button(page, "Run step").click()
    expect(walk).to_contain_text("Item 1 of 5")
    expect(walk).to_contain_text("Tell the channel.")
    button(walk, "Done, go on").click()
    walk.get_by_text("Edit the script").click()
    walk.get_by_label("The script of 010-go-1").fill("echo edited")
    button(walk, "Use this script").click()
    expect(walk.get_by_label("The code to be run")).to_have_text("echo edited")
    assert faults(page) == []
    button(walk, "Run it").click()
    expect(output(block(page))).to_have_text("edited")
    expect(walk).to_contain_text("Item 3 of 5")


def test_run_does_nothing_after_a_change_that_was_not_read_or_not_used(adopted):
    server, page = adopted(shell("echo original"), "--commands")
    dialog = page.get_by_role("dialog")
    button(page, "Review and run…").click()
    dialog.get_by_label("A target for").fill("ssh:db-1")
    button(dialog, "Run it").click()
    expect(dialog).to_contain_text("and not used it")
    dialog.get_by_label("A target for").fill("")
    server.post("/blocks/010-go-1/script", script="echo theirs")
    expect(dialog.get_by_label("The code to be run")).to_have_text("echo theirs")
    button(dialog, "Run it").click()
    expect(dialog).to_contain_text("was changed while this was open")
    button(dialog, "Cancel").click()
    button(page, "Run step").click()
    page.locator(".walk").get_by_label("A target for").fill("ssh:db-1")
    button(page.locator(".walk"), "Run it").click()
    expect(page.locator(".walk")).to_contain_text("and not used it")
    assert server.record("plain")["executions"] == []
