"""Steps that run on targets or for items."""

import json
import os
import signal
import threading

import pytest

from runsheets import ConfirmationRequired, History, RunError, RunRecord, Session
from runsheets.engine import Selection
from tests.engine.support import killed, log_of, stored, verdict_of
from tests.engine.test_walk import fence, outcomes, reply, start, until_needed
from tests.fleet import LOG, fleet, ran
from tests.support import alive, entries, runbook_from, until

FAILS_ON = "test ! -e ../../broken-$TARGET"
WAITS = "touch ../../began-$TARGET; until [ -e ../../go ]; do sleep 0.01; done"


@pytest.fixture
def book(tmp_path):
    def write(*blocks, attributes="on: web", names="web[1-4]", front="", more="", after=""):
        body = "".join(each if each.endswith("\n") else fence(each) for each in blocks)
        front = f"{fleet(tmp_path, names, more)}\n{front}"
        return runbook_from(tmp_path, f"## Roll\n<!-- {attributes} -->\n{body}{after}", front)

    return write


def states(run, slug="010-roll"):
    return {row.target: row.state for grid in run.state.grids(slug) for row in grid.rows}


def break_on(directory, *names):
    for name in names:
        (directory / f"broken-{name}").touch()


def mend(directory):
    for path in (*directory.glob("broken-*"), *directory.glob("down-*"), *directory.glob("ran")):
        path.unlink()


def in_background(walk):
    thread = threading.Thread(target=walk.run_to_end, daemon=True)
    thread.start()
    return thread


def test_each_target_goes_through_the_blocks_in_order(session, book, tmp_path):
    here = fence('echo "drain-$TARGET" >> ran', "bash run on=local")
    run = session.open(book(here, LOG, names="b a"))
    assert run.walk().ok
    assert ran(tmp_path) == ["drain-b", "b", "drain-a", "a"]
    assert [(each.block_id, each.target) for each in run.executions.values()][:2] == [
        ("010-roll-1", "b"),
        ("010-roll-2", "b"),
    ]
    assert (verdict_of(run), run.record.steps) == (("succeeded", []), {"010-roll": "done"})
    session.end()
    assert (entries(run.record)[0]["format"], History(session.root).verify("latest").state) == (2, "intact")
    assert "execute bash via bash on a" in log_of(session)


def test_a_later_host_that_passes_does_not_hide_one_that_failed(session, book, tmp_path):
    break_on(tmp_path, "web4")
    run = session.open(
        book(
            FAILS_ON,
            attributes="on: web, max_failures: 1",
            names="web[1-6]",
            after=f"## Next\n{fence('touch next')}",
        )
    )
    result = run.walk()
    assert (result.outcome, result.exit_status, outcomes(result)) == ("failed", 1, ["failed", "done"])
    assert verdict_of(run).reasons[0] == "block 010-roll-1 on web4: exit 1"
    session.end()
    as_the_gem_reads_it = json.loads((run.record.dir / "run.json").read_text())
    assert as_the_gem_reads_it["executions"][3]["block_id"] == "010-roll-1@web4"
    assert RunRecord.load(run.record.dir).summary()["unresolved"] == 1
    assert [entry["target"] for entry in entries(run.record) if "target" in entry][3] == "web4"


def test_no_target_starts_after_too_many_failures_and_those_under_way_finish(session, book, tmp_path):
    break_on(tmp_path, "web3")
    waits_for_it = "[ $TARGET != web4 ] || until [ -e ../../began ]; do sleep 0.01; done"
    fails = f"{FAILS_ON} || {{ touch ../../began; exit 7; }}"
    run = session.open(book(waits_for_it, fails, LOG, attributes="on: web, batch: 2", names="web[1-6]"))
    assert run.walk().exit_status == 7
    assert sorted(ran(tmp_path)) == ["web1", "web2", "web4"]
    assert run.state.grids("010-roll")[0].recap() == [
        ("failed", "web3 (010-roll-2: exit 7)"),
        ("not started", "web5,web6"),
        ("ok", "web[1-2,4]"),
        ("partway", "web3 got through 010-roll-1, and not 010-roll-2, 010-roll-3"),
    ]


