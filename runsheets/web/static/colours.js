// Select Graphic Rendition codes as the classes that stored output has too (ansi.py).

const SET = { 1: "bold", 2: "dim", 3: "italic", 4: "underline", 7: "inverse", 9: "strike" };
const UNSET = { 22: ["bold", "dim"], 23: ["italic"], 24: ["underline"], 27: ["inverse"], 29: ["strike"] };
const LENGTHS = { 2: 4, 5: 2 }; // Of an extended colour, by its kind.

const leading = (group = "") => Number(group.split(":")[0]);

export const PLAIN = { marks: [], fg: null, bg: null, classes: "" };

export function restyled(before, parameters) {
  let pen = { ...before };
  const groups = parameters.split(";");
  while (groups.length) {
    const [code, ...own] = groups.shift().split(":").map(Number);
    const tens = Math.floor(code / 10);
    if ([38, 48, 58].includes(code)) {
      // `38:2::R:G:B` holds its own arguments; `38;2;R;G;B` takes those that follow.
      const given = own.length ? [own[0], ...own.slice(1).slice(-3)] : groups.splice(0, LENGTHS[leading(groups[0])] ?? 1).map(leading);
      if (code !== 58) pen[code === 38 ? "fg" : "bg"] = extended(...given);
    } else if (code === 0) pen = { ...PLAIN };
    else if (code in SET) pen.marks = [...new Set([...pen.marks, SET[code]])];
    else if (code in UNSET) pen.marks = pen.marks.filter((mark) => !UNSET[code].includes(mark));
    else if ([3, 4, 9, 10].includes(tens)) pen[tens % 3 ? "bg" : "fg"] = code % 10 < 8 ? (code % 10) + (code >= 90 ? 8 : 0) : null;
  }
  const colours = ["fg", "bg"].filter((side) => pen[side] !== null).map((side) => `${side}-${pen[side]}`);
  pen.classes = [...pen.marks.toSorted(), ...colours].map((name) => `t-${name}`).join(" ");
  return pen;
}

function extended(kind, index, green = 0, blue = 0) {
  if (kind === 2) return nearest([index ?? 0, green, blue]);
  if (kind !== 5 || !(index <= 255)) return null;
  if (index < 16) return index;
  if (index >= 232) return nearest(Array(3).fill(8 + 10 * (index - 232)));
  return nearest([36, 6, 1].map((place) => 51 * (Math.floor((index - 16) / place) % 6)));
}

function nearest(rgb) {
  const [top, bottom] = [Math.max(...rgb), Math.min(...rgb)];
  if (top - bottom < 32) return top < 48 ? 0 : top < 160 ? 8 : top < 232 ? 7 : 15;
  return rgb.reduce((hue, part, place) => hue + (2 * part > top + bottom ? 1 << place : 0), top > 215 ? 8 : 0);
}
