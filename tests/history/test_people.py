"""Unplanned commands, several people and approvals, as every report and export tells them."""

import html
import json
import re
import shutil

import pytest

from runsheets import History, Operator, Session
from runsheets.engine import make_answer
from runsheets.record import read_message
from tests.engine.test_walk import fence
from tests.fleet import fleet
from tests.history.support import cli, refused, rewrite_journal
from tests.history.test_resumed import name
from tests.keys import SIGNED, make_keys
from tests.support import runbook_from

DBA, SECOND = Operator("dba"), Operator("second")
BODY = f"""
## Look
{fence("true")}
```bash terminal
echo by hand
```
## Drop
<!-- approval: true -->
{fence("echo dropped")}
## Purge
<!-- approval: true -->
{fence("echo purged")}
"""


def shared_run(root, tmp_path):
    with Session(engineer="oncall", why="INC-206", runs_root=root) as session:
        run = session.open(runbook_from(tmp_path, BODY))
        run.execute("010-look-1").wait()
        run.acknowledge("010-look-2", by=DBA)
        run.mark_step("010-look", by=DBA)
        run.execute_command("echo private-code; false", by=DBA).wait()
        run.execute_command("sleep 99").stop(by=DBA)
        session.note("private-remark", by=DBA)
        run.note("private-note", by=DBA)
        run.answer_approval(
            run.request_approval("020-drop", "private-plea").id, SECOND, note="private-answer"
        )
        run.execute("020-drop-1").wait()
        run.mark_step("020-drop")
        run.hand_over("dba", "private-handover")
        run.override_approval("030-purge", "private-emergency <b>")
        run.execute("030-purge-1", by=DBA).wait()
        run.mark_step("030-purge", by=DBA)
    return run


@pytest.fixture
def shared(root, tmp_path):
    return shared_run(root, tmp_path)


def said(*arguments):
    result = cli("history", *arguments)
    assert result.status == 0, result
    return " ".join(html.unescape(result.out).split())


DOCUMENTS = [
    ("export", "latest"),
    ("export", "latest", "--format", "html"),
    ("timeline", "--why", "INC-206"),
    ("timeline", "--why", "INC-206", "--format", "html"),
    ("events", "latest"),
]


@pytest.mark.parametrize("command", [*DOCUMENTS, ("show", "latest"), ("checklist", "latest")], ids=" ".join)
def test_a_report_has_the_commands_and_the_approvals(shared, command):
    text = said(*command)
    assert "approved by second (not signed): private-answer" in text
    assert "overridden by oncall: private-emergency <b>" in text
    assert "unplanned" in text[: text.index("echo private-code")].lower()[-250:]
    assert "private-handover" in text or command[0] == "checklist"
    assert "<b>" not in cli("history", *command).out or command[0] not in ("export", "timeline")


@pytest.mark.parametrize("command", DOCUMENTS, ids=" ".join)
def test_a_colleagues_notes_appear_once(shared, command):
    text = said(*command)
    assert [text.count(each) for each in ("private-remark", "private-note")] == [1, 1]
    assert "private-remark [by" not in text


def test_who_did_what_is_shown_only_if_there_were_several(root, tmp_path, shared):
    lines = cli("history", "export", "latest").out.splitlines()
    assert [line.rpartition(" [")[2] for line in lines if line.startswith("### ")] == [
        "by oncall]",
        "by dba]",
        "by oncall, stopped by dba]",
        "by oncall]",
        "by dba]",
    ]
    assert "marked done [by oncall]" in said("events", "latest")
    assert "confirmed as run by hand, by dba" in said("checklist", "latest")
    assert "marked by dba" in said("show", "latest")
    assert "by oncall, stopped by dba" in said("export", "latest", "--format", "html")
    assert "dba · ran an unplanned command" in said("timeline", "--why", "INC-206")
    assert "People: oncall, dba, second" in said("request", "latest")
    with Session(engineer="oncall", why="alone", runs_root=root) as session:
        session.open(shared.runbook).execute("010-look-1").wait()
    assert all("by oncall" not in said(each, "latest") for each in ("show", "checklist", "export"))


