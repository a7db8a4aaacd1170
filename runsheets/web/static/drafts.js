// Text that is typed but not yet sent survives a reload, and a visit to another page.
// The server keeps it in memory. A browser writes its own storage to disk, and cannot tell what is secret.

import { all, environment, isEdited, on, request, runbook } from "./page.js";

const drafts = new Map();
const unsent = new Set();
let queue = Promise.resolve();

// What was typed for staging must not turn up in production.
const place = JSON.stringify([runbook, environment]);
const keyOf = (field) => `${place} ${field.dataset.draft || `${field.form.getAttribute("action")} ${field.name}`}`;

function send() {
  const changes = [...unsent].map((key) => (drafts.has(key) ? [`keep[${key}]`, drafts.get(key)] : [`drop[${key}]`, ""]));
  unsent.clear();
  return changes.length && request("/drafts", changes, { keepalive: true });
}

/** One request at a time, so that they arrive in order. */
function save(key, text) {
  if (text === null) drafts.delete(key);
  else drafts.set(key, text);
  unsent.add(key);
  queue = queue.then(send);
}

export function restoreDrafts(within = document) {
  for (const field of all("[data-draft]", within)) {
    const text = drafts.get(keyOf(field));
    if (text === undefined || text === field.value || isEdited(field)) continue;
    if (field.options && ![...field.options].some((option) => option.value === text)) continue;
    field.value = text;
    field.closest("details")?.setAttribute("open", "");
    field.dispatchEvent(new Event("restored", { bubbles: true }));
  }
}

export const draftKeys = (form) => all("[data-draft]", form).map(keyOf);

/** Call once the server has accepted the form. Wait for it before leaving the page. */
export function dropDrafts(keys) {
  for (const key of keys) if (drafts.has(key)) save(key, null);
  return queue;
}

on("input", "[data-draft]", (field) => save(keyOf(field), isEdited(field) ? field.value : null));
addEventListener("pagehide", send);

if (document.querySelector("[data-draft]")) {
  queue = request("/drafts").then((response) => {
    for (const [key, text] of Object.entries(response.drafts ?? {})) if (!unsent.has(key)) drafts.set(key, text);
    restoreDrafts();
  });
}
