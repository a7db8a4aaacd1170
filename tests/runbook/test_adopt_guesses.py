"""Plain markdown as teams write it: what the prose and the shape of a command suggest."""

import os
import subprocess

import pytest

from runsheets.runbook import Item, Library, Runbook, SeenTarget, block_of, lint_runbook, new_parser
from tests.support import write

UUID = "12345678-90ab-cdef-1234-567890abcdef"


def fence(code, language="bash"):
    return f"```{language}\n{code}\n```"


@pytest.fixture
def load(tmp_path):
    return lambda *parts: Runbook.load(write(tmp_path / "notes.md", "\n\n".join(parts) + "\n"), adopt=True)


@pytest.fixture
def last(load):
    return lambda *parts: [*load(*parts).blocks.values()][-1]


def kinds(runbook):
    return [block.kind for block in runbook.blocks.values()]


def output_of(block, tmp_path, values, **environment):
    environment |= {each.variable: values.get(each.name, each.text) for each in block.placeholders}
    environment |= {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    done = subprocess.run(["bash", "-c", block.code], env=environment, cwd=tmp_path, capture_output=True)
    return done.stdout.decode()


@pytest.mark.parametrize(
    "prose",
    [
        "SSH to the mail server and run:",
        "Log in with `ssh db-1`, then:",
        "Inside that container",
        "Inside the web container, list the queue:",
        "1. Log into the affected node.\n2. Look at the queue:",
        "On `mail-2`, run:",
        "On each of the worker nodes:",
        "Run this in every cache pod.",
        "Open a shell on the **primary** and run:",
        "Start a bash shell in the builder image:",
        "## On the mail server",
        "### From the bastion\n\nLook at the queue:",
    ],
)
def test_prose_that_sends_the_operator_elsewhere(last, prose):
    block = last(prose, fence("mailq"))
    assert (block.kind, block.adoption.surely_elsewhere) == ("terminal", False)
    assert [each.text for each in block.adoption.reasons] == [block.adoption.elsewhere]


@pytest.mark.parametrize(
    ("prose", "code"),
    [
        ("Log in to the cluster, and run:", "mailq"),
        ("Log in to Grafana. Then:", "mailq"),
        ("Log in to the dashboard. Then:", "mailq"),
        ("Log in to the registry:", "sudo docker login"),
        ("Connect to the server named in the ticket:", "psql -h db-1 -c 'select 1'"),
        ("Do not SSH to the server. Run:", "mailq"),
        ("In the pod spec, find the image:", "mailq"),
        ("On your machine, run:", "df -h"),
        ("On `main`, run:", "git pull"),
        ("Count the pods on the node:", "kubectl get pods"),
        ("Check the health page on the server:", "curl -s localhost/health"),
        ("SSH to the mail server and look:", "ssh mail-1 mailq"),
        ("Exec into the pod and list them:", "kubectl exec shop-0 -- ls"),
        ("On the primary, run:", "psql -h db-1 -c 'select 1'"),
    ],
)
def test_prose_that_does_not(load, prose, code):
    assert kinds(load(prose, fence(code), "Then:", fence("date")))[0] == "run"


@pytest.mark.parametrize(
    "prose",
    [
        "Check the disk on the mail server:",
        "Check the disk on the node named in the ticket:",
        "- Connect to the server listed above.\n- Check its disk:",
        "Log in to the relay that is slow, and check its disk:",
    ],
)
def test_a_mention_of_a_machine_counts_for_a_command_that_works_on_one(load, prose):
    runbook = load(prose, fence("df -h"))
    assert (kinds(runbook), kinds(runbook.without_review())) == (["terminal"], ["run"])


@pytest.mark.parametrize(
    ("program", "between", "code", "kind"),
    [
        ("shopctl", "Then:", "shopctl sync", "terminal"),
        ("shopctl", "Then:", "git status", "run"),
        ("shopctl", "On your laptop:", "shopctl sync", "run"),
        ("curl", "Then:", "curl localhost", "run"),
    ],
)
def test_a_program_stays_at_the_prompt_that_it_just_had(load, program, between, code, kind):
    runbook = load(fence(f"deploy@web-1$ {program} status"), between, fence(code))
    assert (kinds(runbook)[1], kinds(runbook.without_review())[1]) == (kind, "run")


@pytest.mark.parametrize(
    ("login", "prose", "code", "kind"),
    [
        ("ssh web-1", "Graph this:", "rate(orders_total[5m]) * 60", "display"),
        ("ssh web-1", "In the database:", "select count(*) from orders;", "terminal"),
        ("ssh web-1", "Open the console and run:", "Order.find(41)", "terminal"),
        ("ssh web-1\nshop console", "Then:", "Order.find(41)", "terminal"),
    ],
)
def test_text_after_a_login_is_only_shown(load, login, prose, code, kind):
    runbook = load(fence(login), prose, fence(code))
    assert (kinds(runbook)[1], kinds(runbook.without_review())[1]) == (kind, "terminal")


def test_a_login_in_prose_holds_for_its_section_and_then_only_for_work_on_a_machine(load):
    parts = ["## One", "SSH to the box.", fence("mailq"), "Then:", fence("mailq"), "## Two"]
    assert kinds(load(*parts, fence("git log"), fence("df"))) == ["terminal", "terminal", "run", "terminal"]


@pytest.mark.parametrize(
    "before",
    [
        [fence("ssh mailbox-7", "")],
        [fence("deploy@web-1$ ls"), "Still there:"],
        [fence("kc exec -it shop-0 -- bash")],
        [fence("kubectl exec -it shop-0 -- sh -c 'psql $DSN'")],
        [fence("ssh db-1"), fence("redis-cli\nexit")],
    ],
)
def test_a_block_stays_where_the_one_before_it_went(load, before):
    assert set(kinds(load(*before, fence("uptime")))) == {"terminal"}


@pytest.mark.parametrize(
    ("between", "code"),
    [
        ("## Back on your laptop", "git status"),
        ("Log out, and then:", "git status"),
        ("In another terminal:", "git status"),
        ("Then:", "me@laptop$ git status"),
        ("Then:", "kubectl get pods"),
    ],
)
def test_the_way_back(last, between, code):
    block = last(fence("kubectl exec -it shop-0 -- sh"), between, fence(code))
    assert (block.kind, block.adoption.target) == ("run", None)
    assert [each.about for each in block.adoption.reasons] == ["place"]


@pytest.mark.parametrize(
    ("code", "kind"),
    [("sudo shop console", "terminal"), ("shop-psql", "terminal"), ("bundle exec rake -t", "run")],
)
def test_a_console_is_a_guess(load, code, kind):
    runbook = load(fence(code))
    assert (kinds(runbook), kinds(runbook.without_review())) == ([kind], ["run"])


def test_a_cluster_tool_may_be_meant_for_the_host_that_was_entered(last):
    assert last("## One", fence("ssh jump-1"), "## Two", fence("kubectl get pods")).kind == "terminal"


@pytest.mark.parametrize(
    "prompt",
    ["(remote)$", "[web-1]$", "[prod] deploy@web-1:~$", "/app #", "-bash-4.2$", "admin@host>", "box: #"],
)
def test_more_prompts_of_other_machines(last, prompt):
    block = last(fence(f"{prompt} uptime\nup 3 days"))
    assert (block.kind, block.code) == ("terminal", "uptime\n")
    assert (block.adoption.prompts, block.adoption.surely_elsewhere) == ((prompt,), True)


@pytest.mark.parametrize(
    ("code", "script"),
    [
        ("$> date", "date"),
        ("> cat notes.txt\nremember", "cat notes.txt"),
        ("> shopctl sync \\\n> --all\n> date", "shopctl sync \\\n--all\ndate"),
        ("(shop) $ date", "date"),
        ("> notes.txt", "> notes.txt"),
        ("/usr/bin/sync # make sure", "/usr/bin/sync # make sure"),
    ],
)
def test_more_prompts_of_ones_own(last, code, script):
    block = last(fence(code))
    assert (block.kind, block.code) == ("run", f"{script}\n")


@pytest.mark.parametrize(
    ("code", "script"),
    [
        ("# curl -X POST \\\n  -d a=1 \\\n  localhost", "curl -X POST \\\n  -d a=1 \\\n  localhost"),
        ("# curl -X POST \\\n# localhost", "curl -X POST \\\nlocalhost"),
        ("# shopctl flush --all", "shopctl flush --all"),
    ],
)
def test_a_command_after_a_hash_is_one_whole_command(last, code, script):
    block = last(fence(code))
    assert (block.code, block.adoption.prompts) == (f"{script}\n", ("#",))


@pytest.mark.parametrize(
    ("code", "script", "left_out"),
    [
        ("echo a\n...\nuname -s\necho b", "echo a\nuname -s\necho b", (1,)),
        ("ls\nNAME  AGE\npear  3d\n\nshopctl sync", "ls\nshopctl sync", (1, 2)),
        ("shop list\nNAME  AGE\npear  3d\nshop sync", "shop list\nshop sync", (1, 2)),
        ("vi shop.yml\n...\n  port: 80\n...", "vi shop.yml", (1, 2, 3)),
        ("make\nworker.c:88] pool is full", "make", (1,)),
        ("$ ls\na.txt\n\n$ pwd\n/srv", "ls\n\npwd", (1, 4)),
    ],
)
def test_commands_are_kept_and_the_other_lines_are_listed(last, code, script, left_out):
    block = last(fence(code))
    assert (block.code, block.adoption.left_out) == (f"{script}\n", left_out)


@pytest.mark.parametrize(
    ("prose", "code"),
    [
        ("Query:", "sum by (shop) (rate(orders_total[5m]))"),
        ("Query:", 'up{job="shop"} == 0'),
        ("Look for:", "worker.c:88] pool is full"),
        ("Save this as `tidy.sh`:", "rm -r old"),
        ("Add the following to `~/.bashrc`:", "export A=1"),
        ("Then:", "# find the pod"),
    ],
)
def test_what_is_no_command(last, prose, code):
    assert last(prose, fence(code)).kind == "display"


def test_a_running_example_is_a_value_in_later_blocks(load):
    runbook = load('In this example we use "pear-3".', fence("date"), "## Next", fence("shopctl open pear-3"))
    assert [[each.text for each in b.placeholders] for b in runbook.blocks.values()] == [[], ["pear-3"]]
    assert not any(block.placeholders for block in runbook.without_review().blocks.values())


def test_a_script_that_saves_the_file_itself_is_offered(last):
    assert last("Create `tidy.sh`:", fence("cat > tidy.sh <<E\nls\nE")).kind == "run"


def test_a_command_that_bash_cannot_parse_says_so(last):
    block = last(fence("shopctl sync (or --all)"))
    assert (block.executable, block.disabled) == (False, "it is not valid shell: `(` is out of place")


def test_lint_still_gives_the_line_of_a_syntax_error(load):
    findings = lint_runbook(load(fence("ls\nls (")))
    assert [each.line for each in findings if each.rule == "shell-syntax"] == [3]


def test_a_mention_of_output_does_not_hide_a_command_with_a_colon(last):
    assert last("Pull it, and keep the output:", fence("shopctl pull db:main")).kind == "run"


@pytest.mark.parametrize(
    "command",
    [
        "shopctl tenant destroy",
        "shopctl orders delete 41",
        "sudo shopctl -n eu purge-queue",
        "bin/rake db:drop",
        "ipmitool chassis power off",
        "git push origin --delete pear",
        "git push origin :pear",
    ],
)
def test_a_verb_looks_destructive_in_any_program(last, command):
    block = last(fence(command))
    assert (block.kind, block.destructive, block.adoption.danger) == ("destructive", True, command)


@pytest.mark.parametrize(
    "command", ["shopctl help delete", "shopctl delete --help", "tr --delete a", "mkdir drop", "git log"]
)
def test_a_verb_that_does_nothing(last, command):
    assert last(fence(command)).kind == "run"


@pytest.mark.parametrize(
    ("prose", "code", "text", "name"),
    [
        ("", "kubectl logs TARGET_POD", "TARGET_POD", "TARGET_POD"),
        ("", "curl /orders/{order_id}", "{order_id}", "ORDER_ID"),
        ("", "shopctl show [ticket-id]", "[ticket-id]", "TICKET_ID"),
        ("", "shopctl open -o ORGANIZATION", "ORGANIZATION", "ORGANIZATION"),
        ("", "kubectl logs :pod-name", ":pod-name", "POD_NAME"),
        ("", "shopctl open --key xxxx", "xxxx", "KEY"),
        ("", "shopctl open --note ...", "...", "NOTE"),
        ("", f"shopctl open {UUID}", UUID, "ID"),
        ("", "shopctl open your-shop", "your-shop", "YOUR_SHOP"),
        ("", "kubectl logs web-7d4b9c6f8d-x2x9q", "web-7d4b9c6f8d-x2x9q", "WEB_7D4B9C6F8D_X2X9Q"),
        ("Replace `pear-3` with your pod:", "kubectl logs pear-3 -c pear-30", "pear-3", "PEAR_3"),
        ("", 'kubectl delete pod -n "$AREA" --all', "$AREA", "AREA"),
    ],
)
def test_a_guessed_value(last, prose, code, text, name):
    block = last(prose, fence(code))
    assert [(each.text, each.name, each.guessed) for each in block.placeholders] == [(text, name, True)]
    assert any(each.about == "value" and f"`{text}`" in each.text for each in block.adoption.reasons)


@pytest.mark.parametrize(
    "code",
    [
        "curl -X POST -w '%{http_code}' localhost/{a,b}",
        "kubectl get pods -o custom-columns=POD_NAME:.metadata.name",
        "kubectl get pods -o jsonpath='{range .items[*]}{.metadata.name}{end}'",
        "ls log[0-9] [a-z]*",
        "grep NODE_NAME settings # TARGET_POD",
        "docker run -e API_KEY shop",
        "heroku config:get DATABASE_URL",
        "mktemp -t shop-XXXXXX",
        "xargs -I {name} ls {name}",
        'POD_NAME=a; ls "$POD_NAME" "$HOME" "${AREA:-eu}"',
        'source settings; ls "$AREA"',
        "systemctl status nginx-80443",
        "echo Waiting ...; go test ./...",
    ],
)
def test_what_is_right_as_it_stands(last, code):
    block = last("Replace `old.conf` with `new.conf`:", fence(f"{code}\nls old.conf"))
    assert (block.placeholders, block.code) == ((), f"{code}\nls old.conf\n")


def test_a_variable_that_an_earlier_block_or_an_input_sets_needs_no_value(last):
    parts = ["---\ninputs: [{name: SHOP}]\n---", fence("AREA=eu"), fence('ls "$AREA" "$SHOP"')]
    assert last(*parts).placeholders == ()


def test_a_guessed_value_stays_data_and_can_be_kept_as_written(last, tmp_path):
    block = last(fence("printf '[%s]' \"$AREA\"; basename 'a/{order_id}'; basename TARGET_POD"))
    hostile = dict.fromkeys(("AREA", "ORDER_ID", "TARGET_POD"), "$(id) *")
    assert output_of(block, tmp_path, hostile) == "[$(id) *]$(id) *\n$(id) *\n"
    assert output_of(block, tmp_path, {}, AREA="eu") == "[eu]{order_id}\nTARGET_POD\n"


def test_a_guess_that_is_read_as_code_is_checked_unless_it_is_kept(last, tmp_path):
    block = last("Replace `~a` with your own:", fence("sh -c 'echo ~a'"))
    assert [output_of(block, tmp_path, values) for values in ({}, {"A": "b"}, {"A": ";id"})] == [
        "~a\n",
        "b\n",
        "",
    ]


def test_a_guess_never_shares_its_name_with_other_text(load):
    runbook = load(fence("shopctl open --key xxxx"), fence("shopctl open <key>"))
    assert [block.placeholders[0].name for block in runbook.blocks.values()] == ["KEY_2", "KEY"]


def test_a_vague_placeholder_is_named_for_its_variable(last):
    block = last(fence('SRC="<fill in>"\nDST="<fill in>"\nA=<shop>\nB=<shop>'))
    assert [each.name for each in block.placeholders] == ["SRC", "DST", "SHOP"]


def test_a_tilde_in_a_path_is_expanded(last, tmp_path):
    (tmp_path / "logs").mkdir()
    block = last(fence("cd <log dir> && pwd"))
    assert output_of(block, tmp_path, {"LOG_DIR": "~/logs"}) == f"{tmp_path / 'logs'}\n"


def test_a_destructive_block_says_that_a_tilde_is_not_expanded(last):
    block = last(fence("rm -r <old dir>"))
    assert "HOME" not in block.code
    assert any("`~`" in each.text for each in block.adoption.reasons)


@pytest.mark.parametrize(
    "text",
    [
        fence("uptime", ""),
        fence("$ uptime\nup 3 days", ""),
        "    uptime",
        "1. Look:\n\n       uptime",
        '=== "Linux"\n\n    Look:\n\n    ```bash\n    uptime\n    ```',
        '!!! note\n\n    === "Linux"\n\n        ```\n        uptime\n        ```',
    ],
)
def test_code_with_no_language_or_with_an_indent_is_offered_and_shown(load, text):
    step = load("## Go", text).steps[0]
    (block,) = step.blocks
    assert (block.kind, block.code, block.adoption.reasons[0].about) == ("run", "uptime\n", "command")
    assert [block_of(step, token) for token in new_parser().parse(step.body) if token.type == "fence"] == [
        block
    ]


@pytest.mark.parametrize(
    "code",
    [
        "NAME  AGE\npear  3d",
        "port: 80",
        "the pool is full",
        "pear-3",
        "PORT=80",
        "#!/bin/sh\nls",
        "ls (",
        "a = 1",
    ],
)
def test_other_text_with_no_language_is_no_block(load, code):
    assert load("It says:", fence(code, "")).blocks == {}


def test_an_unknown_program_with_no_language_needs_the_prose_to_say_run(load):
    assert [kinds(load(prose, fence("shop sync", ""))) for prose in ("Run:", "It says:")] == [["run"], []]


def test_a_hidden_or_unclosed_fence_with_no_language_is_no_block(load):
    assert load(f"<!--\n{fence('ls', '')}\n-->", "```\nls").blocks == {}


def test_new_blocks_are_numbered_after_the_others(load):
    runbook = load("## Go", fence("a: b", ""), fence("date", ""), fence("ls"), fence("x", "text"), "    df")
    assert list(runbook.blocks) == ["010-go-4", "010-go-1", "010-go-2", "010-go-5"]


def test_the_name_that_records_keep_for_sessions(tmp_path):
    path = write(tmp_path / "Sessions.md", fence("ls"))
    write(tmp_path / "sessions/end.md", fence("ls"))
    assert Runbook.load(path, adopt=True).slug == "Sessions.md"
    entries = Library.load(tmp_path, adopt=True).entries
    assert [entry.runbook.slug for entry in entries] == ["Sessions.md", "sessions.d/end"]


@pytest.mark.parametrize(
    ("command", "target"),
    [
        ("ssh -A -p 2222 me@db-1", SeenTarget("ssh", "me@db-1", ("-p", "2222"))),
        ("ssh -t db-1 sudo -i", SeenTarget("ssh", "db-1", is_direct=False)),
        (
            "kubectl --context=eu exec -it <pod> -c app -- sh",
            SeenTarget("kubectl", "<pod>", ("--context", "eu"), "app"),
        ),
        ("kc exec -it -n shop web -- bash", SeenTarget("kubectl", "web", ("-n", "shop"))),
        ("docker exec -it web bash", SeenTarget("docker", "web")),
    ],
)
def test_a_target_is_carried_to_the_blocks_that_follow(load, command, target):
    blocks = load(fence(command), fence("ls"), fence("exit"), fence("ls")).blocks.values()
    seen = target._replace(command=command, line=1)
    targets = (each.adoption.target for each in blocks)
    assert [each and each._replace(doubt="") for each in targets] == [seen, seen, seen, None]
    assert [each.adoption.opens_shell for each in blocks] == [True, False, False, False]


def test_a_target_behind_another_is_not_direct(last):
    target = last(fence("ssh jump-1"), fence("ssh db-1"), fence("ls")).adoption.target
    assert (target.name, target.is_direct) == ("db-1", False)


def test_a_target_in_prose(last):
    assert last("Log in with `ssh db-1`, then:", fence("ls")).adoption.target.name == "db-1"


def test_the_items_of_a_numbered_list(load):
    text = "1. Look\n   twice.\n\n   ```sh\n   ls\n   ```\n1. Think.\n"
    text += "1. Act:\n   1. Now\n\n      ```sh\n      df\n      ```"
    step = load("## Go", text).steps[0]
    assert step.items == (Item(1, "Look twice.", 3, 9), Item(2, "Think.", 9, 10), Item(3, "Act:", 10, 16))
    assert [block.adoption.item.number for block in step.blocks] == [1, 3]


def test_a_list_that_fences_at_the_margin_cut_up(load):
    step = load("## Go", "1. Look:", fence("ls"), "2. Act:", fence("df")).steps[0]
    assert [block.adoption.item.text for block in step.blocks] == ["Look:", "Act:"]


def test_a_step_with_a_block_outside_its_list_has_no_items(load):
    step = load("## Go", fence("date"), "1. Look:", fence("ls"), "2. Act:", fence("df")).steps[0]
    assert (step.items, {block.adoption.item for block in step.blocks}) == ((), {None})


@pytest.mark.parametrize(
    ("parts", "kind", "warning"),
    [
        (["SSH to the mail server:", fence("mailq")], "run", "runs here, though"),
        ([fence("ssh db-1", ""), fence("mailq")], "run", "runs here, though"),
        (["Save this as `tidy.sh`:", fence("mailq")], "run", "runs, though"),
        ([fence("kubectl logs TARGET_POD -n $AREA")], "run", "runs as written"),
        ([fence("shopctl tenant destroy")], "run", "runs with no confirmation"),
        (["Keep the output:", fence("shopctl pull db:main")], "display", "is left out"),
        ([fence("# shopctl flush --all")], "display", "is left out"),
        ([fence("sum by (shop) (up)")], "display", "is left out, as it is not shell code"),
        ([fence("[web-1]$ uptime")], "terminal", None),
        ([fence("ssh db-1"), "## Back on your laptop", fence("git status")], "terminal", None),
    ],
)
def test_without_a_review_a_guess_is_only_a_warning(load, parts, kind, warning):
    runbook = load(*parts).without_review()
    block = [*runbook.blocks.values()][-1]
    assert (block.kind, block.placeholders) == (kind, ())
    assert (
        any(block.id in each and warning in each for each in runbook.warnings)
        if warning
        else not runbook.warnings
    )
    assert kind == "terminal" or block.code == block.fence


def test_without_a_review_a_value_that_is_given_counts(load):
    runbook = load(fence('kubectl logs TARGET_POD -n "$AREA"'), fence("A=<fill in>; B=<fill in>"))
    assert runbook.without_review({"AREA"}).placeholder_names == {"AREA", "A", "B"}
    assert runbook.without_review({"FILL_IN"}).placeholder_names == {"FILL_IN"}
