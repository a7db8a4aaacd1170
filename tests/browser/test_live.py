import re
import resource

import psutil
import pytest
from playwright.sync_api import expect

from runsheets.ansi import to_html
from tests.browser.support import WAIT_FOR_GATE, block, button, output, status, step
from tests.support import write


def test_ten_tabs_follow_one_block_without_polling(job, visit, tmp_path):
    server = job(step(f"echo first; {WAIT_FOR_GATE}; echo second; exit 7"))
    pages = [visit(server) for _ in range(10)]
    button(pages[-1], "Run").click()
    for page in pages:
        expect(output(page)).to_have_text("first")
        expect(button(page, "Stop 010-go-1")).to_be_visible()
    requests = []
    pages[0].on("request", lambda request: requests.append(request.url))
    (tmp_path / "books" / "gate").touch()
    for page in pages:
        expect(status(page)).to_contain_text("exit 7")
        expect(output(page)).to_have_text("first\nsecond")
    server.post("/steps/010-go/mark", status="skipped")
    for page in pages:
        expect(page.get_by_role("navigation", name="Runbook")).to_contain_text("skipped")
        expect(button(page, "Stop 010-go-1")).to_be_hidden()
    assert requests == []


def test_a_dropped_connection_resumes_without_a_gap_or_a_repeat(job, visit, context, tmp_path):
    context.add_init_script("""
        const Real = WebSocket;
        window.WebSocket = function (url) {
            return window.socket = new Real(window.cut ? url + "-cut" : url);
        };
    """)
    server = job(step(rf"seq 1 50; printf '\xc3'; {WAIT_FOR_GATE}; printf '\xa9\n'; seq 51 100", "true"))
    page = visit(server)
    execution = server.start("010-go-1")
    expect(output(block(page))).to_contain_text("50")
    page.evaluate("window.cut = true; window.socket.close()")
    expect(page.get_by_text("The server cannot be reached")).to_be_visible()
    expect(button(block(page, "010-go-2"), "Run")).to_be_disabled()
    (tmp_path / "books" / "gate").touch()
    printed = server.wait(execution)["output"]
    page.evaluate("window.cut = false")
    expect(output(block(page))).to_contain_text("100")
    assert output(block(page)).text_content() == printed
    expect(page.get_by_text("The server cannot be reached")).to_be_hidden()
    expect(button(block(page, "010-go-2"), "Run")).to_be_enabled()


@pytest.mark.parametrize(
    ("how", "words"), [("kill", "The server cannot be reached"), ("terminate", "This session has ended")]
)
def test_a_server_that_has_gone_is_announced(job, visit, how, words):
    server = job(step("echo hi"))
    page = visit(server)
    server.run("010-go-1")
    expect(output(page)).to_have_text("hi")
    getattr(server.process, how)()
    expect(page.get_by_text(words)).to_be_visible()
    for name in ("Run", "Mark done", "Skip"):
        expect(button(page, name)).to_be_disabled()


def test_output_is_drawn_as_stored_output_is(job, visit, tmp_path):
    printed = (
        "\x1b[1;31mred\x1b[0m \x1b[38;5;46mgreen\x1b[48;2;0;0;200m on blue\x1b[m\n10%\r50%\r100%\n"
        "long text\r\x1b[Kshort\nab\bc\x1b]0;title\x07\x1b[2J\x1b[?25l\n<img src=x onerror=alert(1)> \u202e\n"
    )
    server = job(step("cat printed"))
    (tmp_path / "books" / "printed").write_bytes(printed.encode())
    page = visit(server)
    button(page, "Run").click()
    expect(output(page)).to_have_text(
        "red green on blue\n100%\nshort\nac\n<img src=x onerror=alert(1)> \\u202e"
    )
    expect(output(page).locator(".t-fg-1")).to_have_css("color", "rgb(255, 153, 144)")
    assert re.sub("</?div>", "", output(page).inner_html()) == to_html(printed)
    page.reload()
    expect(output(page)).to_contain_text("100%")
    assert len(server.record("job")["executions"]) == 1


def test_the_tail_is_followed_unless_the_operator_has_scrolled_up(job, visit, tmp_path):
    page = visit(job(step(f"printf 'go? '; seq 1 200; {WAIT_FOR_GATE}; seq 201 400")))
    button(page, "Run").click()
    expect(output(page)).to_contain_text("200")
    assert output(page).evaluate("e => e.scrollTop > 0 && e.scrollHeight - e.scrollTop - e.clientHeight < 8")
    output(page).evaluate("e => e.scrollTop = 0")
    (tmp_path / "books" / "gate").touch()
    expect(output(page)).to_contain_text("400")
    assert output(page).evaluate("e => e.scrollTop") == 0


