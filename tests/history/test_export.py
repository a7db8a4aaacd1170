import html
import re
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies as st

from runsheets import History, RunRecord
from runsheets.ansi import to_html, to_text
from runsheets.history import render_timeline
from runsheets.history.stored import StoredRun
from tests.history.support import JOB, cli, killed_run, make_run, one_block, refused

HOSTILE = "<script>alert(1)</script>"


def test_markdown_is_the_verdict_and_then_the_transcript(run):
    text = cli("history", "export", "latest").out
    assert text.startswith("**Verdict: failed**\n\n- block 020-break-1: exit 127\n")
    assert re.sub(r"\x1b\[\d+m", "", (run.record.dir / "run.md").read_text()) in text
    assert run.digest in text


def test_html_stands_alone_and_keeps_text_as_text(root, tmp_path):
    body = JOB.replace("Greet", HOSTILE).replace("lag 5", f"'{HOSTILE}'")
    make_run(root, body, engineer=HOSTILE, inputs={"WHO": HOSTILE})
    assert cli("history", "export", "latest", tmp_path / "out.html").status == 0
    page = (tmp_path / "out.html").read_text()
    assert not re.search(r'<script|<link|<b>|src=|url\(|href="[^#]', page)
    assert html.escape(HOSTILE) in page
    assert page.index("020-break-1: exit 127") < page.index("<svg") < page.index('<span class="t-fg-2">hello')


def test_an_existing_file_or_link_is_refused(run, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "absent")
    before = (tmp_path / "job.md").read_text()
    for name in ("job.md", "link"):
        refused(cli("history", "export", "latest", tmp_path / name), "exists already")
    assert (tmp_path / "job.md").read_text() == before
    assert not (tmp_path / "absent").exists()


def test_equal_runs_give_equal_traces_wherever_they_are(tmp_path):
    body = JOB + one_block('echo "$RUNSHEETS_RUN_ID $RUNSHEETS_SESSION_ID in $RUNSHEETS_RUN_DIR"')
    runs = [make_run(tmp_path / name, body) for name in ("runs", "runs", "other runs")]
    copy = shutil.copytree(runs[0].record.dir, tmp_path / "copy")
    traces = {History().export(each, format="trace") for each in (copy, *(run.record.dir for run in runs))}
    assert len(traces) == 1
    other = make_run(tmp_path / "runs", body, inputs={"WHO": "you"})
    assert History().export(other.record.dir, format="trace") not in traces


@pytest.mark.parametrize("format", ["md", "html", "trace"])
def test_an_unfinished_run_says_so_and_backups_stay_out(root, tmp_path, format):
    (tmp_path / "app.conf").write_text("password=swordfish")
    killed_run(root, "<!-- backup: [app.conf] -->")
    text = History(root).export("latest", format=format)
    assert "unfinished" in text.lower()
    assert "swordfish" not in text


def test_the_timeline_is_plain_svg_that_names_its_states(run):
    svg = ElementTree.fromstring(render_timeline(StoredRun(run.record)))
    assert "Break: done, 1 failed; Check: done, 1 mismatch" in svg.get("aria-label")
    assert {"tl-ok", "tl-failed", "tl-mismatch"} <= {each.get("class") for each in svg.iter()}
    assert not any("style" in each.attrib for each in svg.iter())


@pytest.mark.parametrize("steps", [1, 1000])
def test_the_timeline_stays_small_and_hides_no_failure_among_a_thousand(tmp_path, steps):
    executions = [
        {
            "id": str(n),
            "block_id": "b",
            "step": f"s{n % steps}",
            "state": "finished",
            "exit_status": int(n == 500),
        }
        | dict.fromkeys(("started_at", "finished_at"), f"2026-01-01T00:{n // 60:02}:{n % 60:02}Z")
        for n in range(1000)
    ]
    data = {"id": "x", "runbook": "r", "status": "partial", "started_at": "2026-01-01T00:00:00Z"}
    svg = ElementTree.fromstring(
        render_timeline(StoredRun(RunRecord(tmp_path, data | {"executions": executions})))
    )
    assert len(svg) < 320
    assert [each.get("class") for each in svg].count("tl-failed") == 2  # Its bar and its sign.


@pytest.mark.parametrize(
    ("text", "drawn"),
    [
        ("a <b> & c\r\nd", "a &lt;b&gt; &amp; c\nd"),
        ("10%\r 5", " 5%"),
        ("long line\r\x1b[Kok", "ok"),
        ("long line\x1b[2K\x1b[1Gok", "ok"),
        ("ab\bc", "ac"),
        ("\x1b[1;31ma\nb\x1b[22mc\x1b[m", '<span class="t-bold t-fg-1">a</span>\n'
         '<span class="t-bold t-fg-1">b</span><span class="t-fg-1">c</span>'),
        ("\x1b[38;5;196;48;2;0;0;128ma", '<span class="t-fg-9 t-bg-4">a</span>'),
        ("\x1b[38:2::0:128:0ma", '<span class="t-fg-2">a</span>'),
        ("\x1b]8;;http://example.test\x1b\\a\x1b[2J\x1b[?25l\x1b[8mb", "ab"),
        ("a\u202eb", "a\\u202eb"),
    ],
)  # fmt: skip
def test_screen(text, drawn):
    assert to_html(text) == drawn


@given(st.lists(st.sampled_from([*'\x1b[];:mKG\r\b\n<&"1', "\x1b[", "38", "5", "2", "\x9b"])).map("".join))
def test_the_screen_lets_no_markup_or_escape_through(text):
    bare = re.sub(r'<span class="[a-z0-9 -]+">|</span>', "", to_html(text))
    assert not re.search('[<>"\x1b\r\b\x9b]', bare)
    assert html.unescape(bare) == to_text(text)


@pytest.mark.parametrize("format", ["md", "html"])
def test_an_unknown_outcome_and_an_altered_record_are_said(root, format):
    next((killed_run(root) / "blocks").glob("*.cmd")).write_text("true")
    text = History(root).export("latest", format=format)
    assert text.index("has been altered") < text.index("Engineer")
    assert re.search("outcome is unknown|outcome unknown</span>", text)