def test_the_operator_filter_finds_anyone_who_acted(root, shared):
    for person, runs in (("DBA", 1), ("second", 1), ("oncall", 1), ("nobody", 0)):
        assert len(History(root).list(engineer=person).data) == runs
    assert "oncall, dba, second INC-206 approval overridden" in said("list")


def test_a_session_note_is_its_owners_though_a_colleague_opened_the_run(root, tmp_path):
    with Session(engineer="oncall", why="INC-206", runs_root=root) as session:
        session.open(runbook_from(tmp_path, BODY), by=DBA)
        session.note("paged")
    assert "session note by oncall: paged" in said("export", "latest")


def test_json_has_them_too(root, shared):
    data = History(root).show("latest").data
    assert (data["unplanned"], data["approvals_overridden"], data["verdict"]) == (
        2,
        ["030-purge"],
        "succeeded",
    )
    assert [(each["state"], each["signed"]) for each in data["approvals"]] == [
        ("approved", False),
        ("overridden", False),
    ]
    assert [(each["by"], each["to"]) for each in data["handovers"]] == [("oncall", "dba")]
    assert [each["by"] for each in data["executions"] if each["unplanned"]] == ["dba", "oncall"]
    assert (data["steps"][-1]["state"], data["steps"][-1]["unplanned"]) == ("unplanned", True)
    trace = json.loads(History(root).export("latest", format="trace"))
    assert trace["approvals"][1]["reason"] == "private-emergency <b>"
    assert [each["block"] for each in trace["events"] if each.get("unplanned")] == [
        "unplanned-1",
        "unplanned-2",
    ]
    assert "private-code" in said("output", "latest", "unplanned-1")


def test_the_trace_names_people_only_if_there_were_several(root, shared):
    trace = json.loads(History(root).export("latest", format="trace"))
    assert trace["people"] == ["oncall", "dba", "second"]
    assert [(each["type"], each["by"]) for each in trace["events"][:4]] == [
        ("execute", "oncall"),
        ("ack", "dba"),
        ("step", "dba"),
        ("execute", "dba"),
    ]
    assert [(each["asked_by"], each.get("answered_by")) for each in trace["approvals"]] == [
        ("oncall", "second"),
        ("oncall", None),
    ]
    assert trace["handovers"] == [{"by": "oncall", "to": "dba"}]
    alone = set()
    for engineer in ("oncall", "dba"):
        with Session(engineer=engineer, why="alone", runs_root=root) as session:
            session.open(shared.runbook).execute("010-look-1").wait()
        alone.add(History(root).export("latest", format="trace"))
    assert len(alone) == 1


def test_inspect_withholds_what_people_wrote_and_who_they_are(shared):
    for query in ([], ["type"], ["approval"]):
        text = said("inspect", "latest", *query)
        assert re.findall(r"private|oncall|\bdba\b|second|echo", text) == []  # An id may hold `dba`.
    assert "status=approved signed=False" in text
    assert json.loads(text)["data"]["metadata"]["approvals_overridden"] == ["030-purge"]


def test_stats_count_commands_apart_from_steps(root, shared):
    assert "2 unplanned commands; approval overridden in 1 run" in said("stats")
    assert [row["step"] for row in History(root).stats().data["steps"]] == [
        "010-look",
        "020-drop",
        "030-purge",
    ]


def test_diff_has_commands_and_approvals(root, shared):
    with Session(engineer="oncall", why="again", runs_root=root) as session:
        run = session.open(shared.runbook)
        run.execute_command("echo private-code; false").wait()
        run.answer_approval(run.request_approval("020-drop").id, SECOND, approve=False, note="no")
    text = said("diff", name(shared), name(run))
    assert "approval 020-drop: approved (not signed) -> refused (not signed)" in text
    assert "unplanned commands: echo private-code; false → exit 1 -sleep 99 - → stopped" in text


