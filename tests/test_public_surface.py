"""Every name, argument, flag, setting and route that a release has documented.

Add to these tables when the manual gains something. Never take from them: programs depend on each entry.
"""

import inspect
import os
import re
from types import SimpleNamespace

import pytest
import yaml

import runsheets as package
from runsheets import ConfirmationRequired, History, Library, Runbook, RunRecord, Session, Store, Undo
from runsheets.web import app
from tests.support import runsheets, write
from tests.web.serving import free_port, serving

EXPORTS = """
    Runbook Step Block Library Session Run Execution RunRecord History Store Undo runs_dir __version__
    Error RunbookError ConfigError RecordError RunError ConfirmationRequired ApprovalRequired Operator
"""

ERROR_BASES = {
    "RunbookError": "Error",
    "ConfigError": "Error",
    "RecordError": "Error",
    "RunError": "Error",
    "ConfirmationRequired": "RunError",
    "ApprovalRequired": "RunError",
}

# A name in lower case is that of an object which is returned, and whose class is not exported.
ATTRIBUTES = {
    "Runbook": """slug title when_to_use blast_radius escalation prerequisites tags inputs interpreters carry
        destructive single_file warnings steps documents landing verify rollback
        owner environments""",
    "Step": """slug title kind position number timeout cwd destructive body blocks warnings condition ask
        always""",
    "Block": """id lang flags kind code line executable expect_for digest referenced_variables placeholders
        warnings destructive""",
    "Library": "entries",
    "Session": "id dir status runs seal_error",
    "Run": "record digest undecided to_repeat verdict environment overrides others",
    "Execution": """id block_id step command background state pid started_at finished_at duration exit_status
        signal error cmd log success failure passed result target unplanned""",
    "RunRecord": "id dir status inputs events executions acks environment is_test",
    "Undo": "files others outside",
    "ConfirmationRequired": "challenge",
    "input": "name prompt default secret choices pattern optional fetch",
    "applicability": "may_run reason",
    "runbook_test": "outcome problems run checks",
    "check_result": "block outcome detail seconds",
    "environment": "name inputs protected",
    "placeholder": "text name guessed",
    "verdict": "state reasons",
    "walk_result": "ok outcome detail exit_status steps",
    "step_result": "slug outcome detail seconds not_applicable is_cleanup",
    "library_entry": "slug title runbook error",
    "search_result": "runbook",
    "history_answer": "data summary warnings",
    "usage_answer": "data summary warnings",
    "verification": "state message digest",
    "cleanup_plan": "items kept",
    "cleanup_item": "path size",
    "undo_preview": "path action reason",
    "undo_result": "path action reason answer",
}

EXECUTION_KEYS = """id block_id step command background state pid started_at finished_at duration exit_status
    signal error cmd log"""

KEYS = {
    "execution_dict": EXECUTION_KEYS,
    "run_dict": """runbook title id session kind status started_at finished_at duration inputs steps acks
        events executions""",
    "run_summary": """id kind started_at finished_at status duration executions failures unresolved steps_done
        last_step""",
    "drift_row": "block_id step status recorded current diff",
    "answer_summary": "counted omitted",
    "listing_row": "run",
}

# Each lambda is only a signature.


def walk(
    *,
    steps=(),
    start=None,
    skip=(),
    confirm=(),
    review=None,
    limit=(),
    targets=None,
    rollback_on_failure=False,
    wait_for_approval=None,
    override_approval=None,
    on_event=None,
): ...


def new_session(
    *,
    engineer,
    why,
    runs_root=None,
    runbook=None,
    library=None,
    log_level="info",
    max_output=None,
    fanout=None,
    key=None,
): ...


def history_list(
    runbook=None,
    *,
    verdict=None,
    why=None,
    until=None,
    status=None,
    engineer=None,
    since=None,
    failed=False,
    limit=20,
    cursor=None,
    environment=None,
): ...


