// Single-key shortcuts, and the library's tree. No key runs a block.

import { all, on } from "./page.js";

const tree = document.querySelector("[data-tree]");

function showSidebar(element) {
  if (element.closest(".sidebar") && !element.closest(".sidebar > *").checkVisibility()) document.querySelector("[data-sidebar]").click();
}

function move(by) {
  showSidebar(tree);
  const rows = all("a, summary", tree).filter((row) => row.checkVisibility());
  const from = rows.includes(document.activeElement) ? document.activeElement : tree.querySelector("[aria-current]");
  rows[Math.min(Math.max(rows.indexOf(from) + by, 0), rows.length - 1)]?.focus();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" && target.matches("input[type=search]")) target.blur();
  const busy = target.closest("input, textarea, select, dialog") || (key.startsWith("Arrow") && target.closest("pre, table"));
  if (busy || event.ctrlKey || event.metaKey || event.altKey || (key === "o" && !tree)) return;
  const element = all("[data-key]").find((each) => each.dataset.key === key);
  if (tree && (key === "j" || key === "k")) move(key === "j" ? 1 : -1);
  else if (element?.matches("input")) {
    showSidebar(element);
    element.focus();
    element.select();
  } else if (element) element.click();
  else return;
  event.preventDefault();
});

on("input", "[data-filter]", (input) => {
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const row of all("[data-words]", tree)) row.hidden = !words.every((word) => row.dataset.words.toLowerCase().includes(word));
  for (const folder of all("details", tree)) {
    folder.hidden = !folder.querySelector("a:not([hidden])");
    folder.open ||= words.length > 0;
  }
  tree.querySelector("[data-no-match]").hidden = Boolean(tree.querySelector("a:not([hidden])"));
});

on("keydown", "[data-filter]", (input, event) => {
  const first = tree.querySelector("a:not([hidden], .hint)");
  if (event.key === "Enter") first?.click();
  if (event.key === "ArrowDown") first?.focus();
});
