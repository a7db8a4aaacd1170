from .grammar import syntax_problem as syntax_problem
from .precheck import may_write as may_write
from .programs import Call as Call, calls_in as calls_in, functions_in as functions_in
from .scanner import Scanner as Scanner, scan as scan
from .syntax import (
    ASSIGNMENT as ASSIGNMENT,
    CLIENTS as CLIENTS,
    SHELLS as SHELLS,
    SUDO_VALUE_OPTIONS as SUDO_VALUE_OPTIONS,
    Command as Command,
    Heredoc as Heredoc,
    Quoting as Quoting,
    Slot as Slot,
    Word as Word,
    base_name as base_name,
    from_first_operand as from_first_operand,
    program_call as program_call,
    shorten as shorten,
)
from .variables import names_set as names_set, unguarded_reads as unguarded_reads
from .writes import Write as Write, find_writes as find_writes
