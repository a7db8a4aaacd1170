import hashlib
import json
import os
import pwd
import random

import pytest

from runsheets import Runbook, Session, Store, Undo, limits
from runsheets.record import files
from tests.history.support import cli, killed_run, make_run, one_block, refused, snapshot
from tests.support import entries, imported_by, runbook_from, until

SECRET = "correct-horse-battery"


@pytest.fixture(autouse=True)
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    (tmp_path / "app.conf").write_text("original\n")
    yield tmp_path / "app.conf"
    os.umask(before)


def steps(*codes):
    return "".join(f"## S{number}\n```bash run\n{code}\n```\n" for number, code in enumerate(codes, 1))


def run_all(root, body, front="", inputs=None, name="job"):
    with Session(engineer="on-call", why="INC-42", runs_root=root) as session:
        run = session.open(runbook_from(root.parent, body, front, name), inputs)
        for block in run.runbook.blocks:
            run.execute(block).wait()
    return run


def undo_all(root, **options):
    results = Undo(root, "latest", all=True, **options).apply(engineer="on-call")
    return {file.path.name: file.answer for file in results}


def kept_by_undo(root):
    return [path.read_text() for path in root.glob("sessions/*/backups/*")]


def writes_in(run):
    return [entry["writes"] for entry in entries(run.record) if "writes" in entry]


def test_one_file_has_four_answers(root, app, tmp_path):
    (tmp_path / "private").touch(0o600)
    make_run(root, one_block("echo x > app.conf; echo x > dump; echo x > private; false && echo x > spared"))
    for name, status, answer in [
        ("app.conf", 0, "it came back (content 2 B -> 9 B; what was there is kept as /"),
        ("dump", 0, "it was removed, because the run had made it; what was there is kept as /"),
        ("private", 1, "nothing changed, because its contents were not kept (only its owner may read it)"),
        ("spared", 1, "nothing changed, because this run is not known to have written it"),
    ]:
        result = cli("undo", "latest", name, "--yes")
        assert (result.status, f"{name}: {answer}" in result.out) == (status, True), result.out
    assert (app.read_text(), (tmp_path / "dump").exists()) == ("original\n", False)


def test_plain_undo_keeps_to_declared_files_and_lists_the_rest(root, app, tmp_path):
    body = (
        "## S\n<!-- backup: app.conf -->\n```bash run\necho x | tee app.conf dump; sed -i s/x/y/ dump\n```\n"
    )
    execute, finished = (
        each for each in entries(make_run(root, body).record) if each["type"] in ("execute", "finished")
    )
    assert [each["path"] for each in execute["before"] + finished["after"]] == [str(app)] * 2
    result = cli("undo", "latest", "--yes")
    assert (result.status, app.read_text(), (tmp_path / "dump").exists()) == (0, "original\n", True)
    assert all(text in result.out for text in (f"\n  {tmp_path}/dump\n", "--all", "by: sed -i s/x/y/ dump"))
    refused(cli("undo", "latest", "dump", "--all"), "not both")
    assert (cli("undo", "latest", "--all", "--yes").status, (tmp_path / "dump").exists()) == (0, False)


def test_with_nothing_declared_plain_undo_changes_nothing(root, app):
    make_run(root, one_block("echo x > app.conf"))
    result = cli("undo", "latest", "--yes")
    assert (result.status, str(app) in result.out, app.read_text()) == (1, True, "x\n")
    make_run(root, one_block("sed -i s/x/y/ app.conf"))
    refused(cli("undo", "latest", "--all"), "written by: sed -i s/x/y/ app.conf")


def test_a_write_in_a_heredoc_for_a_shell_is_told(root, app):
    make_run(root, one_block("bash <<EOF\necho x > app.conf\nEOF"))
    assert app.read_text() == "x\n"
    refused(cli("undo", "latest", "--all"), "written by: the code that is fed to bash")


