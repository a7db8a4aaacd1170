"""Finding an incident's runs by their reason, and merging them into one timeline."""

import re
from datetime import date, datetime

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from runsheets import History, RecordError, Session
from runsheets.history import incident
from tests.fleet import fleet
from tests.history.support import cli, edit_json, one_block, refused, rewrite_journal
from tests.history.test_resumed import BODY, name
from tests.history.test_targets import ROLL
from tests.support import runbook_from

HOSTILE = "<script>x</script> *a* ~~b~~ [c](http://d.example) `e` &amp; # f"


def work(root, why, engineer="oncall", body=None, slug="job"):
    with Session(engineer=engineer, why=why, runs_root=root) as session:
        (run := session.open(runbook_from(root.parent, body or one_block("true"), name=slug))).walk()
    return run


def move(run, *times):
    """Date a run's entries at these times. The last serves for the rest."""

    def change(entries):
        for number, entry in enumerate(entries):
            entry["at"] = times[min(number, len(times) - 1)]

    rewrite_journal(run.record.dir, change)
    edit_json(run.record.dir / "run.json", started_at=times[0], finished_at=times[-1])


def pages(root, why="INC-206", **options):
    """Both formats, as a browser would have them."""
    markdown, html = (History(root).timeline(why, format=each, **options) for each in ("md", "html"))
    return [BeautifulSoup(each, "html.parser") for each in (MarkdownIt("gfm-like").render(markdown), html)]


def texts(root, why="INC-206", **options):
    return [" ".join(page.get_text().split()) for page in pages(root, why, **options)]


def test_a_reason_is_matched_by_whole_words_in_any_case(root):
    found = ["INC-206", "failover for inc-206.", "(INC-206/retry)", "障害INC-206対応"]
    others = ["INC-2061", "ZINC-206", "INC-206b", "disk\n  is full (a+b)"]
    for why in found + others:
        work(root, why)

    def reasons(text):
        return [row["why"] for row in cli("history", "list", "--why", text, "--json").json["data"]][::-1]

    assert reasons("Inc-206") == found
    assert reasons("INC-") == [*found, "INC-2061", "INC-206b"]
    assert reasons("DISK is full (a+b)") == others[-1:]
    assert reasons(".*") == []
    refused(cli("history", "list", "--why", " "), "the reason to look for is blank")


def test_until_counts_a_day_whole(root, time_zone):
    time_zone("Asia/Tokyo")
    runs = [work(root, "INC-206") for _ in range(3)]
    for run, at in zip(runs, ("03T23:59:59", "04T23:59:59", "05T00:00:00"), strict=True):
        move(run, f"2026-03-{at}.000+09:00")

    def listed(**dates):
        return [row["run"] for row in History(root).list(**dates).data]

    assert listed(since="2026-03-04", until="2026-03-04") == [name(runs[1])]
    assert listed(until=date(2026, 3, 4)) == [name(runs[1]), name(runs[0])]
    assert listed(until="2026-03-04T00:00") == listed(until=datetime(2026, 3, 4)) == [name(runs[0])]
    assert all(
        name(runs[2]) not in text and name(runs[1]) in text for text in texts(root, until="2026-03-04")
    )
    refused(cli("history", "list", "--since", "2026-03-05", "--until", "2026-03-04"), "wrong way round")
    refused(cli("history", "list", "--until", "soon"), "'soon' is not a date")


def test_runs_of_different_people_and_runbooks_are_merged_in_order(root, tmp_path):
    with (
        Session(engineer="oncall", why="INC-206: errors", runs_root=root) as first,
        Session(engineer="dba", why="helping with inc-206", runs_root=root) as second,
    ):
        web = first.open(runbook_from(tmp_path, one_block("echo fine-$((1 + 1))"), name="web"))
        db = second.open(runbook_from(tmp_path, one_block("echo lag-$((2 + 3)); exit 3"), name="db"))
        web.execute("010-only-1").wait()
        db.execute("010-only-1").wait()
        web.note("still slow")
        db.execute("010-only-1").wait()
        db.mark_step("010-only", "skipped", note="no use")
    work(root, "INC-2061", "second")
    for text in texts(root):
        assert "People: oncall, dba." in text
        assert web.digest in text
        story = ["INC-206: errors", "echo fine-", "lag-5", "still slow", "marked “Only” skipped — no use"]
        assert sorted(story, key=text.index) == story
        assert text.rindex("lag-5") > text.index("still slow")
        assert ("fine-2" in text, "second" in text) == (False, False)


def test_inherited_work_and_a_sessions_notes_appear_once(root, tmp_path):
    with Session(engineer="oncall", why="INC-206", runs_root=root) as session:
        session.note("paged at last")
        (failed := session.open(runbook_from(tmp_path, BODY))).walk()
        session.open(runbook_from(tmp_path, one_block("true"), name="other"))
    (tmp_path / "folder").touch()
    with Session(engineer="second", why="INC-206, going on", runs_root=root) as session:
        (resumed := session.resume(failed.runbook)).walk()
    for text in texts(root):
        once = ("echo prepared", "marked “Prepare” done", "paged at last", "going on from run 1")
        assert [text.count(each) for each in once] == [1] * 4
        assert (text.count("cat folder"), "Warning" in text) == (2, False)
        assert text.index("paged at last") < text.index("started “Job”")
    for text in texts(root, "going on"):
        assert f"it resumes {name(failed)}, which is not in this timeline" in text
        assert "Prepare" not in text
    until = failed.record.started_at
    assert all(f"resumed later in {name(resumed)}, which is not" in each for each in texts(root, until=until))


