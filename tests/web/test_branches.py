"""Conditions, a step's questions, clean-up and `undoes`, over HTTP."""

from tests.web.books import BRANCH_INPUTS, BRANCHES, CLEAN_UP, words


def test_a_branch_waits_for_its_answer_and_then_runs_only_after_an_override(job):
    server = job(BRANCHES, BRANCH_INPUTS, opened=False)
    assert "inputs[CAUSE]" not in server.get("/").text
    assert "applies only when CAUSE == 'disk'" in words(server.get("/steps/020-disk"))
    server.open()
    assert "Waiting for CAUSE" in words(server.get("/steps/020-disk"))
    for bad in ({"CAUSE": "cpu"}, {"CAUSE": ""}, {}, {"OTHER": "disk"}):
        assert server.post("/run/answer", answers=bad).status_code == 422
    assert server.post("/run/answer", answers={"CAUSE": "memory"}).status_code == 204

    assert server.post("/steps/010-look/mark", status="done").headers["location"] == "/steps/030-memory"
    assert "2 of 3 steps marked, 1 of them not applicable" in words(server.get("/"))
    assert "not applicable Disk" in words(server.get("/run"))
    assert server.post("/blocks/020-disk-1/execute").status_code == 409
    assert server.post("/steps/020-disk/mark", status="done").status_code == 409

    assert server.post("/steps/020-disk/override", note=" ").status_code == 422
    assert server.post("/steps/030-memory/override", note="why").status_code == 422
    assert server.post("/steps/nowhere/override", note="why").status_code == 404
    assert server.post("/steps/020-disk/override", note="<b>both</b>").status_code == 204
    assert server.run("020-disk-1")["output"] == "freed\n"
    for path in ("/steps/020-disk", "/run"):
        assert "was overridden" in words(page := server.get(path))
        assert "<b>both</b>" in words(page)


def test_a_changed_answer_brings_a_branch_back(job):
    server = job(BRANCHES, BRANCH_INPUTS)
    server.post("/run/answer", answers={"CAUSE": "memory"})
    server.post("/steps/010-look/mark", status="done")
    server.post("/run/answer", answers={"CAUSE": "disk"})
    assert "This step applies" in words(server.get("/steps/020-disk"))
    assert server.get("/steps/020-disk").text.count('data-state="not applicable"') == 1


def test_a_walk_takes_an_override_of_a_condition_that_cannot_be_decided(job):
    body = "## Go\n<!-- when: USED|int > 90 -->\n```bash run\ntrue\n```\n"
    server = job(body, "inputs: [{name: USED, default: full}]")
    assert "The condition cannot be decided" in words(server.get("/steps/010-go"))
    walk = server.walk("rest")
    assert walk.answer("override").status_code == 422
    assert walk.answer("override", "it is full").status_code == 204
    walk.wait("rest: finished")
    assert server.record("job")["steps"] == {"010-go": "done"}


def test_a_check_that_does_not_apply_is_not_counted_as_one_to_run(job):
    check = "## {0}\n<!-- kind: verify, when: MODE == '{0}' -->\n```bash run\ntrue\n```\n"
    server = job(check.format("a") + check.format("b"), "inputs: [{name: MODE, default: a}]")
    server.walk("checks").wait("all: finished")
    text = words(server.get("/verify"))
    assert "1 passed 1 not applicable" in text
    assert "1 to run" not in text


def test_giving_up_cleans_up_and_the_rollback_undoes_only_what_started(job):
    server = job(CLEAN_UP)
    walk = server.walk("rest")
    walk.wait("Give up and clean up")
    walk.answer("quit")
    assert "Clean-up:" in walk.wait("rest: failed")
    assert "clean-up has not been run" not in words(server.get("/"))

    assert words(server.get("/steps/rollback")).count("Nothing to undo: step 030-later had not started") == 1
    assert server.post("/blocks/rollback-2/execute").status_code == 409
    assert server.post("/run/undo-all").status_code == 422
    assert server.post("/run/undo-all", note="it ran by hand").status_code == 204
    assert server.run("rollback-2")["success"]
    assert "it ran by hand" in words(server.get("/run"))


def test_a_walk_that_rolled_back_and_cleaned_up_says_how_both_went(job):
    server = job(CLEAN_UP)
    walk = server.walk("rest")
    walk.answer("rollback")
    walk.wait("before you start it")
    walk.answer("start")
    walk.wait("rest: failed")
    text = words(server.get("/"))
    assert "done Rollback done Clean-up: Unlock" in text
    assert "at Unlock" not in text


def test_a_target_that_was_not_reached_is_not_said_to_be_outside_the_limit(job):
    each = '<!-- each: "ITEM in a, b" -->'
    body = f"## Go\n{each}\n```bash run\nfalse\n```\n## Rollback\n{each}\n```bash run undoes=go\ntrue\n```\n"
    server = job(body)
    server.run("010-go-1", target="a")
    server.walk("step", "rollback").wait("step: finished")
    text = words(server.get("/steps/rollback"))
    assert "left out nothing to undo" in text
    assert "outside the limit" not in text


def test_a_cleanup_that_is_due_is_pointed_out_on_the_session_and_after_a_resume(job):
    server = job(CLEAN_UP)
    walk = server.walk("rest")
    walk.wait("Give up and clean up")
    walk.post("stop")
    walk.wait("Run it now")
    walk.answer("no")
    walk.wait("rest: stopped")
    assert "Its clean-up has not been run: Unlock" in words(server.get("/session"))
    server.post(f"{server.post('/run/finish').headers['location']}/rollback")
    assert "The clean-up has not been run" in words(server.get("/steps/rollback"))