@pytest.mark.parametrize(
    ("batch", "fanout", "widest"),
    [("2", 64, 2), ("50%", 64, 3), ("1%", 64, 1), ("all", 64, 6), ("all", 4, 4)],
)
def test_how_many_are_under_way_at_once(root, book, batch, fanout, widest):
    running, most = set(), []

    def count(event):
        if event["event"] in ("block_started", "block_ended"):
            running.symmetric_difference_update([event["target"]])
            most.append(len(running))

    with Session(engineer="on-call", why="a test", runs_root=root, fanout=fanout) as session:
        # Or a quick target could end before the last of its batch has started.
        code = f"{LOG}; until [ $(wc -l < ../../ran) -ge {widest} ]; do sleep 0.01; done"
        assert (
            session.open(book(code, attributes=f"on: web, batch: {batch}", names="web[1-6]"))
            .walk(on_event=count)
            .ok
        )
    assert max(most) == widest


def test_unreachable_lost_and_exit_255_are_three_results(session, book, tmp_path):
    (tmp_path / "down-web1").touch()
    code = f"case $TARGET in web2) {WAITS};; web3) exit 255;; esac"
    run = session.open(book(fence(code, "bash run retry=2 delay=0"), attributes="on: web, max_failures: 3"))
    walking = in_background(walk := start(run))
    until((tmp_path / "began-web2").exists)
    os.kill(run.latest("010-roll-1", "web2").pid, signal.SIGKILL)  # The client, which this run started.
    walking.join()
    results = [(each.target, each.result) for each in run.executions.values()]
    assert results == [
        *[("web1", "unreachable")] * 2,
        ("web2", "lost"),
        *[("web3", "failed")] * 2,
        ("web4", "ok"),
    ]
    assert "no route to web1" in run.latest("010-roll-1", "web1").outcome
    assert (walk.result.outcome, verdict_of(run).state, run.record.summary()["unresolved"]) == (
        "failed",
        "failed",
        3,
    )
    assert "connection to web2 was lost" in run.walk().detail
    session.finish(run)
    assert "connection to web2 was lost" in session.resume(run.runbook).undecided["010-roll"]


def test_a_retry_takes_a_failed_target_on_from_its_failed_block(session, book, tmp_path):
    break_on(tmp_path, "web2")
    walk = start(run := session.open(book(LOG, FAILS_ON, names="web[1-3]")))
    assert until_needed(walk).names == ["web2"]
    mend(tmp_path)
    reply(walk, "failure", "retry")
    assert (until_needed(walk).ok, ran(tmp_path), verdict_of(run).state) == (True, ["web3"], "succeeded")


def test_a_skipped_target_lets_the_rest_go_on_and_its_failure_stays(session, book, tmp_path):
    break_on(tmp_path, "web1")
    walk = start(run := session.open(book(FAILS_ON, LOG, names="web[1-2]")))
    reply(walk, "failure", "skip_targets", "being replaced")
    assert (until_needed(walk).ok, ran(tmp_path), run.record.steps) == (True, ["web2"], {"010-roll": "done"})
    assert verdict_of(run) == (
        "failed",
        ["block 010-roll-1 on web1: exit 1", "step 010-roll was skipped on web1"],
    )


def test_the_limit_cannot_be_changed_during_a_roll(session, book, tmp_path):
    run = session.open(book(WAITS, LOG, names="web[1-2]"))
    thread = in_background(walk := start(run))
    until((tmp_path / "began-web1").exists)
    with pytest.raises(RunError, match="steps are being run"):
        run.limit_to(["web2"])
    (tmp_path / "go").touch()
    thread.join()
    assert (walk.result.ok, ran(tmp_path)) == (True, ["web1", "web2"])


