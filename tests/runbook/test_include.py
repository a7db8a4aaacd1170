"""Included steps: their place, their names, their files and what they inherit."""

import re
import shutil

import pytest

from runsheets import Runbook, limits
from runsheets.errors import RunbookError
from runsheets.runbook import Library, Reloader, search_runbooks
from runsheets.runbook.markdown import block_of, new_parser
from runsheets.runbook.model import Share
from tests.runbook.helpers import load_files, runnable, section
from tests.support import PROJECT, runsheets, write

BLOCK = "```bash run\ntrue\n```\n"
GO = section("Go", flags="")
WEB = "targets: {web: {ssh: 'w[1-4]'}}"


def including(attributes="", path="b.md"):
    return section("Drain", f"include: {path}{', ' * bool(attributes)}{attributes}")


def slugs(steps):
    return [step.slug for step in steps]


def test_the_steps_take_the_including_steps_place(tmp_path):
    runbook = load_files(
        tmp_path,
        ops__a=GO + including(path="../common/b.md") + BLOCK + including(path="../common/b.md") + GO,
        common__b=(
            "interpreters: {bash: bash -e}",
            BLOCK
            + section("Verify", flags="")
            + section("Stop it!", "timeout: 5, cwd: bin", "")
            + "## Rollback\n",
        ),
    )
    inner = ["preamble", "stop-it", "verify"]
    assert slugs(runbook.steps) == [
        *("010-go", "020-drain"),
        *(f"{outer}--{name}" for outer in ("020-drain", "030-drain") for name in inner),
        "040-go",
    ]
    assert [step.position for step in runbook.steps] == list(range(1, 10))
    assert list(runbook.blocks) == [f"{slug}-1" for slug in slugs(runbook.steps)]
    own, preamble, stop, verify = runbook.steps_named("020-drain")
    assert (stop.title, stop.timeout, stop.blocks[0].command) == ("Drain: Stop it!", 5, ("bash", "-e"))
    directories = [runbook.own_directory(step.blocks[0]) for step in (own, preamble, stop)]
    assert directories == [None, tmp_path / "common", tmp_path / "common/bin"]
    assert (verify.kind, runbook.verify, runbook.rollback, runbook.warnings) == ("verify", None, None, ())
    assert runbook.unincluded_rollbacks == tuple((runbook.path, line, "../common/b.md") for line in (10, 15))


def test_naming_steps(tmp_path):
    runbook = load_files(
        tmp_path, a=including() + section("One", "include: c.md"), b=GO + GO + including(path="c.md"), c=GO
    )
    assert slugs(runbook.steps_named("drain")) == [
        f"010-drain--{name}" for name in ("go", "go-2", "drain--go")
    ]
    assert slugs(runbook.steps_named("drain--drain")) == ["010-drain--drain--go"]
    assert runbook.choose_step("one") is runbook.steps[-1] is runbook.steps_named("one--go")[0]
    with pytest.raises(RunbookError, match="includes several steps; choose one of 010-drain--go,"):
        runbook.choose_step("drain")
    with pytest.raises(RunbookError, match='no step "go"'):
        runbook.steps_named("go")


def test_prose_goes_at_the_top_of_the_first_step(tmp_path):
    shown = "```text\nshown\n```\n"
    files = {"a": f"{including()}Outer words.\n{shown}", "b": f"Inner words.\n{shown}{GO}{GO}"}
    runbook = load_files(tmp_path, **files)
    first, second = runbook.steps
    assert [(part.path.name, part.title) for part in first.parts] == [
        ("a.md", "Drain"),
        ("b.md", "B"),
        ("b.md", "Go"),
    ]
    assert ({part.slug for part in first.parts}, first.kind, second.parts) == ({first.slug}, "automated", ())
    tokens = [(part, token) for part in first.parts for token in new_parser().parse(part.body)]
    assert tuple(block_of(part, token) for part, token in tokens if token.type == "fence") == first.blocks
    assert [block.id for block in first.blocks] == [f"010-drain--go-{number}" for number in (1, 2, 3)]
    assert search_runbooks([runbook], '"inner words"')[0].snippets[0].step is first
    edited = load_files(tmp_path, **files | {"b": files["b"].replace("Inner", "Other")})
    assert (edited.steps[0].digest == first.digest, edited.version == runbook.version) == (False, False)


