"""`runsheets test`, as the real program."""

import json
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from runsheets import History, RecordError, RunError, Session
from runsheets.history import Index
from tests.engine.support import stored
from tests.engine.test_walk import fence
from tests.support import RUNSHEETS, alive, runbook_from, runsheets, until, write

WORK = "## Work\n" + fence("touch worked")
STAGES = "inputs: [{name: HOST}]\nenvironments: {staging: {inputs: {HOST: a}}, live: {inputs: {HOST: b}}}"


def verify(*blocks):
    return "## Verify\n" + "".join(each if each.startswith("```") else fence(each) for each in blocks)


@pytest.fixture
def library(tmp_path):
    return tmp_path / "library"


@pytest.fixture
def tested(library, root):
    def tested(*options):
        done = runsheets("test", library, "--runs-dir", root, "--json", *options)
        return done.returncode, json.loads(done.stdout or "null") or done.stderr

    return tested


def results(report):
    return [(each["result"], each["detail"]) for book in report["runbooks"] for each in book["checks"]]


def test_it_goes_on_after_a_failure_and_prints_one_table(library, root):
    runbook_from(library, WORK + verify("echo disk is full; exit 3", "true"), name="a")
    runbook_from(library, WORK + "## Look\n<!-- kind: verify -->\n" + fence("true"), name="b")
    write(library / "c.md", "---\ntitle: [\n---\n")
    done = runsheets("test", library, "--runs-dir", root)
    assert [line.split()[:3] for line in done.stdout.splitlines()[:7]] == [
        ["RUNBOOK", "CHECK", "RESULT"],
        ["a", "lint", "passed"],
        ["a", "verify-1", "failed"],
        ["a", "verify-2", "passed"],
        ["b", "lint", "passed"],
        ["b", "020-look-1", "passed"],
        ["c", "lint", "failed"],
    ]
    assert "> disk is full" in done.stdout
    assert (done.returncode, done.stderr.splitlines()) == (1, ["[1/2] a: failed", "[2/2] b: passed"])
    assert not (library / "worked").exists()


def test_nothing_destructive_or_interactive_runs(library, tested):
    flags = ("bash destructive", "bash run interactive", "bash background", "bash terminal")
    body = "## Wipe\n<!-- kind: verify, destructive: true -->\n" + fence("touch ran")
    body += (
        verify(*(fence("touch ran", each) for each in flags), "true") + "## Rollback\n" + fence("touch ran")
    )
    runbook_from(library, body)
    write(library / "plain.md", "# Plain\n\n## Verify\n\n```bash\ntouch ran\n```\n")
    status, report = tested()
    assert (status, results(report)) == (0, [("passed", "")])
    assert not (library / "ran").exists()


def test_lint_fails_it_and_its_record_but_the_gem_does_not_count(library, root, tested):
    runbook_from(library, "## Work\n" + fence("./gone.sh") + verify(fence("true", "bash run retry=2")))
    status, report = tested()
    (problem,) = report["runbooks"][0]["lint"]
    assert (status, "gone.sh" in problem) == (1, True)
    assert History(root).list().data[0]["verdict"] == "failed"


@pytest.mark.parametrize(
    ("front", "body", "why"),
    [
        ("inputs: [{name: HOST}]", verify('echo "$HOST"'), "it needs the input HOST, which has no value"),
        (
            "",
            "## Get\n" + fence("echo 1", "bash run capture=N") + verify('echo "$N"'),
            "block 010-get-1 captures",
        ),
        (
            "carry: true",
            "## Set\n" + fence("N=1") + verify('echo "$N"'),
            "carried state: block 010-set-1 sets N",
        ),
        ("carry: true", "## Go\n" + fence("cd / || exit") + verify("ls"), "block 010-go-1 runs `cd`"),
        (
            "inputs: [{name: A, default: x}]",
            "## V\n<!-- kind: verify, when: A == 'y' -->\n" + fence("true"),
            "A=x",
        ),
        (
            "inputs: [{name: A}]",
            "## V\n<!-- kind: verify, when: A == 'y' -->\n" + fence("true"),
            "condition needs A",
        ),
        ("inputs: [{name: A}]", "## V\n<!-- kind: verify, ask: A -->\n" + fence("true"), "asks for A"),
        ("", "## V\n<!-- kind: verify, approval: true -->\n" + fence("true"), "approval"),
        (STAGES, verify('echo "$HOST"'), "it needs --env, one of staging, live"),
    ],
)
def test_a_check_that_lacks_something_is_skipped_and_none_running_fails(library, tested, front, body, why):
    runbook_from(library, body, front)
    status, report = tested()
    ((result, detail),) = results(report)
    assert (status, result, why in detail) == (1, "skipped", True)


def test_a_skip_beside_a_pass_and_no_checks_at_all_both_pass(library, tested):
    runbook_from(library, WORK)
    assert tested()[0] == 0
    runbook_from(library, WORK + verify('echo "$A"', "true"), "inputs: [{name: A}]")
    assert tested()[0] == 0


def test_a_check_can_use_what_an_earlier_one_captured_and_runs_on_each_target(library, tested):
    body = "## Get\n<!-- kind: verify -->\n" + fence("echo b", "bash run capture=BAD")
    body += '## All\n<!-- kind: verify, each: "N in a, b, c" -->\n' + fence('test "$N" != "$BAD"')
    runbook_from(library, body)
    assert tested()[1]["runbooks"][0]["checks"][1]["targets"] == {"a": "ok", "b": "failed", "c": "ok"}