def test_only_the_chosen_targets_are_tried_again(session, book, tmp_path):
    break_on(tmp_path, "web1", "web2")
    run = session.open(book(f"{FAILS_ON} && {LOG}", attributes="on: web, batch: all"))
    run.walk()
    for name, outcome in (("web2", "partial"), ("web1", "done")):
        mend(tmp_path)
        assert outcomes(until_needed(start(run, Selection(["roll"], targets=[name])))) == [outcome]
        assert ran(tmp_path) == [name]


def test_a_resume_takes_only_the_targets_that_have_not_succeeded(session, book, tmp_path):
    break_on(tmp_path, "web3")
    first = session.open(book(LOG, FAILS_ON))
    first.walk()
    session.finish(first)
    mend(tmp_path)
    run = session.resume(first.runbook)
    assert (run.walk().ok, ran(tmp_path), verdict_of(run).state) == (True, ["web3", "web4"], "succeeded")
    mend(tmp_path)
    assert (run.walk(steps=["roll"]).ok, len(ran(tmp_path))) == (True, 4)


def test_after_a_kill_the_decision_names_the_targets(session, book, tmp_path):
    run = session.open(book(WAITS, attributes="on: web, batch: 2"))
    in_background(start(run))
    until(lambda: (tmp_path / "began-web1").exists() and (tmp_path / "began-web2").exists())
    with Session(engineer="relief", why="go on", runs_root=killed(session, tmp_path / "after")) as later:
        assert (
            "was running on web1,web2 when the process died"
            in later.resume(run.runbook).undecided["010-roll"]
        )


def test_a_limit_is_on_record_and_holds_until_it_is_lifted(session, book, tmp_path):
    first = session.open(book(LOG, after=f"## Rollback\n<!-- on: web -->\n{fence(LOG)}"))
    with pytest.raises(RunError, match="web9, which is not among the targets"):
        first.walk(limit=["web9"])
    assert (outcomes(first.walk(limit=["web[1-2]"])), ran(tmp_path)) == (["partial"], ["web1", "web2"])
    assert verdict_of(first).state == "incomplete"
    assert "the run was limited to web1,web2" in first.verdict.reasons
    session.finish(first)
    mend(tmp_path)
    run = session.resume(first.runbook)
    assert (run.targets("rollback-1"), states(run)["web3"]) == (["web1", "web2"], "left out")
    assert (run.walk(limit=["all"]).ok, ran(tmp_path), run.verdict) == (
        True,
        ["web3", "web4"],
        ("succeeded", []),
    )


@pytest.mark.parametrize(("choice", "taken"), [("recorded", ["web2"]), ("current", ["web2", "web3"])])
def test_a_resume_asks_if_the_list_has_changed(session, book, tmp_path, choice, taken):
    break_on(tmp_path, "web2")
    first = session.open(book(f"{FAILS_ON} && {LOG}", names="web[1-2]"))
    first.walk()
    session.finish(first)
    mend(tmp_path)
    run = session.resume(book(f"{FAILS_ON} && {LOG}", names="web[1-3]"))
    assert "not those of the earlier run: new: web3" in run.walk().detail
    with pytest.raises(RunError, match="new: web3"):
        run.execute("010-roll-1", target="web2")
    reply(walk := start(run), "targets_changed", choice)
    assert (until_needed(walk).ok, ran(tmp_path)) == (True, taken)


def test_names_come_from_a_capture_and_are_shown_before_anything_runs_there(session, tmp_path):
    body = f"## Find\n{fence('echo a, b', 'bash run capture=HOSTS')}## Roll\n<!-- on: web -->\n{fence(LOG)}"
    walk = start(session.open(runbook_from(tmp_path, body, fleet(tmp_path, "$HOSTS"))))
    assert (until_needed(walk).names, ran(tmp_path)) == (["a", "b"], [])
    reply(walk, "targets", "start")
    assert (until_needed(walk).ok, ran(tmp_path)) == (True, ["a", "b"])


