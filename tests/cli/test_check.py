import json
import shlex

import pytest
import yaml

from tests.hosts import need
from tests.support import EXAMPLES, GEM, PROJECT, runsheets, write

BROKEN = "---\ntitle: Job\n---\n## One\n```bash run\nfi\n```\n"


@pytest.fixture(autouse=True)
def not_on_github(monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)


def test_one_clean_runbook():
    done = runsheets("--check", GEM / "runbooks/clean/rotate-keys")
    assert (done.returncode, done.stdout, done.stderr) == (
        0,
        "Rotate the queue keys: 6 steps, 0 warnings\n",
        "",
    )


def test_warnings_keep_the_gems_words():
    done = runsheets("--check", GEM / "runbooks/warns/block-flags.md")
    warnings = json.loads((GEM / "parsed/warns/block-flags.json").read_text())["warnings"]
    assert done.stderr.splitlines() == [f"runsheets: warning: {warning}" for warning in warnings]
    assert done.returncode == 1


def test_a_broken_runbook_leaves_the_rest_of_its_library(tmp_path):
    write(tmp_path / "bad.md", "---\ntitle: [open\n---\n")
    write(tmp_path / "db/good.md", "---\ntitle: Good\n---\n## One\n<!-- kind: odd -->\n")
    done = runsheets("--check", tmp_path)
    assert (done.returncode, done.stdout) == (1, "Good [db/good]: 1 steps, 1 warnings\n")
    error, warning = done.stderr.splitlines()
    assert error.startswith("runsheets: error: bad: front matter is not valid YAML")
    assert "bad.md:2" in error
    assert warning.startswith("runsheets: warning: db/good: 010-one: kind 'odd'")


def test_only_strict_lints(tmp_path):
    path = write(tmp_path / "job.md", "---\ntitle: Job\n---\n## One\n```bash run\nfi\n```\n")
    assert runsheets("--check", path).returncode == 0
    strict = runsheets("--check", "--strict", path)
    assert strict.returncode == 1
    assert strict.stderr.startswith(f"runsheets: lint: {path}:6: shell syntax")


def test_adopt_reports_what_each_block_needs(tmp_path):
    write(tmp_path / "notes.md", "# Notes\n```sh\nls\n```\n```sh\nls <path>\n```\n```sh\nssh box\n```\n")
    done = runsheets("--check", "--adopt", tmp_path)
    assert done.stdout.endswith("Total in 1 file: 1 ready, 1 needs values, 1 needs your terminal\n")


def test_the_examples_pass_strict():
    need("shellcheck")
    done = runsheets("--check", "--strict", EXAMPLES)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout.splitlines()) == len(list(EXAMPLES.glob("[a-z]*"))) + 1  # postgres/ has two.


def test_with_no_runbook_it_is_the_bundled_example(tmp_path):
    assert runsheets("--check", cwd=tmp_path).stdout.startswith("Hello, runsheets: ")


def problems(*arguments, **options):
    done = runsheets("--check", "--json", *arguments, **options)
    document = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (int(bool(document["problems"])), "")
    assert document["ok"] == (done.returncode == 0)
    return document["problems"]


def test_json_places_errors_warnings_and_findings(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    write(tmp_path / "a (1).md", "---\ntitle: [open\n---\n")
    write(tmp_path / "b/runbook.md", "---\ntitle: B\ncarry: maybe\ngem: false\n---\n")
    write(tmp_path / "b/steps/010-x.md", "Text\n\n```bash run loudly\n:\n```\n")
    write(tmp_path / "c.md", BROKEN + "## Two\n<!-- kind: odd -->\n## Three\n<!-- role: odd -->\n")
    keys = "runbook", "file", "line", "severity", "rule"
    assert [tuple(each[key] for key in keys) for each in problems("--strict", tmp_path)] == [
        ("a (1)", f"{tmp_path}/a (1).md", 2, "error", "load"),
        ("b", f"{tmp_path}/b/runbook.md", None, "warning", "load"),
        ("b", f"{tmp_path}/b/steps/010-x.md", 3, "warning", "load"),
        ("c", f"{tmp_path}/c.md", 10, "warning", "load"),
        ("c", f"{tmp_path}/c.md", 9, "warning", "load"),
        ("c", f"{tmp_path}/c.md", 6, "lint", "shell-syntax"),
    ]


def test_a_warning_about_an_included_block_has_that_blocks_line(tmp_path):
    part = write(tmp_path / "part.md", "---\ntitle: Part\n---\n## In\nText\n\n```bash run loudly\n:\n```\n")
    job = write(tmp_path / "job.md", "---\ntitle: Job\n---\n## One\n<!-- include: part.md -->\n")
    assert [(each["file"], each["line"]) for each in problems(job)] == [(str(part), 7)]


@pytest.mark.parametrize("name", ["absent.md", "plain.md", "."])
def test_json_is_still_json_when_nothing_loads(tmp_path, name):
    write(tmp_path / "plain.md", "# Notes\n")
    assert [each["severity"] for each in problems(tmp_path / name)] == ["error"]


def test_json_lists_what_it_checked(tmp_path):
    path = write(tmp_path / "job.md", BROKEN)
    assert json.loads(runsheets("--check", "--json", "--adopt", path).stdout) == {
        "ok": True,
        "runbooks": [{"slug": "job", "title": "Job", "path": str(path), "steps": 1}],
        "problems": [],
    }


def test_a_rule_can_be_ignored(tmp_path):
    path = write(tmp_path / "job.md", BROKEN + "[a](gone.md) [b](#gone)\n")
    found = problems("--strict", "--ignore", "shell-syntax,dead-link", "--ignore", "gem", path)
    assert [each["rule"] for each in found] == ["dead-anchor"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--json", "--json goes with --check"),
        ("--changed a b", "--changed goes with --check"),
        ("--check --ignore gem", "--ignore goes with --check --strict"),
        ("--check --strict --ignore gems", "there is no rule gems"),
        ("--check a b", "Got unexpected extra argument (b)"),
    ],
)
def test_options_that_are_refused(arguments, said):
    done = runsheets(*arguments.split())
    assert (done.returncode, done.stdout, said in done.stderr) == (1, "", True)


