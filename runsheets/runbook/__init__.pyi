from . import corrections as corrections
from .adopt.report import report_lines as report_lines
from .adoption import (
    Adoption as Adoption,
    Item as Item,
    Placeholder as Placeholder,
    Reason as Reason,
    SeenTarget as SeenTarget,
)
from .anchors import anchor_of as anchor_of, heading_ids as heading_ids
from .approval import require_same_guards as require_same_guards
from .corrections import Place as Place
from .draft import load_draft as load_draft
from .front_matter import find_front_matter as find_front_matter
from .library import Library as Library, load_path as load_path
from .lint import lint_runbook as lint_runbook, lint_runbooks as lint_runbooks
from .lint_finding import RULES as RULES, Finding as Finding
from .load import (
    MAIN_FILE as MAIN_FILE,
    NotARunbook as NotARunbook,
    Reloader as Reloader,
    load_runbook as load_runbook,
)
from .markdown import block_of as block_of, new_parser as new_parser
from .model import (
    Block as Block,
    Runbook as Runbook,
    Step as Step,
    short_hash as short_hash,
    slugs_named as slugs_named,
    step_name as step_name,
)
from .native import as_native as as_native
from .outline import is_hidden as is_hidden
from .search import search_runbooks as search_runbooks
from .secret_defaults import (
    public_bytes as public_bytes,
    public_text as public_text,
    public_yaml as public_yaml,
)
from .sections import step_slug as step_slug
from .source import read_outline as read_outline
from .steps import LANDING as LANDING, ROLES as ROLES, title_from_slug as title_from_slug
from .unplanned import (
    BLANK as BLANK,
    blank_runbook as blank_runbook,
    danger_in as danger_in,
    secrets_in as secrets_in,
    set_named as set_named,
    set_names as set_names,
    unplanned_block as unplanned_block,
)
from .values import (
    ENVIRONMENT as ENVIRONMENT,
    Approvers as Approvers,
    Binding as Binding,
    Environment as Environment,
    Input as Input,
    Reference as Reference,
    When as When,
    outer_names as outer_names,
)
