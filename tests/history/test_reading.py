import json
import os
import shutil
import subprocess
import tracemalloc

import pytest

from runsheets import History, Store
from runsheets.cli.main import load_command
from runsheets.record.files import CHUNK
from tests.history.support import JOB, cli, killed_run, make_run, one_block, refused, snapshot, work_through
from tests.support import PROJECT, RUNSHEETS, WEB_STACK, imported_by, runbook_from

ABOUT_ONE = ("show", "events", "checklist", "request", "record", "log", "inspect", "verify", "export")


def test_show(run):
    answer = cli("history", "show", "latest", "--json").json
    assert answer["summary"] == {"counted": 7, "omitted": 0}
    assert [each["result"] for each in answer["data"]["executions"]] == ["ok", "failed", "mismatch"]
    assert [answer["data"][key] for key in ("verdict", "status", "concerns")] == [
        "failed",
        "completed",
        ["1 unresolved failure", "1 expect mismatch"],
    ]
    assert cli("history", "show", "latest").out.startswith(
        "Verdict: failed\n  - block 020-break-1: exit 127\n"
    )


def test_checklist(run):
    text = cli("history", "checklist", "latest").out
    assert text.count("[x]") == 4
    assert text.count("though a block went wrong") == 2
    for evidence in ("note: remark on Greet", "exit 127", "output not as expected", "posted in the channel"):
        assert evidence in text


def test_request_has_the_first_inputs_and_no_secret(session, tmp_path):
    runbook = runbook_from(tmp_path, JOB, "inputs: [{name: WHO}, {name: KEY, secret: true}]")
    session.open(runbook, {"WHO": "first", "KEY": "hunter2-hunter2"}).change_inputs({"WHO": "second"})
    text = cli("history", "request", "latest").out
    for fact in ("on-call", "a test", runbook.version, "WHO=first KEY=[secret]", "WHO=second"):
        assert fact in text


def test_every_command_reads_every_run_and_changes_nothing(gem):
    make_run(gem)
    killed_run(gem)
    before = snapshot(gem)
    for row in History(gem).list().data:
        for command in (*ABOUT_ONE, "export --format html", "export --format trace", "diff job", "grep run"):
            result = cli("history", *command.split(), row["run"])
            assert result.status == 0, (command, row["run"], result)
            assert result.out
            assert command.startswith("export") or "\x1b" not in result.out
    assert snapshot(gem) == before


def test_the_gems_events_are_pieced_together_in_order(gem):
    rows = History(gem).events("endings").data
    kinds = [row["type"] for row in rows]
    assert (kinds[0], kinds[-1]) == ("open", "closed")
    assert kinds.count("execute") == kinds.count("finished") > 0
    assert [row["at"] for row in rows] == sorted(row["at"] for row in rows)


