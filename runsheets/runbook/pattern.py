"""An input's `pattern`: Python's `re` syntax, matched by the `regex` package, which has a time limit."""

import re

from runsheets import limits

# The parts of a pattern that `regex` may read differently, and the parts that can hide one.
_PART = r"""(?sx) \(\?\#[^)]*+\) | \\N\{[^}]*+\} | \\.
              | \[\^?+\]?+(?>(?:\\.|[^\]\\])*)\] | \{[0-9]*+,?[0-9]*+\} | \{"""
_PARTS, _VERBOSE_PARTS = re.compile(_PART), re.compile(rf"{_PART} | \#[^\n]*+")
_IN_SET = re.compile(r"\\N\{[^}]*+\}|\\.|\[", re.DOTALL)
_CLASS = re.compile(r"\\[dsw]", re.IGNORECASE)


def pattern_problem(pattern: str) -> str | None:
    if re.search(r"\[:[a-z]+:\]", pattern):
        return "classes such as [:digit:] are not understood; write [0-9]"
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError, ValueError, Warning) as error:
        return str(error)
    return None


def matches(pattern: str, value: str) -> bool | None:
    """Whether the whole value matches; None if that took too long to find out. Other threads carry on."""
    import regex  # Slow to import, and few inputs have a pattern.

    # Not cached, as the pattern now holds the characters of a value that may be secret.
    compiled = regex.compile(_as_re_reads_it(pattern, value), regex.VERSION0, cache_pattern=False)
    try:
        return bool(compiled.fullmatch(value, timeout=limits.PATTERN_SECONDS, concurrent=True))
    except TimeoutError:
        return None


def _as_re_reads_it(pattern: str, value: str) -> str:
    """`regex` takes `x{e}` for a fuzzy match, and its `\\w`, `\\d` and `\\s` hold other characters."""
    flags = re.compile(pattern).flags
    characters = "".join(sorted({*value, "\0"}))

    def members(shorthand: str) -> str:
        """Those of the value's characters that `re` puts in a class. No value holds NUL."""
        found = re.findall(shorthand, characters, flags & re.ASCII) or ["\0"]
        return "".join(f"\\U{ord(each):08x}" for each in found)

    def in_set(found: re.Match[str]) -> str:
        return members(found[0]) if _CLASS.fullmatch(found[0]) else r"\[" if found[0] == "[" else found[0]

    def rewrite(found: re.Match[str]) -> str:
        part = found[0]
        if part in (r"\b", r"\B"):
            word = "[" + members(r"\w") + "]"
            edge = f"(?<={word})(?!{word})|(?<!{word})(?={word})"
            return f"(?={edge})" if part == r"\b" else f"(?!{edge})"
        if part.startswith("["):
            return "[" + _IN_SET.sub(in_set, part[1:])
        return f"[{members(part)}]" if _CLASS.fullmatch(part) else r"\{" if part == "{" else part

    return (_VERBOSE_PARTS if flags & re.VERBOSE else _PARTS).sub(rewrite, pattern)