def test_times_are_in_the_zone_and_a_change_of_the_clocks_has_a_heading(root, time_zone):
    move(work(root, "INC-206"), "2026-10-25T00:59:00.000+00:00", "2026-10-24T21:01:00.000-04:00")

    def times(zone):
        return re.findall(
            r"^## (\w+day .*)\n\n- \*\*([\d:]+)", History(root).timeline("INC-206", zone=zone), re.M
        )

    assert times("utc") == [("Sunday 2026-10-25 (UTC)", "00:59:00")]
    assert times("Europe/Berlin") == [
        ("Sunday 2026-10-25 (UTC+02:00)", "02:59:00"),
        ("Sunday 2026-10-25 (UTC+01:00)", "02:01:00"),
    ]
    assert times("-03:30") == [("Saturday 2026-10-24 (UTC-03:30)", "21:29:00")]
    time_zone("Asia/Tokyo")
    assert times("local") == [("Sunday 2026-10-25 (UTC+09:00)", "09:59:00")]
    assert "(UTC)" in cli("history", "timeline", "--why", "INC-206").out


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", "../etc", "", "+25:00", "a\0"])
def test_a_wrong_zone_is_refused(root, zone):
    work(root, "INC-206")
    refused(cli("history", "timeline", "--why", "INC-206", "--zone", zone), "is not a time zone")


def test_what_people_wrote_stays_text(root, tmp_path):
    code = "printf '```\\n# out <i>\\r\\n\\033[2J'; false # ```` <b>"
    runbook = runbook_from(tmp_path, f"## Only\n`````bash run\n{code}\n`````\n")
    with Session(engineer="<u>oncall</u>", why=f"INC-206 {HOSTILE}", runs_root=root) as session:
        (run := session.open(runbook)).walk()
        run.note(f"{HOSTILE}\n\n# heading\n```bash run\n")
    for page in pages(root, HOSTILE):
        assert page.select("script, em, s, i, b, u, a[href='http://d.example']:-soup-contains-own('c')") == []
        assert len(page.select("h1")) == 1
        assert [each.get_text().strip() for each in page.select("pre")] == [code, "```\n# out <i>"]
        assert page.select_one("main, h1").parent.get_text().count(HOSTILE) >= 3


def test_targets_that_went_the_same_way_are_one_result(root, tmp_path):
    runbook = runbook_from(tmp_path, ROLL, fleet(tmp_path, "web[1-4]"))
    (tmp_path / "broken-web4").touch()
    with Session(engineer="oncall", why="INC-206", runs_root=root) as session:
        session.open(runbook).walk()
    assert all(text.index("web4: exit") < text.index("web[1-3]: ok") for text in texts(root))


def test_each_target_keeps_its_order_after_a_retry_and_passes_are_one_result(root, tmp_path):
    body = ROLL.replace("batch: all, max_failures: 9", "batch: 1").replace("drained", "drained $TARGET")
    (broken := tmp_path / "broken-web1").touch()
    with Session(engineer="oncall", why="INC-206", runs_root=root) as session:
        (run := session.open(runbook_from(tmp_path, body, fleet(tmp_path, "web[1-4]")))).walk()
        broken.unlink()
        run.execute_command("true").wait()
        assert run.walk().ok
    for text in texts(root):
        after_the_retry = text.partition("ran an unplanned command")[2]
        order = re.findall(r"echo (drained|restarted).*?(web\S+): ok", after_the_retry)
        assert order == [("restarted", "web1"), ("drained", "web[2-4]"), ("restarted", "web[2-4]")]


def test_damaged_records_are_named(root):
    runs = [work(root, "INC-206", body=one_block(f"echo {word}")) for word in ("one", "two", "three")]
    (runs[0].record.dir / "run.json").write_text("{")
    (runs[1].record.dir / "record.jsonl").write_text("nonsense\n")
    next(runs[2].record.dir.glob("blocks/*.cmd")).write_text("echo forged")
    for text in texts(root):
        assert f"cannot be read, and may belong here: {name(runs[0])}" in text
        assert "run 1: the journal cannot be read" in text
        assert "run 2: the record has been altered" in text
        assert "echo two" in text
    assert "2 unavailable" in cli("history", "list", "--why", "INC-206").err


def test_the_gems_runs_have_a_timeline(gem):
    row = next(row for row in History(gem).list().data if row["runbook"] == "rotate-keys")
    assert all(f"started “{row['title']}”" in text and "by hand" in text for text in texts(gem, row["why"]))


def test_it_is_written_as_an_export_is(root, tmp_path, monkeypatch):
    work(root, "INC-206")
    command = ("history", "timeline", "--why", "INC-206")
    assert cli(*command, tmp_path / "t.html").out == f"Wrote {tmp_path / 't.html'}\n"
    assert (tmp_path / "t.html").read_text().startswith("<!doctype html>")
    assert cli(*command, "-").out.startswith("# Timeline of `INC-206`")
    refused(cli(*command, tmp_path / "t.html"), "it exists already")
    refused(cli(*command, tmp_path / "t.json"), "choose from md, html")
    refused(cli("history", "timeline", "--why", "INC-20"), "has 'INC-20' in its reason")
    work(root, "INC-206")
    monkeypatch.setattr(incident, "_MOST_RUNS", 1)
    with pytest.raises(RecordError, match="over 1 runs have 'INC-206'"):
        History(root).timeline("INC-206")
