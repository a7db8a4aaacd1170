import json
import re

from playwright.sync_api import expect

from tests.browser.support import WAIT_FOR_GATE, block, button, output, status, step, type_the_code
from tests.support import write


def test_what_happened_last_time(job, visit):
    first = job(step("echo same; echo old", "true"))
    first.run("010-go-1")
    first.start("010-go-1")
    first.post("/steps/010-go/mark", status="done")
    first.end()
    server = job(step("echo same; echo new", "true"))
    page = visit(server)
    expect(block(page)).to_contain_text(
        re.compile("Last succeeded just now by on-call.*usually takes.*code has changed", re.S)
    )
    expect(block(page, "010-go-2")).to_contain_text("Never run")
    button(page, "Earlier output").click()
    expect(page.get_by_role("group", name="Earlier output")).to_have_text("same\nold")
    server.run("010-go-1")
    button(page, "Diff with today’s").click()
    expect(page.locator(".diff-removed, .diff-added")).to_have_text(["-old", "+new"])


def test_the_diff_waits_for_the_block_and_follows_each_execution(job, visit, tmp_path):
    body, books = step(f"cat word; {WAIT_FOR_GATE}; seq 1500"), tmp_path / "books"
    word, gate = write(books / "word", "old\n"), write(books / "gate", "")
    first = job(body)
    first.run("010-go-1")
    first.end()
    server = job(body)
    page = visit(server)
    button(page, "Diff with today’s").click()
    expect(block(page)).to_contain_text("has not been run yet")
    server.run("010-go-1")
    expect(block(page)).to_contain_text("Today’s output is the same")
    gate.unlink()
    word.write_text("new\nand more\n")
    server.start("010-go-1")
    expect(block(page)).to_contain_text("The block is still running")
    gate.touch()
    expect(page.locator(".diff-removed, .diff-added")).to_have_text(["-old", "+new", "+and more"])


def test_output_too_long_to_compare_is_never_called_the_same(job, visit):
    first = job(step("echo old; seq 200000"), "", "-q")
    first.run("010-go-1")
    first.end()
    server = job(step("echo new; seq 200000"), "", "-q")
    server.run("010-go-1")
    page = visit(server)
    button(page, "Diff with today’s").click()
    expect(block(page)).to_contain_text("the rest may differ")
    expect(block(page)).not_to_contain_text("the same")


def test_the_dialog_shows_the_values_whatever_reads_them(job, visit):
    front = (
        "interpreters: {python: python3}\ninputs:\n  - {name: TABLE, default: orders}\n  - {name: OPTION}\n"
    )
    front += "  - {name: PGHOST, default: db-1}\n  - {name: KEY, secret: true, default: hush-hush}"
    code = 'import os\nprint(os.environ["TABLE"], os.environ["OPTION"], len(os.environ["KEY"]))'
    page = visit(job(f"## Go\n```python destructive\n{code}\n```", front))
    expect(block(page).locator(".uses dd")).to_have_text(["orders", "blank", "[secret]"])
    button(page, "Run…").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".values dd")).to_have_text(["orders", "blank", "[secret]", "db-1"])
    type_the_code(dialog)
    expect(output(page)).to_have_text("orders  9")


def test_a_success_is_found_behind_many_later_runs(job, serve, visit, root, tmp_path):
    first = job(step("true"))
    first.run("010-go-1")
    first.start("010-go-1")
    first.post("/steps/010-go/mark", status="done")
    first.end()
    idle = first.record("job") | {"status": "opened", "steps": {}, "events": [], "executions": []}
    for number in range(2000):
        write(root / "job" / f"30000101T{number:06}" / "run.json", json.dumps(idle | {"id": str(number)}))
    server = serve(tmp_path / "books")
    expect(visit(server, "/library").get_by_text("Last succeeded just now")).to_be_visible()
    expect(block(visit(serve(tmp_path / "books" / "job.md")))).to_contain_text("Last succeeded")


def test_resume(job, visit):
    front = "inputs:\n  - name: WHO\n  - name: KEY\n    secret: true"
    body = (
        step("sleep 100", flags="background")
        + "## Then\n```bash run\necho $WHO ${#KEY}; sleep $(cat wait || echo 100)\n```\n"
    )
    first = job(body, front, opened=False)
    first.open(WHO="night shift", KEY="first-secret")
    first.start("010-go-1")
    first.post("/steps/010-go/mark", status="done")
    first.start("020-then-1")
    first.process.kill()
    first.process.wait()

    page = visit(job(body, front, opened=False), "/")
    offer = page.get_by_role("region", name="Resume")
    expect(offer).to_contain_text("last active just now")
    expect(offer).to_contain_text("Then will need a decision")
    expect(offer.get_by_label("WHO")).to_have_value("night shift")
    offer.get_by_label("KEY").fill("123456789")
    button(offer, "Resume").click()
    expect(button(page, "Stop 010-go-1")).to_be_visible()
    page.get_by_role("link", name="Continue: Then").click()
    button(page, "Run").click()
    expect(block(page, "020-then-1").get_by_role("alert")).to_contain_text("needs a decision")
    button(page, "Run this step again").click()
    expect(button(page, "Run this step again")).to_be_hidden()
    button(page, "Run").click()
    expect(output(page)).to_contain_text("night shift 9")