@pytest.mark.parametrize("source", [f"yes {'x' * 79}", "tr '\\0' x < /dev/zero"], ids=["lines", "one line"])
def test_200_mb_leave_the_page_usable_and_memory_flat(job, visit, root, source):
    server = job(
        step(f"{source} | head -c 200000000; echo THE-END", "echo next"), "", "-q", "--log-level", "warn"
    )
    page = visit(server)
    button(block(page), "Run").click()
    button(block(page, "010-go-2"), "Run").click()
    expect(output(block(page, "010-go-2"))).to_have_text("next")
    expect(status(block(page))).to_contain_text("ok", timeout=120_000)
    expect(output(block(page)).locator("div").nth(-2)).to_contain_text("END")
    assert output(block(page)).evaluate("e => e.textContent.length") < 300_000
    expect(block(page).get_by_text("Earlier output is left out")).to_be_visible()
    assert psutil.Process(server.process.pid).memory_info().rss < 150_000_000
    with server.http.stream(
        "GET", block(page).get_by_role("link", name="Whole output").get_attribute("href")
    ) as whole:
        assert sum(map(len, whole.iter_bytes())) == 200_000_008
    next(root.glob("job/*/blocks/010-go-1.1.out")).unlink()


def test_a_running_block_shows_its_time_and_stops(job, visit):
    page = visit(job("## Go\n<!-- timeout: 90 -->\n```bash run\nsleep 80\n```"))
    button(page, "Run").click()
    expect(status(page)).to_contain_text(re.compile(r"[1-9]\d*s of 1m 30s"))
    button(block(page), "Stop").click()
    expect(status(page)).to_contain_text("stopped")
    expect(button(block(page), "Stop")).to_be_hidden()


def test_a_block_that_ends_in_a_background_tab_changes_its_title(job, visit, tmp_path):
    page = visit(job(step(f"{WAIT_FOR_GATE}; exit 3")))
    button(page, "Run").click()
    expect(status(page)).to_contain_text("running")
    # A headless browser has no tabs to switch between.
    hide = "hidden => { Object.defineProperty(document, 'hidden', { value: hidden, configurable: true });"
    hide += "document.dispatchEvent(new Event('visibilitychange')); }"
    page.evaluate(hide, True)
    (tmp_path / "books" / "gate").touch()
    expect(page).to_have_title(re.compile("^✗ exit 3 · 010-go-1"))
    page.evaluate(hide, False)
    expect(page).to_have_title("Go · Job · runsheets")


def test_an_edit_makes_the_page_stale(job, visit, tmp_path):
    server, path = job(step("echo seen")), tmp_path / "books" / "job.md"
    page = visit(server)
    path.write_text(path.read_text().replace("## Go\n", "## Go\n<!-- cwd: .. -->"))
    button(page, "Run").click()
    expect(block(page).get_by_role("alert")).to_contain_text("changed on disk")
    assert server.record("job")["executions"] == []
    with page.expect_navigation():
        button(page, "Reload").click()
    button(page, "Run").click()
    expect(output(page)).to_have_text("seen")


def test_notices_are_shown(job, visit):
    page = visit(job(step("read x </dev/tty")))
    button(page, "Run").click()
    expect(block(page)).to_contain_text("wanted a terminal")


def test_a_full_disk_is_announced(job, visit):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    page = visit(job(step("seq 1 100000"), "", "-q", "--log-level", "warn", preexec_fn=small_disk))
    button(page, "Run").click()
    expect(page.get_by_text("the record is incomplete")).to_be_visible()
    expect(status(page)).to_contain_text("ok")


def test_tabs_of_a_library_each_keep_to_their_own_runbook(serve, visit, tmp_path):
    for name in ("one", "two"):
        write(tmp_path / "lib" / f"{name}.md", f"---\ntitle: {name}\n---\n" + step(f"echo {name}; sleep 100"))
    server = serve(tmp_path / "lib")
    server.open("one")
    page, library = visit(server), visit(server, "/library")
    server.open("two")
    page.reload()
    button(page, "Run").click()
    expect(output(page)).to_have_text("one")
    expect(button(library, "Stop 010-go-1")).to_be_visible()
    expect(button(library, "Reload")).to_have_count(0)
