from .applicability import Applicability as Applicability
from .approving import (
    deliver as deliver,
    latest_waiting as latest_waiting,
    make_answer as make_answer,
    require_second_person as require_second_person,
    waiting_requests as waiting_requests,
)
from .assistant import (
    IN_ORDER as IN_ORDER,
    assistant_policy as assistant_policy,
    withheld_input as withheld_input,
)
from .checks import RunbookTest as RunbookTest, problems_of as problems_of, untested as untested
from .consent import require_markable as require_markable
from .context import Change as Change
from .environments import choose_environment as choose_environment, overrides as overrides
from .execution import Execution as Execution
from .identity import Operator as Operator, clean_name as clean_name, likely_engineer as likely_engineer
from .inputs import (
    MASK as MASK,
    check_inputs as check_inputs,
    clean_value as clean_value,
    resolve_inputs as resolve_inputs,
    shown_before_a_run as shown_before_a_run,
    to_fetch as to_fetch,
)
from .launch import DEFAULT_WINDOW as DEFAULT_WINDOW, Preview as Preview, WindowSize as WindowSize
from .missing import MissingValues as MissingValues, missing_before_a_run as missing_before_a_run
from .plan import (
    Plan as Plan,
    PlannedStep as PlannedStep,
    Selection as Selection,
    make_plan as make_plan,
)
from .planned_targets import PlannedTargets as PlannedTargets, listed_targets as listed_targets
from .progress import (
    ApprovalSettled as ApprovalSettled,
    ApprovalWanted as ApprovalWanted,
    BlockEnded as BlockEnded,
    BlockFailed as BlockFailed,
    BlockLeftOut as BlockLeftOut,
    BlockStarted as BlockStarted,
    BlockStarting as BlockStarting,
    Event as Event,
    RollEnded as RollEnded,
    RollStarted as RollStarted,
    Running as Running,
    StepEnded as StepEnded,
    StepResult as StepResult,
    StepStarted as StepStarted,
    TargetsResolved as TargetsResolved,
    Update as Update,
    WalkResult as WalkResult,
    events as events,
)
from .questions import (
    Answer as Answer,
    Policy as Policy,
    Question as Question,
    confirmation_of as confirmation_of,
    elsewhere as elsewhere,
    preflight as preflight,
)
from .resume import (
    Resumption as Resumption,
    command_for as command_for,
    fresh_progress as fresh_progress,
    plan_resumption as plan_resumption,
    require_resumable as require_resumable,
)
from .run import Run as Run
from .session import Session as Session, start_session as start_session
from .session_base import STOPPED as STOPPED
from .target_lists import read_limit as read_limit
from .walk import Walk as Walk
from .workspace import Workspace as Workspace
