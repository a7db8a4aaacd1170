import subprocess

import pytest
from hypothesis import given, strategies as st

from runsheets.runbook.adopt.blocks import Fence
from tests.runbook.adopt.helpers import adopt, adopt_all, adopt_fences


@pytest.mark.parametrize(
    "info", ["bash", "sh", "shell", "console", "ShellSession", 'bash title="x"', "{ .bash }"]
)
def test_a_shell_fence_is_offered_to_bash(info):
    block = adopt("$ uptime", info=info)
    assert (block.kind, block.command, block.code, block.fence) == (
        "run",
        ("bash",),
        "uptime\n",
        "$ uptime\n",
    )


@pytest.mark.parametrize(
    ("code", "options"),
    [
        ("uptime", {"info": "text"}),
        ("print(1)", {"info": 'python {"name":"x"}'}),
        ("uptime", {"info": "sh { ignore=true }"}),
        ("# To be written\n\n# later", {}),
        ("", {}),
        ("$", {}),
        ("ls -l\ntotal 0", {"prose": "Example output:\n\n"}),
        ("done", {"prose": "1. Run it.\n\n   **Output**\n"}),
        ("Queue is empty", {"prose": "You should see:"}),
        ("NAME    READY\nweb-1   1/1", {}),
        ("cluster:\n  health: OK", {}),
        ('{\n  "ok": true\n}', {}),
    ],
)
def test_what_is_only_shown(code, options):
    block = adopt(code, **options)
    assert (block.kind, block.adoption, block.code, block.executable) == ("display", None, code + "\n", False)


@pytest.mark.parametrize("prose", ["Check the output of:", "This prints the queue:", "Save the output:"])
def test_a_mention_of_output_does_not_hide_a_command(prose):
    assert adopt("queuectl list --all", prose=prose).kind == "run"


@pytest.mark.parametrize(
    ("fence", "script"),
    [
        ("$ ls\na.txt\nit's b.txt\n$ pwd\n/srv", "ls\npwd"),
        ("# List\n$ ls\n\n# Where\n$ pwd\n\n", "# List\nls\n\n# Where\npwd"),
        ("$ ls \\\n  -l\ntotal 0", "ls \\\n  -l"),
        ("$ ls \\  \n  -l\ntotal 0", "ls \\\n  -l"),
        ("$ ls \\\n> -l\ntotal 0", "ls \\\n-l"),
        ("$ ls \\\n  > list", "ls \\\n  > list"),
        ("$ ls \\\n$ pwd", "ls\npwd"),
        ("$ ls |\n  wc -l &&\n  pwd\n3", "ls |\n  wc -l &&\n  pwd"),
        ("$ cat <<EOF\n$ 5\n> quote\nEOF\n$ 5x", "cat <<EOF\n$ 5\n> quote\nEOF\n5x"),
        ("$ cat <<EOF\n> quote\nEOF\n> quote", "cat <<EOF\n> quote\nEOF"),
        ("$ cat <<EOF\n> a\n>\n> EOF\na", "cat <<EOF\na\n\nEOF"),
        ("$ echo 'a\nb'\na\nb", "echo 'a\nb'"),
        ("$ for n in 1 2; do\n  echo done\ndone\ndone", "for n in 1 2; do\n  echo done\ndone"),
        ("$ if true; then\n$   ls\n$ fi", "if true; then\nls\nfi"),
        ("$ f()\n{\n  ls\n}\nout", "f()\n{\n  ls\n}"),
        ("$ function f {\n  ls\n}\nout", "function f {\n  ls\n}"),
        ("$ x=$(case a in a) ls;; esac\n)\nout", "x=$(case a in a) ls;; esac\n)"),
        ("$ echo $((1 << 2)) # it's 4\n4", "echo $((1 << 2)) # it's 4"),
        ("  $ cat <<E\n  a\n  E\n  a", "cat <<E\na\nE"),
        ("Here's how:\n$ ls", "ls"),
        ("export A=1\n$ ls", "export A=1\nls"),
        ("(venv) $ pip list", "pip list"),
        ("% ls", "ls"),
        (
            "kubectl get pods\nNAME    READY\ndocker  1/1\n\nkubectl get nodes",
            "kubectl get pods\nkubectl get nodes",
        ),
    ],
)
def test_prompts_and_output_are_dropped(fence, script):
    block = adopt(fence)
    assert (block.kind, block.code) == ("run", script + "\n")


@pytest.mark.parametrize(
    "script",
    [
        "$CMD x",
        "$(which ls) -l\n\n${CMD} y",
        "cat <<'EOF'\n$ ls\nroot@db# ls\nkey: value\nEOF",
        "echo 'a\n$ b'",
        "ls> list",
        "A=1 # note\nls",
        '[ "$A" = b ] && ls',
        "# find the pod\nkubectl get pods",
        "# rm old files\ncleanup --all",
        "docker inspect -f '{{ .State }}' web",
    ],
)
def test_a_plain_script_is_left_as_it_is(script):
    block = adopt(script)
    assert (block.kind, block.code, block.placeholders) == ("run", script + "\n", ())


