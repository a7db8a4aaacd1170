from .branches import environment_label as environment_label
from .diff import line_changes as line_changes
from .export import FORMATS as FORMATS, render_export as render_export
from .filters import STATUSES as STATUSES
from .history import History as History
from .incident_export import TIMELINE_FORMATS as TIMELINE_FORMATS
from .inspection import (
    WITHHELD as WITHHELD,
    safe_details as safe_details,
    safe_overview as safe_overview,
    safe_warnings as safe_warnings,
)
from .last_time import Index as Index, LastTime as LastTime, Past as Past
from .lookup import Named as Named, locate as locate
from .result import Report as Report, Row as Row
from .stored import (
    NOT_APPLICABLE as NOT_APPLICABLE,
    StoredRun as StoredRun,
    headline as headline,
    seconds as seconds,
)
from .timeline import render_timeline as render_timeline
from .transcript import parts_of as parts_of, summarize_targets as summarize_targets
from .verify import verify_run as verify_run
