"""The scanner's tokens as a tree: which commands follow which, under what condition, and in which shell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from runsheets.shell.programs import calls_in
from runsheets.shell.scanner import scan
from runsheets.shell.syntax import Command, Token, Word

_ENDS = frozenset({"then", "elif", "else", "fi", "do", "done", "}", ")", "esac", ";;", ""})
_WORD = " "


@dataclass
class Simple:
    """Words are as written, with their quotes."""

    before: list[str]  # Its assignments, and wrappers such as `sudo`.
    call: list[str]  # From the program on.
    substitutions: list[Node]
    has_array: bool = False
    source: Command | None = None

    def fed(self) -> Iterator[str]:
        """The texts that may reach its input: heredocs, here-strings, and the words of its pipeline."""
        command = self.source
        while command:
            yield from (word.text for word in command.input)
            if command := command.piped_from:
                yield " ".join(command.arguments)


@dataclass
class Redirected:
    body: Node
    targets: list[tuple[str, str]]  # Each operator that writes, with its word.


@dataclass
class Sequential:
    items: list[Node] = field(default_factory=list)


@dataclass
class Chain:
    """Commands joined by && and ||."""

    first: Node
    rest: list[tuple[str, Node]]


@dataclass
class Wrapped:
    kind: Literal["subshell", "not"]
    body: Node


@dataclass
class If:
    condition: Node
    then: Node
    otherwise: Node


@dataclass
class Case:
    branches: list[Node]


@dataclass
class Loop:
    body: Node
    name: str | None = None
    items: list[str] | None = None  # None if no list of words says how often it goes round.


@dataclass
class Function:
    name: str
    body: Node


Node = Simple | Redirected | Sequential | Chain | Wrapped | If | Case | Loop | Function


class Tree(NamedTuple):
    root: Node
    omitted: list[str]  # The commands in backticks and heredocs, of which the scanner gives no tokens.


def parse(script: str) -> Tree:
    """Mistakes are passed over, since the shell runs all that comes before one. May raise RecursionError."""
    scanned = scan(script)
    lengths = {call.command: len(call.words) for call in calls_in(scanned) if call.kind != "script"}
    inner: dict[Word | None, list[list[Token]]] = {}
    for tokens in scanned.tokens[1:]:
        if first := next((each for each in tokens if isinstance(each, Word)), None):
            inner.setdefault(first.command.inside, []).append(tokens)
    read = {each.command for tokens in scanned.tokens for each in tokens if isinstance(each, Word)}
    omitted = [_as_written(script, each) for each in scanned.commands if each not in read]
    return Tree(_Parser(script, scanned.tokens[0], lengths, inner).whole(), [*filter(None, omitted)])


def _as_written(script: str, command: Command) -> str:
    words = [script[word.start : word.end] for word in command.words]
    words += [each.operator + script[each.target.start : each.target.end] for each in command.redirections]
    return " ".join(words)


@dataclass
class _Parser:
    script: str
    tokens: Sequence[Token]
    call_lengths: dict[Command, int]
    inner: dict[Word | None, list[list[Token]]]  # The tokens of each `$(...)`, by the word that it is in.
    index: int = 0

    def whole(self) -> Node:
        items = [self._list()]
        while self._next:
            self.index += 1
            items.append(self._list())
        return Sequential(items)

    def _list(self) -> Node:
        items = []
        while self._next not in _ENDS:
            if not self._skip(";", "\n", "&", "&&", "||", "|", "|&"):
                chain = self._chain()
                items.append(Wrapped("subshell", chain) if self._skip("&") else chain)
        return Sequential(items)

    def _list_until(self, end: str) -> Node:
        body = self._list()
        self._skip(end)
        return body

    def _chain(self) -> Node:
        first, rest = self._pipeline(), []
        while operator := self._skip("&&", "||"):
            rest.append((operator, self._pipeline()))
        return Chain(first, rest) if rest else first

    def _pipeline(self) -> Node:
        self._skip_newlines()
        if self._skip("!"):
            return Wrapped("not", self._pipeline())
        commands = [self._command()]
        while self._skip("|", "|&"):
            commands.append(self._command())
        return Sequential([Wrapped("subshell", each) for each in commands]) if commands[1:] else commands[0]

    def _command(self) -> Node:
        self._skip_newlines()
        if self._next == "time" and self._peek(1) in ("{", "(", "for", "while", "if"):
            self.index += 1
        is_function = self._skip("function") or (self._at_word and self._peek(1) + self._peek(2) == "()")
        if is_function and not (name := self._next).endswith("="):
            self.index += 3 if self._peek(1) == "(" else 1
            return Function(name, self._command())
        targets: list[tuple[str, str]] = []
        substitutions: list[Node] = []
        if body := self._compound():
            while self._redirection(targets, substitutions):
                pass
            body = Sequential([*substitutions, body])
        else:
            body = self._simple(targets, substitutions)
        return Redirected(body, targets) if targets else body

    def _compound(self) -> Node | None:
        match self._skip("(", "{", "if", "while", "until", "for", "select", "case"):
            case "(":
                return Wrapped("subshell", self._list_until(")"))
            case "{":
                return self._list_until("}")
            case "if":
                return self._if()
            case "while" | "until":
                return Loop(Sequential([self._list_until("do"), self._list_until("done")]))
            case "for" | "select" as keyword:
                return self._for(keyword)
            case "case":
                return self._case()
        return None

    def _if(self) -> Node:
        condition, then = self._list_until("then"), self._list()
        if self._skip("elif"):
            return If(condition, then, self._if())
        self._skip("else")
        return If(condition, then, self._list_until("fi"))

    def _for(self, keyword: str) -> Node:
        is_counted = self._skip("((")
        words = list(self._words())
        before = [each for word in words for each in self._substitutions(word)]
        head = [self._raw(word) for word in words]
        while self._skip(";", "\n"):
            pass
        body = self._list_until("}" if self._skip("do", "{") == "{" else "done")
        if is_counted:
            return Loop(Sequential([Simple([], head, before), body]))
        items = head[2:] if keyword == "for" and head[1:2] == ["in"] else None
        return Sequential([*before, Loop(body, head[0] if head else None, items)])

    def _case(self) -> Node:
        branches = []
        self.index += 2  # The word, and `in`.
        while self._next and not self._skip("esac"):
            self.index += 1
            if self._peek(-1) == ")":
                branches.append(self._list())
        return Case(branches)

    def _simple(self, targets: list[tuple[str, str]], substitutions: list[Node]) -> Node:
        words: list[Word] = []
        has_array = False
        while True:
            if self._at_word:
                words += self._words()
            elif self._next == "(" and words and self._raw(words[-1]).endswith("="):
                has_array = True
                while self._next and not self._skip(")"):
                    self.index += 1
            elif not (self._skip("((") or self._redirection(targets, substitutions)):
                break
        substitutions += [each for word in words for each in self._substitutions(word)]
        raw = [self._raw(word) for word in words]
        start = max(len(raw) - self.call_lengths.get(words[0].command, 0), 0) if words else 0
        return Simple(raw[:start], raw[start:], substitutions, has_array, words[0].command if words else None)

    def _redirection(self, targets: list[tuple[str, str]], substitutions: list[Node]) -> bool:
        if self._at_word or not ("<" in (operator := self._next) or ">" in operator):
            return False
        self.index += 1
        if self._next and isinstance(word := self.tokens[self.index], Word):
            self.index += 1
            substitutions += self._substitutions(word)
            targets += [(operator, self._raw(word))] * (">" in operator)
        return True

    def _substitutions(self, word: Word) -> Iterator[Node]:
        for tokens in self.inner.get(word, ()):
            yield Wrapped("subshell", _Parser(self.script, tokens, self.call_lengths, self.inner).whole())

    def _words(self) -> Iterator[Word]:
        while self.index < len(self.tokens) and isinstance(word := self.tokens[self.index], Word):
            self.index += 1
            yield word

    def _raw(self, token: Token) -> str:
        return self.script[token.start : token.end] if isinstance(token, Word) else token

    def _skip(self, *wanted: str) -> str:
        """Go past the next token and return it, if it is one of these."""
        if (text := self._next) not in wanted:
            return ""
        self.index += 1
        return text

    def _skip_newlines(self) -> None:
        while self._skip("\n"):
            pass

    @property
    def _at_word(self) -> bool:
        return self.index < len(self.tokens) and isinstance(self.tokens[self.index], Word)

    @property
    def _next(self) -> str:
        return self._peek(0)

    def _peek(self, ahead: int) -> str:
        """Empty at the end."""
        index = self.index + ahead
        return self._raw(self.tokens[index]) or _WORD if index < len(self.tokens) else ""
