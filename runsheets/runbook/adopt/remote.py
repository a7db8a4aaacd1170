"""Work out which blocks of a file are meant for another machine or another program's prompt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from runsheets.runbook.adopt.logins import (
    AS_ROOT,
    KUBECTL,
    Login,
    Opened,
    login_by,
    may_open_console,
    reaches_another_machine,
    without_sudo,
)
from runsheets.runbook.adopt.prompts import Prompt, prompt_in_prose
from runsheets.runbook.adopt.prose import Place, Said, mentions_servers, places_in, starts_section
from runsheets.runbook.adopt.script import Transcript
from runsheets.runbook.adoption import EXITS, NAMELESS_PROMPT, Reason, SeenTarget
from runsheets.shell import CLIENTS, Command, base_name, scan, shorten

_NEW_PASSAGE = re.compile(r"^(?:\S|[ \t]*+(?:[-*+]|\d++[.)]) )", re.MULTILINE)

# These act on a cluster or an account from wherever they run, and are rarely installed on its machines.
_ACCOUNT = frozenset({"aws", "gcloud", "az", "terraform", "gh"})
_CONTROL = _ACCOUNT | KUBECTL | {"helm", "virtctl"}
_NETWORK = CLIENTS | {"curl", "wget", "ping", "dig", "nc", "scp", "rsync", "ansible", "ansible-playbook"}
_ADMINISTRATION = """
    sudo systemctl service journalctl dmesg df du free top ps ss netstat lsof lsblk mount umount ip iptables
    sysctl uptime reboot crictl apt apt-get yum dnf kill pkill iostat vmstat smartctl
"""
_ON_THE_MACHINE = frozenset(_ADMINISTRATION.split())
_SYSTEM_PATH = re.compile(r"/(?:etc|var|proc|sys)/")
# Unlike `df` or `ps`, these are of little use on the machine that one sits at.
_SERVICES = """
    systemctl service journalctl initctl supervisorctl sv rc-service monit dmesg reboot shutdown iptables nft
    lvextend lvs vgs pvs resize2fs xfs_growfs growpart mdadm zpool smartctl crictl logrotate chronyc ntpq
    rcctl parted fdisk fsck useradd usermod userdel setquota repquota