@pytest.mark.parametrize(
    "prompt",
    [
        "user@host$",
        "user@host:~/app$",
        "[root@db-1 ~]#",
        "sh-5.1#",
        "postgres-container#",
        "node(1/2)#",
        "psql=#",
        "app=>",
        "mysql>",
        "127.0.0.1:6379>",
        "/ #",
    ],
)
def test_another_prompt_makes_a_terminal_block(prompt):
    for block in (
        adopt(f"{prompt} status\nfine"),
        adopt("status", prose=f"1. (`{prompt}`) Look.\n\n   Now:"),
    ):
        assert (block.kind, block.code, block.command) == ("terminal", "status\n", ("bash",))
        assert f"`{prompt}`" in block.adoption.elsewhere


@pytest.mark.parametrize(
    "prose", ["In `C#`:", "Match `error$`:", "At `$`:", "(`db#`) Old.\n\n### Next\n\nNow:"]
)
def test_prose_that_shows_no_other_prompt(prose):
    assert adopt("ls", prose=prose).kind == "run"


@pytest.mark.parametrize(
    ("prose", "kind"),
    [("", "terminal"), ("   And then:", "terminal"), ("2. Next:", "run"), ("Later:", "run")],
)
def test_a_prompt_in_prose_holds_for_its_list_item(prose, kind):
    fences = [
        Fence("s-1", "s", "sh", "ls\n", 3, "1. (`db-1#`) Look."),
        Fence("s-2", "s", "sh", "df\n", 9, prose),
    ]
    assert adopt_fences(fences, shell=None, cwd=None, interpreters={})[1].kind == kind


def test_a_reason_quotes_the_command():
    assert adopt("ssh ${HOST}").adoption.elsewhere == "`ssh ${HOST}` opens a shell elsewhere"


def test_a_root_prompt_is_never_run_unasked():
    block = adopt("# df -h\nFilesystem  Size\n/dev/a  1G")
    assert (block.kind, block.code) == ("terminal", "df -h\n")


@pytest.mark.parametrize(
    "opener",
    [
        "ssh db-1",
        "ssh -i key -p 22 -A <user>@<db host>",
        "ssh db-1 -l root",
        "ssh -t db-1 'sudo -i'",
        "kubectl exec -it web -- sh",
        "kubectl -n <name space> exec web -c app -it -- /bin/bash -l",
        "kubectl exec -it $(kubectl get pod -o name) bash",
        "kubectl exec -it db -- su postgres",
        "kubectl debug node/a -it --image=busybox",
        "docker exec -it web bash",
        "docker compose exec web sh",
        "docker run --rm -it debian",
        "oc debug node/a",
        "oc rsh -n app web",
        "su",
        "su - postgres",
        "sudo su -",
        "sudo -i",
        "sudo -iu postgres",
        "sudo -u postgres bash",
        "cd /; chroot /host",
        "gcloud compute ssh web --zone a",
    ],
)
def test_blocks_are_elsewhere_from_a_shell_until_its_exit(opener):
    blocks = adopt_all("ls", opener, "ls", "false || exit 1\nif true; then exit; fi", "ls\nexit", "ls")
    assert [block.kind for block in blocks] == ["run", *["terminal"] * 4, "run"]
    assert "opens a shell" in blocks[1].adoption.elsewhere
    assert "(line 2)" in blocks[2].adoption.elsewhere


@pytest.mark.parametrize(
    "command",
    [
        "ssh db-1 uptime",
        "ssh db-1 <<EOF\nuptime\nEOF",
        "ssh -fN -L 1:a:2 db-1",
        "ssh-keygen -l",
        "echo ssh db-1",
        "kubectl exec -it web -- ls",
        "kubectl exec web -- sh -c 'ls'",
        "kubectl logs debug",
        "docker exec web ls",
        "docker run -d nginx",
        "oc debug node/a -- chroot /host ls",
        "su -c ls postgres",
        "sudo -i ls",
        "sudo ls -i",
        "psql -c 'select 1'",
        "psql app < dump.sql",
        "redis-cli -h cache ping",
    ],
)
def test_one_command_elsewhere_runs_from_here(command):
    assert [block.kind for block in adopt_all(command, "ls")] == ["run", "run"]


def test_each_nested_shell_needs_its_exit():
    kinds = [block.kind for block in adopt_all("ssh db-1\nsudo -i", "exit", "ls", "exit", "ls")]
    assert kinds == [*["terminal"] * 4, "run"]


def test_a_database_prompt_is_for_its_own_block_only():
    assert [block.kind for block in adopt_all("psql -h <db host> app", "ls")] == ["terminal", "run"]


