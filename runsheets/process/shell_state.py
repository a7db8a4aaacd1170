"""The variables, functions and working directory that one bash script leaves for the next."""

from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Variable:
    value: str | dict[str, str] = field(repr=False)  # An array is its items by index or key.
    attributes: str = ""  # The letters of `declare`: x exported, a indexed, A associative, i integer.

    def texts(self) -> Iterator[str]:
        if isinstance(self.value, str):
            yield self.value
        else:
            yield from self.value.keys()
            yield from self.value.values()


@dataclass(frozen=True)
class ShellChange:
    """Only what a script changed. None means a variable or function that it unset."""

    variables: dict[str, Variable | None] = field(default_factory=dict)
    functions: dict[str, str | None] = field(default_factory=dict)  # Each as `declare -f` prints it.
    cwd: str | None = None

    def __bool__(self) -> bool:
        return bool(self.variables or self.functions or self.cwd)


@dataclass(frozen=True)
class ShellState(ShellChange):
    """All the changes so far. An unset is kept, because the name may come back through the environment."""

    def merged(self, change: ShellChange) -> "ShellState":
        return ShellState(
            self.variables | change.variables, self.functions | change.functions, change.cwd or self.cwd
        )