"""
_FOR_A_SERVER = frozenset(_SERVICES.split())
_SERVER_PATH = re.compile(
    r"/(?:var/(?:log|lib|opt|spool|www|run|backups?)|srv|proc|data)(?:/|$)"
    r"|/dev/(?:[sv]d|xvd|nvme|mapper)|/opt/(?!homebrew|local)"
)
_FOR_TOOLS = frozenset({"docker", "podman", "pip", "pip3", "npm", "gem", "install", "make"})  # With sudo.
_CLIENT_SETTING = re.compile(r"(?:KUBECONFIG|DOCKER_\w+|CONTAINER_HOST)(?==)")
_MENTIONS = (Place.ABOUT, Place.CONNECT)  # They count only for a command that works on a machine.
_IN_A_CLUSTER = ("node", "worker", "pod", "container", "vm", "instance")


class Location(NamedTuple):
    """Where a block belongs."""

    reason: Reason | None = None
    is_elsewhere: bool = False
    target: SeenTarget | None = None
    opens_shell: bool = False
    prompt: str | None = None
    since: int = 0
    only_shell: bool = False  # It is there for what came before it, and nothing but a shell was opened.


@dataclass
class _Shell:
    opened: Opened
    text: str
    sure: bool
    target: SeenTarget | None
    prompt: str | None  # The foreign one at which it was opened.
    step: str
    programs: set[str] = field(default_factory=set)  # Those that blocks have run in it.


class RemoteTracker:
    """Reads a file in order, and remembers the shells that its blocks opened and did not exit.

    Without `guessing` it goes only by prompts and by commands.
    """

    def __init__(self, *, guessing: bool) -> None:
        self._guessing = guessing
        self._shells: list[_Shell] = []
        self._step = ""
        self._prose_prompt: str | None = None
        self._unread: list[Said] = []  # What it means depends on the block that follows.
        self._said: Said | None = None  # The last word on another machine.
        self._is_old = False  # A heading has come since then.
        self._back: Said | None = None  # The words that brought the operator back, until the next block.
        self._last = Location()
        self._programs_here: set[str] = set()
        self._since = 0
        self._is_about_servers = False  # The prose has spoken of one, and not since of the reader's machine.
        self._programs_there: set[str] = set()
        self._step_on_a_server: str | None = None
        self._client_setting = ""  # Such as KUBECONFIG, once a block has set it.
        self._prompted = ""  # The last block's program, if that was at another machine's prompt.
        self._saw_console = False  # Some block may have left the operator at another program's prompt.

    def read_prose(self, prose: str, step: str, heading: str) -> None:
        """A prompt named in prose applies to the rest of its list item, and to adjacent fences."""
        is_new_step, self._step = step != self._step, step
        prompt = prompt_in_prose(prose)
        if prompt or is_new_step or _NEW_PASSAGE.search(prose):
            self._prose_prompt = prompt
        if self._guessing:
            prose = f"## {heading}\n{prose}" if is_new_step else prose
            if starts_section(prose):
                self._is_old, self._unread = True, []
            self._unread += places_in(prose)
            self._is_about_servers |= mentions_servers(prose)

    def read_block(self, commands: Sequence[Command], transcript: Transcript, line: int) -> Location:
        shown = next((each for each in transcript.prompts if each.foreign and self._counts(each)), None)
        prompt = shown.foreign if shown else self._prose_prompt
        calls = [each for each in commands if each.call and not each.inside]
        moves = [each for each in self._unread if each.place in (Place.LOGIN, Place.THERE, Place.ABOUT)]
        if moves or self._last.opens_shell or self._last.prompt != prompt or any(map(_exits, calls)):
            self._since = line
        if self._guessing:
            self._doubt_after(moves, line)
            self._take_prose(calls, prompt, line)
        around = self._around(calls)
        opens = self._follow(commands, transcript, prompt, line)
        target = opens.target if opens else around.target
        if target and prompt and not (opens or NAMELESS_PROMPT.fullmatch(prompt) or _names(prompt, target)):
            target = target._replace(doubt=f"the prompt `{prompt}` does not name `{target.name}`")
        if shown:
            why = f"its prompt, `{prompt}`, is that of another machine, user or program"
            found = Location(Reason("place", why, shown.sure), True, target, bool(opens))
        elif opens:
            found = opens
        elif prompt:
            why = f"the text before it shows the prompt `{prompt}`"
            found = Location(Reason("place", why, sure=True), True, target)
        elif self._guessing and (own := next((p for p in transcript.prompts if p.names_this_machine), None)):
            self._shells, self._said = [], None
            found = Location(Reason("place", f"its prompt, `{own.text}`, names your own machine"))
        else:
            found = around._replace(only_shell=not self._saw_console)
        if calls and not found.is_elsewhere:
            self._programs_here.add(calls[0].program)
        elif calls and self._said and not (found.opens_shell or self._is_old):
            self._programs_there.add(calls[0].program)
        self._prompted = calls[0].program if calls and shown else ""
        self._saw_console |= bool(prompt and (prompt.endswith(">") or "=" in prompt))
        self._saw_console |= any(may_open_console(each.call) for each in calls)
        self._last, self._back = found, None
        return found._replace(prompt=prompt, since=self._since)

    def _doubt_after(self, moves: Sequence[Said], line: int) -> None:
        """The prose may have moved on to another machine, with no `exit` from this one."""
        shell = self._shells[-1] if self._shells else None
        for said in (each for each in moves if each.place is not Place.ABOUT):
            if shell and shell.target and not _names(said.words, shell.target):
                shell.target = shell.target._replace(doubt=f'the text before line {line} says "{said.words}"')

    def _counts(self, prompt: Prompt) -> bool:
        return not prompt.names_this_machine if self._guessing else prompt.sure

    def _take_prose(self, calls: Sequence[Command], prompt: str | None, line: int) -> None:
        unread, self._unread = self._unread, []
        if prompt and self._shells and self._shells[-1].prompt == prompt:
            self._shells.pop()  # The prompt that it was opened at is back.
        # The prose may only describe what the block does by itself.
        logs_in, exits = any(reaches_another_machine(each.call) for each in calls), any(map(_exits, calls))
        for said in unread:
            if said.place is Place.HERE:
                self._shells, self._said, self._back = [], None, said
                self._is_about_servers = False
            elif said.place is Place.LEAVE:
                if not exits:
                    self._leave()
                    self._back = said
            elif said.place is Place.STILL:
                if self._last.is_elsewhere and not self._shells:
                    self._said, self._is_old = said, False
            elif not logs_in:
                self._enter(said, calls, line)

    def _enter(self, said: Said, calls: Sequence[Command], line: int) -> None:
        if said.command:
            call = scan(said.command).commands[0].call
            if (login := login_by(call)) and not any(
                each.text.startswith(f"`{said.command}`") for each in self._shells
            ):
                self._open(login, shorten(said.command), None, line, sure=False)
        elif said.place not in _MENTIONS or _works_on_the_machine(calls):
            is_weaker = self._said and not self._is_old and self._said.place.value < said.place.value
            self._said, self._is_old = self._said if is_weaker else said, False

    def _leave(self) -> None:
        self._said = self._said if self._shells[1:] else None
        del self._shells[-1:]

    def _around(self, calls: Sequence[Command]) -> Location:
        """Where the blocks and the prose before a block have left the operator."""
        program = calls[0].program if calls else ""
        if self._shells:
            shell = self._shells[-1]
            if self._guessing and self._is_out_of_place(program, shell):
                why = f"it comes after {shell.text}, but `{program}` is more likely to run on your machine"
                return Location(Reason("place", why))
            shell.programs.add(program)
            why = f"it comes after {shell.text}, with no `exit` between"
            return Location(Reason("place", why, any(each.sure for each in self._shells)), True, shell.target)
        if self._said and self._applies(self._said, calls):
            return Location(Reason("place", f'the text before it says "{self._said.words}"'), True)
        if self._guessing and self._goes_on_at_prompt(program):
            why = f"the block before it runs `{program}` at another machine's prompt"
            return Location(Reason("place", why), True)
        if self._is_about_servers and not self._back and (guess := self._server_guess(calls)):
            return Location(Reason("place", guess), True)
        return Location(self._back and Reason("place", f'the text before it says "{self._back.words}"'))

    def _server_guess(self, calls: Sequence[Command]) -> str | None:
        """For a runbook that takes it for granted that its reader has logged in."""
        if any(reaches_another_machine(each.call) or each.program in _CONTROL | _NETWORK for each in calls):
            return None
        if sign := next(filter(None, map(_sign_of_a_server, calls)), None):
            self._step_on_a_server = self._step
            return f"the text is about servers, and `{sign}` is likely to be for one"
        goes_on = calls and self._last.is_elsewhere and self._step_on_a_server == self._step
        return "the block before it seems to be for a server" if goes_on else None

    def _goes_on_at_prompt(self, program: str) -> bool:
        """Authors tire of writing the prompt."""
        runs_anywhere = program in _CONTROL | _NETWORK or program in self._programs_here
        return bool(program) and program == self._prompted and not (runs_anywhere or self._back)

    def _is_out_of_place(self, program: str, shell: _Shell) -> bool:
        """Authors often leave out the `exit`."""
        if program not in _CONTROL or program in shell.programs:
            return False
        if all(each.opened is Opened.CONTAINER for each in self._shells[:1]) and not self._shells[0].prompt:
            return True
        return shell.step != self._step and program in self._programs_here | _ACCOUNT

    def _applies(self, said: Said, calls: Sequence[Command]) -> bool:
        if self._is_old:
            ran_only_there = self._programs_there - self._programs_here - _CONTROL - _NETWORK
            goes_on = bool(calls) and calls[0].program in ran_only_there
            return said.place is Place.LOGIN and (goes_on or _works_on_the_machine(calls))
        if said.place in _MENTIONS:
            return _works_on_the_machine(calls)
        is_control = bool(calls) and calls[0].program in _CONTROL
        if said.machine in _IN_A_CLUSTER:
            return not is_control
        # "On the primary, run" may come before a command that names the primary itself.
        return said.place is not Place.THERE or not any(map(_names_a_host, calls[:1]))

    def _follow(
        self, commands: Sequence[Command], transcript: Transcript, prompt: str | None, line: int
    ) -> Location | None:
        """Take note of the shells that a block opens and exits, and return the first that it opens."""
        first, in_client, sure = None, False, not transcript.doubt
        # A rare prompt may be misread, and must not be why a later block runs without a review.
        may_exit = self._guessing or not any(each.is_rare for each in transcript.prompts)
        for command in (each for each in commands if not (each.inside or each.has_input)):
            before = command.arguments[: len(command.arguments) - len(command.call)]
            if not command.call or command.program == "export":
                settings = filter(None, map(_CLIENT_SETTING.match, command.arguments))
                self._client_setting = next((each[0] for each in settings), self._client_setting)
            if in_client and (_exits(command) or command.program in ("quit", "q", ".quit", ".exit")):
                in_client = False
            elif _exits(command) and may_exit:
                self._leave()
            elif login := login_by(command.call):
                text, in_client = shorten(" ".join(command.call)), login.opened is Opened.CLIENT
                setting = self._client_setting if login.opened is Opened.CONTAINER else ""
                target = self._open(login.without(*before, setting), text, prompt, line, sure=sure)
                what = "another program's prompt" if in_client else "a shell elsewhere"
                first = first or Location(Reason("place", f"`{text}` opens {what}", sure), True, target, True)
            elif self._guessing and not (first or command.inert) and may_open_console(command.call):
                why = f"`{shorten(' '.join(command.call))}` may open another program's prompt"
                first = Location(
                    Reason("place", why), True, self._shells[-1].target if self._shells else None, True
                )
        return first

    def _open(
        self, login: Login, text: str, prompt: str | None, line: int, *, sure: bool
    ) -> SeenTarget | None:
        shells = self._shells
        # A container is not entered from another container, so assume that an `exit` was left out.
        if login.opened is Opened.CONTAINER and shells and shells[-1].opened is Opened.CONTAINER:
            shells.pop()
        outer = shells[-1].target if shells else None
        if target := login.target:
            is_direct = target.is_direct and not (shells or prompt)
            target = target._replace(command=text, line=line, is_direct=is_direct)
        elif outer and login.stays:
            target = outer._replace(is_direct=False)
        if login.opened is Opened.CLIENT:
            self._saw_console = True
            return target or outer
        shells.append(_Shell(login.opened, f"`{text}` (line {line})", sure, target, prompt, self._step))
        self._said = None
        return target


def _names(text: str, target: SeenTarget) -> bool:
    name = target.name.rpartition("@")[2].partition(".")[0]
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))


def _exits(command: Command) -> bool:
    return command.program in EXITS and not command.conditional


def _sign_of_a_server(command: Command) -> str | None:
    call = without_sudo(command.call)
    if call and base_name(call[0]) in _FOR_A_SERVER and "--user" not in call:
        return call[0]
    if command.program in AS_ROOT and _FOR_TOOLS.isdisjoint(call[:2]):
        return shorten(" ".join(command.call[:3]))
    return next(map(shorten, filter(_SERVER_PATH.match, call)), None)


def _names_a_host(command: Command) -> bool:
    if command.program in ("scp", "rsync"):
        return any(":" in each for each in command.call)
    return command.program in _NETWORK and any(
        each in ("-h", "--host") or each.startswith("--host=") for each in command.call
    )


def _works_on_the_machine(calls: Sequence[Command]) -> bool:
    """Whether the first command looks at or changes whichever machine it runs on."""
    if not calls or calls[0].program in _CONTROL | _NETWORK or "login" in calls[0].call:
        return False
    return calls[0].program in _ON_THE_MACHINE or any(map(_SYSTEM_PATH.match, calls[0].call))
