"""An earlier run is shown as it was, and however damaged it is, it never gets in the way of today's."""

import json

import pytest

from runsheets import Session
from tests.support import runbook_from

BODY = "## Go\n```bash run\necho $HOST\n```\n## Next\n"
FRONT = "inputs:\n  - name: HOST\n    default: first-host"


@pytest.fixture
def earlier(tmp_path, root):
    runbook = runbook_from(tmp_path, BODY, FRONT)
    with Session(engineer="day shift", why="a test", runs_root=root) as session:
        run = session.open(runbook)
        run.execute("010-go-1").wait()
        run.change_inputs({"HOST": "second-host"})
        run.mark_step("010-go")
    return run


def test_the_runsheet_shows_the_first_inputs_and_no_mark_of_the_open_run(earlier, serve):
    server = serve(earlier.runbook.path)
    server.open()
    server.post("/steps/010-go/mark", status="skipped")
    page = server.get(f"/runs/{earlier.record.id}").text
    assert ">skipped<" not in page
    assert 'data-live="steps:' not in page
    assert 'data-live="steps:' in server.get("/run").text
    assert page.index("Opened with") < page.index("<dd>first-host") < page.index("Inputs changed")
    assert 'data-state="skipped"' in server.get("/run").text


@pytest.mark.parametrize("line", ["nonsense", '{"type": "step"}', "[]"])
def test_a_malformed_journal_gives_an_altered_runsheet_and_stops_no_work(earlier, serve, line):
    with (earlier.record.dir / "record.jsonl").open("a") as journal:
        journal.write(f"{line}\n")
    server = serve(earlier.runbook.path)
    runsheet = server.get(f"/runs/{earlier.record.id}")
    assert runsheet.status_code == 200
    for words in ("<span>altered</span>", "from run.json alone", "first-host", "outcome-bad"):
        assert words in runsheet.text
    assert [server.get(path).status_code for path in ("/", "/steps/010-go")] == [200, 200]


def test_no_field_of_a_record_can_break_a_page(earlier, serve):
    server, journal = serve(earlier.runbook.path), earlier.record.dir / "record.jsonl"
    entries = [json.loads(line) for line in journal.read_text().splitlines()]
    broken = []
    for entry in entries:
        for key, value in list(entry.items()):
            entry[key] = [{"odd": 1}] if isinstance(value, str | dict) else "odd"
            journal.write_text("".join(f"{json.dumps(each)}\n" for each in entries))
            pages = ("/", "/steps/010-go", "/run")
            broken += [(entry["type"], key, path) for path in pages if server.get(path).status_code != 200]
            entry[key] = value
    assert broken == []
