"""Where a block's output goes: through the redactor, to its `.out` file and the log."""

import hashlib
import os
import threading
from typing import Any

from runsheets import limits
from runsheets.record.session_log import OutputLog
from runsheets.record.writing import write_all
from runsheets.session.context import Context

_WORTH_A_THREAD = 256 * limits.KIB


class Output:
    def __init__(self, context: Context, fd: int, tag: str, *, compared: bool) -> None:
        self._context, self._fd = context, fd
        self._redactor = context.secrets.stream()
        self._log = OutputLog(context.log, tag)
        self._digest = hashlib.sha256()
        self._head_size = limits.EXPECTED_OUTPUT + 1 if compared else 0
        self.head = bytearray()  # For the expect block, whose verdict must hold even on a full disk.
        self.size = 0
        self.incomplete = False

    def write(self, raw: bytes) -> None:
        self.write_redacted(self._redactor.feed(raw))

    def write_redacted(self, data: bytes) -> None:
        if not data:
            return
        self.head += data[: self._head_size - len(self.head)]
        if len(data) < _WORTH_A_THREAD:
            self._store(data)
            self._log.write(data)
        else:  # Hashing and writing let go of the GIL, so the two halves of the work can overlap.
            storing = threading.Thread(target=self._store, args=(data,), name="store-output")
            storing.start()
            self._log.write(data)
            storing.join()

    def _store(self, data: bytes) -> None:
        if self.incomplete:  # After a loss the file ends there, since a silent gap would mislead.
            return
        try:
            write_all(self._fd, data)
        except OSError as error:
            self.incomplete = True
            data = data[: max(os.fstat(self._fd).st_size - self.size, 0)]
            self._context.trouble(error)
        self._digest.update(data)
        self.size += len(data)

    def close(self) -> dict[str, Any]:
        """The fields that vouch for the file in the journal."""
        self.write_redacted(self._redactor.finish())
        self._log.close()
        try:
            os.close(self._fd)
        except OSError as error:  # A network file system may report a failed write only now.
            self.incomplete = True
            self._context.trouble(error)
        fields = {"size": self.size, "sha256": self._digest.hexdigest()}
        return fields | {"incomplete": True} if self.incomplete else fields