def test_steps_are_undone_last_first_whichever_of_them_declares_the_file(root, app):
    body = steps("echo 1 >> app.conf", "echo 2 >> app.conf", "echo 3 >> app.conf")
    make_run(root, body.replace("## S2\n", "## S2\n<!-- backup: app.conf -->\n"))
    assert "changed since, by step 030-s3" in cli("undo", "latest", app, "--step", "s1", "--yes").out
    assert cli("undo", "latest", app, "--step", "s3", "--yes").status == 0
    assert (cli("undo", "latest", "--yes").status, app.read_text()) == (0, "original\n1\n")
    assert cli("undo", "latest", "--all", "--step", "s1", "--yes").status == 0
    assert app.read_text() == "original\n"
    make_run(root, body.replace("## S1\n", "## S1\n<!-- backup: app.conf -->\n"))
    assert (cli("undo", "latest", "--all", "--yes").status, app.read_text()) == (0, "original\n")


def test_a_change_by_hand_needs_force(root, app):
    make_run(root, one_block("echo x > app.conf"))
    app.write_text("by hand\n")
    assert undo_all(root) == {"app.conf": "changed since, by hand or by something else"}
    assert "forced" in undo_all(root, force=True)["app.conf"]
    assert [path.read_text() for path in (app, *root.glob("sessions/*/backups/*"))] == [
        "original\n",
        "by hand\n",
    ]


def test_a_moved_file_is_removed_only_once_its_source_is_back(root, app, tmp_path):
    make_run(root, steps("mv app.conf between", "mv between moved"))
    result = cli("undo", "latest", "moved", "--force", "--yes")
    assert (result.status, f"from {app}, which is not back" in result.out) == (1, True)
    undo = Undo(root, "latest", all=True)
    app.write_text("just now\n")
    assert [file.action for file in undo.apply(engineer="on-call")] == ["left alone"] * 2
    app.unlink()
    assert list(undo_all(root)) == ["app.conf", "moved"]
    assert (app.read_text(), (tmp_path / "moved").exists()) == ("original\n", False)


@pytest.mark.parametrize(
    ("code", "only_copy"),
    [
        ("mv private moved", "moved"),
        ("mv $(echo app.conf) moved", "moved"),
        ("mv $(echo app.conf) between; mv between moved", "moved"),
        ("mv $(echo app.conf) folder; : >> folder/app.conf", "folder/app.conf"),
        ("mv folder moved; : >> moved/inner", "moved/inner"),
        ("mv folder between; mv between/inner moved", "moved"),
        ("mv private app.conf", "app.conf"),
    ],
)
def test_the_only_copy_is_never_deleted(root, tmp_path, code, only_copy):
    (tmp_path / "folder").mkdir()
    (tmp_path / "private").touch(0o600)
    for name in ("folder/inner", "private"):
        (tmp_path / name).write_text("original\n")
    make_run(root, one_block(code))
    result = cli("undo", "latest", "--all", "--yes")
    assert (result.status, "left alone" in result.out) == (1, True)
    assert (tmp_path / only_copy).read_text() == "original\n"


@pytest.mark.parametrize("mode", [0o644, 0o600])
@pytest.mark.parametrize(
    "codes",
    [
        ["cp a a.bak; sed -i s/pre/x/ a", "echo x >> a"],
        ["cp a old.bak; sed -i s/pre/x/ a"],
        ["cat a > a.bak; echo new > a"],
        ['cp "$(echo a)" a.bak; sed -i s/pre/x/ a'],
        ["cp a t && mv t a.bak && sed -i s/pre/x/ a"],
        ["gzip a", "gunzip a.gz; echo x >> a"],
        ["sed s/zz/y/ a > b && rm a"],
        ["cp a b; rm a"],
    ],
    ids="; ".join,
)
def test_what_undo_removes_or_replaces_is_kept_or_left_alone(root, tmp_path, codes, mode):
    (tmp_path / "old.bak").write_text("yesterday\n")
    (tmp_path / "a").write_text("precious\n")
    (tmp_path / "a").chmod(mode)
    run_all(root, steps(*codes))
    out = cli("undo", "latest", "--all", "--yes").out
    copies = list(root.glob("sessions/*/backups/*"))
    assert any(path.is_file() and b"precious" in path.read_bytes() for path in [*tmp_path.iterdir(), *copies])
    assert all(f"kept as {path}" in out and path.stat().st_mode & 0o777 == 0o600 for path in copies)