def test_directories_with_crlf_and_a_byte_order_mark(tmp_path):
    files = {
        "job/runbook.md": "---\ntitle: Job\ninputs: [{name: P}]\n---\n",
        "job/steps/010-drain.md": "---\ninclude: ../../common/\nwith:\n  HOST: ${P}:1\n---\n",
        "common/runbook.md": "---\ntitle: S\ninputs: [{name: HOST}]\n---\n",
        "common/steps/1 é%#?.md": BLOCK,
        f"common/steps/2-{'long' * 50}.md": BLOCK,
    }
    for name, text in files.items():
        write(tmp_path / name, "").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    runbook = Runbook.load(tmp_path / "job")
    assert [bool(re.fullmatch(r"[a-z0-9-]{1,120}", slug)) for slug in slugs(runbook.steps)] == [True, True]
    assert (runbook.steps[0].home, len(runbook.sources), runbook.warnings) == (tmp_path / "common", 5, ())
    write(tmp_path / "common/steps/3-new.md", BLOCK)
    assert runbook.stamps.changed()


def test_what_is_inherited(tmp_path):
    attributes = "on: web, batch: 2, max_failures: 1, when: A, ask: A, always: true, destructive: true"
    runbook = load_files(
        tmp_path,
        a=(f"{WEB}\ninputs: [{{name: A}}]", including(attributes)),
        b=("inputs: [{name: B, default: x}]", "## By hand\n" + section("Go", "on: web, when: B", "on=local")),
    )
    for step in runbook.steps:
        assert (step.on.text, step.batch, step.max_failures) == ("web", Share(2), Share(1))
        assert (step.always, step.destructive, step.only_asks) == (True, True, False)
    assert [(step.condition, step.ask) for step in runbook.steps] == [
        ("A", ("A",)),
        ("(A) and (B (where B: x))", ()),
    ]
    assert [step.declared_destructive for step in runbook.steps] == [True, True]
    assert (runbook.steps[1].blocks[0].local, runbook.warnings) == (True, ())


def test_a_destructive_block_is_not_a_declaration_and_is_not_inherited(tmp_path):
    runbook = load_files(tmp_path, a=including() + BLOCK.replace("run", "destructive"), b=GO)
    assert [(step.destructive, step.declared_destructive) for step in runbook.steps] == [(1, 0), (0, 0)]


def test_the_question_is_a_step_if_the_first_included_step_has_a_condition(tmp_path):
    inputs = "inputs: [{name: A}]"
    runbook = load_files(tmp_path, a=(inputs, including("ask: A")), b=(inputs, section("Go", "when: A", "")))
    found = [(step.slug, step.ask, step.only_asks, step.condition) for step in runbook.steps_named("drain")]
    assert found == [("010-drain", ("A",), True, ""), ("010-drain--go", (), False, "A")]


@pytest.mark.parametrize(
    "attributes",
    ["aproval: true", "when: NOTHING", "on: wbe, with: {A: $TARGET}", "each: R in, with: {A: $R}", "x: y"],
)
def test_the_steps_of_a_disabled_step_are_disabled(tmp_path, attributes):
    runbook = load_files(
        tmp_path,
        a=including(attributes) + section("Rollback", "include: b.md"),
        b=("inputs: [{name: A, default: x}]", including(path="c.md") + GO + section("Rollback", flags="")),
        c=GO,
    )
    assert (runnable(runbook), len(runbook.steps), len(runbook.blocks)) == ({}, 2, 3)
    assert [sum("never runs" in text for text in step.warnings) for step in runbook.steps] == [1, 1]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (section("Go", "include: [b.md, b.md]"), "includes one runbook"),
        (section("Go", "include: "), "needs a runbook's path"),
        (GO + section("Verify", "include: b.md"), "only a numbered step or the rollback"),
        *(
            (including(text), "only to the section's own blocks")
            for text in ("backup: a", "timeout: 5", "kind: verify")
        ),
    ],
)
def test_an_include_that_cannot_work_as_written_warns(tmp_path, body, problem):
    (warning,) = load_files(tmp_path, a=body, b=GO).warnings
    assert problem in warning