@pytest.mark.parametrize(
    ("printed", "problem"),
    [
        ("", "the set web is empty"),
        ("-oProxyCommand=x", "cannot be the name"),
        ("../../x", "cannot be the name"),
    ],
)
def test_a_list_that_cannot_be_used_fails_the_step(session, tmp_path, printed, problem):
    find = fence(f"echo '{printed}'", "bash run capture=HOSTS")
    run = session.open(
        runbook_from(
            tmp_path, f"## Find\n{find}## Roll\n<!-- on: web -->\n{fence(LOG)}", fleet(tmp_path, "$HOSTS")
        )
    )
    result = run.walk()
    assert (outcomes(result), len(run.executions)) == (["done", "failed"], 1)
    assert problem in result.detail


def test_a_capture_belongs_to_its_target_and_outlives_the_step_only_if_there_was_one(session, book, tmp_path):
    blocks = fence("echo id-$TARGET", "bash run capture=ID"), 'echo "$ID" >> ../../ran'
    after = f"## Next\n{fence('echo $ID >> ran')}"
    run = session.open(book(*blocks, attributes="on: web, batch: all", names="a b", after=after))
    with pytest.raises(RunError, match="needs ID, which block 010-roll-1 captures on several targets"):
        run.walk()
    assert (run.walk(steps=["roll"]).ok, sorted(ran(tmp_path))) == (True, ["id-a", "id-b"])
    with pytest.raises(RunError, match="ID was captured on several targets"):
        run.execute("020-next-1")
    session.finish(run)
    mend(tmp_path)
    assert (session.open(book(*blocks, names="a", after=after)).walk().ok, ran(tmp_path)) == (
        True,
        ["id-a"] * 2,
    )


def test_only_what_a_target_needs_is_sent(session, book, tmp_path, monkeypatch):
    monkeypatch.setenv("OURS", "stays here")
    secrets = "".join(f", {{name: {name}, secret: true}}" for name in ("NAMED", "LISTED", "OTHER"))
    runbook = book(
        ": NAMED; env",
        names="a",
        more=", send: [LISTED]",
        front=f"inputs: [{{name: PLAIN}}, {{name: URL}}{secrets}]",
    )
    values = {
        "NAMED": "hush-named",
        "LISTED": "hush-listed",
        "OTHER": "hush-other",
        "PLAIN": "p",
        "URL": "x/hush-other",
    }
    printed = session.open(runbook, values).execute("010-roll-1").wait().output()
    sent = dict(line.split("=", 1) for line in printed.splitlines())
    assert {"OURS", "OTHER", "URL", "RUNSHEETS_RUN_DIR"}.isdisjoint(sent)
    assert [sent[name] for name in ("NAMED", "LISTED", "PLAIN", "TARGET", "RUNSHEETS_BLOCK")] == [
        "[redacted NAMED]",
        "[redacted LISTED]",
        "p",
        "a",
        "010-roll-1",
    ]
    assert b"hush-" not in stored(session.root)


def test_a_preview_lists_only_the_values_that_the_target_gets(session, book):
    front = "inputs: [{name: A, default: a}, {name: KEPT, secret: true}, {name: SENT, secret: true}]"
    blocks = "env | cut -d= -f1", fence("true", "bash run on=local")
    runbook = book(*blocks, names="web1", front=front, more=", send: [SENT]")
    run = session.open(runbook, {"KEPT": "hush-hush-1", "SENT": "hush-hush-2"})
    there, here = (set(run.preview(block).others) for block in runbook.steps[0].blocks)
    assert run.walk().ok
    assert there == here & set(run.latest("010-roll-1", "web1").output().split()) == {"A", "SENT"}
    assert "KEPT" in here


def test_a_secret_captured_on_each_target_is_in_no_file(session, book, tmp_path):
    blocks = (
        fence("echo hush-$TARGET-$((6 * 7))", "bash run capture-secret=K"),
        'test "${K%-*}" = "hush-$TARGET" && echo $K',
    )
    assert session.open(book(*blocks, attributes="on: web, batch: all")).walk().ok
    assert b"-42" not in stored(session.root / "job")


