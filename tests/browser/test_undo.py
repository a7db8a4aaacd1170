"""Undoing a run's files from its runsheet."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import button
from tests.browser.test_access import faults
from tests.history.support import one_block
from tests.support import runbook_from


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_file_comes_back(serve, visit, tmp_path, theme):
    (app := tmp_path / "app.conf").write_text("pool = 20\nport = 6432\n")
    app.chmod(0o644)
    (tmp_path / "key").touch(0o600)
    code = "echo 'pool = 50' | tee app.conf key dump; sed -i s/5/6/ dump"
    server = serve(runbook_from(tmp_path, one_block(code)).path)
    server.open()
    server.run("010-only-1")
    server.post("/run/finish")
    page = visit(server, "/run")
    page.emulate_media(color_scheme=theme)
    expect(page.locator(".changed-files")).to_contain_text("Not kept: only its owner may read it")
    found = {"list": faults(page)}
    page.get_by_role("link", name="Undo all…").click()
    page.get_by_role("link", name="Show the lines that would change").click()
    expect(page.locator(".diff").first).to_contain_text("+port = 6432")
    found["plan"] = faults(page)
    button(page, "Change 2 files").click()
    expect(page.get_by_text("it was removed, because the run had made it")).to_be_visible()
    found["result"] = faults(page)
    assert (app.read_text(), [name for name in found if found[name]]) == ("pool = 20\nport = 6432\n", []), (
        found
    )