@pytest.mark.parametrize("name", ["made", "app.conf"])
def test_what_may_not_be_kept_goes_only_by_force(root, tmp_path, name):
    run_all(root, one_block(f"echo only > {name}; chmod 600 {name}"))
    result = cli("undo", "latest", "--all", "--yes")
    assert (result.status, "only copy" in result.out, "--force" in result.out) == (1, True, True)
    assert (tmp_path / name).read_text() == "only\n"
    assert "no copy is kept, as only its owner may read it" in undo_all(root, force=True)[name]
    assert b"only\n" not in snapshot(tmp_path).values()


def test_a_file_whose_copy_fails_is_left_alone(root, app, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    run_all(root, one_block("echo x > app.conf"))
    monkeypatch.setattr("runsheets.record.backups.store", full)
    assert ("No space" in undo_all(root)["app.conf"], app.read_text()) == (True, "x\n")


def test_the_answer_says_which_state_came_back(root, app):
    run_all(root, steps("sed -i s/o/0/ app.conf", "echo x >> app.conf"))
    assert "earlier block" not in Undo(root, "latest", app, step="s2").files[0].reason
    for _ in ("it came back", "it is already as it was"):
        assert "as it was before block 020-s2-1, though an earlier block may" in undo_all(root)["app.conf"]
    assert app.read_text() == "0riginal\n"


COMMANDS = [
    "cp {0} {1}",
    "mv {0} {1}",
    'cp "$(echo {0})" {1}',
    'mv {0} "$(echo {1})"',
    "cat {0} > {1}",
    "sed s/^/{2}/ {0} > {1} && rm {0}",
    "sed -i s/^/{2}/ {0}",
    "echo {2} > {0}",
    "echo {2} >> {0}",
    "dd if={0} of={1}",
    "chmod 600 {0}",
    "rm {0}",
]


@pytest.mark.parametrize("seed", range(20))
def test_no_contents_cease_to_exist_without_force(root, tmp_path, seed):
    def contents():
        return set(snapshot(tmp_path).values())

    chance = random.Random(seed)
    for name in "abc":
        (tmp_path / name).write_text(f"{name}\n")
    commands = [chance.choice(COMMANDS).format(*chance.sample("abcde", 2), number) for number in range(9)]
    run_all(root, steps("echo x > made", *("; ".join(commands[start::3]) for start in range(3))))
    before = {path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    undo_all(root)
    assert before <= contents()


@pytest.mark.parametrize(
    "code",
    [
        "sed s/o/0/ app.conf > next && mv next app.conf",
        "F=$(echo next); echo x > $F; mv $F app.conf",
        "cp app.conf{,.bak}; echo x >> app.conf",
        "mv app.conf t; mv other app.conf; mv t other",
        "mv app.conf app.conf.1; echo x > app.conf",
        "echo x > link; cp other link",
        "mkdir -p a/b; cd a/b; cp ../../*.conf .; cd ..; cp -r ../other b; echo x > ../other",
        "mkfifo pipe; cat pipe >/dev/null & echo x > pipe > /dev/stderr; wait; rm pipe; echo x > other",
    ],
)
def test_everything_is_as_it_was(root, tmp_path, code):
    def present():
        return {path: data for path, data in snapshot(tmp_path).items() if not path.is_relative_to(root)}

    (tmp_path / "other").write_text("other\n")
    (tmp_path / "link").symlink_to("app.conf")
    runbook_from(tmp_path, one_block(code))
    before = present()
    run_all(root, one_block(code))
    assert present() != before
    assert (cli("undo", "latest", "--all", "--yes").status, present()) == (0, before)
    assert (tmp_path / "link").is_symlink()


def test_inputs_captures_and_carried_state_are_known(root, tmp_path):
    (tmp_path / "sub").mkdir()
    body = steps('cd sub; KEPT=k; note() { echo x >> "$1"; }', "echo c", "echo x > $N.$KEPT.$C", "note log")
    body = body.replace("run\necho c", "run capture=C\necho c")
    run_all(root, body, "carry: true\ninputs: [{name: N, default: n}]")
    assert (list(undo_all(root)), list((tmp_path / "sub").iterdir())) == (["n.k.c", "log"], [])


def test_retries_items_background_blocks_and_commands_are_covered(root, app, tmp_path):
    body = (
        "## Retry\n```bash run retry=3 delay=0\necho x >> app.conf; false\n```\n"
        '## Each\n<!-- each: "ITEM in a, b" -->\n```sh run\necho x > $ITEM\n```\n'
        "## Serve\n```bash background\necho x > served; sleep 99\n```\n"
    )
    with Session(engineer="on-call", why="INC-42", runs_root=root) as session:
        run = session.open(runbook_from(tmp_path, body))
        run.execute("010-retry-1")
        until(lambda: len(run.record.executions) >= 3 and not run.active_executions())
        for item in "ab":
            run.execute("020-each-1", target=item).wait()
        run.execute("030-serve-1")
        until((tmp_path / "served").exists)
        run.execute_command(f"API_TOKEN={SECRET} true > typed").wait()
    assert len(list(run.record.dir.glob("backups/*.saved"))) == 1
    assert list(undo_all(root)) == ["app.conf", "a", "b", "served", "typed"]
    assert (app.read_text(), (tmp_path / "typed").exists()) == ("original\n", False)


def test_an_adopted_block_with_a_placeholder_is_covered(root, session, app, tmp_path):
    (tmp_path / "plain.md").write_text("# Plain\n\n## Write\n\n```bash\necho x > <file name>\n```\n")
    run = session.open(Runbook.load(tmp_path / "plain.md", adopt=True))
    run.fill({"FILE_NAME": "app.conf"})
    run.execute("010-write-1", review="agreed").wait()
    session.end()
    assert (list(undo_all(root)), app.read_text()) == (["app.conf"], "original\n")


def test_after_a_kill_only_what_changed_is_claimed_and_needs_force(root, app):
    killed_run(root, code="echo half > app.conf; false && echo x > spared")
    assert undo_all(root) == {
        "app.conf": "a block was running when the process died, so nobody knows what it left",
        "spared": "nothing changed, because it is already as it was",
    }
    undo_all(root, force=True)
    assert app.read_text() == "original\n"


def test_a_large_file_is_not_kept_but_one_that_the_run_made_is_removed(root, tmp_path):
    for name, size in (("fits", limits.SAVED_FILE), ("large", limits.SAVED_FILE + 1)):
        with open(tmp_path / name, "wb") as file:
            file.truncate(size)
    make_run(root, one_block("cp large made; : > fits; : > large"))
    assert Store(root).compact().apply() > limits.SAVED_FILE // 2
    assert [path.stat().st_mode & 0o777 for path in root.glob("job/*/backups/*.gz")] == [0o600]
    answers = undo_all(root, force=True)
    assert answers["large"] == "nothing changed, because its contents were not kept (it is over 16 MiB)"
    assert ((tmp_path / "fits").stat().st_size, (tmp_path / "made").exists()) == (limits.SAVED_FILE, False)


def assert_nowhere(root, *texts):
    stored = b"".join(snapshot(root).values()) + " ".join(map(str, root.rglob("*"))).encode()
    for text in texts:
        assert text.encode() not in stored
        assert hashlib.sha256(text.encode()).hexdigest().encode() not in stored


def test_a_secret_in_a_path_or_a_file_leaves_no_trace(root, app, tmp_path):
    app.write_text(SECRET)
    code = 'echo x > app.conf; printf %s "$PASS" > made; echo x > "$PASS.log"'
    run_all(root, one_block(code), "inputs: [{name: PASS, secret: true}]", {"PASS": SECRET})
    assert "by: a file whose path holds a secret" in cli("undo", "latest").out
    assert undo_all(root) == {
        "app.conf": "nothing changed, because its contents were not kept (it holds a secret)",
        "made": "it may be the only copy of what it holds, and it holds a secret",
    }
    assert undo_all(root, force=True)["made"].startswith("it was removed")
    assert_nowhere(root, SECRET)


def test_a_copy_is_dropped_once_its_secret_is_known(root, app, tmp_path):
    for name in ("app.conf", "spared", "vault"):
        (tmp_path / name).write_text(SECRET)
    body = steps("echo x > app.conf; : >> spared", ": >> spared; cat vault", ": >> spared")
    run_all(root, body.replace("run\n: >> spared; cat", "run capture-secret=PASS\n: >> spared; cat"))
    assert_nowhere(root, SECRET)
    ((name, answer),) = undo_all(root).items()
    assert (name, "it holds a secret, which became known after it was saved" in answer) == ("app.conf", True)


def test_undo_makes_no_copy_of_a_secret_that_became_known_later(root, tmp_path):
    (tmp_path / "vault").write_text(SECRET)
    body = steps("cat vault > made", "cat made")
    run_all(root, body.replace("run\ncat made", "run capture-secret=PASS\ncat made"))
    assert undo_all(root) == {"made": "it may be the only copy of what it holds, and it holds a secret"}
    assert undo_all(root, force=True)["made"].startswith("it was removed")
    assert_nowhere(root, SECRET)


def test_saved_contents_are_in_no_report(root, app, tmp_path):
    app.write_text("what-was-there")
    root.mkdir(exist_ok=True)
    root.chmod(0o2770)
    run = make_run(root, one_block("echo x > app.conf"))
    assert {path.stat().st_mode & 0o777 for path in run.record.dir.glob("backups/*")} == {0o600}
    assert cli("history", "verify", "latest").status == 0
    reports = [cli("history", "inspect", "latest"), cli("history", "export", "latest", tmp_path / "out.html")]
    assert [each.status for each in reports] == [0, 0]
    shown = reports[0].out + (tmp_path / "out.html").read_text() + json.dumps(entries(run.record))
    assert "what-was-there" not in shown


@pytest.mark.parametrize("fault", ["low", "no directory", "journal"])
def test_a_storage_fault_never_stops_the_block(root, session, app, tmp_path, monkeypatch, fault):
    run, write_all = session.open(runbook_from(tmp_path, one_block("echo x > app.conf"))), files.write_all

    def full_while_there_is_a_copy(fd, data):
        if any(run.record.dir.glob("backups/*.saved")):
            raise OSError(28, "No space left on device")
        write_all(fd, data)

    if fault == "low":
        monkeypatch.setattr(files, "free_space", lambda fd: 1000)
    elif fault == "journal":
        monkeypatch.setattr("runsheets.record.journal.write_all", full_while_there_is_a_copy)
    else:
        (run.record.dir / "backups").touch()
    run.execute("010-only-1").wait()
    session.end()
    result = cli("undo", "latest", app, "--yes")
    why = {"low": "nearly full", "no directory": "could not be copied", "journal": "no room"}[fault]
    assert (result.status, why in result.out, app.read_text()) == (1, True, "x\n")


def test_without_the_key_nothing_is_touched(root, app, tmp_path):
    run = make_run(root, one_block("echo x | tee app.conf made"))
    (run.record.dir / "backups" / "key").unlink()
    assert all("backups are missing" in answer for answer in undo_all(root, force=True).values())
    assert app.read_text() == (tmp_path / "made").read_text() == "x\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_moved_file_comes_back_with_its_owner(root, app):
    os.chown(app, nobody := pwd.getpwnam("nobody").pw_uid, -1)
    make_run(root, one_block("mv app.conf moved"))
    undo_all(root)
    assert app.stat().st_uid == nobody


@pytest.mark.parametrize(
    ("front", "attributes", "inner_front", "saved"),
    [
        ("", "", "", ["own", "inner"]),
        ("backup: nightly", "backup: true, ", "", ["own", "inner"]),
        ("backup: false", "", "", []),
        ("", "backup: false, ", "", []),
        ("", "", "backup: no", ["own"]),
    ],
)
def test_backup_false_turns_it_off_through_includes(root, tmp_path, front, attributes, inner_front, saved):
    runbook_from(tmp_path, one_block("echo x > inner"), inner_front, "shared")
    run = run_all(
        root, f"## S\n<!-- {attributes}include: shared.md -->\n```bash run\necho x > own\n```\n", front
    )
    assert [os.path.basename(each["files"][0]["path"]) for each in writes_in(run)] == saved
    assert run.runbook.warnings == ()


def test_backup_false_leaves_declared_files_and_passes_lint(root, app, tmp_path):
    body = steps("echo x > app.conf", "echo x > made").replace("## S2\n", "## S2\n<!-- backup: false -->\n")
    assert cli("--check", "--strict", runbook_from(tmp_path, body, "backup: false").path).status == 0
    assert (
        "can only be false"
        in cli("--check", "--strict", runbook_from(tmp_path, body, "backup: [a]").path).err
    )
    run_all(root, body.replace("## S1\n", "## S1\n<!-- backup: app.conf -->\n"), "backup: false")
    assert (list(undo_all(root)), app.read_text()) == (["app.conf"], "original\n")


def test_a_step_with_targets_saves_for_its_local_blocks(root, session, tmp_path):
    body = "## S\n<!-- on: ssh:db1 -->\n```bash run on=local\necho x > $TARGET\n```\n"
    session.open(runbook_from(tmp_path, body)).execute("010-s-1", target="db1").wait()
    session.end()
    assert (list(undo_all(root)), (tmp_path / "db1").exists()) == (["db1"], False)


def test_backup_false_may_stand_beside_targets(tmp_path):
    runbook = runbook_from(tmp_path, "## S\n<!-- on: ssh:db1, backup: false -->\n```bash run\n:\n```\n")
    assert (runbook.warnings, runbook.steps[0].saves_writes) == ((), False)


@pytest.mark.parametrize(
    ("source", "action", "kept"),
    [("app.conf", "left alone", []), ("$(ls *.conf)", "removed", ["original\n"])],
)
def test_a_declared_destination_is_not_lost_either(root, source, action, kept):
    make_run(root, f"## S\n<!-- backup: moved -->\n```bash run\nmv {source} moved\n```\n")
    assert [file.action for file in Undo(root, "latest").apply(engineer="on-call")] == [action]
    assert kept_by_undo(root) == kept


def test_odd_names_and_links_to_devices(root, tmp_path):
    (odd := tmp_path / "caf\udce9\n.txt").write_text("original\n")
    (tmp_path / "out").symlink_to("/dev/stdout")
    run = make_run(root, one_block("echo x | tee *.txt out /dev/fd/2; : > $RUNSHEETS_RUN_DIR/own"))
    assert [each["path"] for each in writes_in(run)[0]["files"]] == [str(odd)]
    assert (cli("undo", "latest", "--all", "--yes").status, odd.read_text()) == (0, "original\n")


def test_a_copy_is_dropped_once_a_secret_input_is_given(root, session, app, tmp_path):
    app.write_text(SECRET)
    front = "inputs: [{name: PASS, secret: true}]"
    run = session.open(runbook_from(tmp_path, steps("echo x > app.conf"), front))
    run.execute("010-s1-1").wait()
    run.change_inputs({"PASS": SECRET})
    session.end()
    assert_nowhere(root, SECRET)


def test_a_block_that_writes_nothing_loads_no_scanner(root, tmp_path):
    path = runbook_from(tmp_path, one_block("ls >/dev/null 2>&1")).path
    code = f"""
from runsheets import Runbook, Session
with Session(engineer="a", why="b", runs_root={str(root)!r}) as session:
    session.open(Runbook.load({str(path)!r})).execute("010-only-1").wait()
"""
    assert not imported_by(code, {"runsheets.shell.scanner", "runsheets.shell.writes"})
    assert not list(root.glob("job/*/backups"))