def test_a_resumed_run_keeps_the_commands_and_the_override_of_the_one_before(root, tmp_path):
    with Session(engineer="oncall", why="INC-206", runs_root=root) as session:
        run = session.open(runbook_from(tmp_path, BODY))
        run.execute_command("echo first").wait()
        run.mark_step("010-look")
        run.override_approval("020-drop", "nobody answers")
    with Session(engineer="dba", why="INC-206", runs_root=root) as session:
        session.resume(run.runbook).execute_command("echo next").wait()
    for format in ("md", "html", "trace", "runbook"):
        assert "nobody answers" in said("export", "latest", "--format", format), format
    for command in DOCUMENTS[:4]:
        assert [said(*command).count(each) for each in ("echo first", "echo next")] == [1, 1]
    assert [row["unplanned"] for row in History(root).list().data] == [1, 1]
    assert "echo first" not in said("show", "latest")


def test_a_command_on_targets_is_one_item(root, tmp_path):
    with Session(engineer="oncall", why="INC-206", runs_root=root) as session:
        run = session.open(runbook_from(tmp_path, BODY, fleet(tmp_path)))
        for each in run.execute_command_on("web", ["web1", "web2", "web3", "web4"], 'test "$TARGET" != web4'):
            each.wait()
    for command in DOCUMENTS[:4]:
        text = said(*command)
        assert (text.count("!= web4"), "web[1-3]" in text.replace("\\", "")) == (1, True)
    assert "unplanned-1 on web4 exit 1" in said("show", "latest")
    assert "$ test" in said("checklist", "latest")


def test_a_blank_run(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Session(engineer="oncall", why="INC-206", runs_root=root) as session:
        session.open_blank().execute_command("echo looked").wait()
    assert all("echo looked" in said(*each) for each in [*DOCUMENTS, ("show", "latest")])
    assert "Runbook: none" in said("request", "latest")
    assert said("verify", "latest").startswith("intact")
    assert "1 unplanned command" in said("stats")
    assert said("diff", "latest", "latest").endswith("No differences.")


@pytest.fixture
def signed(root, tmp_path):
    keys = make_keys(tmp_path)
    with Session(engineer="on-call", why="INC-206", runs_root=root) as session:
        run = session.open(runbook_from(tmp_path, BODY, SIGNED))
        asked = read_message(run.request_text(run.request_approval("020-drop", key=keys["on-call"])))
        run.take_answer(make_answer(asked, "second", approve=True, key=keys["second"]).text)
        run.execute("020-drop-1").wait()
    return run


def test_verify_checks_signatures_with_nothing_but_the_record(signed, tmp_path):
    copy = shutil.copytree(signed.record.dir, tmp_path / "copy")
    (tmp_path / "allowed_signers").unlink()
    (copy / "approvals").mkdir()
    (copy / "approvals" / "late.answer").touch()
    text = said("verify", "--dir", copy)
    assert (text.startswith("intact"), "agree; 2 signatures hold Record" in text) == (True, True)
    assert all("approved by second (signed by second@example.org)" in said(*each) for each in DOCUMENTS)


def test_verify_says_what_was_not_signed(shared):
    assert "1 approval was not signed; 1 approval was overridden" in said("verify", "latest")


@pytest.mark.parametrize(
    ("kind", "forge", "why"),
    [
        ("approval", lambda entry: entry["answer"].update(note="anything goes"), "does not hold"),
        ("approval", lambda entry: entry["answer"].update(approved=False), "does not hold"),
        ("approval", lambda entry: entry.update(signer="dba@example.org"), "not signed as the record says"),
        ("approval", lambda entry: entry.update(type="later"), "was not approved"),
        (
            "approval_request",
            lambda entry: entry["request"]["blocks"][0].update(code="id\n"),
            "does not hold",
        ),
    ],
)
def test_a_forged_approval_is_found_though_the_chain_was_mended(signed, kind, forge, why):
    rewrite_journal(signed.record.dir, lambda entries: forge(next(e for e in entries if e["type"] == kind)))
    result = cli("history", "verify", "latest")
    assert (result.status, result.out.startswith("altered"), why in result.out) == (1, True, True)
    assert all("has been altered" in said(*each) for each in DOCUMENTS[:4])


def test_without_ssh_keygen_verify_refuses_and_an_export_says_so(signed, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    refused(cli("history", "verify", "latest"), "ssh-keygen")
    assert all("signatures could not be checked" in said(*each) for each in DOCUMENTS[:4])
