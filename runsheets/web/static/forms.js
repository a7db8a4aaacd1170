// Forms are sent from script, so that a refusal is shown in place and nothing typed is lost.

import { all, on, request, toast } from "./page.js";

const sending = new WeakSet();

export const isEdited = (field) =>
  field.tagName === "SELECT" ? !field.selectedOptions[0]?.defaultSelected : field.value !== field.defaultValue;

async function send(form, fields) {
  const response = await request(form.getAttribute("action"), fields);
  const error = form.querySelector(":scope > [data-error]");
  error.textContent = response.error ?? "";
  for (const field of all('[name^="inputs["]', form)) {
    const blamed = (response.error ?? "").split("; ").some((problem) => problem.startsWith(`${field.name.slice(7, -1)} `));
    field.setAttribute("aria-invalid", blamed);
  }
  form.querySelector('[aria-invalid="true"]')?.focus();
  return response;
}

/** Send what was typed into a block's own fields, and say whether it was accepted. */
export async function saveValues(form) {
  const edited = form ? all(":is(input, select):not([type=hidden])", form).filter(isEdited) : [];
  if (!edited.length) return true;
  const fields = [["runbook", form.elements.runbook.value], ...edited.map((field) => [field.name, field.value])];
  const { ok } = await send(form, fields);
  for (const field of ok ? edited : []) field.dataset.saved = field.value;
  return ok;
}

on("submit", "form[data-then]", async (form, event) => {
  const { then } = form.dataset;
  if (then === "native") return document.dispatchEvent(new Event("leaving"));
  event.preventDefault();
  const question = form.querySelector("dialog");
  if (event.submitter?.matches("[data-asks-first]") && question.querySelector("[data-live]").children.length) return question.showModal();
  if (form.matches(".needs")) return saveValues(form);
  if (sending.has(form)) return;
  sending.add(form);
  const response = await send(form, new FormData(form, event.submitter));
  question?.close();
  if (response.ok && then === "follow") return location.assign(response.url);
  sending.delete(form);
  if (response.ok && then !== "stay") form.reset();
  if (response.ok && then === "noted") {
    form.closest("dialog").close();
    toast("Note saved");
  }
});

on("keydown", "textarea", (area, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) area.form.requestSubmit();
});
