"""What is kept of output that is too large: in the `.out` file, in the log, and on each front end."""

import json
import shutil

import pytest

from runsheets import ConfigError, History, Session
from runsheets.limits import KIB, MIB
from tests.cli.terminal import WHO, Job
from tests.engine.support import block, log_of, opened, said, stored
from tests.support import entries, runsheets, until, write
from tests.web.serving import serving

LINES = 1_000_000
PRINTED = "".join(f"{number}\n" for number in range(1, LINES + 1)).encode()


def limited(root, size=None):
    return Session(engineer="on-call", why="a test", runs_root=root, max_output=size)


@pytest.fixture
def job(tmp_path, root):
    return Job(tmp_path / "book", root)


def test_the_start_and_the_end_are_kept_and_every_reader_says_how_much_is_missing(root, tmp_path):
    with limited(root, "3MiB") as session:
        run = opened(session, tmp_path, f"seq {LINES}; touch ran-on")
        execution = run.execute(block(1)).wait()
    assert (execution.passed, (tmp_path / "ran-on").exists()) == (True, True)
    kept = execution.out_path.read_bytes()
    start, _, rest = kept.partition(b"\n[runsheets: ")
    line, _, end = rest.partition(b"\n")
    assert (PRINTED.startswith(start), end, 3 * MIB - 200 < len(kept) <= 3 * MIB) == (
        True,
        PRINTED[-MIB:],
        True,
    )
    omitted = len(PRINTED) - len(start) - MIB
    (finished,) = (entry for entry in entries(run.record) if entry["type"] == "finished")
    assert (finished["omitted"], finished["incomplete"]) == (omitted, True)
    history, log = History(root), log_of(session)
    texts = [line.decode(), (run.record.dir / "run.md").read_text(), log]
    texts += [history.export("latest", format=format) for format in ("md", "html")]
    texts += [str(report("latest").warnings) for report in (history.show, history.output)]
    assert [f"{omitted:,} bytes" in text for text in texts] == [True] * len(texts)
    assert (log.count(" WARN "), len(execution.notices), "max_output (3 MiB)" in log) == (1, 1, True)
    assert history.verify("latest").state == "intact"


def test_output_of_exactly_the_limit_is_whole(root, tmp_path):
    with limited(root, len(PRINTED)) as session:
        execution = opened(session, tmp_path, f"seq {LINES}").execute(block(1)).wait()
    assert (execution.out_path.read_bytes() == PRINTED, execution.notices) == (True, [])


def test_the_api_takes_the_limit_from_the_settings(root, tmp_path, home, monkeypatch):
    write(home / ".config/runsheets/runsheets.yml", "max_output: 8KiB\nport: a mistake of no concern here")
    for size in (8 * KIB, 2 * KIB):
        with limited(root) as session:
            assert size - 200 < len(said(opened(session, tmp_path, "seq 9999"), 1)) <= size
        monkeypatch.setenv("RUNSHEETS_MAX_OUTPUT", "2KiB")
    with pytest.raises(ConfigError, match="max_output must be a size"):
        limited(root, "plenty")


@pytest.mark.parametrize(("last", "result"), [(2000, "ok"), (1999, "mismatch")])
def test_expect_and_capture_are_given_the_real_output(root, tmp_path, last, result):
    lines = "\n".join(map(str, range(1, last + 1)))
    with limited(root, "1KiB") as session:
        checked = f"seq 2000\n```\n```text expect\n{lines}"
        run = opened(session, tmp_path, checked, ("bash run capture=V", "seq 2000"), 'wc -l <<<"$V"')
        execution = run.execute(block(1)).wait()
        assert (execution.result, execution.expected["rows"]) == (result, [])
        assert "left out here" in said(run, 2)
        assert said(run, 3).strip() == "2000"


def test_no_part_of_a_secret_is_left_at_either_side_of_the_gap(root, tmp_path):
    with limited(root, "1KiB") as session:
        code = "for i in $(seq 500); do printf %s $KEY; done"
        front = "inputs: [{name: KEY, secret: true}]"
        run = opened(session, tmp_path, code, front=front, inputs={"KEY": "QZQZQZQZQZQW-"})
        assert "left out here" in said(run, 1)
    assert b"QZ" not in stored(root)


def test_a_prompt_that_comes_after_the_limit_can_be_seen_and_answered(root, tmp_path):
    with limited(root, "1KiB") as session:
        code = 'seq 5000; read -p "sure? " answer; echo "got $answer"'
        execution = opened(session, tmp_path, ("bash run interactive", code)).execute(block(1))
        until(lambda: execution.output().endswith("sure? "))
        assert execution.read(execution.output_size - 6).data == b"sure? "
        execution.send("yes\n")
        assert execution.wait().output(9) == "got yes\r\n"


