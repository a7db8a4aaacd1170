"""A listener whose faults cannot stop a block from being watched."""

from collections.abc import Callable
from contextlib import suppress

from runsheets.process.request import Listener, Outcome


class SafeListener:
    """Turns an exception into a notice, and gives each notice once."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._notices_sent: set[str] = set()

    def output(self, data: bytes) -> None:
        self._call(self._listener.output, data)

    def stdout(self, data: bytes) -> None:
        self._call(self._listener.stdout, data)

    def echo_changed(self) -> None:
        self._call(self._listener.echo_changed)

    def ended(self, outcome: Outcome) -> None:
        self._call(self._listener.ended, outcome)

    def notice(self, text: str) -> None:
        if text not in self._notices_sent:
            self._notices_sent.add(text)
            with suppress(Exception):
                self._listener.notice(text)

    def _call(self, callback: Callable[..., None], *arguments: object) -> None:
        try:
            callback(*arguments)
        except Exception as error:
            # The error's message is left out because it may quote output that has not been redacted.
            self.notice(f"runsheets failed while recording this block ({type(error).__name__})")