CALLS = {
    "runs_dir": lambda: ...,
    "Runbook.load": lambda path, *, adopt=False: ...,
    "Runbook.step": lambda slug: ...,
    "Runbook.find_block": lambda block_id: ...,
    "Step.expected_output": lambda block_id: ...,
    "Library.load": lambda path, *, adopt=False: ...,
    "Library.find": lambda slug: ...,
    "Library.search": lambda query: ...,
    "Library.refresh": lambda: ...,
    "Session": new_session,
    "Session.open": lambda runbook, inputs=None, *, environment=None: ...,
    "Session.test": lambda runbook, *, environment=None: ...,
    "Session.resume": lambda runbook, inputs=None, *, record=None, rollback=False, environment=None: ...,
    "Session.open_blank": lambda inputs=None: ...,
    "Session.finish": lambda run: ...,
    "Session.note": lambda text: ...,
    "Session.stop": lambda execution_id: ...,
    "Session.end": lambda how="finished": ...,
    "Session.close_interrupted": lambda root: ...,
    "Run.execute": lambda id, confirm=None, *, review=None, digest=None, target=None: ...,
    "Run.execute_command": lambda code, confirm=None, *, timeout=None, by=None: ...,
    "Run.command_targets": lambda on: ...,
    "Run.execute_command_on": lambda on, targets, code, confirm=None, *, timeout=None, by=None: ...,
    "Run.hand_over": lambda to, note, *, by=None: ...,
    "Run.request_approval": lambda slug, note=None, *, key=None, by=None: ...,
    "Run.request_text": lambda approval: ...,
    "Run.take_answer": lambda text, *, by=None: ...,
    "Run.answer_approval": lambda request, by, *, approve=True, note=None, key=None: ...,
    "Run.withdraw_approval": lambda slug, *, by=None: ...,
    "Run.override_approval": lambda slug, reason: ...,
    "Run.targets": lambda block_id: ...,
    "Run.walk": walk,
    "Run.applicability": lambda step: ...,
    "Run.override": lambda slug, note: ...,
    "Run.answer": lambda name, value: ...,
    "Run.fetch": lambda names=None: ...,
    "Run.undo_all": lambda note: ...,
    "Run.note": lambda text: ...,
    "Run.acknowledge": lambda id, note=None, *, target=None: ...,
    "Run.mark_step": lambda slug, status="done", note=None: ...,
    "Run.change_inputs": lambda inputs: ...,
    "Run.fill": lambda values: ...,
    "Run.reset_carried": lambda: ...,
    "Run.decide_to_repeat": lambda slug: ...,
    "Execution.wait": lambda timeout=None: ...,
    "Execution.last_attempt": lambda: ...,
    "Execution.output": lambda tail=None: ...,
    "Execution.send": lambda keys: ...,
    "Execution.to_dict": lambda: ...,
    "RunRecord.list": lambda root, slug: ...,
    "RunRecord.load": lambda dir: ...,
    "RunRecord.to_dict": lambda: ...,
    "RunRecord.summary": lambda: ...,
    "RunRecord.transcript": lambda: ...,
    "RunRecord.drift": lambda runbook: ...,
    "History": lambda root=None: ...,
    "History.list": history_list,
    "History.runbooks": lambda: ...,
    "History.trends": lambda runbook, *, environment=None: ...,
    "History.timeline": lambda why, path=None, *, format=None, zone="UTC", since=None, until=None: ...,
    "History.show": lambda run: ...,
    "History.checklist": lambda run: ...,
    "History.request": lambda run: ...,
    "History.events": lambda run, *, page=1: ...,
    "History.log": lambda run, *, page=1: ...,
    "History.record": lambda run, *, page=1: ...,
    "History.output": lambda run, block=None, *, attempt=None, target=None: ...,
    "History.grep": lambda text, run=None: ...,
    "History.inspect": lambda run, query=None: ...,
    "History.diff": lambda first, second: ...,
    "History.stats": lambda runbook=None: ...,
    "History.find": lambda run: ...,
    "History.follow": lambda run: ...,
    "History.raw_output": lambda run, block=None, *, attempt=None, target=None: ...,
    "History.raw_record": lambda run: ...,
    "History.verify": lambda run, digest=None: ...,
    "History.export": lambda run, path=None, *, format=None: ...,
    "Store": lambda root=None: ...,
    "Store.usage": lambda: ...,
    "Store.remove": lambda session: ...,
    "Store.sweep": lambda before: ...,
    "Store.compact": lambda: ...,
    "cleanup_plan.apply": lambda progress=None: ...,
    "Undo": lambda root, run, path=None, *, step=None, force=False, all=False: ...,
    "Undo.apply": lambda *, engineer, why=None: ...,
}

CLASS_METHODS = "Runbook.load Library.load Session.close_interrupted RunRecord.list RunRecord.load"

