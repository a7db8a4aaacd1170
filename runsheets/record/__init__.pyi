from .approval_shapes import ApprovalRequest as ApprovalRequest
from .entries import Review as Review
from .execution import ExecutionRecord as ExecutionRecord
from .files import read_chunks as read_chunks, read_tail as read_tail
from .finding import find_run as find_run
from .folding import Alike as Alike, fold_block as fold_block
from .grid import Grid as Grid, Row as Row
from .layout import (
    BACKUPS as BACKUPS,
    JOURNAL as JOURNAL,
    SESSION_LOG as SESSION_LOG,
    runbook_dir as runbook_dir,
)
from .messages import Message as Message, read_message as read_message, signer_of as signer_of
from .output import gap_line as gap_line
from .people import Approval as Approval, author_of as author_of, same_person as same_person
from .run import RunRecord as RunRecord
from .running import OtherRun as OtherRun, others_running as others_running, require_free as require_free
from .session import OpenSessions as OpenSessions, SessionRecord as SessionRecord
from .signatures import require_key as require_key
from .state import RunState as RunState
from .tracked import Attempt as Attempt, TrackedBlock as TrackedBlock, condition_values as condition_values
from .undoing import nothing_to_undo as nothing_to_undo
from .verdict import VERDICTS as VERDICTS, Verdict as Verdict, describe as describe
