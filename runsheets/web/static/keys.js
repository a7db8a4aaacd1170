// Single-key shortcuts. No key runs a block.

import { all, toast } from "./page.js";
import { showSidebar, treeKey } from "./tree.js";

const SUSPENDED = "keys suspended"; // In sessionStorage, since Run the rest goes on to another page.

/** Ignore typing outside the fields for now: an answer may come before a block asks, or after it has ended. */
export const suspendKeys = () => sessionStorage.setItem(SUSPENDED, "yes");
export const keysAreSuspended = () => Boolean(sessionStorage.getItem(SUSPENDED));
const resumeKeys = () => sessionStorage.removeItem(SUSPENDED);

addEventListener("pointerdown", resumeKeys, true);
addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" || key === "Tab") resumeKeys();
  const typing = key.length === 1 || ["Enter", "ArrowLeft", "ArrowRight"].includes(key);
  if (!keysAreSuspended() || !typing || isCommand(event) || target.closest("input, textarea, select")) return;
  event.preventDefault();
  event.stopPropagation();
  toast("No block is taking your typing. Press Esc to use the keys again.");
}, true);

const isCommand = (event) => event.ctrlKey || event.metaKey || event.altKey;

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" && target.matches("input[type=search]")) target.blur();
  const busy = target.closest("input, textarea, select, dialog") || (key.startsWith("Arrow") && target.closest("pre, table"));
  if (busy || isCommand(event) || (key === "o" && !document.querySelector("[data-tree]"))) return;
  if (treeKey(key, target)) return event.preventDefault();
  const element = all("[data-key]").find((each) => each.dataset.key === key);
  if (!element) return;
  event.preventDefault();
  if (!element.matches("input, [data-focus-only]")) return element.click();
  showSidebar(element);
  element.focus();
  element.select?.();
});
