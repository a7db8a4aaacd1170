"""An open run's runsheet keeps itself up to date."""

from playwright.sync_api import expect

from tests.browser.support import WAIT_FOR_GATE, button, step


def test_it_follows_the_run_and_keeps_its_place(job, visit, tmp_path):
    server = job(step("seq 300", f"echo begun; {WAIT_FOR_GATE}; echo ended; exit 4"))
    server.run("010-go-1")
    page = visit(server, "/run")
    page.set_viewport_size({"width": 900, "height": 400})
    expect(page.get_by_role("heading", name="In progress, incomplete so far")).to_be_visible()
    first = page.get_by_role("group", name="Output of 010-go-1")
    first.evaluate("screen => { screen.scrollIntoView(); screen.scrollTop = 100; }")
    place = first.bounding_box()["y"]

    server.start("010-go-2")
    second = page.get_by_role("group", name="Output of 010-go-2")
    expect(second).to_have_text("begun")
    (tmp_path / "books" / "gate").touch()
    expect(second).to_have_text("begun\nended")
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("block 010-go-2: exit 4")
    assert first.evaluate("screen => screen.scrollTop") == 100
    assert abs(first.bounding_box()["y"] - place) < 2


def test_an_update_leaves_the_finish_dialog_open(job, visit):
    server = job(step("false"))
    page = visit(server, "/run")
    button(page, "Finish run").click()
    server.run("010-go-1")
    expect(page.locator(".outcome > h2")).to_contain_text("failed so far")
    button(page, "Finish anyway").click()
    expect(page.get_by_role("link", name="Resume", exact=True)).to_be_visible()
    expect(button(page, "Finish run")).to_have_count(0)
