"""A page that is open while its runbook or its inputs change."""

from playwright.sync_api import expect

from tests.browser.support import WAIT_FOR_GATE, block, button, output, status, step

INPUTS = "inputs:\n  - {name: HOST, default: db-a}\n  - {name: TICKET}"


def edit(server, tmp_path, old, new):
    file = tmp_path / "books" / "job.md"
    file.write_text(file.read_text().replace(old, new))
    server.get("/")


def test_new_code_is_never_copied_from_beside_the_old(job, visit, tmp_path):
    server = job(step("ssh $HOST uptime", "ssh $HOST date", flags="terminal"), INPUTS)
    page = visit(server)
    edit(server, tmp_path, "uptime", "drain now")
    expect(block(page)).to_contain_text("edited or moved")
    assert "drain now" not in page.content()
    expect(button(block(page, "010-go-2"), "Copy with exports")).to_be_visible()
    button(page, "Reload").click()
    expect(block(page)).to_contain_text("drain now")
    expect(block(page)).not_to_contain_text("edited or moved")


def test_a_step_is_not_marked_for_words_that_were_never_shown(job, visit, tmp_path):
    server = job("## Go\nDrain one node.\n\n## Later\nRest.\n")
    page = visit(server)
    edit(server, tmp_path, "one node", "every node")
    page.get_by_label("Note on this step").fill("drained")
    button(page, "Mark done").click()
    expect(page.get_by_text("step 010-go changed on disk")).to_be_visible()
    expect(page.get_by_label("Note on this step")).to_have_value("drained")
    assert server.record("job")["steps"] == {}
    with page.expect_navigation():
        button(page, "Reload").click()
    edit(server, tmp_path, "Rest.", "Sleep.")  # Another step's edit is no reason to refuse.
    with page.expect_navigation():
        button(page, "Mark done").click()
    assert server.record("job")["steps"] == {"010-go": "done"}


def test_renumbering_loses_neither_a_running_block_nor_sight_of_a_mark(job, visit, tmp_path):
    server = job("## Drain\n" + step(f"{WAIT_FOR_GATE}; exit 7"))
    server.post("/steps/010-drain/mark", status="done")
    page = visit(server, "/steps/020-go")
    button(page, "Run").click()
    expect(status(page)).to_contain_text("running")
    edit(server, tmp_path, "## Drain", "## New\n## Drain")
    expect(block(page, "020-go-1")).to_contain_text("edited or moved")
    (tmp_path / "books" / "gate").touch()
    expect(status(page)).to_contain_text("exit 7")
    button(page, "Reload").click()
    expect(status(block(page, "030-go-1"))).to_contain_text("exit 7")
    expect(page.locator(".steps .step-state")).to_have_text(["untouched", "done", "failed"])
    expect(page.locator(".region-alerts")).to_be_hidden()
    assert "1 of 3 steps" in server.get("/session").text
    assert 'href="/steps/030-go#rs:030-go-1"' in server.get("/").text


def test_a_renamed_step_keeps_its_running_block_in_sight(job, visit, tmp_path):
    server = job(step(f"echo one; {WAIT_FOR_GATE}; echo two; sleep 99"))
    page = visit(server)
    button(page, "Run").click()
    expect(output(page)).to_have_text("one")
    edit(server, tmp_path, "## Go", "## Deploy")
    (tmp_path / "books" / "gate").touch()
    expect(output(page)).to_have_text("one two")
    fresh = visit(server)
    assert fresh.url.endswith("/steps/010-deploy")
    for tab in (page, fresh):
        expect(button(tab, "Run")).to_be_disabled()
    button(block(page), "Stop").click()
    expect(status(fresh)).to_contain_text("stopped")


def test_a_tab_shows_no_result_of_code_that_it_does_not_show(job, visit, tmp_path):
    server = job(step("echo old"))
    page = visit(server)
    button(page, "Run").click()
    expect(status(page)).to_contain_text("ok")
    edit(server, tmp_path, "## Go\n", "## Go\n```bash run\necho inserted; exit 5\n```\n")
    edit(server, tmp_path, "echo old", "echo new; exit 6")
    server.run("010-go-1")
    server.run("010-go-2")
    server.post("/steps/010-go/mark", status="skipped")
    expect(page.locator(".region-step_state")).to_have_text("skipped")
    expect(status(page)).to_contain_text("ok")
    expect(output(page)).to_have_text("old")
    expect(block(page)).not_to_contain_text("exit 5")


def test_changed_inputs_reach_each_block_and_are_not_undone_by_another_tab(job, visit):
    server = job(step('echo "$HOST $TICKET"'), INPUTS)
    page, overview = visit(server), visit(server, "/")
    expect(block(page).locator(".uses")).to_contain_text("db-a")
    overview.get_by_text("Change inputs").click()
    overview.get_by_label("HOST").fill("db-b")
    page.get_by_label("TICKET").fill("INC-7")
    button(page, "Save").click()
    expect(overview.get_by_label("TICKET")).to_have_value("INC-7")
    button(overview, "Save inputs").click()
    expect(block(page).locator(".uses")).to_contain_text("db-b")
    button(page, "Run").click()
    expect(output(page)).to_have_text("db-b INC-7")


def test_a_step_is_not_shown_as_done_for_its_namesake(job, visit, tmp_path):
    east, west = step("echo east"), step("echo west")
    server = job(east + west)
    server.run("010-go-1")
    server.post("/steps/010-go/mark", status="done")
    edit(server, tmp_path, east, "")
    page = visit(server, "/")
    expect(page.get_by_text("0 of 1 step marked")).to_be_visible()
    expect(page.locator(".region-alerts")).to_contain_text("010-go done.")
    page.get_by_role("link", name="Begin: Go").click()
    with page.expect_navigation():
        button(page, "Mark done").click()
    expect(page.get_by_text("Every step is marked")).to_be_visible()


def test_run_is_refused_once_after_an_edit_that_does_not_load(job, visit, tmp_path):
    server = job(step("echo old"))
    page, file = visit(server), tmp_path / "books" / "job.md"
    file.write_text(file.read_text().replace("old", "new").replace("title:", "title: ["))
    button(page, "Run").click()
    expect(block(page)).to_contain_text("no longer loads")
    assert server.record("job")["executions"] == []
    button(page, "Run").click()
    expect(output(page)).to_have_text("old")
