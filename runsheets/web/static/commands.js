// The command box. It may first be asked to confirm a list of targets, and then to type a code.
import { on, request } from "./page.js";

const sending = new WeakSet();

/** What was confirmed was for the text as it then stood. */
function forget(form, ...names) {
  for (const name of names) {
    form.elements[name].value = "";
    form.elements[name].closest("label").hidden = true;
  }
}

function ask(form, name, value = "") {
  const field = form.elements[name];
  field.closest("label").hidden = false;
  field.value = value;
  return field;
}

async function send(form) {
  if (sending.has(form)) return;
  sending.add(form);
  const shown = form.querySelector("[data-challenge]:not([hidden]) [data-code]")?.textContent;
  const response = await request(form.getAttribute("action"), new FormData(form));
  sending.delete(form);
  const error = form.querySelector(":scope > [data-error]");
  error.textContent = "";
  if (response.ok) {
    forget(form, "targets", "confirm");
    form.elements.code.value = "";
    form.elements.code.focus();
  } else if (response.targets) {
    const pins = Object.entries(response.pins).map((pair) => ` ${pair.join("=")}`).join("");
    form.querySelector("[data-list-words]").textContent = `It will run on these ${response.count} at once${pins && ` (${pins.trim()})`}. Leave some out if you like, and press Enter or Run.`;
    ask(form, "targets", response.targets).focus();
  } else if (response.challenge) {
    form.querySelector("[data-reason]").textContent = response.reason;
    form.querySelector("[data-code]").textContent = response.challenge;
    if (shown) error.textContent = shown === response.challenge ? "That is not the code." : "Something has changed. Type the new code.";
    ask(form, "confirm").focus();
  } else error.textContent = response.error;
}

on("submit", '[data-then="command"]', (form, event) => {
  event.preventDefault();
  send(form);
});

on("input", '[data-then="command"] :is([name=code], [name=on])', (field) => forget(field.form, "targets", "confirm"));
on("input", '[data-then="command"] [name=targets]', (field) => forget(field.form, "confirm"));

on("keydown", '[data-then="command"] :is(textarea, input)', (field, event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  // A key that is held down must not confirm the list that its first press brought up.
  if (!event.repeat && !field.form.querySelector("button").disabled) field.form.requestSubmit();
});
