// What the other modules share: finding elements, asking the server, and telling the operator.

export const runbook = document.body.dataset.runbook ?? "";
export const environment = document.body.dataset.environment ?? "";
export const run = document.body.dataset.openRun ?? "";
const token = document.querySelector('meta[name="rs-token"]').content;

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

/** What an operator types into or chooses from. A button has a name and a value too. */
export const FIELDS = "select, textarea, input:not([type=hidden], [type=checkbox])";

const defaultOption = (select) => [...select.options].find((option) => option.defaultSelected) ?? select.options[0];

export const isEdited = (field) =>
  field.tagName === "SELECT" ? field.selectedOptions[0] !== defaultOption(field) : field.value !== field.defaultValue;

/** Handle an event on whatever matches, now or after a region has been redrawn. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element && !event.defaultPrevented) handle(element, event);
  });
}

/** GET, or POST if there are fields. It never throws: a failure has `ok` false and an `error` to show. */
export async function request(url, fields, options = {}) {
  const headers = { Accept: "application/json", "X-Runsheets-Token": token };
  try {
    const response = await fetch(url, fields ? { method: "POST", headers, body: new URLSearchParams(fields), ...options } : { headers });
    const json = response.headers.get("Content-Type")?.includes("json");
    return { ...(json ? await response.json() : { text: await response.text() }), ok: response.ok, url: response.url };
  } catch {
    return { ok: false, error: "The server did not answer, so this may or may not have happened." };
  }
}

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template;
}

let toastTimer;

export function toast(text) {
  const element = document.querySelector("[data-toast]");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), 3000 + 40 * text.length);
}