# A command: its arguments, and its flags. Spellings of one flag are joined by commas.
EVERY_COMMANDS_FLAGS = "--runs-dir -c,--config -h,--help"
RUN_FLAGS = """-e,--engineer -w,--why -y,--yes --step --from --skip --input --confirm --dry-run --junit --json
    --limit --targets --adopt --no-review -q,--quiet --log-level --verbose --env --rollback-on-failure
    --wait-for-approval --override-approval --key"""
COMMANDS = {
    "": (
        "[RUNBOOK]",
        """-p,--port -b,--bind -o,--open,--no-open -e,--engineer -w,--why -q,--quiet,--no-quiet --log-level
        --verbose --adopt --check,--no-check --strict --dump,--no-dump --run --new -v,--version
        --json --ignore --changed --env --tls-cert --tls-key --commands,--no-commands --key""",
    ),
    "run": ("[RUNBOOK]", f"{RUN_FLAGS} --resume --blank"),
    "approve": ("REQUEST", "-e,--engineer --refuse -n,--note --step --key -y,--yes"),
    "mcp": (
        "PATH",
        "--allow-output --allow-run -e,--engineer -w,--why -p,--port -o,--open,--no-open --key --adopt",
    ),
    "resume": ("RUN", f"{RUN_FLAGS} --runbook"),
    "rollback": ("RUN", f"{RUN_FLAGS} --runbook"),
    "test": ("PATH", "--tag --env --junit --json -j,--jobs -e,--engineer -w,--why"),
    "history": ("COMMAND", ""),
    "history list": (
        "[RUNBOOK]",
        "--status -e,--engineer --since --failed -n,--limit --cursor --json --env -w,--why --until --verdict",
    ),
    "history timeline": ("[PATH]", "-w,--why --zone --since --until --format"),
    "history show": ("RUN", "--dir --json"),
    "history events": ("RUN", "--dir --json --page -f,--follow"),
    "history output": ("RUN [BLOCK]", "--dir --json --attempt --raw --target"),
    "history checklist": ("RUN", "--dir --json"),
    "history request": ("RUN", "--dir --json"),
    "history record": ("RUN", "--dir --json --page --raw"),
    "history log": ("RUN", "--dir --json --page"),
    "history grep": ("TEXT [RUN]", "--dir --json"),
    "history inspect": ("RUN [QUERY]", "--dir --json"),
    "history verify": ("RUN", "--dir --json --digest"),
    "history export": ("RUN [PATH]", "--dir --format"),
    "history diff": ("RUN RUN", "--dir --json"),
    "history stats": ("[RUNBOOK]", "--json"),
    "store": ("[COMMAND]", "--json"),
    "store rm": ("SESSION", "-y,--yes"),
    "store sweep": ("DATE", "-y,--yes"),
    "store compact": ("", "-y,--yes"),
    "undo": ("RUN [PATH]", "--all --step --force --diff -y,--yes -e,--engineer -w,--why"),
}

# A setting that `--dump` prints: its default, and another value. `check`, `dump` and `why` have a test each.
SETTINGS = {
    "port": (4567, 4600),
    "bind": ("127.0.0.1", "localhost"),
    "runs_dir": ("~/.local/share/runsheets/runs", "~/records"),
    "dir": (None, "~/runbooks"),
    "engineer": (None, "on-call"),
    "open": (False, True),
    "quiet": (False, True),
    "log_level": ("info", "debug"),
    "max_output": ("4GiB", "10MiB"),
    "fanout": (64, 8),
}

