"""Choosing an environment, and fetching an input."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.support import block, button, output
from tests.browser.test_access import faults
from tests.support import until, write
from tests.web.books import ENVIRONMENTS, FETCHED, TWO_STEPS, USES_KEY


def choose(page, name):
    page.get_by_role("region", name="Choose an environment").get_by_role("link", name=name).first.click()
    expect(button(page, f"Start run in {name}")).to_be_visible()


def bar(page):
    return page.get_by_role("region", name="Environment", exact=True)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_protected_environment_is_typed_and_then_named_everywhere(job, visit, theme):
    page = visit(job(TWO_STEPS, ENVIRONMENTS, opened=False), "/")
    page.emulate_media(color_scheme=theme)
    found = {"choice": faults(page)}
    choose(page, "production")
    expect(page.get_by_text("Override.")).to_be_hidden()
    page.get_by_label("HOST").fill("db-" + "other" * 20)
    expect(page.get_by_text("Override.")).to_be_visible()
    page.get_by_label("Type production").fill("prod")
    button(page, "Start run in production").click()
    expect(page.get_by_text("type its name to go on")).to_be_visible()
    found["form"] = faults(page)
    page.get_by_label("Type production").fill("production")
    button(page, "Start run in production").click()
    page.get_by_role("link", name="Begin").click()
    expect(page).to_have_title(re.compile(r"^production \(protected\) · Go"))
    expect(bar(page)).to_contain_text("Override: HOST=db-other")
    found["step"] = faults(page)
    for name in ("Run…", "Note"):
        button(page, name).click()
        expect(page.get_by_role("dialog")).to_contain_text("production protected")
        found[name] = faults(page)
        page.keyboard.press("Escape")
    button(page, "Run step").click()
    expect(button(page.locator("[data-walk]"), "Run it in production")).to_be_visible()
    expect(page.locator(".running")).to_contain_text("production (protected)")
    found["walk"] = faults(page)
    assert {name: each for name, each in found.items() if each} == {}


def test_a_draft_stays_in_its_environment(job, visit):
    server = job(TWO_STEPS, ENVIRONMENTS, opened=False)
    page = visit(server, "/?environment=staging")
    page.get_by_label("HOST").fill("typed-for-staging")
    until(lambda: server.get("/drafts").json()["drafts"])
    with page.expect_response("**/drafts"):
        choose(page, "production")
    page.get_by_label("TICKET").fill("OPS-1")
    until(lambda: len(server.get("/drafts").json()["drafts"]) == 2)
    expect(page.get_by_label("HOST")).to_have_value("db-production")
    choose(page, "staging")
    expect(page.get_by_label("HOST")).to_have_value("typed-for-staging")
    expect(page.get_by_text("Override.")).to_be_visible()
    expect(page.get_by_label("TICKET")).to_have_value("")


def test_a_tab_of_one_environment_never_shows_or_joins_the_run_of_another(job, visit):
    server = job(TWO_STEPS, ENVIRONMENTS, opened=False)
    page = visit(server, "/?environment=staging")
    server.post("/runs", environment="production", confirm_environment="production")
    server.post("/steps/010-go/mark", status="done")
    expect(page.get_by_text("has started in production")).to_be_visible()
    button(page, "Start run in staging").click()
    expect(page.get_by_text("is open in production; finish it")).to_be_visible()
    expect(page.locator('[data-state="done"]')).to_have_count(0)
    button(page, "Reload").click()
    expect(bar(page)).to_contain_text("production")
    button(page, "Finish run").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("production")
    button(page, "Finish anyway").click()
    button(page, "Start run in staging").click()
    expect(page.get_by_role("heading", name="Run in progress")).to_be_visible()
    expect(bar(page)).to_have_text("staging")


def test_a_fetch_holds_nothing_up_and_can_be_stopped_and_tried_again(job, visit, tmp_path):
    page = visit(job(USES_KEY, FETCHED, opened=False), "/")
    expect(page.get_by_text("done; cat key")).to_be_visible()
    found = {"form": faults(page)}
    button(page, "Start run").click()
    page.get_by_role("link", name="Begin").click()
    fetching = page.get_by_role("region", name="Fetching")
    expect(fetching).to_contain_text("Fetching KEY")
    button(block(page, "010-go-2"), "Run").click()
    expect(output(block(page, "010-go-2"))).to_have_text("free")
    button(fetching, "Stop fetching").click()
    expect(fetching).to_contain_text("it was stopped")
    write(tmp_path / "books/gate", "")
    button(fetching, "Fetch again").click()
    expect(fetching).to_contain_text("No such file")
    found["failed"] = faults(page)
    fetching.get_by_label("KEY").fill("typed-in")
    button(fetching, "Use this KEY instead").click()
    expect(fetching).to_have_count(0)
    button(block(page), "Run").click()
    expect(output(block(page))).to_have_text("8 [redacted KEY]")
    assert found == {"form": [], "failed": []}
