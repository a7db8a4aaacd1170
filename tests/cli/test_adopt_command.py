"""`runsheets adopt`, which rewrites a plain file as a native runbook."""

import pytest

from runsheets import Runbook
from runsheets.errors import RunbookError
from runsheets.runbook import as_native
from tests.support import runsheets, write

PLAIN = """\
# Full disk

1. Look:

   ```console
   $ du -s <log dir>
   4 logs
   ```
2. > Clear it:
   > ~~~sh
   > rm -r <log dir>
   > ~~~

## Mail

SSH to the mail server:

```bash
mailq
```
"""
NATIVE = """\
---
title: Full disk
carry: true
inputs:
- name: LOG_DIR
  prompt: log dir
---

# Full disk

1. Look:

   ```bash run
   du -s "${LOG_DIR}"
   ```

   ```text
   4 logs
   ```
2. > Clear it:
   > ~~~bash destructive
   > rm -r "${LOG_DIR}"
   > ~~~

## Mail

SSH to the mail server:

```bash
mailq
```
<!-- Not flagged to run, because the text before it says "SSH to the mail server". -->
"""


@pytest.fixture
def convert(tmp_path):
    def convert(*codes, before="## Go\n"):
        text = before + "".join(code if "```" in code else f"\n```bash\n{code}\n```\n" for code in codes)
        native = as_native(write(tmp_path / "plain.md", text))
        (tmp_path / "native.md").write_bytes(native.data)
        return Runbook.load(tmp_path / "native.md"), native.data.decode()

    return convert


def labels(runbook):
    return [block.label for block in runbook.blocks.values()]


def test_it_prints_the_runbook_and_changes_nothing(tmp_path):
    path = write(tmp_path / "disk.md", PLAIN)
    done = runsheets("adopt", path)
    assert (done.returncode, done.stdout) == (0, NATIVE)
    assert (path.read_text(), [*tmp_path.glob("*disk*")]) == (PLAIN, [path])


def test_write_keeps_the_old_file_the_link_and_the_mode(tmp_path):
    path, earlier = write(tmp_path / "disk.md", PLAIN), write(tmp_path / "disk.md.orig", "mine")
    path.chmod(0o640)
    (link := tmp_path / "link.md").symlink_to(path)
    assert "disk.md.orig.2" in runsheets("adopt", link, "--write").stdout
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, NATIVE, 0o640)
    assert (earlier.read_text(), (tmp_path / "disk.md.orig.2").read_text()) == ("mine", PLAIN)
    again = runsheets("adopt", path, "--write")
    assert (again.returncode, "already has a flagged block" in again.stderr) == (1, True)


def test_the_result_runs(job):
    write(job.path, '# Job\n```sh\n$ NAME=<path>\n```\n```sh\n$ touch "$NAME"\n```\n')
    assert runsheets("adopt", job.path, "--write").returncode == 0
    assert (job.run("--input", "THE_PATH=a b").returncode, job.made("a b")) == (0, True)


def test_alone_it_still_names_a_directory(tmp_path):
    write(tmp_path / "adopt/a.md", NATIVE)
    done = runsheets("adopt", "--check", cwd=tmp_path)
    assert (done.returncode, "1 steps" in done.stdout) == (0, True)


def test_the_encoding_and_line_ends_stay(tmp_path):
    def encoded(text):
        return text.replace("Look", "Voilà").replace("\n", "\r\n").encode("utf-16")

    (tmp_path / "disk.md").write_bytes(encoded(PLAIN))
    assert as_native(tmp_path / "disk.md").data == encoded(NATIVE)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.md", "---\ntitle: [\n---\n", "front matter"),
        ("a.md", "---\ntitle: A\n", "no closing ---"),
        ("sessions.md", PLAIN, "rename it"),
        ("a.md", "## Verify\n## Verify\n```sh\nls\n```\n", "a second verify section"),
    ],
)
def test_what_cannot_become_a_runbook(tmp_path, name, text, cause):
    with pytest.raises(RunbookError, match=cause):
        as_native(write(tmp_path / name, text))


@pytest.mark.parametrize("name", ["missing.md", "."])
def test_what_is_no_file(tmp_path, name):
    done = runsheets("adopt", tmp_path / name)
    assert (done.returncode, done.stdout, str(tmp_path) in done.stderr) == (1, "", True)


