"""A request for approval and its answer: their bytes, their text for chat, and the check of a pair."""

import base64
import hashlib
import json
import re
import textwrap
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

from runsheets import clock, limits
from runsheets.errors import InputError, SignatureError
from runsheets.record import signatures
from runsheets.record.approval_shapes import ApprovalAnswer, ApprovalRequest, check_expiry
from runsheets.record.entries import check
from runsheets.record.signatures import Signer

_TOKEN = re.compile(r"runsheets-(?:request|answer):([A-Za-z0-9+/=\s>]*+):end")  # `>` quotes a line.
_SHAPES = {"request": ApprovalRequest, "answer": ApprovalAnswer}


class Message(NamedTuple):
    body: ApprovalRequest | ApprovalAnswer
    signature: str | None = None
    approvers: str | None = None  # With a signed request: the text of the allowed_signers file.

    @property
    def text(self) -> str:
        """Chat changes blanks and quotes, so the content travels as base64. An answer is one line."""
        packed = base64.b64encode(zlib.compress(as_bytes(self._asdict()), 9)).decode()
        if self.body["type"] == "answer":
            return f"runsheets-answer:{packed}:end\n"
        how = "A request for approval. Save this in a file, and run: runsheets approve FILE"
        return "\n".join([how, "runsheets-request:", *textwrap.wrap(packed, 76), ":end\n"])


def read_message(text: str) -> Message:
    """Raise InputError unless the text holds one request or one answer, whole."""
    if len(found := _TOKEN.findall(text)) != 1:
        problem = "more than one request or answer" if found else "no whole request or answer"
        raise InputError(f"that holds {problem}; one starts with `runsheets-` and ends with `:end`")
    try:
        unpacker = zlib.decompressobj()
        data = unpacker.decompress(base64.b64decode(found[0]), limits.APPROVAL_REQUEST)
        if not unpacker.eof:
            raise ValueError("it is cut short, or too large")
        message = Message(**json.loads(data))
        check(message.body, _SHAPES[message.body["type"]], "at")
        check(message[1:], tuple[str | None, str | None])
        if message.body["type"] == "request":
            check_expiry(message.body)
    except (ValueError, LookupError, TypeError, RecursionError, zlib.error):
        raise InputError("that request or answer has been changed or cut short; have it sent again") from None
    if message.body.keys() - _SHAPES[message.body["type"]].__annotations__.keys():
        raise InputError(f"that {message.body['type']} holds more than this version of runsheets can show")
    return message


def as_bytes(body: Mapping[str, Any]) -> bytes:
    """What is signed: ASCII JSON with sorted keys and no blanks."""
    return json.dumps(body, sort_keys=True, separators=(",", ":")).encode()


def sha256_of(request: ApprovalRequest) -> str:
    return hashlib.sha256(as_bytes(request)).hexdigest()


def approvers_sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def signer_of(message: Message, request: ApprovalRequest, approvers: str | None, at: str) -> Signer:
    """Who signed a request, or an answer to it, by the very file that the request names."""
    try:
        if approvers is None or approvers_sha256(approvers) != request["approvers"]:
            raise SignatureError("the list of approvers is not the one that was asked under")
        if not message.signature:
            raise SignatureError("it is not signed, and this runbook has approvers")
        return signatures.verify(as_bytes(message.body), message.signature, approvers, clock.parse(at))
    except SignatureError as error:
        raise SignatureError(f"the {message.body['type']} is not accepted: {error}") from None


def check_answer(asked: Message, asked_at: str, given: Message, at: str) -> Signer | None:
    """Raise unless `given` answers that very request and, with approvers, a second person signed it."""
    request, answer = cast(ApprovalRequest, asked.body), cast(ApprovalAnswer, given.body)
    if answer["sha256"] != sha256_of(request):
        raise SignatureError("the answer is to another text than the request that this run made")
    if not request["approvers"]:
        return None
    first = signer_of(asked, request, asked.approvers, asked_at)
    if (second := signer_of(given, request, asked.approvers, at)).is_also(first):
        raise SignatureError(f"{second.name} signed the request too; a second person must answer")
    return second