@pytest.mark.parametrize("way_out", ["retry", "skip"])
def test_a_destructive_step_leaves_out_a_target_whose_failure_was_only_tolerated(
    session, book, tmp_path, way_out
):
    break_on(tmp_path, "b")
    later = "".join(
        f"## {title}\n<!-- on: web -->\n" + fence(f"echo {title}-$TARGET >> ../../ran", info)
        for title, info in [("Look", "bash run"), ("Drop", "bash destructive")]
    )
    run = session.open(book(FAILS_ON, attributes="on: web, max_failures: 1", names="a b c", after=later))
    confirm = [f"030-drop-1@{run.runbook.blocks['030-drop-1'].digest}"]
    result = run.walk(confirm=confirm)
    assert ran(tmp_path) == ["Look-a", "Look-b", "Look-c", "Drop-a", "Drop-c"]
    assert outcomes(result) == ["failed", "done", "failed"]
    assert result.steps[2].detail.startswith("030-drop on b: left out")
    assert "step 030-drop, not started: b" in verdict_of(run).reasons
    mend(tmp_path)
    if way_out == "retry":
        assert run.walk(steps=["010-roll"]).ok
    else:
        run.skip_targets("010-roll", ["b"], "it has no data")
    assert (run.walk(steps=["030-drop"], confirm=confirm).ok, ran(tmp_path)[-1:]) == (True, ["Drop-b"])


def test_one_confirmation_covers_the_list_and_no_more(session, book, tmp_path):
    break_on(tmp_path, "web2")
    run = session.open(
        book(
            fence("echo x", "bash run capture=X"),
            fence(f"{FAILS_ON} && {LOG}", "bash destructive"),
            names="web[1-3]",
        )
    )
    question = until_needed(walk := start(run))
    assert (question.kind, question.names, len(run.executions)) == ("confirm", ["web1", "web2", "web3"], 0)
    with pytest.raises(ConfirmationRequired):
        run.confirm_for("010-roll-2", ["web1"], question.challenge, preconfirmed=None, by=None)
    reply(walk, "confirm", "confirm", "CODE")
    assert (until_needed(walk).kind, ran(tmp_path)) == ("failure", ["web1"])
    run.execute("010-roll-1", target="web3").wait()
    with pytest.raises(ConfirmationRequired):
        run.execute("010-roll-2", target="web3")
    reply(walk, "failure", "retry")
    assert until_needed(walk).names == ["web2", "web3"]


def test_stop_ends_every_target_under_way_and_says_where_they_were_left(session, book, tmp_path):
    run = session.open(book("true", f"echo $$ > ../../pid-$TARGET; {WAITS}", attributes="on: web, batch: 2"))
    walking = in_background(walk := start(run))
    until(lambda: (tmp_path / "began-web1").exists() and (tmp_path / "began-web2").exists())
    with pytest.raises(RunError, match="targets are under way"):
        run.change_inputs({})
    walk.stop()
    walking.join()
    assert not any(alive(int(path.read_text())) for path in tmp_path.glob("pid-*"))
    assert (walk.result.outcome, list(states(run).values())) == (
        "stopped",
        ["stopped"] * 2 + ["not started"] * 2,
    )
    assert (
        "step 010-roll, partway: web1,web2 got through 010-roll-1, and not 010-roll-2"
        in verdict_of(run).reasons
    )


@pytest.mark.parametrize("event", ["pause", "edit"])
def test_a_target_under_way_is_seen_through_a_pause_or_an_edit(session, book, tmp_path, event):
    run = session.open(book(WAITS, LOG))
    in_background(walk := start(run))
    until((tmp_path / "began-web1").exists)
    if event == "pause":
        walk.pause()
    else:
        book(WAITS, "echo edited >> ../../ran")
        run.refresh()
    (tmp_path / "go").touch()
    until(lambda: walk.question or walk.result)
    assert ran(tmp_path) == ["web1"]
    assert (walk.question.kind if event == "pause" else walk.result.detail) in (
        "paused",
        "the runbook was edited",
    )


def test_timeout_expect_cwd_and_background_work_on_a_target(session, book, tmp_path):
    blocks = fence("sleep 99", "bash background"), "pwd", fence("/usr", "text expect"), "sleep 99"
    run = session.open(book(*blocks, attributes="on: web, timeout: 1, cwd: /usr", names="a"))
    assert run.walk().exit_status == 124
    assert [(each.state, each.matched) for each in run.executions.values()] == [
        ("running", None),
        ("finished", True),
        ("timed_out", None),
    ]


