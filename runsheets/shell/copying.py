"""Which file `cp` or `mv` would write for each of its sources."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from runsheets.shell.expand import UnknownError

_WITH_VALUE = ("--target-directory", "--suffix", "--sparse", "--no-preserve")
_SHORT_WITH_VALUE = re.compile(r"-([^tS]*)([tS]?)(.*)", re.DOTALL)


class Arguments(NamedTuple):
    """An operand or a value is None if it is not known."""

    options: dict[str, str | None]
    operands: list[str | None]

    def has(self, *options: str) -> bool:
        return not self.options.keys().isdisjoint(options)


def read_arguments(words: Sequence[str | None]) -> Arguments:
    """As GNU's programs do, so that an option may follow an operand."""
    found, rest = Arguments({}, []), iter(words)
    for word in rest:
        if word == "--":
            found.operands.extend(rest)
        elif word and word.startswith("--"):
            name, equals, value = word.partition("=")
            found.options[name] = next(rest, None) if name in _WITH_VALUE and not equals else value
        elif word and word != "-" and (short := _SHORT_WITH_VALUE.fullmatch(word)):
            found.options.update({f"-{letter}": "" for letter in short[1]})
            if short[2]:
                found.options[f"-{short[2]}"] = short[3] or next(rest, None)
        else:
            found.operands.append(word)
    return found


def pairs(arguments: Arguments, absolute: Callable[[str], str]) -> Iterator[tuple[str | None, str | None]]:
    """Each source with a path that it may be written to. Either is None if it is not known."""
    option = next((each for each in ("-t", "--target-directory") if each in arguments.options), None)
    operands = [*arguments.operands, arguments.options[option]] if option else arguments.operands
    if not operands:
        return
    *sources, target = operands
    if target is None:  # It may stand for several words, but those before it are sources all the same.
        yield from ((source and absolute(source), None) for source in sources or [None])
        return
    place = absolute(target)
    for source in filter(lambda each: each != "", sources):
        origin = source and absolute(source)
        if arguments.has("-T", "--no-target-directory"):
            yield origin, place
            continue
        is_directory = bool(option) or os.path.isdir(place)
        if source is None or (not is_directory and len(sources) - sources.count(None) == 1):
            yield origin, place
        # If nothing is there yet, an earlier command may make a directory of it.
        if is_directory or (not os.path.lexists(place) and (source or target.endswith("/"))):
            name = source and source.rstrip("/")
            name = name and (name.lstrip("/") if arguments.has("--parents") else os.path.basename(name))
            yield origin, os.path.join(place, name) if name else None


def files_within(source: str, destination: str, most: int) -> Iterator[tuple[str, str]]:
    """The pairs of files in a directory that is copied. Raises UnknownError after `most` entries."""
    for folder, _, names in os.walk(source):
        for name in ["", *sorted(names)]:
            if (most := most - 1) < 0:
                raise UnknownError
            if name:
                path = os.path.join(folder, name)
                yield path, os.path.join(destination, os.path.relpath(path, source))
