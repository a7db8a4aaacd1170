"""Many targets at once, beside the tools that people use for that. Each figure is of a whole process."""

import json
import os
import shutil
import subprocess
import sys

from tests.benchmarks.measuring import Figure, Missing, in_turns
from tests.hosts import Hosts, unprivileged
from tests.support import RUNSHEETS, runbook_from, write

HOSTS = 32
NAMES = [f"web{number:02}" for number in range(1, HOSTS + 1)]
RANGE = f"web[01-{HOSTS}]"
BLOCKS = 10
MOST_MEMORY = 200e6

# Each host opens a connection, runs its commands over it in turn, and closes it.
BARE_SSH = f"""
    on() {{
        ssh -q -MNf -S "$1" "$1" || return
        for n in $(seq {BLOCKS}); do ssh -n -S "$1" "$1" true || failed=1; done
        ssh -q -S "$1" -O exit "$1" && test -z "$failed"
    }}
    for host; do on "$host" & jobs="$jobs $!"; done
    for job in $jobs; do wait "$job" || failed=1; done
    test -z "$failed"
"""

SAYS_ITS_PEAK = """
import resource, sys
from runsheets.cli.main import main
try:
    main()
finally:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def find(program):
    return shutil.which(program, path=f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}:/usr/sbin")


def lacking(*programs):
    return [name for name in programs if not find(name)]


def running(*command, **options):
    def work():
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{command}: {done.stdout[-2000:]}{done.stderr[-2000:]}"
        return done.stdout

    return work


def arguments(directory, name, targets, blocks):
    body = "## Roll\n<!-- on: web, batch: all -->\n" + "```sh run\ntrue\n```\n" * blocks
    runbook = runbook_from(directory, body, f"targets:\n  web: {json.dumps(targets)}", name)
    return ["run", runbook.path, "--yes", "-e", "bench", "-w", "bench", "--runs-dir", directory / name]


def one_block(directory, scale):
    work = f"One block on {HOSTS} hosts, cold, against the faster of `pdsh` and `clush`"
    if missing := lacking("sshd", "pdsh", "clush"):
        yield Missing(work, missing)
        return
    with Hosts() as hosts:
        common = ["-S", "-f", str(HOSTS), "-l", hosts.user, "-w", RANGE]
        commands = [
            [*RUNSHEETS, *arguments(directory, "one", {"ssh": RANGE}, 1)],
            [find("pdsh"), "-R", "ssh", *common, "true"],
            [find("clush"), "-O", f"ssh_path={hosts.dir}/bin/ssh", "--nostdin", *common, "true"],
        ]
        ours, pdsh, clush = in_turns(5, *(running(*each, env=hosts.env) for each in commands))
    yield Figure(
        work, ours, min(pdsh, clush), 1.2, f" (pdsh {pdsh * 1000:,.0f} ms, clush {clush * 1000:,.0f} ms)"
    )


def ten_blocks(directory, scale):
    work = f"{BLOCKS} blocks on {HOSTS} hosts, against"
    bare_row, ansible_row = (
        f"{work} `ssh` over shared connections",
        f"{work} `ansible-playbook` with pipelining",
    )
    if missing := lacking("sshd"):
        yield from (Missing(bare_row, missing), Missing(ansible_row, missing))
        return
    with Hosts() as hosts:
        ours = running(*RUNSHEETS, *arguments(directory, "ten", {"ssh": RANGE}, BLOCKS), env=hosts.env)
        bare = running("sh", "-c", BARE_SSH, "sh", *NAMES, env=hosts.env, cwd=hosts.new_directory())
        yield Figure(bare_row, *in_turns(3, ours, bare), 1.5)
        if missing := lacking("ansible-playbook"):
            yield Missing(ansible_row, missing)
        else:
            yield Figure(ansible_row, *beside_ansible(directory, hosts, ours), 0.2)


def beside_ansible(directory, hosts, ours):
    """One round, as it takes a minute or so."""
    play = {"hosts": "all", "gather_facts": False, "tasks": [{"shell": "true"}] * BLOCKS}
    playbook, sockets = write(directory / "play.yml", json.dumps([play])), hosts.new_directory()
    settings = write(
        directory / "ansible.cfg",
        f"""
        [defaults]
        forks = {HOSTS}
        timeout = 60
        interpreter_python = /usr/bin/python3
        [ssh_connection]
        pipelining = True
        transfer_method = piped
        ssh_executable = {hosts.dir}/bin/ssh
        control_path_dir = {sockets}
        """,
    )
    env = hosts.env | {"ANSIBLE_CONFIG": str(settings)}
    try:
        return in_turns(1, ours, running(find("ansible-playbook"), "-i", ",".join(NAMES), playbook, env=env))
    finally:
        for socket in sockets.iterdir():  # Ansible leaves its connections open.
            subprocess.run(["ssh", "-q", "-S", socket, "-O", "exit", NAMES[0]], env=hosts.env)


def many_targets(directory, scale):
    peaks = []

    def rolling(count):
        command = [*unprivileged(), "sh", "-c", 'exec sh -c "$*"', "$TARGET"]
        targets = {"names": f"web[1-{count}]", "command": command}
        ours = [sys.executable, "-c", SAYS_ITS_PEAK, *arguments(directory, f"of-{count}", targets, 1)]
        # By way of a shell: a direct child would start with our own peak memory as its.
        work = running("sh", "-c", '"$@"; exit', "sh", *ours)
        return lambda: peaks.append(int(work().split()[-1]))

    times = in_turns(3, rolling(1000), rolling(100))
    memory = (
        f", {max(peaks) / 1e6:.0f} MB of memory{'' if max(peaks) < MOST_MEMORY else ', over the 200 allowed'}"
    )
    yield Figure("1,000 targets through `command`, against 100", *times, 11, memory)
