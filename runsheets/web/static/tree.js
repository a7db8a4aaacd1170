// The library's tree: its keys and its filter.

import { all, on } from "./page.js";

const tree = document.querySelector("[data-tree]");
const filter = document.querySelector("[data-filter]");

export function showSidebar(element) {
  if (element.closest(".sidebar") && !element.closest(".sidebar > *").checkVisibility()) document.querySelector("[data-sidebar]").click();
}

/** Act on a key if it is one of the tree's, and return whether it was. */
export function treeKey(key, target) {
  if (!tree) return false;
  // In the text beside the tree, the arrows still scroll.
  const arrows = tree.contains(target) || (location.pathname.startsWith("/library") && !target.closest("main"));
  if (key === "j" || (arrows && key === "ArrowDown")) move(1);
  else if (key === "k" || (arrows && key === "ArrowUp")) move(-1);
  else if (arrows && (key === "ArrowLeft" || key === "ArrowRight")) fold(key === "ArrowRight");
  else return false;
  return true;
}

const currentRow = () => (tree.contains(document.activeElement) ? document.activeElement : tree.querySelector("[aria-current]"));

function move(by) {
  showSidebar(tree);
  const rows = all("a, summary", tree).filter((row) => row.checkVisibility());
  rows[Math.min(Math.max(rows.indexOf(currentRow()) + by, 0), rows.length - 1)]?.focus();
}

/** Open or close the folder under the cursor. If that changes nothing, go into it, or out to its parent. */
function fold(open) {
  showSidebar(tree);
  const row = currentRow();
  const folder = row?.matches("summary") ? row.parentElement : null;
  if (folder && folder.open !== open) folder.open = open;
  else if (folder && open) move(1);
  else if (!open) (folder?.parentElement ?? row)?.closest("details")?.querySelector("summary").focus();
}

const plain = (text) => text.toLowerCase().replace(/[‘’]/g, "'").replace(/["“”„«»]/g, " ");

function applyFilter() {
  const words = plain(filter.value).split(/\s+/).filter(Boolean);
  for (const row of all("[data-words]", tree)) row.hidden = !words.every((word) => plain(row.dataset.words).includes(word));
  for (const folder of all("details", tree)) {
    folder.hidden = !folder.querySelector("a:not([hidden])");
    folder.open ||= words.length > 0;
  }
  tree.querySelector("[data-no-match]").hidden = Boolean(tree.querySelector("a:not([hidden])"));
}

on("input", "[data-filter]", () => {
  history.replaceState({ filter: filter.value }, ""); // For Back and reload.
  applyFilter();
});

on("keydown", "[data-filter]", (input, event) => {
  const first = tree.querySelector("a:not([hidden], .hint)");
  if (event.key === "Enter") first?.click();
  if (event.key === "ArrowDown") {
    event.preventDefault();
    first?.focus();
  }
});

if (filter) {
  filter.value ||= history.state?.filter ?? "";
  applyFilter();
}