def test_stop_ends_a_series_of_attempts(job, visit):
    page = visit(
        job(
            step("false", flags="run retry=3 delay=100")
            + "```bash run retry=3 delay=0\necho x >> n; wc -l < n; false\n```"
        )
    )
    button(block(page), "Run").click()
    expect(status(block(page))).to_contain_text("will try again")
    button(block(page), "Stop").click()
    expect(button(block(page), "Run")).to_be_enabled()
    expect(status(block(page))).to_contain_text("attempt 1 of 3")
    expect(status(block(page)).locator(".state")).to_have_text("stopped")
    expect(block(page)).to_contain_text("Unresolved: block 010-go-1: exit 1")
    button(block(page, "010-go-2"), "Run").click()
    expect(status(block(page, "010-go-2"))).to_contain_text("attempt 3 of 3")
    expect(output(block(page, "010-go-2"))).to_have_text("3")


def test_captured_and_carried_state(job, visit):
    page = visit(
        job(step("echo v1", flags="run capture=VERSION") + "```bash run\nKEPT=$VERSION-x\n```", "carry: true")
    )
    second, state = block(page, "010-go-2"), page.get_by_role("region", name="Remembered state")
    expect(second).to_contain_text("VERSION has no value yet")
    button(block(page), "Run").click()
    expect(second).not_to_contain_text("has no value yet")
    button(second, "Run").click()
    expect(state).to_contain_text("KEPTv1-x")
    button(state, "Reset").click()
    expect(state).not_to_contain_text("KEPT")
    expect(state).to_contain_text("VERSIONv1")


def test_an_interactive_block(job, visit):
    script = "read -p 'name? ' a; read -s -p 'password? ' b; echo; echo $a $b; cat; echo after; sleep 100"
    page = visit(job(step(script, flags="run interactive")))
    answer = page.get_by_label("Answer to")
    button(page, "Run").click()
    expect(output(page)).to_have_text("name?")
    expect(answer).to_be_focused()
    page.keyboard.type("ops\n")
    expect(answer).to_have_attribute("type", "password")
    page.keyboard.type("hunter2-hunter2\n")
    expect(output(page)).to_contain_text("ops [redacted TYPED]")
    expect(answer).to_have_attribute("type", "text")
    button(page, "Ctrl-D").click()
    expect(output(page)).to_contain_text("after")
    answer.press("Control+c")
    expect(status(page)).to_contain_text("exit 130")
    expect(answer).to_be_hidden()


def test_adopted_blocks_are_reviewed(serve, visit, tmp_path):
    text = "# Plain\n## Go\n```console\n$ echo <pod name>; [ -t 0 ] && echo tty\npasted output\n```\n"
    text += "```sh\nrm -r scratch\n```\n```console\nadmin@db1:~$ echo there\n```\n"
    server = serve(write(tmp_path / "books" / "plain.md", text), "--adopt")
    scratch = write(tmp_path / "books" / "scratch" / "file", "").parent
    server.open()
    page = visit(server)
    dialog = page.get_by_role("dialog")
    button(block(page), "Review and run…").click()
    expect(page.get_by_role("textbox", name="<pod name>")).to_be_focused()
    page.keyboard.type("web; id")
    button(block(page), "Review and run…").click()
    expect(dialog).to_contain_text("RUNSHEETS_VALUE_POD_NAME")
    expect(dialog).to_contain_text("web; id")
    expect(dialog.get_by_label("The code to be run")).not_to_contain_text("pasted output")
    dialog.get_by_label("Give it a terminal").check()
    button(dialog, "Run it").click()
    expect(output(block(page))).to_have_text("web; id\ntty")

    button(block(page, "010-go-2"), "Review and run…").click()
    button(dialog, "Run it").click()
    type_the_code(dialog)
    expect(status(block(page, "010-go-2"))).to_contain_text("ok")
    assert not scratch.exists()

    remote = block(page, "010-go-3")
    expect(remote).to_contain_text("belongs in your own terminal")
    button(remote, "Run here or on a target…").click()
    expect(button(dialog, "I ran this by hand")).to_be_visible()
    expect(button(dialog, "Run it")).to_be_hidden()
    button(dialog, "I am already on that host").click()
    button(dialog, "Run it").click()
    expect(output(remote)).to_have_text("there")
