"""What the operator types: it is not lost, it is checked, and it presses no button by accident."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import WAIT_FOR_GATE, block, button, status, step
from tests.browser.test_edits import edit
from tests.engine.support import stored
from tests.support import until

INPUTS = "inputs:\n  - {name: HOST}\n  - {name: KEY, secret: true}\n  - {name: API_TOKEN}"


def drafts(server):
    return sorted(server.get("/drafts").json()["drafts"].values())


def test_typed_text_survives_leaving_and_an_edit_until_it_is_sent(job, visit, tmp_path):
    server = job(step("echo $HOST") + "```bash terminal\ntrue\n```\n## Later\n", INPUTS)
    page = visit(server)
    typed = {"HOST": "db-7", "Note on this step": "half done", "Note on running": "on the bastion"}
    for label, text in typed.items():
        page.get_by_label(label).fill(text)
    button(page, "Note").click()
    page.get_by_role("dialog").get_by_role("textbox").fill("so far\nso good")

    def all_there():
        for label, text in typed.items():
            expect(page.get_by_label(label)).to_have_value(text)
        expect(page.locator("dialog textarea")).to_have_value("so far\nso good")

    page.reload()
    all_there()
    page.get_by_role("link", name="Later →").click()
    expect(page.locator("dialog textarea")).to_have_value("so far\nso good")
    expect(page.get_by_label("Note on this step")).to_have_value("")
    page.go_back()
    all_there()
    edit(server, tmp_path, "## Go\n\n```bash run\necho", "## New\n## Go\n\n```bash run\necho to")
    page.goto(f"{server.url}/steps/020-go")
    all_there()

    button(page, "Save").click()
    expect(block(page, "020-go-1").locator(".uses")).to_contain_text("db-7")
    button(page, "Mark done").click()
    with page.expect_navigation():
        button(page, "Mark done anyway").click()
    assert drafts(server) == ["on the bastion", "so far\nso good"]


def test_a_changed_input_comes_back_in_sight(job, visit):
    server = job(step("true"), "inputs:\n  - {name: STAGE, choices: [a, b], default: a}")
    page = visit(server, "/")
    page.get_by_text("Change inputs").click()
    page.get_by_label("STAGE").select_option("b")
    page.reload()
    expect(page.get_by_label("STAGE")).to_have_value("b")
    expect(page.get_by_label("STAGE")).to_be_visible()


def test_a_secret_never_comes_back(job, visit, root):
    server = job(step("true"), INPUTS, "--verbose", opened=False)
    server.open(KEY="hush-known")
    page = visit(server, "/")
    page.get_by_text("Change inputs").click()
    for label, text in {"KEY secret": "hush-1", "API_TOKEN": "hush-2", "HOST": "a hush-known"}.items():
        page.get_by_label(label).fill(text)
    button(page, "Note").click()
    page.get_by_role("dialog").get_by_role("textbox").fill("it is hush-known")
    until(lambda: drafts(server))
    page.reload()
    expect(page.locator("dialog textarea")).to_have_value("it is [redacted KEY]")
    assert "hush" not in page.evaluate(
        "JSON.stringify([sessionStorage, localStorage, history.state,"
        " ...[...document.querySelectorAll('input, textarea')].map((field) => field.value)])"
    )
    assert b"hush" not in stored(root)


def test_a_refused_value_is_marked_with_its_cause(job, visit):
    front = "inputs:\n  - {name: TICKET, pattern: 'OPS-[0-9]+|a; b'}\n  - {name: HOST}"
    page = visit(job(step("true"), front, opened=False), "/")
    ticket, host = (page.locator(".field", has_text=name) for name in ("TICKET", "HOST"))
    host.get_by_role("textbox").fill(" db-1")
    expect(host).to_contain_text("starts with a space")
    ticket.get_by_role("textbox").fill("OPS-12 ")
    button(page, "Start run").click()
    expect(ticket.get_by_role("alert")).to_have_text(
        "TICKET must match the pattern OPS-[0-9]+|a; b This value ends with a space."
    )
    expect(ticket.get_by_role("textbox")).to_have_css("border-top-color", "rgb(176, 38, 29)")
    expect(host.get_by_role("textbox")).to_have_attribute("aria-invalid", "false")
    page.keyboard.press("End")
    page.keyboard.press("Backspace")
    expect(ticket.get_by_role("alert")).to_have_count(0)


def type_too_late(page):
    url = page.url
    page.keyboard.type("yes\nfresh password\n")
    expect(page.get_by_text("No block is taking your typing")).to_be_visible()
    expect(page.get_by_label("Search runbooks")).to_have_value("")
    expect(page.get_by_role("complementary")).to_be_visible()
    assert page.url == url
    page.keyboard.press("Escape")
    page.keyboard.press("f")
    expect(page.get_by_label("Search runbooks")).to_be_focused()


@pytest.mark.parametrize("asks", [True, False], ids=["ends while asking", "ends at once"])
def test_typing_after_an_interactive_block_has_ended_does_nothing(job, visit, tmp_path, asks):
    server = job(step(WAIT_FOR_GATE if asks else "true", flags="run interactive"))
    page = visit(server)
    button(page, "Run").click()
    if asks:
        expect(page.get_by_label("Answer to")).to_be_focused()
        (tmp_path / "books" / "gate").touch()
    expect(status(page)).to_contain_text("ok")
    expect(button(page, "Run")).to_be_enabled()
    type_too_late(page)
    assert len(server.record("job")["executions"]) == 1


def test_late_typing_does_nothing_on_the_page_that_a_walk_goes_on_to(job, visit, tmp_path):
    page = visit(job(step(WAIT_FOR_GATE, flags="run interactive") + "## Later\nLook.\n"))
    button(page, "Run the rest").click()
    button(page, "Start it").click()
    page.get_by_label("Answer to").click()
    with page.expect_navigation():
        (tmp_path / "books" / "gate").touch()
    type_too_late(page)


def test_an_enter_meant_for_stop_does_not_run_the_block_again(job, visit, tmp_path):
    page = visit(job(step(WAIT_FOR_GATE)))
    button(page, "Run").click()
    expect(button(block(page), "Stop")).to_be_visible()
    button(block(page), "Stop").focus()
    (tmp_path / "books" / "gate").touch()
    expect(status(page)).to_contain_text("ok")
    expect(block(page)).to_be_focused()