# One session from start to end: the method, the path, the fields and the status. Each request is one that
# succeeds, since a refusal could also come from a route that is gone.
ROUTES = [
    ("GET", "/session/new", {}, 200),
    ("POST", "/session", {"engineer": "on-call", "why": "a test"}, 303),
    ("GET", "/session", {}, 200),
    ("POST", "/session/notes", {"note": "hello", "back": "/session"}, 303),
    ("GET", "/people", {}, 200),
    ("POST", "/links", {"name": "next", "role": "operate"}, 303),
    ("GET", "/library", {}, 200),
    ("GET", "/library/job", {}, 200),
    ("GET", "/search?q=job", {}, 200),
    ("POST", "/runs", {"slug": "job", "inputs[NAME]": "first"}, 303),
    ("POST", "/run/inputs", {"inputs[NAME]": "second"}, 303),
    ("GET", "/", {}, 200),
    ("GET", "/steps/010-change", {}, 200),
    ("GET", "/verify", {}, 200),
    ("POST", "/blocks/010-change-1/execute", {}, 202),
    ("GET", "/executions/{execution}", {}, 200),
    ("GET", "/executions/{execution}/output", {}, 200),
    ("POST", "/executions/{execution}/stop", {}, 202),
    ("POST", "/blocks/020-finish-1/acknowledge", {"note": "by hand"}, 201),
    ("POST", "/blocks/020-finish-2/execute", {}, 428),
    ("POST", "/steps/010-change/mark", {"status": "done", "note": "fine"}, 303),
    ("POST", "/run/handover", {"to": "next", "note": "yours"}, 204),
    ("GET", "/run", {}, 200),
    ("GET", "/runs/{run}", {}, 200),
    ("GET", "/runs/{run}/download?format=html", {}, 200),
    ("GET", "/runs/{run}/download?format=md", {}, 200),
    ("GET", "/history?runbook=job&engineer=on-call&why=test", {}, 200),
    ("GET", "/history/job/runs/{run}", {}, 200),
    ("GET", "/history/job/runs/{run}/download?format=md", {}, 200),
    ("GET", "/history/job/runs/{run}/output/{execution}", {}, 200),
    ("GET", "/history/trends?runbook=job", {}, 200),
    ("GET", "/history/timeline?why=test&format=html&zone=UTC", {}, 200),
    ("GET", "/docs/notes.md", {}, 200),
    ("GET", "/files/notes.md", {}, 200),
    ("POST", "/run/finish", {}, 303),
    ("GET", "/runs/{run}/resume", {}, 200),
    ("POST", "/runs/{run}/resume", {"inputs[NAME]": "third"}, 303),
    ("GET", "/runs/{run}/rollback", {}, 409),
    ("POST", "/runs/{run}/rollback", {}, 409),
    ("POST", "/runs", {"slug": "flow", "environment": "live", "confirm_environment": "live"}, 303),
    ("POST", "/run/fetch", {}, 204),
    ("POST", "/run/answer", {"answers[WAY]": "b"}, 204),
    ("POST", "/steps/020-one-way/override", {"note": "all the same"}, 204),
    ("POST", "/run/undo-all", {"note": "all the same"}, 204),
    ("POST", "/session/end", {}, 200),
]

# These need a walk, targets or a second person, and tests/web has requests that succeed.
OTHER_ROUTES = """
    POST /links/*/revoke, POST /run/commands, POST /steps/*/approval, POST /steps/*/approval/withdraw,
    POST /steps/*/approval/override, POST /approvals/*, GET /approvals/*/request, GET /runs/*/output/*,
    GET /history/compare, GET /history/*/runs/*/undo, POST /history/*/runs/*/undo
"""

JSON_KEYS = {
    "/executions/{execution}": f"{EXECUTION_KEYS} output output_size output_truncated success expected",
    "/blocks/020-finish-1/acknowledge": "at step note block_id",
    "/blocks/020-finish-2/execute": "error challenge block_id",
}

JOB = """
    ---
    title: Job
    inputs: [{name: NAME, default: world}]
    ---
    ## Change
    <!-- backup: [made.txt] -->
    ```bash run
    echo "$NAME" > made.txt
    ```
    ## Finish
    ```bash terminal
    true
    ```
    ```bash destructive
    true
    ```
    ## Verify
    ```bash run
    true
    ```
"""

FLOW = """
    ---
    title: Flow
    inputs: [{name: WAY}, {name: HOST, fetch: echo db1}]
    environments: {live: {protected: true}}
    ---
    ## Which
    <!-- ask: WAY -->
    ## One way
    <!-- when: WAY == 'a' -->
    ## Rollback
    ```bash run undoes=one-way
    true
    ```
"""


@pytest.fixture
def books(tmp_path):
    write(tmp_path / "books" / "flow.md", FLOW)
    write(tmp_path / "books" / "notes.md", "# Notes\n## Look\n```sh\necho <pod-name>\n```\n")
    return write(tmp_path / "books" / "job.md", JOB).parent


