"""What adopting found out about a block that its author did not flag. A review shows this."""

import re
from typing import Literal, NamedTuple

PLACEHOLDER_PREFIX = "RUNSHEETS_VALUE_"
NOT_VALID = "it is not valid shell"
# What these do holds for later blocks in one shell, but not on a target.
KEEP_STATE = frozenset({"cd", "pushd", "export", "source", ".", "alias", "set", "umask"})
EXITS = frozenset({"exit", "logout"})

NAMELESS_PROMPT = re.compile(r"(?:-?(?:ba|z|k)?sh-[\d.]+|[/~][\w/-]* )?[$#]")  # It names no machine.


class Placeholder(NamedTuple):
    text: str  # As written: <pod name>
    name: str  # As the operator supplies it: POD_NAME
    secret: bool = False  # By its name, or by where this block puts it.
    guessed: bool = False  # It may be right as it is. With `text` as its value, it is kept as written.

    @property
    def variable(self) -> str:
        return PLACEHOLDER_PREFIX + self.name


class Reason(NamedTuple):
    """Why a block was read as it was."""

    about: Literal["command", "place", "value", "danger"]
    text: str  # A clause, with any code in backticks.
    sure: bool = False  # Otherwise it is a guess, which does not change what runs without a review.


class SeenTarget(NamedTuple):
    """Where an `ssh`, `kubectl exec` or `docker exec` line leads. Its words are as the runbook has them."""

    kind: Literal["ssh", "kubectl", "docker", "podman"]
    name: str  # With any `user@`. It may hold a `<placeholder>`, a `$VARIABLE` or `$(…)`.
    options: tuple[str, ...] = ()  # Those that choose or reach it, such as `-n shop` and `-p 2222`.
    container: str | None = None
    command: str = ""  # The line that was seen, shortened.
    line: int = 0  # The file's line of the fence that it was seen in, or before.
    is_direct: bool = True  # Not so if it is entered from another shell, or `su` or the like followed.
    doubt: str = ""  # Why its name and options may lead to another place than the author meant.


class Item(NamedTuple):
    """An item of the numbered list that makes up a step."""

    number: int  # As a reader sees it.
    text: str  # Its first paragraph, as markdown on one line.
    line: int
    end: int  # The file's line after its last.


class Adoption(NamedTuple):
    fence: str  # The text as written; Block.code is the script made from it.
    placeholders: tuple[Placeholder, ...] = ()
    elsewhere: str | None = None  # Why it belongs in the operator's terminal, when it does.
    danger: str | None = None  # The command that looks destructive, when one does.
    name: str | None = None
    in_run_all: bool = True
    left_out: tuple[int, ...] = ()  # The indexes in `fence.split("\n")` of the lines that the script lacks.
    prompts: tuple[str, ...] = ()  # Those that were stripped, each once.
    reasons: tuple[Reason, ...] = ()
    target: SeenTarget | None = None  # The one that it opens, or else the one that it seems to be inside.
    opens_shell: bool = False  # Its own script has such a line, so it cannot simply be sent to `target`.
    foreign_prompt: str | None = (
        None  # Another machine's or program's, in the fence or in the text before it.
    )
    item: Item | None = None
    since: int = 0  # The line of the last block before which the runbook may have changed machines.
    programs: tuple[str, ...] = ()  # Those that the author's own lines start.
    unedited: str | None = None  # The script as it was made from the fence, once a review has edited it.

    @property
    def notes(self) -> list[str]:
        """Why it was read as it was, in sentences with any code in backticks. Danger has its own warning."""
        starts = {"command": "Offered", "place": "Place", "value": "Value"}
        reasons = (each for each in self.reasons if each.about in starts)
        notes = [f"{starts[each.about]}{'' if each.sure else ', a guess'}: {each.text}." for each in reasons]
        if self.prompts:
            notes.append(f"Taken off as a prompt: {', '.join(f'`{each}`' for each in self.prompts)}.")
        return notes
