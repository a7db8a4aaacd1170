"""Say why bash would refuse to parse a script, without starting a process for each block that is loaded."""

from collections.abc import Sequence
from enum import Enum, auto

from runsheets.shell.scanner import Scanner
from runsheets.shell.syntax import ASSIGNMENT, Token, Word, shorten

# Each word that opens a list of commands, with the words that may end that list.
_LISTS = {
    "if": ("then",),
    "elif": ("then",),
    "then": ("elif", "else", "fi"),
    "else": ("fi",),
    "while": ("do",),
    "until": ("do",),
    "do": ("done",),
    "{": ("}",),
    "(": (")",),
    "case": ("esac",),
}
_ENDS = frozenset(word for ends in _LISTS.values() for word in ends) | {"in", "]]"}
_TAKE_ARRAYS = frozenset({"declare", "typeset", "local", "export", "readonly", "alias", "eval", "let"})
_END = ""


class _At(Enum):
    START = auto()  # A command may come.
    NEEDED = auto()  # One must.
    AFTER = auto()  # One has just ended.


class _UnexpectedError(Exception):
    pass


def syntax_problem(scanned: Scanner) -> str | None:
    """It misses some mistakes, such as those inside `[[ ]]`, rather than refuse what bash accepts."""
    if scanned.unclosed:
        return f"a closing {scanned.unclosed} is missing"
    if any("extglob" in command.arguments for command in scanned.commands):
        return None  # That option changes the grammar.
    try:
        for tokens in scanned.tokens:
            _Parser(tokens).parse()
    except _UnexpectedError as error:
        return str(error)
    return None


class _Parser:
    """It keeps its own stack, since nesting has no limit."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens, self._index = tokens, 0
        self._open: list[str] = []

    def parse(self) -> None:
        at = _At.START
        while (text := self._next) != _END:
            if text == "\n":
                self._index += 1
                at = _At.NEEDED if at is _At.NEEDED else _At.START
            elif text in _ENDS or text == ";;" or (text == ";" and self._peek(1) == "&"):
                self._require(at is not _At.NEEDED)
                at = self._end_list(text)
            elif at is not _At.AFTER:
                at = self._command(text)
            elif _redirects(text):
                self._redirection()
            else:
                self._take(";", "&", "&&", "||", "|", "|&")
                at = _At.START if text in (";", "&") else _At.NEEDED
        self._require(at is not _At.NEEDED and not self._open)

    def _end_list(self, text: str) -> _At:
        if text in (";;", ";"):
            self._require(self._open[-1:] == ["case"])
            self._index += 2 if self._peek(1) == "&" else 1
            return self._pattern()
        self._require(bool(self._open) and text in _LISTS[self._open.pop()])
        self._index += 1
        if text not in _LISTS:
            return _At.AFTER
        self._open.append(text)
        return _At.NEEDED

    def _command(self, text: str) -> _At:
        if text not in (*_LISTS, "for", "select", "function", "[[", "((", "!", "time", "coproc"):
            return self._simple()
        self._index += 1
        if text in ("for", "select"):
            return self._loop()
        if text == "case":
            self._word()
            self._skip_newlines()
            self._take("in")
            self._open.append(text)
            return self._pattern()
        if text == "function":
            self._word()
            self._index += 2 if (self._next, self._peek(1)) == ("(", ")") else 0
            return self._body()
        if text in _LISTS:
            self._open.append(text)
            return _At.NEEDED
        if text in ("!", "time", "coproc"):
            self._index += self._next == "-p" or (text == "coproc" and self._peek(1) == "{")
            return _At.AFTER if self._next in (";", "\n") else _At.START
        while text == "[[" and self._next != "]]":
            self._word()
        self._word()
        return _At.AFTER

    def _simple(self) -> _At:
        first, assigns = self._index, True
        while self._at_word or _redirects(self._next):
            if not self._at_word:
                self._redirection()
                continue
            word = self._word()
            is_assignment = bool(ASSIGNMENT.match(word.text))
            if is_assignment and word.text.endswith("=") and self._next == "(":
                self._require(assigns or _text(self._tokens[first]) in _TAKE_ARRAYS)
                self._array()
            assigns &= is_assignment
        self._require(self._index > first)
        if self._index == first + 1 and (self._next, self._peek(1)) == ("(", ")"):
            self._index += 2
            return self._body()
        return _At.AFTER

    def _array(self) -> None:
        self._take("(")
        while self._at_word or self._next == "\n":
            self._index += 1
        self._take(")")

    def _body(self) -> _At:
        self._skip_newlines()
        self._require(self._next in (*_LISTS, "for", "select", "[[", "(("))
        return _At.NEEDED

    def _loop(self) -> _At:
        self._index += self._next == "(("
        self._word()
        self._skip_newlines()
        if self._next == "in":
            while self._at_word:
                self._word()
        self._index += self._next == ";"
        self._skip_newlines()
        self._open.append(self._take("do", "{"))
        return _At.NEEDED

    def _pattern(self) -> _At:
        self._skip_newlines()
        if self._next != "esac":
            self._index += self._next == "("
            self._word()
            while self._take("|", ")") == "|":
                self._word()
        return _At.START

    def _redirection(self) -> None:
        self._index += 1
        self._word()

    def _skip_newlines(self) -> None:
        while self._next == "\n":
            self._index += 1

    def _word(self) -> Word:
        word = self._tokens[self._index] if self._next != _END else None
        if not isinstance(word, Word):
            raise self._unexpected()
        self._index += 1
        return word

    def _take(self, *allowed: str) -> str:
        self._require((text := self._next) in allowed)
        self._index += 1
        return text

    def _require(self, is_right: bool) -> None:
        if not is_right:
            raise self._unexpected()

    def _unexpected(self) -> _UnexpectedError:
        if self._next in (_END, "\n"):
            return _UnexpectedError("a command is not finished")
        token = self._tokens[self._index]
        return _UnexpectedError(
            f"`{shorten(token.text if isinstance(token, Word) else token)}` is out of place"
        )

    @property
    def _at_word(self) -> bool:
        return self._next != _END and isinstance(self._tokens[self._index], Word)

    @property
    def _next(self) -> str:
        return self._peek(0)

    def _peek(self, ahead: int) -> str:
        index = self._index + ahead
        return _text(self._tokens[index]) if index < len(self._tokens) else _END


def _text(token: Token) -> str:
    """An operator, or a word that may be a keyword. Any other word is a blank."""
    if isinstance(token, str):
        return token
    is_plain = not token.quoted and len(token.pieces) <= 2 and token.end - token.start == len(token.text)
    return token.text if is_plain and not _redirects(token.text) else " "


def _redirects(operator: str) -> bool:
    return "<" in operator or ">" in operator
