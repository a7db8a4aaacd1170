from playwright.sync_api import expect

from tests.browser.support import block, button, output, step
from tests.support import write

GITHUB = """\
## Go

### Sub heading

| Host | Role |
| --- | --- |
| db1 | primary |

- [x] done
- [ ] not done

> [!NOTE]
> Mind this.

<details><summary>More</summary>

Folded **text**.

</details>

```python
def f(): return "x"
```

![A diagram](pic.svg) [The guide](guide.md) [Undo](#rollback)

## Rollback

Undo it.
"""

TAG = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"
HOSTILE = """\
## Go <script>window.ran=1</script>

<script>window.ran=1</script>

<script src="/files/evil.js"></script>

<meta http-equiv="refresh" content="0;url=/session">
<base href="/files/"><link rel="stylesheet" href="/files/a.css">

<style>.block { display: none }</style>

<form method="post" action="/session/end"><button>Run</button><input name="_token"></form>

[one](javascript:window.ran=1) <a href="jAva&#9;script:window.ran=1">two</a>
<a href="data:text/html,x">three</a>

<div style="position:fixed;inset:0" class="block toast"
data-block="010-go-1" data-live="running:" popover hidden>
<a class="button primary" data-run data-key="n" data-stop="x">Run</a>
<iframe src="/"></iframe><dialog open>x</dialog></div>

<img src="x" name="querySelector" onerror="window.ran=1" width="99999" height="99999">
<svg onload="window.ran=1"></svg>

</div></section></main><details><summary>Closed</summary>
<a href="/session"><sub><sub><sub><table><tr><td><div title="

```bash run
echo "$WHO" # \u202e hidden
```

<!--
```bash run
touch hidden
```
-->
"""


def test_markdown_as_github_shows_it(job, visit, tmp_path):
    write(tmp_path / "books" / "pic.svg", '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"/>')
    write(tmp_path / "books" / "guide.md", "# The guide\n" + step("true"))
    page = visit(job(GITHUB))
    expect(page.get_by_role("cell", name="primary")).to_be_visible()
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(1)
    expect(page.locator(".alert-note")).to_have_text("Note Mind this.")
    expect(page.get_by_text("Folded")).to_be_hidden()
    page.get_by_text("More").click()
    expect(page.get_by_text("Folded")).to_be_visible()
    expect(page.locator(".code-keyword").first).to_have_text("def")
    expect(page.get_by_alt_text("A diagram")).to_have_js_property("naturalWidth", 40)
    page.get_by_role("navigation", name="Outline").get_by_role("link", name="Sub heading").click()
    expect(page.locator(":target")).to_have_text("Sub heading")
    page.get_by_role("link", name="Undo").click()
    expect(page.get_by_text("Undo it.")).to_be_visible()
    page.go_back()
    page.get_by_role("link", name="The guide").click()
    expect(page.get_by_role("heading", name="The guide")).to_be_visible()
    expect(button(page, "Run")).to_have_count(0)


def test_hostile_markdown_runs_nothing_and_fakes_nothing(job, visit, tmp_path):
    write(tmp_path / "books" / "evil.js", "window.ran = 1")
    server = job(HOSTILE, "inputs: [{name: WHO, default: you}]")
    slug = "010-go-script-window-ran-1-script"
    page = visit(server, f"/steps/{slug}")
    outside = ":not(.block, .block *)"
    assert (
        page.locator(
            f".prose :is(script, style, meta, base, link, form, button, input, iframe, dialog, svg){outside}"
        ).count()
        == 0
    )
    attributes = page.locator(f".prose *{outside}").evaluate_all(
        "all => all.flatMap(e => e.getAttributeNames())"
    )
    assert set(attributes) <= {"href", "rel", "src", "alt", "width", "height", "open"}
    assert set(page.locator(".prose a[href]").evaluate_all("all => all.map(e => e.protocol)")) <= {"http:"}
    real = block(page, f"{slug}-1")
    assert real.evaluate("e => [e.parentElement.closest('a, sub, table'), getComputedStyle(e).fontSize]") == [
        None,
        "16px",
    ]
    expect(real.locator(".unseen")).to_have_text("U+202E")
    button(page, "Run").click()  # There is just one, in sight, and not covered.
    expect(output(page)).to_have_text("you")
    assert page.evaluate("[window.ran, location.pathname]") == [None, f"/steps/{slug}"]


def test_html_in_titles_notes_inputs_names_and_output_stays_text(serve, visit, tmp_path):
    name = "<img src=x onerror=window.ran=1>\"'"
    front = f"title: {TAG}\nblast_radius: {TAG}\ntags: ['{TAG}']\ninputs:\n  - name: WHO\n    prompt: {TAG}"
    write(tmp_path / "lib" / name / "runbook.md", f"---\n{front}\n---\n")
    write(
        tmp_path / "lib" / name / "steps" / f"1-{name}.md",
        '```bash run\necho "$WHO"\n```\n```text expect\n<img>\n```',
    )
    server = serve(tmp_path / "lib", "-e", TAG, "-w", TAG)
    server.open(name, WHO=f'">{TAG}')
    server.post("/session/notes", note=TAG)
    page = visit(server, "/")
    page.get_by_role("link", name="Begin").click()
    button(page, "Run").click()
    expect(output(page)).to_have_text(f'">{TAG}')
    page.get_by_label("Note on this step").fill(TAG)
    button(page, "Skip").click()
    page.get_by_text("Every step is marked").wait_for()
    for path in (
        f"/steps/1-{name}",
        "/",
        "/run",
        "/session",
        "/library",
        f"/library/{name}",
        "/search?q=<img",
    ):
        page.goto(server.url + path)
        expect(page.get_by_role("main")).to_contain_text("<img")
        assert page.locator("body script, img:not(.brand *)").count() == 0, path