def test_the_terminal_shows_the_end_and_one_warning(job, monkeypatch):
    monkeypatch.setenv("RUNSHEETS_MAX_OUTPUT", "3MiB")
    job.write(Print=f"seq {LINES}")
    done = job.run()
    assert (done.returncode, done.stdout.count("over max_output"), f"\n{LINES}\n" in done.stdout) == (
        0,
        1,
        True,
    )
    omitted = job.entries("finished")[0]["omitted"]
    assert f"{omitted:,} bytes (3.6 MiB) of the output could not be stored" in done.stdout
    events = [json.loads(line) for line in job.run("--json").stdout.splitlines()]
    text = "".join(event["text"] for event in events if event["event"] == "output")
    assert text.endswith(PRINTED[-MIB:].decode())
    assert len(text) == len(PRINTED) or "of output left out here" in text
    assert [event["omitted"] for event in events if event["event"] == "block_ended"] == [omitted]


def test_the_page_shows_the_end_and_says_how_much_is_missing(job, monkeypatch):
    monkeypatch.setenv("RUNSHEETS_MAX_OUTPUT", "8KiB")
    job.write(Print="seq 9999")
    with serving(job.path, job.root) as server:
        server.open()
        path = f"/executions/{server.start('010-print-1')['id']}"
        until(lambda: server.get(path).json()["state"] == "finished")
        assert server.get(path).json()["output"].endswith("\n9999\n")
        missing = f"{job.entries('finished')[0]['omitted']:,} bytes"
        assert [missing in server.get(page).text for page in ("/steps/010-print", "/run")] == [True, True]


def test_the_log_takes_one_mib_with_its_prefixes_and_then_names_the_file(session, tmp_path):
    execution = opened(session, tmp_path, "yes | head -c 60000000").execute(block(1)).wait()
    lines = log_of(session).splitlines(keepends=True)
    assert MIB - 100 < sum(len(line) for line in lines if "] > " in line) <= MIB
    (pointer,) = (line for line in lines if execution.log in line)
    assert lines[-2] == pointer
    assert (session.root / pointer.partition("RUNS_DIR/")[2].strip()).stat().st_size == 60_000_000


def test_grep_finds_each_line_once_on_either_side_of_the_cut(root, tmp_path):
    with limited(root) as session:
        run = opened(session, tmp_path, "seq -f 'row %g.' 50000")
        execution = run.execute(block(1)).wait()
    last = log_of(session).count("] > ")
    assert runsheets("store", "compact", "--yes", "--runs-dir", root).returncode == 0
    assert not execution.out_path.exists()
    history = History(shutil.move(root, tmp_path / "moved"))
    name = str(execution.out_path.relative_to(root))
    for number, file in ((last, None), (last + 1, name), (50000, name)):
        assert [row.get("file") for row in history.grep(f"ROW {number}.").data] == [file]
    found = runsheets("history", "grep", "row 50000.", "latest", "--runs-dir", history.root)
    assert found.stdout == f"{name}:50000: row 50000.\n"


def test_grep_finds_the_rest_of_one_long_line(session, tmp_path):
    said(opened(session, tmp_path, "head -c 2000000 /dev/zero | tr '\\0' x; echo nee''dle"), 1)
    assert [row["line"] for row in History(session.root).grep("needle").data] == [1]


def test_one_step_at_the_terminal_still_shows_what_the_log_does_not_take(job):
    job.write(Print="seq 40000")
    done = runsheets("--run", "print", job.path, "--runs-dir", job.root, *WHO)
    assert (done.stdout.count("] > "), "RUNS_DIR" in done.stdout) == (40000, False)
    assert "] > 40000" not in next(job.root.glob("sessions/*/session.log")).read_text()


FRAMES = (
    r"for i in $(seq 9000); do printf '\r\033[K\033[32mcopied %s of 9000\033[0m' $i; done; echo; echo end"
)


def test_the_log_has_the_last_frame_of_a_progress_bar(session, tmp_path):
    said(opened(session, tmp_path, FRAMES, r"printf 'wait |\b/\b-\bok\n'"), 1)
    said(session.runs[0], 2)
    lines = [line.partition("] > ")[2] for line in log_of(session).split("\n") if "] > " in line]
    assert lines == ["copied 9000 of 9000", "end", "wait ok"]


def test_taking_out_escapes_does_not_put_a_secret_together_in_the_log(session, tmp_path):
    code, front = r"printf 'sword\033]0;title\007fish\nswordx\bfish\n'", "inputs: [{name: KEY, secret: true}]"
    said(opened(session, tmp_path, code, front=front, inputs={"KEY": "swordfish"}), 1)
    assert log_of(session).count("> [redacted KEY]\n") == 2


def test_the_markdown_export_has_the_last_frame_and_run_md_has_the_bytes(session, tmp_path):
    run = opened(session, tmp_path, FRAMES)
    said(run, 1)
    export = History(session.root).export("latest")
    assert "bytes omitted]\ncopied 9000 of 9000\nend\n```" in export
    assert ("\x1b" in export, "\r" in export) == (False, False)
    assert b"\r\x1b[K\x1b[32mcopied 8999 of" in (run.record.dir / "run.md").read_bytes()
