"""The types of journal entry, and the one check that every reader puts an entry through.

The stored dict is the entry, so keys that this release does not know survive.
"""

from typing import Any, Literal, NotRequired, TypedDict, cast, get_args

from runsheets import clock
from runsheets.record.approval_shapes import ApprovalAnswer, ApprovalRequest, Signed, check_expiry
from runsheets.targets import TargetList

Review = Literal["agreed", "here", "waived"]
Control = Literal["paused the walk", "stopped the walk", "stopped a fetch"]


class By(TypedDict):
    name: str
    via: str


class Line(TypedDict):
    """The journal adds `seq` and `prev` as it writes. Only an operator's action has `by`."""

    at: str
    seq: NotRequired[int]
    prev: NotRequired[str | None]
    by: NotRequired[By]


class ActionOutline(TypedDict):
    """A block that is run, by runsheets or by hand."""

    kind: str
    text: str  # A hash of its fence's text.
    setting: str  # A hash of its expect block, directory and interpreter.
    uses: list[str]  # The inputs and placeholders on which it may depend.
    optional: NotRequired[bool]
    reads: NotRequired[list[str]]  # The captured and carried values that it may read.
    on: NotRequired[str]  # Its set of targets.
    undoes: NotRequired[list[str]]


class StepOutline(TypedDict):
    slug: str
    title: str
    position: int | None
    digest: NotRequired[str]
    blocks: dict[str, str]  # Digests, by block id.
    kind: NotRequired[str]
    actions: NotRequired[dict[str, ActionOutline]]
    uses: NotRequired[list[str]]
    when: NotRequired[str]
    always: NotRequired[bool]
    only_asks: NotRequired[bool]
    approval: NotRequired[bool]  # In this run's environment.


class VersionFields(TypedDict):
    version: str
    files: dict[str, str]
    outline: list[StepOutline]


class InputFields(TypedDict):
    inputs: dict[str, str]
    secrets: list[str]
    overrides: NotRequired[list[str]]  # Inputs that differ from what the environment gives them.
    unanswered: NotRequired[list[str]]  # Inputs that a step has yet to ask for.


class Origin(TypedDict, total=False):
    """What a resumed run inherits."""

    resumes: str
    resumes_runbook: str  # That run's slug, if it is not this one's.
    carried: list[str]
    skipped: list[str]
    undecided: dict[str, str]
    ran_before: list[str]


class Opening(InputFields, Origin):
    session: str
    engineer: str
    why: str
    host: str | None
    runsheets: str
    path: str
    commit: str | None
    adopt: NotRequired[bool]
    environment: NotRequired[str]
    protected: NotRequired[bool]
    test: NotRequired[bool]
    blank: NotRequired[bool]  # It has no runbook.


class Open(Line, Opening, VersionFields):
    type: Literal["open"]
    format: int
    runbook: str
    title: str
    id: str


class Version(Line, VersionFields):
    type: Literal["version"]


class FileState(TypedDict):
    path: str
    exists: bool
    mode: int | None
    sha256: str | None


class SavedFile(TypedDict):
    """A file that no step declares. `id` is a keyed hash, which tells nobody else what the file holds."""

    path: str
    exists: bool
    mode: int | None
    id: str | None
    owner: NotRequired[list[int]]  # The user and the group.
    not_kept: NotRequired[str]  # Why there is no copy.


class Transfer(TypedDict):
    program: str  # `mv`.
    source: str | None  # None if it could not be worked out.
    path: str


class Writes(TypedDict):
    """What a block may write, as far as its code shows."""

    files: list[SavedFile]
    transfers: list[Transfer]
    outside: list[str]  # Code that may write other files.


class Consent(TypedDict, total=False):
    confirmed: Literal["code", "flag"]
    review: Review
    approval: str  # The id of the request, or of the override.


class Execute(Line, Consent):
    type: Literal["execute"]
    execution: str
    step: str
    block: str
    digest: str
    version: str
    command: list[str]
    cwd: str
    background: bool
    cmd: str
    cmd_sha256: str
    log: str
    fingerprint: NotRequired[str]
    target: NotRequired[str]
    fence: NotRequired[str]
    filled: NotRequired[dict[str, str]]
    bound: NotRequired[dict[str, str]]  # The plain inputs of the included runbook that the block is from.
    attempt: NotRequired[int]
    interactive: NotRequired[bool]
    before: NotRequired[list[FileState]]
    writes: NotRequired[Writes]
    unplanned: NotRequired[bool]
    set: NotRequired[str]  # The set of targets that an unplanned command or a reviewed block was sent to.
    unedited: NotRequired[str]  # An adopted block's script, before it was edited at review.


class Started(Line):
    type: Literal["started"]
    execution: str
    pid: int


class Stop(Line):
    """Or `keys`: someone other than who started an interactive block has begun to type to it."""

    type: Literal["stop", "keys"]
    execution: str


class Controlled(Line):
    type: Literal["control"]
    action: str


class Placed(Line):
    """At review, the operator said where an adopted block runs."""

    type: Literal["place"]
    step: str
    block: str
    place: str  # In words.


class Measure(TypedDict):
    size: int
    sha256: str


class Ending(TypedDict):
    state: str
    exit_status: int | None
    signal: int | None
    error: str | None
    duration: float | None


class Finished(Line, Ending, Measure):
    type: Literal["finished"]
    execution: str
    finished_at: str
    expect: bool | None
    reach: NotRequired[Literal["unreachable", "lost"]]  # With the state `failed`, which the gem knows.
    problem: NotRequired[str]  # Why a block that exited 0 captured no value.
    incomplete: NotRequired[bool]
    omitted: NotRequired[int]  # How many bytes of the output were not stored.
    after: NotRequired[list[FileState]]
    changed: NotRequired[list[SavedFile]]  # Those of `writes` that are not as they were.


