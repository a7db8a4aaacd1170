import json

from tests.support import EXAMPLES, GEM, runsheets, write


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
    done = runsheets("--check", "--strict", EXAMPLES)
    assert (done.returncode, done.stderr) == (0, "")
    assert len(done.stdout.splitlines()) == len(list(EXAMPLES.glob("[a-z]*")))


def test_with_no_runbook_it_is_the_bundled_example(tmp_path):
    assert runsheets("--check", cwd=tmp_path).stdout.startswith("Hello, runsheets: ")
