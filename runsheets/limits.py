"""The sizes past which runsheets refuses, in bytes unless named otherwise."""

KIB = 1024
MIB = 1024 * KIB

MARKDOWN_FILE = 8 * MIB
FRONT_MATTER = 256 * KIB
NESTING_LEVELS = 50
VALUE = 64 * KIB
NOTE = 64 * KIB
REQUEST_BODY = 1 * MIB
RECORD_FILE = 64 * MIB
EXPECTED_OUTPUT = 1 * MIB
BACKUP_FILE = 256 * MIB
ROWS = 1000
TARGETS = 10_000  # Of one set.
PATTERN_SECONDS = 1


def format_limit(limit: int) -> str:
    """A limit as a refusal names it."""
    return f"{limit // MIB} MiB" if limit >= MIB else f"{limit // KIB} KiB"