class Tested(TypedDict):
    """A step's condition, with the values that were read to decide it. None is one that was missing."""

    condition: str
    values: dict[str, str | None]


class Condition(Line, Tested):
    """It was true, unless there is a `problem` or an `override`. A false one goes with the step's mark."""

    type: Literal["condition"]
    step: str
    problem: NotRequired[str]
    override: NotRequired[bool]
    note: NotRequired[str]


class Marked(Line):
    type: Literal["step"]
    when: NotRequired[Tested]  # The step was skipped because this was false.
    step: str
    status: str
    version: str
    note: NotRequired[str]


class Ack(Line):
    type: Literal["ack"]
    target: NotRequired[str]
    approval: NotRequired[str]
    block: str
    step: str
    digest: str
    version: str
    note: NotRequired[str]


class Inputs(Line, InputFields):
    type: Literal["inputs"]
    answered: NotRequired[list[str]]
    fetched: NotRequired[list[str]]
    forgotten: NotRequired[list[str]]


class ShellVariable(TypedDict):
    value: str | dict[str, str]
    attributes: str


class VariableChanges(TypedDict, total=False):
    block: str
    target: str  # What is captured belongs to this target alone.
    captured: dict[str, str]
    filled: dict[str, str]
    variables: dict[str, ShellVariable | None]
    functions: dict[str, str | None]
    cwd: str | None
    withheld: dict[str, str]
    forgotten: list[str]
    reset: bool


class VariablesChanged(Line, VariableChanges):
    type: Literal["variables"]
    execution: NotRequired[str]


class Decision(Line):
    type: Literal["decision"]
    step: str


class Note(Line):
    type: Literal["note"]
    note: str
    step: NotRequired[str]  # With `status`, in place of a mark for a document that can have none.
    status: NotRequired[str]
    when: NotRequired[Tested]


class Targets(Line):
    type: Literal["targets"]
    set: str
    values: dict[str, str]  # Those that the set mentions.
    list: TargetList


class Limit(Line):
    type: Literal["limit"]
    names: list[str] | None


class Skip(Line):
    type: Literal["skip"]
    step: str
    targets: list[str]
    note: NotRequired[str]


class Fetch(Line):
    type: Literal["fetch"]
    input: str
    command: str


class FetchFailed(Line):
    type: Literal["fetch_failed"]
    input: str
    error: str


class LeftOut(Line):
    type: Literal["left_out"]
    step: str
    block: str
    reason: str
    failed: NotRequired[bool]  # A check could not be started, and that is a fault.


class CutShort(Line):
    type: Literal["cut_short"]
    reason: str


class Lint(Line):
    type: Literal["lint"]
    problems: list[str]


class UndoAll(Line):
    type: Literal["undo_all"]
    step: str
    block: NotRequired[str]  # If it is for this one alone.
    note: NotRequired[str]


class Cleanup(Line):
    type: Literal["cleanup"]
    step: str
    reason: str


class Handover(Line):
    type: Literal["handover"]
    to: str
    note: str


class Requested(Line, Signed):
    type: Literal["approval_request", "approval_override"]
    step: str
    request: ApprovalRequest
    approvers: NotRequired[str]  # The path of that file's copy, within the run.


class Approved(Line, Signed):
    type: Literal["approval"]
    step: str
    approval: str
    answer: ApprovalAnswer
    signed: bool
    passed_on_by: NotRequired[By]  # Who pasted it.


class Voided(Line):
    """Or `approval_rejected`: an answer came, and was not accepted."""

    type: Literal["approval_void", "approval_rejected"]
    step: str
    approval: str
    reason: str


class Closed(Line):
    type: Literal["closed", "interrupted"]
    status: str
    duration: float
    views: dict[str, str]
    outputs: NotRequired[dict[str, Measure]]


class Unknown(Line):
    """An entry of a later release. Its type is declared as a literal so that mypy can tell the rest apart."""

    type: Literal["unknown"]


Entry = (
    (
        Open
        | Version
        | Execute
        | Started
        | Stop
        | Finished
        | Marked
        | Ack
        | Inputs
        | VariablesChanged
        | Decision
    )
    | (Note | Targets | Limit | Skip | Condition | Fetch | FetchFailed | LeftOut | Lint | UndoAll | Cleanup)
    | (Controlled | CutShort | Placed | Handover | Requested | Approved | Voided | Closed | Unknown)
)

_TYPES = {
    name: each
    for each in get_args(Entry)
    for name in get_args(each.__annotations__["type"])
    if each is not Unknown
}


class _AnyEntry(TypedDict):
    seq: int
    at: str
    type: str
    prev: NotRequired[str | None]
    step: NotRequired[str | None]
    block: NotRequired[str | None]
    execution: NotRequired[str | None]


def check(value: Any, shape: Any, *times: str) -> None:
    """Raise ValueError unless `value` has that shape, and each of its `times` is a time or null."""
    import msgspec  # Slow to import, and running a step reads no run.

    msgspec.convert(value, shape)
    for key in times:
        if value.get(key) is not None:
            clock.parse(value[key])


def parse(raw: Any) -> Entry:
    """Raise ValueError unless `raw` is an entry."""
    check(raw, _AnyEntry, "at")
    if shape := _TYPES.get(raw["type"]):
        check(raw, shape, *(["finished_at"] if shape is Finished else []))
    if shape is Approved:
        clock.parse(raw["answer"]["at"])
    if shape is Requested:
        check_expiry(raw["request"])
    return cast(Entry, raw)
