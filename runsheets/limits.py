"""The sizes past which runsheets refuses, in bytes unless named otherwise."""

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

MARKDOWN_FILE = 8 * MIB
DRAFT = 256 * KIB  # That an assistant has linted.
ANSWER = 64 * KIB  # Of a tool, to an assistant.
FRONT_MATTER = 256 * KIB
NESTING_LEVELS = 50
VALUE = 64 * KIB
NOTE = 64 * KIB
REQUEST_BODY = 1 * MIB
RECORD_FILE = 64 * MIB
RECORD_RESERVE = 1 * MIB  # The part of a record's file that only endings and the closing may use.
OUTPUT = 4 * GIB  # The default of the `max_output` setting.
OUTPUT_END = 1 * MIB  # What is kept of the end of output that is over the limit.
LOGGED_OUTPUT = 1 * MIB
FREE_SPACE = 256 * MIB
OUTPUT_ON_LOW_DISK = 64 * KIB  # What is kept of each end of the output with less than that free.
CARRIED_AT_ONCE = 4 * MIB  # Characters, from one block.
EXPECTED_OUTPUT = 1 * MIB
BACKUP_FILE = 256 * MIB
# Past these, a file that no step declares is not saved. The block runs all the same.
SAVED_FILE = 16 * MIB
SAVED_AT_ONCE = 256 * MIB
SAVED_FILES = 1000
SAVED_SCAN = 256 * KIB  # Characters of code.
SAVED_SCAN_SECONDS = 1  # Of the processor, to follow that code.
APPROVERS_FILE = 256 * KIB
APPROVAL_REQUEST = 4 * MIB
ROWS = 1000
TARGETS = 10_000  # Of one set.
PATTERN_SECONDS = 1
CONDITION = 1000  # Characters.
INCLUDE_DEPTH = 16
STEPS = 10_000  # Once includes are expanded.
NAME = 200  # Characters, of a person.
COMMAND_SECONDS = 7 * 24 * 3600
NOTIFY_SECONDS = 60
FETCH_SECONDS = 120  # Long enough to unlock a password manager.


def format_limit(limit: int) -> str:
    """A limit as a refusal names it."""
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if limit % unit == 0:
            return f"{limit // unit} {name}"
    return f"{limit} B"
