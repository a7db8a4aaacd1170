"""Which variables are secret although nobody declared them so."""

import re

_ENDINGS = (
    "PASSWORD",
    "PASSWD",
    "_PWD",
    "_PASS",
    "TOKEN",
    "SECRET",
    "API_KEY",
    "ACCESS_KEY",
    "PRIVATE_KEY",
)
_URL_PASSWORD = re.compile(
    r"""\s*+[a-z][a-z0-9+.:-]*://
        (?: [^/:\s]*+:([^/\s]+)@                # user:password@host
          | \S*?[?&;]password=([^&;\s]+) )""",
    re.VERBOSE | re.IGNORECASE,
)
_ORDINARY = re.compile(r"\S{1,4}|[A-Za-z][a-z]{1,11}|[A-Z]{2,12}")
_SECRET_WORD = re.compile(
    r"(?:^|_)(?:PASS(?:WORD|WD|_?PHRASE)?|TOKEN|SECRET|JWT|(?:API|ACCESS|PRIVATE|ENCRYPTION|UNSEAL)_?KEY)(?:_|$)"
)
_ABOUT_A_SECRET = re.compile(
    r"(?:PASS[A-Z]*|TOKEN|SECRET|KEY)_(?:NAME|NAMESPACE|ID|FILE|PATH|DIR|URL|ARN|TYPE|VERSION|TTL|STDIN)(?:_|$)"
    r"|^(?:(?:NAME|ID|PATH)_(?:OF|TO)|ASK|NO)_"
)


def is_secret(name: str, value: str) -> bool:
    return name.upper().endswith(_ENDINGS) or url_password(value) is not None


def is_guessable(value: str) -> bool:
    """Whether a value turns up in ordinary text, where a reader can tell from the context what was masked."""
    return _ORDINARY.fullmatch(value.strip()) is not None


def asks_for_secret(name: str) -> bool:
    """Whether free words such as YOUR_TOKEN_HERE ask for a secret, and not for its file or its id."""
    return bool(is_secret(name, "") or _SECRET_WORD.search(name)) and not _ABOUT_A_SECRET.search(name)


def url_password(value: str) -> str | None:
    found = _URL_PASSWORD.match(value)
    return (found[1] or found[2]) if found else None
