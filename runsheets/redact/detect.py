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


def is_secret(name: str, value: str) -> bool:
    return name.upper().endswith(_ENDINGS) or url_password(value) is not None


def url_password(value: str) -> str | None:
    found = _URL_PASSWORD.match(value)
    return (found[1] or found[2]) if found else None