@pytest.fixture
def objects(books, root):
    """A real object of each kind that the tables name."""
    runbook, library = Runbook.load(books / "job.md"), Library.load(books)
    adopted = Runbook.load(books / "notes.md", adopt=True)
    text = JOB.replace("title: Job", "title: Job\n    environments: {staging: {}}")
    staged = Runbook.load(write(books.parent / "staged.md", text))
    with Session(engineer="on-call", why="a test", runs_root=root) as session:
        tested = session.test(staged, environment="staging")
        run = session.open(runbook)
        execution = run.execute("010-change-1").wait()
        with pytest.raises(ConfirmationRequired) as asked:
            run.execute("020-finish-2")
        walked = run.walk(steps=["verify"])
    history, record = History(root), RunRecord.load(run.record.dir)
    plan, undo = Store(root).remove(session.id), Undo(root, "latest")
    return SimpleNamespace(
        Runbook=runbook,
        Step=runbook.steps[0],
        Block=runbook.steps[0].blocks[0],
        Library=library,
        Session=session,
        Run=run,
        Execution=execution,
        RunRecord=record,
        History=history,
        Store=Store(root),
        Undo=undo,
        ConfirmationRequired=asked.value,
        verdict=run.verdict,
        walk_result=walked,
        applicability=run.applicability(runbook.steps[0]),
        runbook_test=tested,
        check_result=tested.checks[0],
        environment=staged.environments["staging"],
        step_result=walked.steps[0],
        input=runbook.inputs[0],
        placeholder=adopted.steps[0].blocks[0].placeholders[0],
        library_entry=library.entries[0],
        search_result=library.search("job")[0],
        history_answer=history.show("latest"),
        usage_answer=Store(root).usage(),
        verification=history.verify("latest"),
        cleanup_plan=plan,
        cleanup_item=plan.items[0],
        execution_dict=execution.to_dict(),
        run_dict=record.to_dict(),
        run_summary=record.summary(),
        drift_row=record.drift(adopted)[0],
        answer_summary=history.show("latest").summary,
        listing_row=history.list().data[0],
        undo_preview=undo.files[0],
        undo_result=undo.apply(engineer="on-call")[0],
    )


def entries(table):
    return [(owner, name) for owner, names in table.items() for name in names.split()]


def test_other_routes():
    served = {f"{method} {re.sub('{[^}]+}', '*', path)}" for method, path, _ in app.ROUTES}
    assert {each.strip() for each in OTHER_ROUTES.split(",")} <= served


def test_exports():
    assert set(EXPORTS.split()) <= {name for name in package.__all__ if hasattr(package, name)}


def test_objects_are_of_the_exported_classes(objects):
    classes = {name: getattr(package, name) for name in vars(objects) if name[0].isupper()}
    assert [name for name, cls in classes.items() if not isinstance(getattr(objects, name), cls)] == []


@pytest.mark.parametrize(("error", "base"), ERROR_BASES.items())
def test_errors(error, base):
    assert issubclass(getattr(package, error), getattr(package, base))
    assert issubclass(getattr(package, error), Exception)


def test_attributes(objects):
    def is_attribute(owner, name):
        return hasattr(owner, name) and not inspect.isroutine(getattr(owner, name))

    pinned = entries(ATTRIBUTES)
    assert [(owner, name) for owner, name in pinned if not is_attribute(getattr(objects, owner), name)] == []


def test_keys(objects):
    assert [(owner, key) for owner, key in entries(KEYS) if key not in getattr(objects, owner)] == []


def broken_arguments(function, pinned):
    """The arguments by which a call that suits `pinned` would now fail, or mean something else."""
    now, then = inspect.signature(function).parameters, inspect.signature(pinned).parameters
    for position, (name, old) in enumerate(then.items()):
        new = now.get(name)
        if new is None or new.kind not in (old.kind, new.POSITIONAL_OR_KEYWORD):
            yield f"{name} is gone, or is passed in another way"
        elif old.kind is old.POSITIONAL_OR_KEYWORD and list(now).index(name) != position:
            yield f"{name} has moved"
        elif old.default is not old.empty and new.default != old.default:
            yield f"{name} has another default"
    for name, new in now.items():
        variadic = new.kind in (new.VAR_POSITIONAL, new.VAR_KEYWORD)
        if name not in then and new.default is new.empty and not variadic:
            yield f"{name} is new, and required"


