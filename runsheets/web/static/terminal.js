// Output as a terminal would draw it: colours and redrawn lines. Other escapes are dropped, and all is text.

import { PLAIN, restyled } from "./colours.js";

const MOST_LINES = 2000;
const MOST_CHARACTERS = 200_000;
const LONGEST_LINE = 4000; // A longer one goes on in a new row, so that no row is slow to redraw.
const LONGEST_ESCAPE = 4096;

const ACTION = /(\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|[\x00\x07\x08\n\r\x0e\x0f])/;
const UNFINISHED_ESCAPE = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)$/;
const UNSEEN = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Spell out whatever could reorder a line or draws nothing, so that what is read is what is there. */
const visible = (text) =>
  text.replace(UNSEEN, (character) => {
    const code = character.charCodeAt(0).toString(16).padStart(2, "0");
    return `\\${code.length > 2 ? "u" : "x"}${code}`;
  });

const blanks = (count) => ({ cells: Array(count).fill(" "), pen: PLAIN });

/** A line is runs of cells, each run with its pen. A cell is a code point, so no redraw leaves half an emoji. */
const newLine = () => ({ runs: [], length: 0, element: null });

function slice(runs, start, end = Infinity) {
  let position = 0;
  return runs.flatMap(({ cells, pen }) => {
    const part = cells.slice(Math.max(start - position, 0), Math.max(end - position, 0));
    position += cells.length;
    return part.length ? [{ cells: part, pen }] : [];
  });
}

export class Terminal {
  constructor(screen) {
    this.screen = screen;
    this.clear();
  }

  clear() {
    this.screen.replaceChildren();
    this.decoder = new TextDecoder();
    this.lines = [newLine()];
    this.column = 0;
    this.pen = PLAIN;
    this.held = "";
    this.trimmed = false;
  }

  write(bytes) {
    const { screen } = this;
    const following = screen.scrollHeight - screen.scrollTop - screen.clientHeight < 8;
    let text = this.held + this.decoder.decode(bytes, { stream: true });
    this.held = text.slice(-LONGEST_ESCAPE).match(UNFINISHED_ESCAPE)?.[0] ?? "";
    text = text.slice(0, text.length - this.held.length);
    const touched = this.lines.at(-1);
    text.split(ACTION).forEach((piece, index) => (index % 2 ? this.act(piece) : this.print([...piece])));
    this.trim(following ? 1 : 3); // What the operator is reading should stay a while.
    for (const line of this.lines) if (!line.element || line === touched) this.draw(line);
    if (following) screen.scrollTop = screen.scrollHeight;
  }

  act(code) {
    const line = this.lines.at(-1);
    const [, argument, command] = code.match(/^\x1b\[([0-9;:]{0,64})([mKG])$/) ?? [];
    if (code === "\n") this.feed();
    else if (code === "\r") this.column = 0;
    else if (code === "\b") this.column = Math.max(this.column - 1, 0);
    else if (command === "m") this.pen = restyled(this.pen, argument);
    else if (command === "G") this.column = Math.min(Math.max((Number(argument) || 1) - 1, 0), 200);
    else if (command === "K" && argument === "1") {
      const blank = Math.min(this.column + 1, line.length);
      line.runs = [blanks(blank), ...slice(line.runs, blank)];
    } else if (command === "K") {
      line.length = argument === "2" ? 0 : Math.min(this.column, line.length);
      line.runs = slice(line.runs, 0, line.length);
    }
  }

  feed() {
    this.lines.push(newLine());
    this.column = 0;
  }

  print(cells) {
    for (let done = 0; done < cells.length; ) {
      if (this.column >= LONGEST_LINE) this.feed();
      const line = this.lines.at(-1);
      const run = { cells: cells.slice(done, done + LONGEST_LINE - this.column), pen: this.pen };
      const end = this.column + run.cells.length;
      if (this.column > line.length) line.runs.push(blanks(this.column - line.length));
      if (this.column >= line.length) line.runs.push(run);
      else line.runs = [...slice(line.runs, 0, this.column), run, ...slice(line.runs, end)];
      line.length = Math.max(line.length, end);
      this.column = end;
      done += run.cells.length;
    }
  }

  trim(allowance) {
    let first = this.lines.length - 1;
    let room = MOST_CHARACTERS * allowance;
    while (first > 0 && room > 0 && this.lines.length - first < MOST_LINES * allowance) room -= this.lines[first--].length;
    for (const line of this.lines.splice(0, first)) line.element?.remove();
    this.trimmed ||= first > 0;
  }

  draw(line) {
    line.element ??= this.screen.appendChild(document.createElement("div"));
    line.element.replaceChildren(
      ...line.runs.map(({ cells, pen }) => {
        const text = visible(cells.join(""));
        return pen.classes ? Object.assign(document.createElement("span"), { className: pen.classes, textContent: text }) : text;
      }),
      line === this.lines.at(-1) ? "" : "\n",
    );
  }
}
