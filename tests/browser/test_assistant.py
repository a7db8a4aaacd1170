"""A person in a browser finishes what an assistant's walk waits for."""

from playwright.sync_api import expect

from tests.mcp.client import RUNNING, connected
from tests.support import runbook_from


def test_from_a_protected_environment_to_a_destructive_block(context, tmp_path, root):
    body = "## Delete\n```bash destructive\necho deleted\n```\n"
    runbook_from(tmp_path / "library", body, "environments: {live: {protected: true}}")
    with connected(tmp_path / "library", root, *RUNNING) as assistant:
        assistant.call("open_run", runbook="job", why="INC-1", environment="live")
        page = context.new_page()
        page.goto(assistant.page().link)
        page.locator(".notice", has_text="asks you to start a run").get_by_role("link").click()
        page.locator("[name=confirm_environment]").fill("live")
        page.locator("[name=confirm_environment]").press("Enter")
        assistant.call("walk_run", runbook="job", version=assistant.wait("open")["version"])
        walk = page.locator("[data-walk]")
        expect(walk).to_contain_text("Started by the assistant for on-call")
        walk.get_by_role("button", name="Start it").click()
        walk.get_by_label("The code", exact=True).fill(walk.locator("[data-code]").inner_text())
        walk.get_by_role("button", name="Run it in live").click()
        assert assistant.wait("walk_ended")["outcome"] == "finished"
        page.close()
