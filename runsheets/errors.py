"""Every error that runsheets raises on purpose. Its text is one line, fit to show an operator."""

from collections.abc import Sequence


class Error(Exception):
    """The base of them all."""


class RunbookError(Error):
    """A runbook or library cannot be loaded, or has no such part."""


class Unparsable(RunbookError):
    """Markdown on which markdown-it would drop text in silence, or all but hang."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line  # Of the text parsed, from 0.


class ConfigError(Error):
    """A setting is wrong."""


class RecordError(Error):
    """A stored record cannot be found or read."""


class UnknownFormat(RecordError):
    """A journal says that it is in a format which this release cannot read."""


class RunError(Error):
    """An action was refused, and nothing happened."""


class NotFound(RunError):
    """The runbook has no such step."""


class InputError(RunError):
    """A value is not one that its input, or the action, accepts."""


class TargetError(RunError):
    """A set of targets cannot be turned into a list of them."""


class TargetsChanged(RunError):
    """A set of targets is not what it was in the run that is resumed, so someone must choose a list."""


class ConditionError(RunError):
    """A step's condition cannot be read, or cannot be told to be true or false."""


class NotApplicable(RunError):
    """A step's condition is false, or a rollback's block has nothing to undo."""


class FetchError(RunError):
    """The command that fetches an input gave no value. The run is open, and that input is blank."""


class ValuesNeeded(RunError):
    """A block uses inputs or placeholders that are still blank."""

    def __init__(self, message: str, names: Sequence[str]) -> None:
        super().__init__(message)
        self.names = tuple(names)


class ReviewRequired(RunError):
    """An adopted block runs only once the operator has seen its script and agreed."""


class PersonRequired(RunError):
    """An assistant tried something that only a person may do."""


class ApprovalRequired(RunError):
    """A step runs nothing until a second person has approved it."""


class SignatureError(RunError):
    """A request or an answer cannot be signed, or is not signed as it must be."""


class ConfirmationRequired(RunError):
    """A destructive block runs only when `challenge` is given back."""

    def __init__(self, block_id: str, challenge: str, reason: str = "") -> None:
        what = f"{reason}, so it" if reason else f"destructive block {block_id}"
        super().__init__(f"{what} needs confirmation: type {challenge}")
        self.block_id, self.reason = block_id, reason
        self.challenge = challenge


def cause(error: OSError) -> str:
    """An operating system error in words, without Python's `[Errno N]`."""
    reason = error.strerror or str(error)
    return f"{reason}: {error.filename}" if error.filename else reason
