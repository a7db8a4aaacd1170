"""Live output is drawn by static/terminal.js and stored output by history/screen.py. They must agree."""

import random

from runsheets.ansi import to_html

TEXT = ["a", "word ", "<b>&'\"", "é", "日本", "🚀", "\t", "\n", "\r\n", "\r", "\b"]
CONTROLS = ["\0", "\a", "\x0e", "\x01", "\x0c", "\x7f", "\x9b", "\u202e", "\u2066"]
OTHER_ESCAPES = ["\x1b[?25l", "\x1b[2A", "\x1b(B", "\x1b7", "\x1b]0;title\a", "\x1b]8;;link\x1b\\"]
LINE_ESCAPES = [f"\x1b[{argument}{what}" for argument in ("", 0, 1, 2, 7, 999, "2;3") for what in "KG"]

DRAW = """async (samples) => {
  const { Terminal } = await import(document.querySelector("script").src.replace("main.js", "terminal.js"));
  return samples.map(({ pieces, stored }) => {
    const [screen, expected] = [document.createElement("pre"), document.createElement("pre")];
    const terminal = new Terminal(screen);
    for (const piece of pieces) terminal.write(new Uint8Array(piece));
    expected.innerHTML = `<i></i>${stored}`;
    const cells = (root) => {
      const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      const found = [];
      while (walker.nextNode()) {
        const { data, parentNode } = walker.currentNode;
        found.push(...[...data].map((character) => escape(character) + parentNode.className));
      }
      return found.join("|");
    };
    return [cells(screen), cells(expected)];
  });
}"""


def colour(chance):
    def number():
        return chance.choice(["", 0, 2, 5, 38, 48, 58, chance.randrange(110), chance.randrange(300)])

    opening = chance.choice([[], [38, 5], [48, 2], [38, 2]])
    numbers = [*opening, *(number() for _ in range(chance.randrange(5)))]
    return f"\x1b[{chance.choice(';;:').join(map(str, numbers))}m"


def sample(chance):
    kinds = [TEXT, TEXT, TEXT, CONTROLS, OTHER_ESCAPES, LINE_ESCAPES, None, None]
    return "".join(chance.choice(kind) if kind else colour(chance) for kind in chance.choices(kinds, k=20))


def in_pieces(data, chance):
    cuts = sorted(chance.choices(range(len(data)), k=4))
    return [list(data[start:end]) for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def test_any_output_split_anywhere_is_drawn_as_the_runsheet_draws_it(hello, visit):
    chance = random.Random(1)
    texts = [sample(chance) for _ in range(600)]
    samples = [{"pieces": in_pieces(text.encode(), chance), "stored": to_html(text)} for text in texts]
    drawn = visit(hello, "/").evaluate(DRAW, samples)
    assert [text for text, (live, stored) in zip(texts, drawn, strict=True) if live != stored] == []