def test_a_terminal_block_is_confirmed_for_one_target_at_a_time(session, book, tmp_path):
    walk = start(
        run := session.open(
            book(LOG, fence("look", "bash terminal"), attributes="on: web, batch: all", names="a b")
        )
    )
    for names in (["a"], ["a", "b"]):
        assert (until_needed(walk).names, ran(tmp_path)) == (names[-1:], names)
        reply(walk, "by_hand", "yes")
    assert (until_needed(walk).ok, list(run.record.acks)) == (True, ["010-roll-2@a", "010-roll-2@b"])


@pytest.mark.parametrize(
    ("code", "passes"),
    [("echo $PLACE", False), ("greet", False), ("PLACE=there; echo $PLACE", True), ("true", True)],
)
def test_carried_state_does_not_reach_a_target(session, tmp_path, code, passes):
    body = f"## Set\n{fence('PLACE=here; greet() { :; }')}## Roll\n<!-- on: web -->\n{fence(code)}"
    result = session.open(runbook_from(tmp_path, body, f"carry: true\n{fleet(tmp_path)}")).walk()
    assert (result.ok, "carried state does not reach a target" in result.detail) == (passes, not passes)


def test_each_repeats_a_step_here_for_any_item(session, tmp_path):
    body = f"## Roll\n<!-- each: PLACE in $PLACES -->\n{fence('echo $PLACE=$TARGET >> ran')}"
    run = session.open(runbook_from(tmp_path, body, "inputs: [{name: PLACES}]"), {"PLACES": "eu, ../../x"})
    assert (run.walk().ok, ran(tmp_path)) == (True, ["eu=eu", "../../x=../../x"])
    assert all(
        each.out_path.parent.name == "blocks" and each.out_path.exists() for each in run.executions.values()
    )


def test_a_block_with_a_set_of_its_own_runs_once_on_that(session, tmp_path):
    front = fleet(tmp_path, "a b") + "\n  db: {names: [d], command: [./hop, $TARGET]}"
    body = f"## Roll\n<!-- on: web -->\n{fence(LOG, 'bash run on=db')}{fence(LOG)}"
    assert (session.open(runbook_from(tmp_path, body, front)).walk().ok, ran(tmp_path)) == (
        True,
        ["d", "a", "b"],
    )


def test_one_block_is_run_on_one_target_by_name(session, book):
    run = session.open(book("echo $TARGET"))
    assert run.execute("010-roll-1", target="web2").wait().output() == "web2\n"
    for name, problem in ((None, "has 4 targets; name one"), ("db", "has no target db")):
        with pytest.raises(RunError, match=problem):
            run.execute("010-roll-1", target=name)
    run.mark_step("010-roll")
    assert verdict_of(run).reasons == [
        "block 010-roll-1: not run on web[1,3-4], though its step is marked done"
    ]


def test_targets_that_an_edit_adds_need_a_new_run(root, book, tmp_path):
    with Session(engineer="on-call", why="a test", runs_root=root, commands=False) as session:
        run = session.open(runbook_from(tmp_path, f"## Roll\n{fence('true')}"))
        book("true")
        run.refresh()
        assert "this run began before its runbook had targets" in run.walk().detail
    assert entries(run.record)[0]["format"] == 1


GATE = f"## Gate\n{fence('test -e go')}"
WITH_DB = "\n  db: {names: [d], command: [./hop, $TARGET]}"


def resumed(session, run, runbook=None, **inputs):
    session.finish(run)
    mend(run.runbook.dir)
    (run.runbook.dir / "go").touch()
    return session.resume(runbook or run.runbook, inputs, record=run.record)


