"""A request for approval and its answer, as they are signed, sent and kept in the journal."""

from typing import Literal, TypedDict

from runsheets.targets import TargetList


class CoveredBlock(TypedDict):
    id: str
    label: str
    code: str
    sha256: str  # Of the code, before any redaction.
    command: list[str]
    cwd: str
    on: str | None
    local: bool  # With `on`: it runs on the operator's machine, once for each target.
    sudo: str | None
    bound: dict[str, str]


class ApprovalRequest(TypedDict):
    """All that an approver is shown."""

    type: Literal["request"]
    id: str
    at: str
    run: str  # As `SLUG/ID`.
    title: str
    step: str
    step_title: str
    environment: str | None
    host: str | None
    name: str
    why: str
    note: str
    blast_radius: str | None
    blocks: list[CoveredBlock]
    values: dict[str, str]
    targets: dict[str, TargetList]
    rolling: str  # The batch and the failures that are tolerated, in words.
    operators: list[str]
    expires: float  # Seconds.
    approvers: str | None  # The SHA-256 of the allowed_signers file.


class ApprovalAnswer(TypedDict):
    type: Literal["answer"]
    request: str
    sha256: str  # Of the request.
    at: str
    run: str
    name: str
    approved: bool
    note: str


class Signed(TypedDict, total=False):
    signature: str
    signer: str


def check_expiry(request: ApprovalRequest) -> None:
    if not 0 <= request["expires"] < 1e9:
        raise ValueError("an approval's time is out of range")