@pytest.mark.parametrize(
    "command",
    [
        "rm -r old",
        "sudo /bin/rm -fr <path>",
        "kubectl -n app delete pod web",
        "psql -c 'DROP TABLE a'",
        "psql <<EOF\ndelete from a;\nEOF",
        "echo 'drop table a' | psql",
        "mkfs.ext4 /dev/x",
        "dd if=a of=/dev/x",
        "find . -delete",
        "ls | xargs rm",
        "ssh db-1 'cd /; rm -rf a'",
        "echo $(rm -r a)",
        "git push origin main -f",
        "sudo reboot",
    ],
)
def test_what_looks_destructive(command):
    assert adopt(command).kind == "destructive"


@pytest.mark.parametrize(
    "command",
    [
        "ls # rm -r",
        "echo 'never rm -r'",
        "grep DROP rules",
        "iptables -A INPUT -j DROP",
        "docker run --rm debian ls",
        "kubectl get pod delete-me",
        "last reboot",
        "cat > notes <<EOF\nrm -r a\nEOF",
    ],
)
def test_what_does_not(command):
    assert adopt(command).kind == "run"


def test_danger_is_named_on_a_terminal_block_too():
    block = adopt("root@db# ls; rm -rf /data")
    assert (block.kind, block.destructive, block.adoption.danger) == ("terminal", True, "rm -rf /data")


def test_a_template_tag_never_runs():
    block = adopt("ls <%= dir %>")
    assert "<% %>" in block.disabled
    assert not block.executable


def test_a_fence_that_came_disabled_stays_so():
    fence = Fence("s-1", "s", "bash", "ls\n", 1, "", "it is never closed")
    assert adopt_fences([fence], shell=None, cwd=None, interpreters={})[0].disabled == "it is never closed"


@pytest.mark.parametrize(
    "info",
    [
        'sh {"name":"a b","cwd":"..","interactive":"true","excludeFromRunAll":true}',
        'sh { name="a b" cwd=.. interactive=true excludeFromRunAll=true }',
        "sh{name='a b', cwd=.., interactive=true, excludeFromRunAll=true}",
    ],
)
def test_runme_attributes(info):
    block = adopt("ls", info=info, cwd="app")
    assert (block.lang, block.cwd, block.interactive) == ("sh", "app/..", True)
    assert (block.adoption.name, block.adoption.in_run_all) == ("a b", False)


def test_a_runme_block_stops_at_its_first_failure():
    block = adopt("false | true\necho reached", info='sh {"id":"1"}')
    assert block.code.startswith("set -e -o pipefail\n")
    result = subprocess.run([*block.command, "-c", block.code], capture_output=True)
    assert (result.returncode, result.stdout) == (1, b"")


def test_runme_chooses_the_interpreter():
    assert adopt("ls", shell="sh").code == "set -e\nls\n"
    block = adopt("print('<a>')", info='sh {"interpreter":"python3 -u"}', shell="sh")
    assert (block.command, block.code) == (("python3", "-u"), "print('<a>')\n")


def test_a_background_block_keeps_its_danger():
    block = adopt("rm -r a", info="sh {background=true}")
    assert (block.kind, block.destructive) == ("background", True)


def test_the_braces_of_other_tools_are_not_runme():
    assert adopt("ls", info="sh {linenos=true}").code == "ls\n"


@pytest.mark.parametrize("attributes", ['{"cwd":"a",}', '{"cwd":"\\u0000"}', '{"interpreter":"\'"}'])
def test_attributes_that_cannot_be_read_stop_the_block(attributes):
    assert adopt("ls", info=f"sh {attributes}").disabled


PIECES = [
    *"'\"`\\\n\n  <>(){}[]|&;#=$",
    *["$ ", "> ", "a@b# ", "<a>", "<b c>", "$(", "$((", "${", "$'", "<<", "<<'E'", "\nE\n", "<<<", "x", "-c"],
    *[
        "if ",
        "fi",
        "case ",
        "esac",
        "[[ ",
        "function ",
        "ssh ",
        "sudo ",
        "sh ",
        "kubectl exec ",
        "rm ",
        "exit",
    ],
]
shell_like = st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.text()


@given(st.lists(shell_like, min_size=1, max_size=3), shell_like, shell_like)
def test_any_fence_gives_a_block(codes, info, prose):
    for code, block in zip(codes, adopt_all(*codes, info=f"sh {info}", prose=prose), strict=True):
        assert block.fence == code + "\n"
        assert all(placeholder.variable.isidentifier() for placeholder in block.placeholders)
        assert all(placeholder.variable in block.code for placeholder in block.placeholders)


@pytest.mark.parametrize("piece", ["$(", '"$(', "${a:-", "sudo ", "a | ", "<a> ", "$ '\n", "<<E "])
def test_depth_and_length_are_no_obstacle(piece):
    assert adopt("ls " + piece * 10_000).adoption
