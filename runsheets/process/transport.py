"""Where a block runs, and how its process is started there."""

from typing import Literal, NamedTuple, Protocol

from runsheets.process.request import Request

Feature = Literal["pty", "carry", "backup"]


class Transport(Protocol):
    @property
    def supports(self) -> frozenset[Feature]: ...

    def request(self, script: Request, name: str | None) -> Request:
        """The process to start on this machine, so that `script` runs on the named target."""


class Local:
    supports: frozenset[Feature] = frozenset(("pty", "carry", "backup"))

    def request(self, script: Request, name: str | None) -> Request:
        return script


class Target(NamedTuple):
    name: str | None  # None is this machine.
    transport: Transport


HERE = Target(None, Local())
