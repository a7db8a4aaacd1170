from .config import runs_dir as runs_dir
from .engine import Execution as Execution, Operator as Operator, Run as Run, Session as Session
from .errors import (
    ApprovalRequired as ApprovalRequired,
    ConfigError as ConfigError,
    ConfirmationRequired as ConfirmationRequired,
    Error as Error,
    RecordError as RecordError,
    RunbookError as RunbookError,
    RunError as RunError,
)
from .history import History as History
from .record import RunRecord as RunRecord
from .runbook import Block as Block, Library as Library, Runbook as Runbook, Step as Step
from .store import Store as Store
from .undo import Undo as Undo
from .version import __version__ as __version__