def test_a_condition_takes_the_default_of_an_input_that_another_step_asks_for(library, tested):
    body = "## Which\n<!-- ask: A -->\n## V\n<!-- kind: verify, when: A == 'x' -->\n" + fence("true")
    runbook_from(library, body, "inputs: [{name: A, default: x}]")
    assert results(tested()[1]) == [("passed", "")]


def test_only_what_a_check_needs_is_fetched(library, root, tested):
    front = "inputs:\n" + "".join(
        f"  - {{name: {name}, secret: true, fetch: 'echo {name} >> fetched; cat vault'}}\n"
        for name in ("READ", "WRITE", "PGPASSWORD")
    )
    write(library / "vault", "kite-7741-plum")
    runbook_from(
        library, "## Work\n" + fence('echo "$WRITE"') + verify('echo "$READ"', 'echo "$READ"'), front
    )
    assert tested()[0] == 0
    assert (library / "fetched").read_text().split() == ["READ", "PGPASSWORD"]
    assert b"kite-7741-plum" not in stored(root)


def test_a_fetch_that_fails_fails_the_check(library, root, tested):
    runbook_from(library, WORK + verify('echo "$A"'), "inputs: [{name: A, fetch: 'echo locked >&2; exit 2'}]")
    ((result, detail),) = results(tested()[1])
    assert (result, detail.endswith("exit 2: locked")) == ("failed", True)
    assert History(root).list().data[0]["verdict"] == "failed"


def test_tags_and_environments_choose_and_a_mistyped_one_is_refused(library, tested):
    runbook_from(library, WORK + verify('test "$HOST" = a'), f"tags: [db]\n{STAGES}", "db")
    runbook_from(library, WORK + verify("false"), "tags: [web]", "web")
    status, report = tested("--tag", "db", "--env", "staging")
    assert (status, [(each["runbook"], each["environment"]) for each in report["runbooks"]]) == (
        0,
        [("db", "staging")],
    )
    assert tested("--tag", "db", "--env", "live")[0] == 1
    assert tested("--tag", "dbs") == (1, "runsheets: no runbook has the tag dbs; the tags are: db, web\n")
    assert "no runbook has the environment prod" in tested("--env", "prod")[1]


def test_jobs_run_runbooks_side_by_side(library, tested):
    for name, other in ("ab", "ba"):
        runbook_from(
            library, WORK + verify(f"touch {name}; until [ -e {other} ]; do sleep 0.01; done"), name=name
        )
    assert results(tested("-j", "2")[1]) == [("passed", "")] * 2


def test_junit_has_a_suite_for_each_runbook(library, tested, tmp_path):
    runbook_from(library, WORK + verify("echo '<oops>'; false", 'echo "$A"'), "inputs: [{name: A}]", "a")
    runbook_from(library, WORK + verify("true"), name="b")
    tested("--junit", tmp_path / "out.xml")
    suites = ElementTree.parse(tmp_path / "out.xml").getroot()
    assert [
        (each.get("name"), each.get("tests"), each.get("failures"), each.get("skipped")) for each in suites
    ] == [
        ("a", "3", "1", "1"),
        ("b", "2", "0", "0"),
    ]
    assert (suites.get("tests"), suites.find(".//system-out").text) == ("5", "<oops>\n")


def test_a_test_is_never_resumed_or_latest_or_counted(library, root, tested):
    runbook = runbook_from(
        library, "## Work\n" + fence("test -e fixed") + verify("true") + "## Rollback\nUndo.\n"
    )
    tested()
    history = History(root)
    with pytest.raises(RecordError, match="has only tests"):
        history.find("latest")
    with Session(engineer="a", why="b", runs_root=root) as session:
        (real := session.open(runbook)).walk()
    name = tested()[1]["runbooks"][0]["run"]
    row = history.list().data[0]
    assert (row["run"], row["test"], row["verdict"], row["status"]) == (name, True, "succeeded", "partial")
    assert (history.find("latest").id, history.verify(name).state) == (real.record.id, "intact")
    assert [(each["runs"], each["completed"]) for each in history.stats().data["runbooks"]] == [(1, 0)]
    past = Index(root).past(runbook)
    assert ([each.name for each in past.runs], past.tests[0].found.name) == ([real.record.id], name)
    with Session(engineer="a", why="b", runs_root=root) as session:
        with pytest.raises(RunError, match="is a test"):
            session.resume(runbook, record=history.find(name), rollback=True)
        assert session.resume(runbook).record.resumes == ("job", real.record.id)


def test_a_signal_ends_the_checks_and_leaves_no_success(library, root, tmp_path):
    runbook_from(library, WORK + verify("true", "echo $$ > p; mv p pid; exec sleep 600"), name="a")
    runbook_from(library, WORK + verify("touch ran"), name="b")
    command = [*RUNSHEETS, "test", library, "--runs-dir", root, "--junit", tmp_path / "out.xml"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        until((library / "pid").exists)
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 143
    assert not alive(int((library / "pid").read_text()))
    assert not (library / "ran").exists()
    assert [row["verdict"] for row in History(root).list().data] == ["incomplete"]
    assert ElementTree.parse(tmp_path / "out.xml").getroot().get("errors") == "1"


def test_alone_the_word_still_names_a_directory(tmp_path):
    runbook_from(tmp_path / "test", WORK)
    assert "Job [job]: 1 steps" in runsheets("test", "--check", cwd=tmp_path).stdout


def test_from_python(session, library):
    test = session.test(runbook_from(library, WORK + verify("true", "false"), STAGES), environment="live")
    assert (test.outcome, [each.outcome for each in test.checks]) == ("failed", ["passed", "failed"])
    assert (test.run.environment, session.run_for("job")) == ("live", None)
