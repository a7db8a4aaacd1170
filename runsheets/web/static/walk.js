// Run step, Run the rest and Run all. The server does the walking; the tab that asked follows it from page to page.

import { saveValues } from "./forms.js";
import { suspendKeys } from "./keys.js";
import { FIELDS, all, isEdited, on, request, run, runbook, toast } from "./page.js";

const KEY = "following";
let asked = null;

const follow = (walk, path) => sessionStorage.setItem(KEY, `${walk} ${path}`);
if (!sessionStorage.getItem(KEY)?.endsWith(` ${location.pathname}`)) sessionStorage.removeItem(KEY); // The operator went elsewhere.

on("click", "[data-start-walk]", async (button) => {
  if (button.getAttribute("aria-disabled") === "true") return;
  for (const form of all("form.needs")) if (!(await saveValues(form))) return;
  const { startWalk: scope, step, version, target = "" } = button.dataset;
  const response = await startWalk({ scope, step, version, target });
  if (!response.ok) toast(response.error);
});

export async function startWalk(fields) {
  const response = await request("/run/walk", { runbook, run, ...fields });
  if (!response.ok) return response;
  follow(response.walk, location.pathname);
  asked = null; // Its first question may have come before this response.
  syncWalk();
  return response;
}

// The block's prompt takes the focus when it opens. Until then, an early answer must not act as shortcuts.
on("click", "[data-prompts]", suspendKeys);

/** Call after the regions are redrawn. Returns whether a new question has come. */
export function syncWalk() {
  const panel = document.querySelector("[data-walk]");
  const { walk, walking, question, partial, follow: next } = panel?.dataset ?? {};
  for (const button of all("[data-start-walk]")) button.setAttribute("aria-disabled", walking !== undefined);
  const fresh = Boolean(question) && question !== asked;
  asked = question;
  if (sessionStorage.getItem(KEY) !== `${walk} ${location.pathname}`) return fresh;
  // The operator may have folded a block away, and what runs must be in sight.
  for (const details of all("details:has([data-block])")) details.open = true;
  const path = next && new URL(next, location).pathname;
  const typing = document.querySelector("dialog[open]") || all(`main :is(${FIELDS}):not(dialog *)`).some((field) => isEdited(field) && field.value !== field.dataset.saved);
  if (path && path !== location.pathname && !typing) {
    follow(walk, path);
    location.replace(next);
  } else if (walking === undefined) sessionStorage.removeItem(KEY);
  // A walk of one block, or of some targets, was started further down the page, where its results are.
  if (fresh || (walking === undefined && partial === undefined)) panel.scrollIntoView({ block: "nearest" });
  if (fresh && partial !== undefined && !typing) (panel.querySelector("[data-code]") ? panel.querySelector("input[required]") : panel.querySelector("a")).focus();
  return fresh;
}
