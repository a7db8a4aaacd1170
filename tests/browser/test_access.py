import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.support import block, button, output
from tests.browser.test_markdown import GITHUB
from tests.support import EXAMPLES, write

BLOCKS = r"""
```bash run
for n in 0 1 2 3 4 5 6 7; do
  printf "\033[3${n}mtext \033[2mdim\033[0m \033[4${n}mback\033[0m \033[7mturned\033[0m\n"
done
```
```text expect
something else
```
```bash run interactive
read -p "$BLANK? " x
```
```bash terminal
echo "$CHOICE"
```
```bash destructive
true
```
```bash background
sleep 100
```
"""


def faults(page):
    """What axe finds that is serious, and whether the page is wider than a phone."""
    found = [
        (violation["id"], [node["html"][:200] for node in violation["nodes"][:3]])
        for violation in Axe().run(page).response["violations"]
        if violation["impact"] in ("serious", "critical")
    ]
    size = page.viewport_size
    page.set_viewport_size({"width": 380, "height": 700})
    if page.evaluate("document.documentElement.scrollWidth") > 380:
        found.append("too wide")
    page.set_viewport_size(size)
    return found


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_page_passes_axe_and_fits_a_phone(serve, visit, tmp_path, theme):
    library = shutil.copytree(EXAMPLES, tmp_path / "lib")
    front = "---\ntitle: Job\ninputs: [{name: BLANK}, {name: CHOICE, choices: [a, b], default: a}]\n---\n"
    write(
        library / "team" / "job.md",
        front + GITHUB.replace("## Rollback", f"{BLOCKS}\n## Verify\n```bash run\ntrue\n```\n## Rollback"),
    )
    write(library / "broken.md", "---\ntitle: [\n---\n")
    earlier = serve(library)
    earlier.open("team/job")
    earlier.run("verify-1")
    earlier.end()
    server = serve(library, started=False)
    page = visit(server, "/")
    page.emulate_media(color_scheme=theme)
    found = {"start": faults(page)}
    server.post("/session", engineer="on-call", why="a test")

    def look_at(*paths):
        for path in paths:
            page.goto(server.url + path)
            found[path] = faults(page)

    look_at(
        "/library", "/library/team/job", "/library/broken", "/search?q=the", "/docs/README.md", "/nowhere"
    )
    server.open("team/job")
    server.run("010-go-2")
    server.start("010-go-7")
    look_at("/", "/verify", "/run", "/session", "/steps/010-go")
    expect(output(block(page, "010-go-2"))).to_be_visible()
    for name in ("Run…", "Mark done", "Note"):
        button(page, name).click()
        expect(page.get_by_role("dialog")).to_be_visible()
        found[name] = faults(page)
        page.keyboard.press("Escape")
    page.goto(f"{server.url}/session")
    button(page, "End session…").click()
    with page.expect_navigation():
        button(page, "End session").click()
    found["ended"] = faults(page)
    assert {name: each for name, each in found.items() if each} == {}


def test_a_printed_runsheet_has_all_its_output_and_no_controls(job, visit):
    server = job("## Go\n```bash run\nseq 1 100\n```")
    server.run("010-go-1")
    page = visit(server, "/run")
    page.emulate_media(media="print", color_scheme="dark")
    expect(page.get_by_role("img", name="Timeline")).to_be_visible()
    expect(page.get_by_role("button")).to_have_count(0)
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert page.locator(".screen").evaluate("e => e.scrollHeight <= e.clientHeight")