def test_warnings_and_front_matter_of_the_included_file(tmp_path):
    front = "blast_radius: All traffic\nprerequisites: [VPN, A key]\n"
    front += "inputs: [{name: A, default: x, pattern: '('}]"
    runbook = load_files(
        tmp_path, a=("prerequisites: VPN", including() * 2), b=(front, section("Go", "x: y", "nope"))
    )
    assert (runbook.blast_radius, runbook.prerequisites) == ("B: All traffic", ("VPN", "A key"))
    assert [("b.md: " in text, "nope" in text) for text in runbook.warnings] == [(1, 0), (1, 1), (1, 1)]
    assert "b.md: unknown key 'x'" in runbook.ignored[0]


@pytest.mark.parametrize(
    ("outer", "inner", "problem"),
    [
        ("on: web", section("Go", "on: ssh:db"), "010-go: it runs on 'ssh:db', and the step that includes"),
        ("on: web", section("Go", "on: local"), "010-go: it runs on 'local'"),
        ("on: web", ("targets: {web: {ssh: other}}", section("Go", "on: web")), "010-go: it runs on 'web "),
        ("on: web, batch: 2", section("Go", "batch: 3"), "010-go: its batch is not"),
        ("", ("carry: true", GO), "it has carry: true"),
        ("", ("environments: {prod: {}}", GO), "it has environments that are not those of a.md"),
        ("", "Only words.\n", "it has no steps"),
        ("", ("inputs: a", GO), "b.md: inputs must be a list"),
        ("", including(path="a.md"), None),
    ],
)
def test_errors_name_the_chain(tmp_path, outer, inner, problem):
    expected = f"a.md -> b.md: {problem}" if problem else "a.md -> b.md -> a.md: the includes form a cycle"
    with pytest.raises(RunbookError, match=f"^{re.escape(expected)}"):
        load_files(tmp_path, a=(WEB, including(outer)), b=inner)


def test_a_cycle_through_a_link(tmp_path):
    (tmp_path / "again").symlink_to(".")
    with pytest.raises(RunbookError, match=r"a\.md -> again/a\.md: the includes form a cycle"):
        load_files(tmp_path, a=including(path="again/a.md"))


def test_a_missing_file_is_watched_for(tmp_path):
    reloader = Reloader(load_files(tmp_path, a=GO))
    with pytest.raises(RunbookError, match=r"a\.md -> b\.md -> c\.md: there is no such .*b\.md:6\)"):
        load_files(tmp_path, a=including(), b=including(path="c.md"))
    assert (reloader.refresh(), bool(reloader.error), reloader.refresh()) == (True, True, False)
    write(tmp_path / "c.md", "No title.\n")
    assert (reloader.refresh(), "c.md is not a runbook" in Library.load(tmp_path).find("a").error) == (
        True,
        True,
    )
    load_files(tmp_path, c=GO)
    assert (reloader.refresh(), reloader.error, len(reloader.runbook.blocks)) == (True, None, 1)


def nested(directory, depth, width=1, heading="Drain"):
    files = {f"f{at}": section(heading, f"include: f{at + 1}.md") * width for at in range(depth)}
    return load_files(directory, **files, **{f"f{depth}": GO})


def test_limits(tmp_path):
    assert len(nested(tmp_path, limits.INCLUDE_DEPTH).steps) == 1
    with pytest.raises(RunbookError, match="over the limit of 16 levels"):
        nested(tmp_path, limits.INCLUDE_DEPTH + 1)
    with pytest.raises(RunbookError, match="over the limit of 10,000 steps"):
        nested(tmp_path, limits.INCLUDE_DEPTH, 10)


def test_depth_counts_a_file_that_was_first_read_higher_up(tmp_path):
    nested(tmp_path, limits.INCLUDE_DEPTH)
    with pytest.raises(RunbookError, match=r"f16\.md: includes are over the limit"):
        load_files(tmp_path, a=including(path="f8.md") + including(path="f0.md"))


