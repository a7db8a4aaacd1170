"""Read shell a line at a time, in one pass: its commands, its placeholders, and where a command ends."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass, field

from runsheets.shell.syntax import Command, Expansion, Heredoc, Quoting, Redirection, Slot, Token, Word

_ORDINARY = re.compile(r"[^\s\\'\"`$<>|&;(){}\[\]]+")
_OPERATOR = re.compile(r"<<<|<<-?|[<>]\(|&>>?|[<>][&>|]?|&&|\|[|&]?|;;?|[&()\n]")
_DESCRIPTOR = re.compile(r"[0-9]{1,9}")
_DELIMITER = re.compile(r"""[ \t]*+((?>(?:'[^'\n]*+'|"[^"\n]*+"|\\.|[^\s'"\\<>|&;()`])+))""")
_PARAMETER = re.compile(r"\$\{\w+(?::?[-=+?]|[#%/])")
_EXPANSION = re.compile(r"\$(?:\{#?([A-Za-z_]\w*)(?:\[[^\]]{0,80}\])?:?([-=+?]?)|([A-Za-z_]\w*))", re.ASCII)
_CLOSERS = {"if": "fi", "case": "esac", "{": "}", "[[": "]]"} | dict.fromkeys(
    ("for", "select", "while", "until"), "done"
)
_LEAD_INS = frozenset({"if", "while", "until", "then", "else", "elif", "do", "{", "!"})
_LITERAL = (Quoting.SINGLE, Quoting.ANSI, Quoting.QUOTED_HEREDOC)

# Outside quotes nearly any `<...>` is a placeholder, since the shell would take it for two redirections.
_BARE_PLACEHOLDER = re.compile(
    r"<<\w[\w -]{0,78}>>|<(?![\s(]|/dev/)(?:[\w .,:/@'’()*+=?~-]|\|(?!\|)){1,100}(?<! )>"
)
_QUOTED_PLACEHOLDER = re.compile(
    r"""(?<!\(\?)(?<!\(\?P)(?<!\\)(?<!\\[gk])           # Not a group in a regular expression,
        (?!(?<=\w[ ])<[\w.-]{1,64}@[\w-]{1,64}\.)       # nor the address after a name.
        <[^\W\d_](?:[\w .,/@-] | :(?!//) | \|(?=\w) | [ ]\([\w ]{1,40}\)){0,99}(?<![ /])>""",
    re.VERBOSE,
)
_REDIRECTIONS = re.compile(r"<.* [12]>(?:[&>/\w]| /)|<\S*[./]\S* [12]>")
_COMPARISONS = re.compile(r"\w<.* (?:and|or) .*>[\w=]", re.IGNORECASE)

# What programs print for a missing value, and HTML tags that are never closed.
_NOT_NAMES = frozenset(
    {"none", "nil", "null", "unknown", "unset", "pending", "invalid", "no value", "defunct", "br", "hr", "p"}
)


@dataclass
class _Quote:
    quoting: Quoting
    closer: str
    word: Word
    evaluated: bool
    in_double: bool = False
    heredoc: Heredoc | None = None


@dataclass
class _Script:
    """The script itself, or one inside `$(...)` or backticks."""

    closer: str
    command: Command
    evaluated: bool = False
    word: Word | None = None
    redirection: str = ""  # The operator that the next word belongs to.
    descriptor: int | None = None  # The number before that operator.
    awaited: list[str] = field(default_factory=list)  # What will close each open compound command.
    continues: bool = False  # After |, && or the head of a function.
    data_depth: int | None = None  # The length of `awaited` outside the open array or pattern.
    tokens: list[Token] = field(default_factory=list)

    def awaits(self, closer: str) -> bool:
        return bool(self.awaited) and self.awaited[-1] == closer


class Scanner:
    def __init__(self) -> None:
        self.commands = [Command()]
        self.slots: list[Slot] = []
        self.expansions: list[Expansion] = []
        self.after_backslash = False
        self._top = _Script("", self.commands[0])
        self.tokens = [self._top.tokens]  # Of the script, and of each `$(...)`.
        self._frames: list[_Script | _Quote] = [self._top]
        self._waiting: deque[Heredoc] = deque()
        self._reading: list[tuple[Heredoc, int]] = []  # Each with the depth of frames that it began at.
        self._backticks = 0
        self._offset = 0

    @property
    def in_text(self) -> bool:
        """Whether the next line is part of a quotation or a heredoc."""
        return isinstance(self._frames[-1], _Quote)

    @property
    def unclosed(self) -> str:
        """The quote or bracket that is still awaited. A heredoc may end with the script."""
        return next((each.closer for each in reversed(self._frames) if each.closer), "")

    @property
    def complete(self) -> bool:
        return len(self._frames) == 1 and not (
            self.after_backslash or self._top.awaited or self._top.continues
        )

    def feed(self, line: str) -> None:
        """Read one line, given without its newline."""
        self.after_backslash = False
        if not self._ends_heredoc(line):
            text, index = line + "\n", 0
            while index < len(text):
                frame = self._frames[-1]
                if isinstance(frame, _Script):
                    index = self._read_script(frame, text, index)
                else:
                    index = self._read_quote(frame, text, index)
        self._offset += len(line) + 1
        if self._waiting and not self.after_backslash and not self.in_text:
            self._begin_heredoc(self._waiting.popleft())

    def _begin_heredoc(self, heredoc: Heredoc) -> None:
        heredoc.body = (self._offset, self._offset)
        self._reading.append((heredoc, len(self._frames)))
        quoting = Quoting.QUOTED_HEREDOC if heredoc.quoted else Quoting.HEREDOC
        self._frames.append(_Quote(quoting, "", heredoc.word, self._frames[-1].evaluated, True, heredoc))

    def _ends_heredoc(self, line: str) -> bool:
        if not self._reading:
            return False
        heredoc, depth = self._reading[-1]
        if (line.lstrip("\t") if heredoc.strips_tabs else line) != heredoc.delimiter:
            heredoc.body = (heredoc.body[0], self._offset + len(line) + 1)
            return False
        self._reading.pop()
        del self._frames[depth:]
        return True

    def _read_quote(self, quote: _Quote, text: str, index: int) -> int:
        char, arithmetic = text[index], quote.quoting is Quoting.ARITHMETIC
        if char == quote.closer:
            self._frames.pop()
            return self._keep(quote.word, char, index) if char == "}" else index + 1
        if char == "\\" and quote.quoting not in (Quoting.SINGLE, Quoting.QUOTED_HEREDOC):
            return self._keep(quote.word, text[index : index + 2], index)
        if arithmetic and text.startswith("<<", index):
            return index + 2
        if char == "<" and (placeholder := _placeholder_at(text, index, bare=False)):
            return self._add_slot(quote.word, placeholder, quote.quoting, index)
        if quote.quoting not in _LITERAL:
            if arithmetic and char in "([":
                self._open(Quoting.ARITHMETIC, ")" if char == "(" else "]", quote.word)
                return index + 1
            nests_quotes = quote.quoting not in (Quoting.DOUBLE, Quoting.HEREDOC)
            if after := self._read_opener(quote.word, text, index, nests_quotes, quote.in_double):
                return after
        ordinary = _ORDINARY.match(text, index)
        return self._keep(quote.word, ordinary[0] if ordinary else char, index)

    def _read_script(self, script: _Script, text: str, index: int) -> int:
        char = text[index]
        if text.startswith("\\\n", index):
            self.after_backslash = True
            return index + 2
        if char == "#" and not script.word:
            end = text.find("`", index) if script.closer == "`" else -1
            return end if end >= 0 else len(text) - 1
        if char in " \t":
            self._end_word(script, index)
            return index + 1
        if char == "`" == script.closer:
            self._backticks -= 1
            return self._close(script, index)
        if char == "<" and (placeholder := _placeholder_at(text, index, bare=True)):
            return self._add_slot(self._word(script, index), placeholder, Quoting.BARE, index)
        if operator := _OPERATOR.match(text, index):
            return self._read_operator(script, operator[0], text, index)
        word = self._word(script, index)
        if char == "\\":
            word.quoted = True
            return self._keep(word, text[index + 1], index + 1)
        if after := self._read_opener(word, text, index, True, False):
            return after
        ordinary = _ORDINARY.match(text, index)
        return self._keep(word, ordinary[0] if ordinary else char, index)

    def _read_opener(self, word: Word, text: str, index: int, quotes: bool, in_double: bool) -> int:
        """Enter the quotation or expansion that starts here. Return the index of its contents, or 0."""
        ahead = text[index : index + 3]
        if ahead[:2] == "$$":
            return self._keep(word, "$$", index)
        if found := _EXPANSION.match(text, index):
            outer = self._frames[-2:]  # A fallback may be in quotes of its own.
            is_fallback = any(
                isinstance(each, _Quote) and each.quoting is Quoting.PARAMETER for each in outer
            )
            self.expansions.append(
                Expansion(found[1] or found[3], self._offset + index, found[2] or "", is_fallback, word)
            )
        if ahead == "$((":
            self._open(Quoting.ARITHMETIC, ")", word)
            return index + 2
        if ahead[:2] == "$[":
            self._open(Quoting.ARITHMETIC, "]", word)
            return index + 2
        if ahead[:2] == "${":
            self._open(
                Quoting.PARAMETER if _PARAMETER.match(text, index) else Quoting.SUBSCRIPT,
                "}",
                word,
                in_double,
            )
            return self._keep(word, "${", index)
        if ahead[:2] == "$(":
            return self._substitute(word, "$(", ")", index)
        if ahead[0] == "`":
            self._backticks += 1
            return self._substitute(word, "`", "`", index)
        for opener, quoting in (('"', Quoting.DOUBLE), ("'", Quoting.SINGLE), ("$'", Quoting.ANSI)):
            if quotes and ahead.startswith(opener) and (opener == '"' or not in_double):
                word.quoted = True
                self._open(quoting, opener[-1], word, in_double=True)
                return index + len(opener)
        return 0

    def _read_operator(self, script: _Script, operator: str, text: str, index: int) -> int:
        after = index + len(operator)
        if operator in ("<(", ">("):
            return self._substitute(self._word(script, index), operator, ")", index)
        redirects = "<" in operator or ">" in operator
        descriptor = self._take_descriptor(script) if operator[0] in "<>" else None
        starts_data = operator == "(" and bool(script.word or script.awaits("esac"))
        self._end_word(script, index)
        if script.awaits("]]"):
            return after
        script.tokens.append("((" if text.startswith("((", index) else operator)
        if operator in ("<<", "<<-") and (found := _DELIMITER.match(text, after)):
            script.tokens.append(Word(script.command, quoted=True))
            self._await_heredoc(script.command, found, strips_tabs=operator == "<<-")
            return found.end()
        if redirects:
            script.redirection, script.descriptor = operator, descriptor
        elif text.startswith("((", index):
            script.command.is_data = not script.command.words
            self._open(Quoting.ARITHMETIC, ")", self._word(script, index))
        elif operator == script.closer and not (script.awaits(")") or script.awaits("esac")):
            script.tokens.pop()
            return self._close(script, index)
        else:
            if starts_data and script.data_depth is None:
                script.data_depth = len(script.awaited)
            self._separate(script, operator, text[index - 1 : after] == "()")
        return after

    def _separate(self, script: _Script, operator: str, heads_function: bool) -> None:
        last = script.command
        if operator == "\n" and script.continues:
            return
        if operator == "(":
            script.awaited.append(")")
        elif operator == ")" and script.awaits(")"):
            script.awaited.pop()
            if script.data_depth == len(script.awaited):
                script.data_depth = None
        elif operator == ")":
            last.words.clear()  # A pattern of `case`.
            pattern = last.piped_from
            while pattern:
                pattern.is_data, pattern = True, pattern.piped_from
        piped = operator in ("|", "|&")
        joined = operator in ("&&", "||")
        script.continues = piped or joined or heads_function
        script.redirection = ""
        conditional = operator == "||" or bool(script.awaited)
        script.command = Command(last.inside, last if piped else None, conditional)
        script.command.is_data = script.data_depth is not None
        last.fallback = script.command if operator == "||" else None
        self.commands.append(script.command)

    def _await_heredoc(self, command: Command, found: re.Match[str], *, strips_tabs: bool) -> None:
        delimiter = re.sub(r"""['"\\]""", "", found[1])
        opener = (self._offset + found.start(1), self._offset + found.end(1))
        command.input.append(word := Word(command))
        self._waiting.append(
            Heredoc(word, delimiter, delimiter != found[1], strips_tabs, self._backticks > 0, opener)
        )

    def _word(self, script: _Script, index: int) -> Word:
        script.word = script.word or Word(script.command, start=self._offset + index)
        script.continues = False
        return script.word

    @staticmethod
    def _take_descriptor(script: _Script) -> int | None:
        word = script.word
        if not word or word.quoted or script.redirection or not _DESCRIPTOR.fullmatch(word.text):
            return None
        script.word = None
        return int(word.text)

    def _end_word(self, script: _Script, index: int) -> None:
        word, script.word = script.word, None
        if not word:
            return
        word.end = self._offset + index
        script.tokens.append(word)
        redirection, script.redirection = script.redirection, ""
        if redirection == "<<<":
            script.command.input.append(word)
        elif redirection:
            script.command.redirections.append(Redirection(redirection, script.descriptor, word))
        elif not self._is_keyword(script, "" if word.quoted else word.text):
            script.command.words.append(word)

    def _is_keyword(self, script: _Script, text: str) -> bool:
        """Track the nesting of compound commands. Return True for a keyword, which is not an argument."""
        words = script.command.words
        if len(words) == 1 and words[0].pieces == ["function"]:
            words.clear()
            script.continues = True
            return True
        if script.awaits(text) and (not words or text == "]]"):
            script.awaited.pop()
            return text != "]]"
        if not words and text in _CLOSERS:
            script.awaited.append(_CLOSERS[text])
            script.command.conditional = True
        return not words and text in _LEAD_INS

    def _open(self, quoting: Quoting, closer: str, word: Word, in_double: bool = False) -> None:
        evaluated = quoting in (Quoting.ARITHMETIC, Quoting.SUBSCRIPT) or self._frames[-1].evaluated
        self._frames.append(_Quote(quoting, closer, word, evaluated, in_double))

    def _substitute(self, word: Word, opener: str, closer: str, index: int) -> int:
        self.commands.append(Command(word))
        self._frames.append(inner := _Script(closer, self.commands[-1], self._frames[-1].evaluated))
        if not (self._backticks or self._reading):  # bash parses those only as it runs them.
            self.tokens.append(inner.tokens)
        word.pieces.append(f"{opener}…{closer}")
        return index + len(opener)

    def _close(self, script: _Script, index: int) -> int:
        self._end_word(script, index)
        self._frames.pop()
        return index + 1

    def _add_slot(self, word: Word, text: str, quoting: Quoting, index: int) -> int:
        frame = self._frames[-1]
        heredoc = frame.heredoc if isinstance(frame, _Quote) else None
        self.slots.append(Slot(self._offset + index, text, quoting, word, frame.evaluated, heredoc))
        return self._keep(word, text, index)

    @staticmethod
    def _keep(word: Word, text: str, index: int) -> int:
        word.pieces.append(text)
        return index + len(text)


def scan(script: str) -> Scanner:
    scanner = Scanner()
    for line in script.removesuffix("\n").split("\n"):
        scanner.feed(line)
    return scanner


def _placeholder_at(line: str, index: int, *, bare: bool) -> str | None:
    """The `<placeholder>` at `index`; None if the angle bracket there means something else."""
    found = (_BARE_PLACEHOLDER if bare else _QUOTED_PLACEHOLDER).match(line, index)
    if not found:
        return None
    if bare:
        return None if _REDIRECTIONS.match(line, index, found.end() + 2) else found[0]
    literal = found[0][1:-1] in _NOT_NAMES or _COMPARISONS.match(line, max(0, index - 1), found.end() + 1)
    return None if literal else found[0]