def test_arguments(objects):
    def function(name):
        owner, _, method = name.partition(".")
        home = objects if method and name not in CLASS_METHODS.split() else package
        return getattr(getattr(home, owner), method) if method else getattr(home, owner)

    broken = [(name, why) for name in CALLS for why in broken_arguments(function(name), CALLS[name])]
    assert broken == []


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command or "runsheets")
def test_commands(command):
    arguments, flags = COMMANDS[command]
    shown = runsheets(*command.split(), "--help", check=True).stdout
    usage = ["Usage:", "runsheets", *command.split(), "[OPTIONS]", *arguments.split()]
    assert shown.split()[: len(usage)] == usage
    # Only an option's own column counts: a flag that another's description mentions may be gone.
    columns = re.findall(r"^  (-\S+(?: \S+)*)", shown, re.MULTILINE)
    options = [set(re.findall(r"(?<!\S)--?[a-z][a-z-]*", column)) for column in columns]
    pinned = f"{flags} {EVERY_COMMANDS_FLAGS}".split()
    assert [flag for flag in pinned if not any(set(flag.split(",")) <= each for each in options)] == []


@pytest.fixture(params=["environment", "project file", "user file", "XDG_CONFIG_HOME", "RUNSHEETS_CONFIG"])
def configure(request, home, tmp_path, monkeypatch):
    """A function that gives settings, in each of the places that they are read from."""
    monkeypatch.chdir(tmp_path)
    files = {
        "project file": tmp_path / "config" / "runsheets.yml",
        "user file": home / ".config" / "runsheets" / "runsheets.yml",
        "XDG_CONFIG_HOME": tmp_path / "xdg" / "runsheets" / "runsheets.yml",
        "RUNSHEETS_CONFIG": tmp_path / "chosen.yml",
    }
    pointers = {"XDG_CONFIG_HOME": tmp_path / "xdg", "RUNSHEETS_CONFIG": files["RUNSHEETS_CONFIG"]}

    def give(**values):
        if request.param in files:
            write(files[request.param], yaml.safe_dump(values))
        else:
            for name, value in values.items():
                monkeypatch.setenv(f"RUNSHEETS_{name.upper()}", str(value))
        if request.param in pointers:
            monkeypatch.setenv(request.param, str(pointers[request.param]))

    return give


def assert_dumped(values):
    dumped = yaml.safe_load(runsheets("--dump", check=True).stdout)
    expanded = {name: os.path.expanduser(v) if isinstance(v, str) else v for name, v in values.items()}
    assert {name: dumped[name] for name in values} == expanded


def test_the_settings_defaults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_dumped({name: default for name, (default, _) in SETTINGS.items()})


def test_settings(configure):
    values = {name: other for name, (_, other) in SETTINGS.items()}
    configure(**values)
    assert_dumped(values)


@pytest.mark.parametrize("configure", ["environment", "project file"], indirect=True)
def test_the_dump_setting(configure):
    configure(dump=True)
    assert "log_level: info" in runsheets("-p", free_port(), timeout=60).stdout


@pytest.mark.parametrize("configure", ["environment", "project file"], indirect=True)
def test_the_check_setting(configure, books):
    configure(check=True)
    assert "2 steps, 0 warnings" in runsheets(books / "job.md", "-p", free_port(), timeout=60).stdout


@pytest.mark.parametrize("configure", ["environment", "project file"], indirect=True)
def test_the_why_setting(configure, books, root):
    configure(why="a setting")
    runsheets("run", books / "job.md", "--step", "change", "-e", "ci", "--runs-dir", root, check=True)
    assert History(root).request("latest").data["why"] == "a setting"


def test_routes(books, root):
    ids = {}
    with serving(books, root, started=False) as server:
        for method, path, fields, status in ROUTES:
            answer = server.http.request(method, path.format(**ids), data=fields)
            assert answer.status_code == status, (method, path)
            if path in JSON_KEYS:
                assert set(JSON_KEYS[path].split()) <= set(answer.json()), path
            if path == "/blocks/010-change-1/execute":
                ids = {"execution": answer.json()["id"], "run": server.record("job")["id"]}


def test_an_unknown_route_has_no_status_of_a_known_one(books, root):
    with serving(books, root) as server:
        server.open("job")
        unknown = [server.get("/nope"), server.post("/nope"), server.post("/library"), server.get("/runs")]
    assert {answer.status_code for answer in unknown}.isdisjoint(status for *_, status in ROUTES)
