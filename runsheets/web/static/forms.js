// Forms are sent from script, so that a refusal is shown in place and nothing typed is lost.

import { draftKeys, dropDrafts } from "./drafts.js";
import { FIELDS, all, isEdited, on, request, toast } from "./page.js";

const VALUES = '[name^="inputs["], [name^="placeholders["]';
const sending = new WeakSet();

const nameOf = (field) => field.name.slice(field.name.indexOf("[") + 1, -1);

async function send(form, fields) {
  const values = all(VALUES, form);
  const drafted = draftKeys(form); // Now: the form's region may be replaced before the response.
  const response = await request(form.getAttribute("action"), fields);
  if (response.ok) await dropDrafts(drafted);
  // The server's error has a clause for each refused value, which starts with the value's name.
  const names = values.map(nameOf).join("|");
  const problems = !response.error ? [] : names ? response.error.split(new RegExp(`; (?=(?:${names}) )`)) : [response.error];
  const blamed = (field) => problems.find((problem) => problem.startsWith(`${nameOf(field)} `));
  for (const field of values) mark(field, blamed(field));
  form.querySelector(":scope > [data-error]").textContent = problems.filter((problem) => !values.map(blamed).includes(problem)).join("; ");
  form.querySelector('[aria-invalid="true"]')?.focus();
  return response;
}

/** Say under a field why its value was refused, and point out a space that a paste left at either end. */
function mark(field, problem) {
  const spaced = field.matches("input") && (/\s$/.test(field.value) ? "ends" : /^\s/.test(field.value) && "starts");
  const remark = field.closest(".field").querySelector("[data-problem]");
  remark.textContent = [problem, spaced && `This value ${spaced} with a space.`].filter(Boolean).join("\n");
  remark.className = problem ? "error" : "caution";
  field.setAttribute("aria-invalid", Boolean(problem));
  const { usual } = field.closest(".field").dataset;
  if (usual) field.closest(".field").querySelector("[data-override]").hidden = [usual, ""].includes(field.value);
}

for (const type of ["input", "restored"]) on(type, VALUES, (field) => mark(field));

/** Send what was typed into a block's own fields, and say whether it was accepted. */
export async function saveValues(form) {
  const edited = form ? all(":is(input, select):not([type=hidden])", form).filter(isEdited) : [];
  if (!edited.length) return true;
  const fields = [form.elements.runbook, form.elements.run, ...edited].map((field) => [field.name, field.value]);
  const { ok } = await send(form, fields);
  for (const field of ok ? edited : []) field.dataset.saved = field.value;
  return ok;
}

on("submit", 'form[data-then]:not([data-then="command"])', async (form, event) => {
  const { then } = form.dataset;
  if (then === "native") return document.dispatchEvent(new Event("leaving"));
  event.preventDefault();
  const question = form.querySelector("dialog");
  if (event.submitter?.matches("[data-asks-first]") && question.querySelector("[data-live]").children.length) return question.showModal();
  if (form.matches(".needs")) return saveValues(form);
  if (sending.has(form)) return;
  sending.add(form);
  const region = form.closest("[data-live]");
  const response = await send(form, new FormData(form, event.submitter));
  question?.close();
  if (response.ok && then === "reload") return location.reload();
  if (response.ok && then === "follow") return location.assign(response.url);
  sending.delete(form);
  if (response.ok && then !== "stay") form.reset();
  // If its region was drawn again meanwhile, what was typed has been copied to the new form.
  if (response.ok && then === "clear" && region) {
    for (const field of all(FIELDS, region)) if (form.elements.namedItem(field.name)) field.form.reset();
  }
  if (response.ok && then === "close") form.closest("dialog").close();
  if (response.ok && then === "noted") {
    form.closest("dialog").close();
    toast("Note saved");
  }
});

on("keydown", "textarea", (area, event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) area.form.requestSubmit();
});