def test_annotations_are_escaped_and_relative_to_the_workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    write(tmp_path / "ops/a,b:5%.md", "---\ntitle: '::add-mask::x ##[error]'\n---\n## One\n[a](5%25%0A::x)\n")
    done = runsheets("--check", "--strict", "a,b:5%.md", cwd=tmp_path / "ops")
    assert done.stdout.splitlines() == [
        ": :add-mask::x ## [error]: 1 steps, 0 warnings",
        "::error file=ops/a%2Cb%3A5%25.md,line=5,title=runsheets dead-link::"
        "the link to 5%25%0A::x leads to no file",
    ]
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


def test_a_shared_files_finding_is_reported_once(tmp_path):
    write(tmp_path / "shared.md", BROKEN)
    for name in "ab":
        write(tmp_path / f"{name}.md", "---\ntitle: A\ngem: false\n---\n## A\n<!-- include: shared.md -->\n")
    assert [each["file"] for each in problems("--strict", tmp_path)] == [f"{tmp_path}/shared.md"]


@pytest.fixture
def repository(tmp_path):
    block = "## One\n```bash run\n:\n```\n"
    for name, text in {
        "README.md": "# Notes\n",
        "site/page.md": "---\ntitle: A page\n---\n[a](../gone/)\n",
        "ops/old.md": BROKEN,
        "ops/db/runbook.md": "---\ntitle: Db\n---\nSee [this](../../guide.md).\n",
        "ops/db/steps/010-a.md": "```bash run\n:\n```\n",
        "ops/web.md": "---\ntitle: Web\nenvironments: envs.yml\n---\n## A\n<!-- include: drain.md -->\n",
        "ops/envs.yml": "staging: {protected: false}\n",
        "ops/drain.md": f"---\ntitle: Drain\n---\n{block}",
        ".github/release.md": f"---\ntitle: Release\n---\n{block}",
        "guide.md": "# Guide\n",
    }.items():
        write(tmp_path / name, text)
    return tmp_path


@pytest.mark.parametrize(
    ("files", "slugs"),
    [
        ("", []),
        ("README.md site/page.md deleted.md", []),
        ("ops/db/steps/010-a.md ops/db/runbook.md", ["ops/db"]),
        ("guide.md", ["ops/db"]),
        ("ops/drain.md", ["ops/drain", "ops/web"]),
        ("ops/envs.yml", ["ops/web"]),
        (".github/release.md", ["release"]),
    ],
)
def test_changed_files_lead_to_their_runbooks(repository, files, slugs):
    document = json.loads(runsheets("--check", "--json", "--changed", *files.split(), cwd=repository).stdout)
    assert ([each["slug"] for each in document["runbooks"]], document["problems"]) == (slugs, [])


def test_a_change_that_breaks_another_runbook(repository):
    write(repository / "ops/envs.yml", "[open\n")
    assert {each["runbook"] for each in problems("--changed", "ops/envs.yml", cwd=repository)} == {"ops/web"}


def test_a_repository_that_is_one_runbook(repository):
    write(repository / "ops/db/steps/010-a.md", "```bash run loudly\n:\n```\n")
    assert len(problems("--changed", "steps/010-a.md", cwd=repository / "ops/db")) == 1


def test_the_pre_commit_hook(repository):
    (hook,) = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
    program, *arguments = *shlex.split(hook["entry"]), *hook["args"]
    write(repository / "ops/new.md", BROKEN.replace("fi", "no-such-program"))
    assert program == "runsheets"
    assert runsheets(*arguments, "README.md", "ops/new.md", cwd=repository).returncode == 0
    assert "old.md:6: shell syntax" in runsheets(*arguments, "README.md", "ops/old.md", cwd=repository).stderr
