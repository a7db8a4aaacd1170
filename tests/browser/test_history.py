"""The History page, as someone who writes a postmortem uses it."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import button
from tests.browser.test_access import faults
from tests.history.support import one_block
from tests.history.test_incident import work
from tests.history.test_people import shared_run
from tests.history.test_resumed import name


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_finding_comparing_and_plotting(serve, visit, root, tmp_path, theme):
    good = work(root, "routine " + "x" * 200, body=one_block("echo fine"))
    bad = work(root, "INC-206", "dba", one_block("echo broken; exit 3"))
    page = visit(serve(tmp_path), "/library")
    page.emulate_media(color_scheme=theme)
    page.get_by_role("link", name="History").click()
    found = {"list": faults(page)}
    button(page, "Compare").click()
    expect(page.get_by_text("You have ticked 0")).to_be_visible()
    for run in (good, bad):
        page.get_by_label(f"Compare {name(run)}", exact=True).check()
    button(page, "Compare").click()
    expect(page.get_by_role("row", name="outcome 010-only-1")).to_contain_text("exit 3")
    found["comparison"] = faults(page)

    page.go_back()
    page.get_by_label("Reason").fill("inc-206")
    page.get_by_role("combobox", name="Runbook").select_option("job")
    button(page, "Filter").click()
    expect(page.locator(".history li")).to_have_count(1)
    found["filtered"] = faults(page)
    with page.expect_download() as download:
        button(page, "Download markdown").click()
    assert "echo broken" in download.value.path().read_text()

    page.get_by_role("link", name="Plot step times and failures").click()
    page.get_by_text("As a table").click()
    found["plot"] = faults(page)
    page.locator(".chart .tone-bad").click()
    expect(page.get_by_role("heading", name="Failed")).to_be_visible()
    found["runsheet"] = faults(page)
    page.get_by_role("link", name="Compare with…").click()
    page.get_by_role("radio").check()
    button(page, "Compare").click()
    expect(page.get_by_role("region", name="Earlier run")).to_contain_text("succeeded")
    shared = shared_run(root, tmp_path)
    page.goto(f"{page.url.partition('/history')[0]}/history/job/runs/{shared.record.id}")
    expect(page.get_by_text("Unplanned command", exact=True)).to_have_count(2)
    found["shared run"] = faults(page)
    assert found == {each: [] for each in found}