def test_an_input_that_only_a_set_names_counts_for_other_steps(session, tmp_path):
    body = (
        f"## Backup\n{fence(': a script reads it')}{GATE}## Drop\n<!-- each: S in $STAGE -->\n{fence(': $S')}"
    )
    (first := session.open(runbook_from(tmp_path, body, "inputs: [{name: STAGE, default: staging}]"))).walk()
    assert list(resumed(session, first, STAGE="production").undecided) == ["010-backup"]


def test_a_longer_list_keeps_the_results_of_the_shorter(session, book, tmp_path):
    first = session.open(book(LOG, names="$HOSTS", front="inputs: [{name: HOSTS, default: a}]", after=GATE))
    first.walk()
    assert (resumed(session, first, HOSTS="a,b").walk(start="roll").ok, ran(tmp_path)) == (True, ["b"])


@pytest.mark.parametrize("allowed", [0, 1])
def test_a_block_of_another_set_does_not_split_a_targets_progress(session, tmp_path, allowed):
    blocks = (
        fence(f"{FAILS_ON} && {LOG}")
        + fence(LOG, "bash run on=db")
        + fence('echo "$TARGET-back" >> ../../ran')
    )
    body = f"## Roll\n<!-- on: web, batch: all, max_failures: {allowed} -->\n{blocks}"
    break_on(tmp_path, "b")
    (first := session.open(runbook_from(tmp_path, body, fleet(tmp_path, "a b") + WITH_DB))).walk()
    assert ran(tmp_path) == (["a", "d", "a-back"] if allowed else ["a"])
    assert resumed(session, first).walk().ok
    assert sorted(ran(tmp_path)) == (["b", "b-back"] if allowed else ["a", "a-back", "b", "b-back", "d"])


def test_a_target_that_was_worked_on_again_goes_through_the_later_steps_again(session, book, tmp_path):
    check = f"## Check\n<!-- on: web -->\n{fence(f'{LOG}; {FAILS_ON}')}"
    break_on(tmp_path, "b")
    (first := session.open(book("true", names="a b", after=check))).walk()
    assert (resumed(session, first).walk(start="roll").ok, ran(tmp_path)) == (True, ["a", "b"])


def test_a_new_target_does_not_get_a_later_step_without_the_earlier_one(session, book, tmp_path):
    wipe = f"{GATE}## Wipe\n<!-- on: web -->\n{fence(LOG)}"
    (first := session.open(book("true", names="a", after=wipe))).walk()
    result = resumed(session, first, book("true", names="a b", after=wipe)).walk(targets="current")
    assert ("its targets have changed, and it was not done on b" in result.detail, ran(tmp_path)) == (
        True,
        [],
    )


def test_a_step_that_followed_a_limited_one_needs_a_decision_when_the_limit_is_lifted(
    session, book, tmp_path
):
    (first := session.open(book(LOG, names="a b", after=f"## Tidy\n{fence('true')}"))).walk(limit=["a"])
    result = resumed(session, first).walk(limit=["all"])
    assert (
        "020-tidy needs a decision, as it was done when the run was limited to a" in result.detail,
        ran(tmp_path),
    ) == (True, ["b"])


def test_a_rollback_must_reach_every_target_that_was_worked_on(session, book, tmp_path):
    run = session.open(book("true", after=f"## Rollback\n<!-- on: web -->\n{fence(': undo')}"))
    run.walk(limit=["web1"])
    run.walk(limit=["web2"])
    run.walk(steps=["rollback"])
    assert (run.verdict.state, "block rollback-1: not run on web1" in run.verdict.reasons) == (
        "incomplete",
        True,
    )
    assert (run.walk(steps=["rollback"], limit=["web1"]).ok, verdict_of(run).state) == (True, "rolled_back")


def test_a_lost_target_needs_a_decision_however_many_runs_pass_it_over(session, book, tmp_path):
    first = session.open(book(WAITS, names="a b"))
    execution = first.execute("010-roll-1", target="a")
    until((tmp_path / "began-a").exists)
    os.kill(execution.pid, signal.SIGKILL)  # The client, which this run started.
    execution.wait()
    (second := resumed(session, first)).walk(start="roll", limit=["b"])
    assert "connection to a was lost" in resumed(session, second).undecided["010-roll"]
