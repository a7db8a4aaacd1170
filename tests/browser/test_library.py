"""Finding a runbook in a library, and telling it from the others."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.support import button, step
from tests.support import write


@pytest.fixture
def library(tmp_path):
    body = step("sleep 100") + "```bash destructive\ntrue\n```\n"
    for slug, title in {"prod/failover": "Failover", "staging/failover": "Failover", "tidy": "Tidy"}.items():
        write(tmp_path / "lib" / f"{slug}.md", f"---\ntitle: {title}\n---\n{body}")
    return tmp_path / "lib"


def tree(page):
    return page.get_by_role("navigation", name="Library")


def test_runbooks_with_one_title_are_told_apart(serve, visit, library):
    server = serve(library)
    for slug in ("tidy", "staging/failover", "prod/failover"):
        server.open(slug)
        server.start("010-go-1")
    names = ["Tidy", "Failover (staging/failover)", "Failover (prod/failover)"]
    page = visit(server)
    expect(page).to_have_title(re.compile("^prod/failover · Go"))
    expect(page.locator(".heading")).to_contain_text(names[2])
    expect(page.locator(".running small")).to_contain_text([f"{name} · " for name in names])
    for name in ("Run…", "Mark done"):
        button(page, name).click()
        expect(page.get_by_role("dialog")).to_contain_text(names[2])
        page.keyboard.press("Escape")
    page.goto(f"{server.url}/session")
    button(page, "End session…").click()
    expect(page.get_by_role("dialog").locator(".line a:first-child")).to_have_text(names)
    expect(visit(server, "/?runbook=tidy")).to_have_title("Tidy · runsheets")


def test_o_goes_to_resume_and_starts_nothing(serve, visit, library):
    first = serve(library)
    first.open("tidy")
    first.start("010-go-1")
    first.end()
    server = serve(library)
    page = visit(server, "/library/tidy")
    page.keyboard.press("o")
    expect(button(page, "Resume")).to_be_focused()
    assert "run opened" not in server.log()
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert "This covers 2 runs" in server.get("/run").text


def test_the_arrow_keys_move_through_the_tree(serve, visit, library):
    page = visit(serve(library), "/library")
    prod, inside = tree(page).locator("summary").first, tree(page).get_by_role("link", name="All in prod")

    def press(*keys):
        for key in keys:
            page.keyboard.press(f"Arrow{key}")

    press("Down", "Right")
    expect(inside).to_be_focused()
    press("Left")
    expect(prod).to_be_focused()
    press("Left")
    expect(inside).to_be_hidden()
    press("Down", "Up", "Right", "Down", "Down")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("/library/prod/failover$"))


def test_the_filter_still_applies_after_back(serve, visit, library):
    page = visit(serve(library), "/library")
    page.get_by_label("Filter the library").fill("“tidy”")
    page.keyboard.press("Enter")
    page.wait_for_url("**/library/tidy")
    page.go_back()
    expect(page.get_by_label("Filter the library")).to_have_value("“tidy”")
    expect(tree(page).get_by_role("link")).to_have_text(["Tidy"])


def test_a_long_word_wraps_on_every_page_of_a_phone(serve, visit, tmp_path):
    word = "ReplicationSlotLagExceededThresholdOnPrimaryDatabaseCluster"
    front = f"title: {word}\nwhen_to_use: {word}\nblast_radius: {word}\ntags: [{word}]\n"
    front += f"inputs: [{{name: {word}, prompt: {word}s, default: {word}}}]"
    body = f"## {word}\n```bash destructive\necho ${word}\n```\n## {word}Too\n## Verify\n```bash run\n:\n```"
    write(tmp_path / "lib" / word / f"{word}.md", f"---\n{front}\n---\n{body}")
    server, slug = serve(tmp_path / "lib", "-e", word, "-w", word), f"{word}/{word}"
    page, too_wide = visit(server, "/library"), []
    page.set_viewport_size({"width": 380, "height": 700})

    def look_at(*paths):
        for path in paths:
            assert page.goto(server.url + path).ok
            page.keyboard.press("s")
            if page.evaluate("document.documentElement.scrollWidth") > 380:
                too_wide.append(path)

    look_at("/library", f"/library/{word}", f"/library/{slug}", f"/search?q={word}")
    server.open(slug)
    server.walk("rest").wait("data-question")
    server.post(f"/steps/020-{word.lower()}too/mark", status="done", note=word)
    look_at("/", f"/steps/010-{word.lower()}", "/verify", "/session", "/run")
    assert too_wide == []