def test_the_records_copies(tmp_path):
    secret = ("inputs: [{name: PW, secret: true, default: hunter2}]", GO)
    outside = load_files(tmp_path, b=GO).path
    body = "".join(including(path=path) for path in ("../b.md", "sub/b.md", outside))
    runbook = load_files(tmp_path / "one", ops__a=body, b=secret, ops__sub__b=GO)
    assert (len(runbook.sources), "sub/b.md" in runbook.sources) == (4, True)
    assert [name for name in runbook.sources if ".." in name or name.startswith("/")] == []
    assert b"hunter2" not in b"".join(runbook.sources.values())
    shutil.copytree(tmp_path / "one", tmp_path / "deep/two")
    assert Runbook.load(tmp_path / "deep/two/ops/a.md").version == runbook.version


def test_whose_set_an_included_step_runs_on(tmp_path):
    front = (
        "inputs: [{name: P}, {name: H}]\ntargets: {web: {ssh: outer}, db: {ssh: $H}}\n"
        "environments: {plain: , prod: {targets: {web: {ssh: prod}}}}"
    )
    sets = ("web", "db", "ssh:$H", '"ssh:${H}x"')
    runbook = load_files(
        tmp_path,
        a=(front, section("Go", "on: web") + including("with: {H: $P}") + including("with: {H: two}")),
        b=(
            "inputs: [{name: H}]\ntargets: {web: {ssh: $H}}",
            "".join(section("Go", f"on: {on}") for on in sets),
        ),
    )
    assert [(step.on.text, *step.on.names) for step in runbook.in_environment("plain").steps] == [
        ("web", "outer"),
        *(("web (020-drain)", "$P"), ("db", "$H"), ("ssh:$P", "$P"), ("ssh:${P}x", "${P}x")),
        *(("web (030-drain)", "two"), ("db", "$H"), ("ssh:two", "two"), ("ssh:twox", "twox")),
    ]
    steps = runbook.in_environment("prod").steps
    assert {(steps[at].on.text, *steps[at].on.names) for at in (0, 1, 5)} == {("web", "prod")}


def test_the_same_shared_file_of_environments(tmp_path):
    write(tmp_path / "envs.yml", "prod: {targets: {web: {ssh: p}}}\ntest: {targets: {web: {ssh: t}}}")
    runbook = load_files(
        tmp_path,
        ops__a=("environments: ../envs.yml", including("on: web", "../b.md")),
        b=("environments: envs.yml\ntargets: {web: {ssh: unused}}", section("Go", "on: web")),
    )
    assert (runbook.warnings, runbook.in_environment("test").steps[0].on.names) == ((), ("t",))


def test_paths_in_an_included_set_still_resolve(tmp_path):
    front = (
        "targets: {one: {inventory: hosts.yml}, two: {names: a, command: bin/go -F ./c --x=../d /e $TARGET}}"
    )
    body = section("Go", "on: one") + section("Go", "on: two")
    one, two = (
        step.on for step in load_files(tmp_path, a=including(path="s/b.md"), s__b=(front, body)).steps
    )
    assert (one.text, one.inventory) == ("one", f"{tmp_path}/s/hosts.yml")
    assert two.command == (
        f"{tmp_path}/s/bin/go",
        "-F",
        f"{tmp_path}/s/c",
        f"--x={tmp_path}/d",
        "/e",
        "$TARGET",
    )


def test_the_manuals_example_runs(tmp_path):
    tokens = new_parser().parse((PROJECT / "docs/shared-steps.md").read_text())
    shared, outer = (token.content for token in tokens if token.type == "fence")
    write(tmp_path / "common/drain.md", shared)
    runbook = Runbook.load(write(tmp_path / "db/patch.md", outer))
    assert slugs(runbook.steps) == ["010-drain--stop-traffic", "010-drain--count-connections", "020-patch"]
    done = runsheets("run", runbook.path, "-e", "on-call", "-w", "a test")
    assert (done.returncode, "draining db1" in done.stdout, "patching db1" in done.stdout) == (0, True, True)
