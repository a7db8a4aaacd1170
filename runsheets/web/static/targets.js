// The grid of a step's targets. The server draws it; this tab says which rows it wants, and whose output.

import { blocks } from "./blocks.js";
import { all, on, request, run, runbook, toast } from "./page.js";

const KEY = `targets ${runbook} ${run} ${location.pathname}`;

/** `watching` has a target for each block, and `grids` has `find` and `page` for each step. */
export const chosen = JSON.parse(sessionStorage.getItem(KEY)) ?? { watching: {}, grids: {} };

function choose() {
  sessionStorage.setItem(KEY, JSON.stringify(chosen));
  document.dispatchEvent(new Event("chosen"));
}

const stepOf = (element) => element.closest("[data-grid]").dataset.grid;

for (const field of all("[data-find]")) field.value = field.dataset.saved = chosen.grids[stepOf(field)]?.find ?? "";

let typing;

on("input", "[data-find]", (field) => {
  field.dataset.saved = field.value; // Nothing is lost if Run the rest moves on to another page.
  chosen.grids[stepOf(field)] = { find: field.value, page: 1 };
  clearTimeout(typing);
  typing = setTimeout(choose, 120);
});

on("click", "[data-page]", (button) => {
  chosen.grids[stepOf(button)] = { find: "", ...chosen.grids[stepOf(button)], page: Number(button.dataset.page) };
  choose();
});

on("click", "[data-watch]", ({ dataset }) => {
  const block = blocks.get(dataset.watch);
  if (!block) return toast("The runbook has changed. Reload to see this output.");
  chosen.watching[block.id] = dataset.target;
  choose();
  block.element.closest("details")?.setAttribute("open", "");
  block.element.focus({ preventScroll: true });
  block.part(".block-actions").scrollIntoView({ block: "center" });
});

on("click", "[data-skip-target]", (button) => {
  const dialog = button.closest("[data-grid]").querySelector("dialog");
  dialog.querySelector("[name=targets]").value = button.dataset.skipTarget;
  dialog.querySelector("[data-error]").textContent = "";
  dialog.showModal();
});

on("click", "[data-stop-block]", async ({ dataset }) => {
  const fields = { runbook: dataset.runbook ?? runbook, run: dataset.ofRun ?? run };
  const response = await request(`/blocks/${encodeURIComponent(dataset.stopBlock)}/stop`, fields);
  if (!response.ok) toast(response.error);
});