def test_follow_gives_what_events_gives_later(session, tmp_path):
    run = session.open(runbook_from(tmp_path, JOB))
    command = [*RUNSHEETS, "history", "events", "latest", "--follow", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as follower:
        lines = [follower.stdout.readline()]
        session.note("while following")
        lines.append(follower.stdout.readline())
        work_through(run)
        session.end()
        lines += follower.stdout
    assert follower.returncode == 0
    assert [json.loads(line) for line in lines] == cli("history", "events", "latest", "--json").json["data"]


def test_follow_ends_when_the_process_is_gone(root):
    killed_run(root)
    assert "process is gone" in cli("history", "events", "latest", "--follow").err
    assert cli("history", "output", "latest").out == "begun\n"


def test_output(session, tmp_path):
    code = r"echo x >> count; wc -l < count | tr -d ' '; printf '\033]0;title\a1%%\r9%%\377'"
    run = session.open(runbook_from(tmp_path, one_block(code) + one_block("sleep 99")))
    for _ in range(2):
        run.execute("010-only-1").wait()
    assert cli("history", "output", "latest").out == "2\n9%\ufffd\n"
    raw = cli("history", "output", "latest", "010-only-1", "--attempt", 1, "--raw")
    assert raw == (0, b"1\n\033]0;title\a1%\r9%\377", "")
    refused(cli("history", "output", "latest", "--attempt", 0), "it ran 2 times")
    run.execute("020-only-1")
    refused(cli("history", "output", "latest", "--raw"), "still running")
    run.latest("010-only-1").out_path.unlink()
    refused(cli("history", "output", "latest", "010-only-1"), "cannot read the output")


def test_long_answers_say_what_they_left_out(root):
    make_run(root, one_block("seq 2500"))
    output = cli("history", "output", "latest")
    assert output.out.split() == [str(number) for number in range(1501, 2501)]
    assert "earlier bytes left out" in output.err
    pages = [cli("history", "log", "latest", "--page", page) for page in (1, 2, 3)]
    assert "".join(page.out for page in pages) == next(root.glob("sessions/*/session.log")).read_text()
    assert "Page 1 of 3" in pages[0].err
    found = cli("history", "grep", "] > 1")
    assert (len(found.out.splitlines()), "Stopped after 50" in found.err) == (50, True)


def test_record_raw_is_the_stored_file(gem):
    assert (
        cli("history", "record", "endings", "--raw").raw == next(gem.glob("endings/*/run.json")).read_bytes()
    )
    run = make_run(gem)
    assert cli("history", "record", "job", "--raw").raw == (run.record.dir / "record.jsonl").read_bytes()


@pytest.mark.parametrize("length", [0, CHUNK - 20, CHUNK - 8, 3 * CHUNK - 8])
def test_grep_is_literal_folds_case_and_finds_text_across_reads(run, root, length):
    log = next(root.glob("sessions/*/session.log"))
    log.write_bytes(
        b"one\n" + b"x" * length + "ÉCHEC.* ".encode() * 2 + b"x" * length + "\nechec\néchec.*".encode()
    )
    rows = History(root).grep("échec.*").data
    assert [row["line"] for row in rows] == [2, 4]
    assert "ÉCHEC.*" in rows[0]["text"]
    assert cli("history", "grep", "absent", "latest")[::2] == (1, "No match for 'absent'\n")


def test_memory_is_flat_on_one_long_line_compacted_or_not(root):
    make_run(root, one_block("head -c 40000000 /dev/zero | tr '\\0' x"))
    next(root.glob("sessions/*/session.log")).write_bytes(b"x" * 40_000_000)
    history = History(root)
    tracemalloc.start()
    try:
        for _ in range(2):
            assert history.output("latest").summary["counted"] == 40_000_000
            assert sum(map(len, history.raw_output("latest"))) == 40_000_000
            assert history.log("latest").warnings
            assert history.grep("y").data == history.diff("latest", "latest").data == []
            assert history.verify("latest").state == "intact"
            Store(root).compact().apply()
        assert tracemalloc.get_traced_memory()[1] < 16_000_000
    finally:
        tracemalloc.stop()


def test_inspect_withholds_before_it_matches(root):
    make_run(root)
    view, recorded = cli("history", "inspect", "latest").out, cli("history", "export", "latest").out
    for private in ("printf", "hello", "remark", "posted", "the-world", "INC-42", "not found"):
        assert private in recorded
        assert private not in view
        assert cli("history", "inspect", "latest", private).json["data"]["matches"] == []
    assert len(cli("history", "inspect", "latest", "RESULT=failed").json["data"]["matches"]) == 1
    for query in (" ", "x" * 257):
        refused(cli("history", "inspect", "latest", query), "a query must not be")


def test_inspect_withholds_the_error_of_a_block_that_could_not_start(gem):
    history = History(gem)
    error = next(each["error"] for each in history.find("endings").executions if each["error"])
    assert history.inspect("endings", error[:20]).data["matches"] == []
    assert error[:20] in str(history.events("endings").data)


def test_inspect_is_bounded(root):
    make_run(root, one_block("true") * 10)
    answer = History(root).inspect("latest")
    numbers = [int(line.split()[0].removeprefix("number=")) for line in answer.data["events"]]
    assert numbers == [*range(1, 9), *range(27, 43)]
    assert answer.summary == {"counted": 42, "omitted": 18}
    assert len(History(root).inspect("latest", "type").data["matches"]) == 20


def test_diff(root):
    first, same = make_run(root), make_run(root)
    assert cli("history", "diff", first.record.id, same.record.id).out.endswith("No differences.\n")
    make_run(root, JOB.replace("lag 5", "lag 0"), inputs={"WHO": "you"})
    text = cli("history", "diff", first.record.id, "latest").out
    for change in (
        "input WHO: the-world -> you",
        "+hello you",
        "-echo lag 5",
        "output not as expected -> ok",
    ):
        assert change in text


def test_stats(root, session, tmp_path):
    make_run(root)
    make_run(root, JOB.replace("no-such-program", "true"))
    session.open(runbook_from(tmp_path, JOB, name="untried"))
    data = History(root).stats().data
    steps = {row["step"]: row for row in data["steps"] if row["runbook"] == "job"}
    assert [(row["runs"], row["failure_rate"]) for row in steps.values()] == [
        (2, 0),
        (2, 0.5),
        (2, 1),
        (2, 0),
    ]
    assert [bool(row["last_success"]) for row in steps.values()] == [True, True, False, True]
    assert steps["010-greet"]["median_duration"] > 0
    assert [(row["runbook"], row["completed"]) for row in data["runbooks"]] == [("job", 0), ("untried", 0)]


def test_a_copied_run_is_read_with_no_runs_directory(run, root, tmp_path):
    copy = shutil.copytree(run.record.dir, tmp_path / "elsewhere")
    shutil.rmtree(root)
    assert "INC-42" in cli("history", "show", "--dir", copy).out
    assert "hello" in cli("history", "output", "--dir", copy, "010-greet-1").out
    refused(cli("history", "log", "--dir", copy), "no log")


def test_stored_text_cannot_drive_the_terminal(root):
    make_run(root, engineer="on\x1b[2Jcall")
    for arguments in (["history", "list"], ["history", "show", "latest"], ["store"]):
        assert r"on\x1b[2Jcall" in cli(*arguments).out


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_at_a_terminal_unless_refused(run, no_colour):
    ours, theirs = os.openpty()
    subprocess.run([*RUNSHEETS, "history", "list"], stdout=theirs, env=os.environ | {"NO_COLOR": no_colour})
    shown = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b"RUN" in shown
    assert (b"\x1b[" in shown) == (not no_colour)


def test_a_closed_pipe_is_no_error(root):
    make_run(root, one_block("seq 200000"))
    command = [*RUNSHEETS, "history", "output", "latest", "--raw"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
        assert reader.stdout.readline() == b"1\n"
        reader.stdout.close()
        assert reader.stderr.read() == b""


def test_reading_imports_no_web_stack(run):
    script = """
import runsheets, runsheets.cli.history, runsheets.cli.store, runsheets.cli.undo
runsheets.History().export("latest")
"""
    assert imported_by(script, WEB_STACK) == set()


def test_every_command_has_an_example_and_every_option_is_in_the_manual():
    manual = "".join((PROJECT / "docs" / page).read_text() for page in ("history.md", "undo.md"))
    for name in ("history", "store", "undo"):
        top = load_command(name)
        for words, command in [([], top), *(([n], c) for n, c in getattr(top, "commands", {}).items())]:
            assert f"  runsheets {' '.join([name, *words])}" in cli(name, *words, "--help").out
            options = [option.opts[-1] for option in command.params if option.param_type_name == "option"]
            assert [each for each in (*words, *options) if each not in manual] == []
