"""Where the prose and the blocks before it suggest that a block runs."""

import pytest

from tests.runbook.adopt.helpers import fence, kinds


def is_sure_of_its_place(block):
    return any(each.sure for each in block.adoption.reasons if each.about == "place")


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
    assert (block.kind, is_sure_of_its_place(block)) == ("terminal", False)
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
    assert (block.adoption.prompts, is_sure_of_its_place(block)) == ((prompt,), True)