def test_front_matter_is_added_to(convert):
    runbook, text = convert("ls", before="---\ntitle: Mine # Keep\ncarry: false\n---\n")
    assert text.startswith("---\ntitle: Mine # Keep\ncarry: false\n---\n## Steps\n")
    assert (labels(runbook), runbook.warnings) == (["bash run"], ())


def test_inputs_keep_what_placeholders_promised(convert):
    runbook, _ = convert('ssh db-1 ls <user>; echo $((<n>)) <password> "$AREA"')
    user, number = runbook.inputs[1:3]
    assert [(each.name, each.secret) for each in runbook.inputs] == [
        ("AREA", False),
        ("THE_USER", False),
        ("N", False),
        ("PASSWORD", True),
    ]
    assert [bool(user.problem(value)) for value in ("me", "a;b", "-o")] == [False, True, True]
    assert [bool(number.problem(value)) for value in ("1", "a")] == [False, True]


@pytest.mark.parametrize(
    ("opener", "flag", "target"),
    [
        ("ssh me@db-1", "on=db-1", "ssh: me@db-1"),
        ("ssh <db host>", "on=db-host", "ssh: $DB_HOST"),
        ("ssh -p 2222 db-1", "on=db-1", "- $TARGET"),
        ("kubectl exec -it -n shop web -c app -- sh", "on=web", "kubectl: -n shop"),
        ("docker exec -it web sh", "on=web", "docker: web"),
    ],
)
@pytest.mark.parametrize("leave", ["exit", "logout"])
def test_the_blocks_in_a_shell_get_its_target(convert, opener, flag, target, leave):
    runbook, text = convert(opener, "df", leave, "ls")
    assert (labels(runbook), runbook.warnings) == (["bash", f"bash run {flag}", "bash", "bash run"], ())
    assert target in text


@pytest.mark.parametrize(
    "codes", [("ssh db-1", "cd /srv", "ls"), ("ssh db-1\nsudo -i", "ls"), ("ssh jump-1", "ssh db-1", "ls")]
)
def test_blocks_that_need_one_shell_are_for_the_terminal(convert, codes):
    assert labels(convert(*codes)[0]) == ["bash terminal"] * len(codes)


def test_a_stripped_prompt_of_another_machine_is_kept_as_a_comment(convert):
    (block,) = convert("root@db-1# df")[0].blocks.values()
    assert (block.kind, block.code) == ("terminal", "# At the prompt root@db-1#\ndf\n")


@pytest.mark.parametrize(
    "code",
    [
        "kubectl logs TARGET_POD",
        "ls <%= dir %>",
        "\n```\nuptime\n```\n",
        "\n- Look:\n\n      uptime\n\n```text\n```\n",
        '\n=== "Linux"\n\n    ```bash\n    uptime\n    ```\n',
        "\n```sh {cwd=..}\nls\n```\n",
        "\nLog in with `ssh 'a-->'`:\n```sh\nls\n```\n",
    ],
)
def test_what_may_be_misread_gets_only_a_comment(convert, tmp_path, code):
    runbook, text = convert(code)
    lines = text.partition("---\n\n")[2].splitlines()
    (comment,) = (line for line in lines if "<!-- Not flagged to run" in line)
    assert [line for line in lines if line != comment] == (tmp_path / "plain.md").read_text().splitlines()
    assert (comment.count("-->"), runbook.steps[0].actions) == (1, [])


@pytest.mark.parametrize(
    "info",
    ['sh {"name":"look","tag":"disk"}', 'bash title="on: web" linenums="1"', "{ .sh .wide }", "sh retry=3"],
)
def test_a_fence_s_attributes_are_kept_in_a_comment(convert, info):
    runbook, text = convert(f"\n- Look:\n  ```{info}\n  $ ls\n  a.txt\n  ```\n")
    assert f"  ```\n  <!-- Before it was flagged, this fence said {info} -->\n" in text
    assert (labels(runbook), runbook.warnings) == (["bash run", "text"], ())


@pytest.mark.parametrize(("info", "comments"), [("{ .sh }", 0), ("console", 0), ('sh title="a --> b"', 1)])
def test_that_comment_is_only_for_attributes_and_ends_once(convert, info, comments):
    assert convert(f"\n```{info}\nls\n```\n")[1].count("-->") == comments


def test_a_block_in_a_later_step_gets_no_target(convert):
    runbook, _ = convert("ssh db-1", "df", "\n## Next\n```bash\nls\n```\n")
    assert labels(runbook) == ["bash", "bash run on=db-1", "bash"]
