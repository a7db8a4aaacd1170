// A block on the page: its buttons follow its status, and its terminal follows its latest execution.

import { all, on, request, run, runbook, toast } from "./page.js";
import { Consent } from "./consent.js";
import { saveValues } from "./forms.js";
import { suspendKeys } from "./keys.js";
import { Prompt } from "./prompt.js";
import { Terminal } from "./terminal.js";
import { startWalk } from "./walk.js";

const REST = 400; // Milliseconds before Run works again: a quick block can end between two clicks.

class Block {
  constructor(element) {
    this.element = element;
    this.id = element.dataset.block;
    this.button = this.part("[data-run]");
    this.consent = this.part("dialog") && new Consent(this);
    this.prompt = this.part("[data-answer]") && new Prompt(this);
    this.terminal = new Terminal(this.part("[data-screen]"));
    this.execution = null;
    this.offset = 0;
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  get status() {
    return this.part("[data-execution]")?.dataset ?? {};
  }

  refuse(text = "") {
    this.part("[data-refusal]").textContent = text;
  }

  sync() {
    const { status } = this;
    const active = "active" in status;
    if (status.execution) this.follow(status.execution);
    else if (this.element.dataset.ofStep) this.follow(null);
    this.button.setAttribute("aria-disabled", Boolean(active || this.starting));
    const stop = this.part("[data-stop]");
    if (!active && document.activeElement === stop) this.element.focus(); // Not Run: an Enter meant for Stop would press it.
    stop.hidden = !active;
    stop.dataset.stop = status.execution ?? "";
    this.prompt?.sync(status.asking);
    const stage = `${status.execution} ${active}`;
    if (stage !== this.stage && this.part('[data-diff][aria-expanded="true"]')) showEarlier(this.part(".last-time"));
    this.stage = stage;
  }

  follow(execution) {
    if (execution === this.execution) return;
    this.execution = execution;
    this.offset = 0;
    this.skipped = false;
    this.terminal.clear();
    this.part("[data-output]").hidden = true;
    this.part("[data-whole]").href = `/executions/${execution}/output`;
  }

  receive(execution, offset, bytes) {
    this.follow(execution);
    if (offset !== this.offset) {
      this.terminal.clear();
      this.skipped = true;
    }
    this.offset = offset + bytes.length;
    this.part("[data-output]").hidden = false;
    this.terminal.write(bytes);
    this.part("[data-cut]").hidden = !(this.skipped || this.terminal.trimmed);
  }

  /** What Run does. */
  async start() {
    if (this.starting || "active" in this.status) return;
    this.starting = true;
    this.sync();
    this.refuse();
    const began = (await saveValues(this.part("form.needs"))) && (await this.beginOrAsk());
    setTimeout(() => {
      this.starting = false;
      this.sync();
    }, began ? REST : 0);
  }

  async beginOrAsk() {
    // A block that seems to be for elsewhere may be run by hand, and then needs no values.
    const fields = this.part("[data-elsewhere]") ? [] : all("form.needs:not(dialog *) :is(input, select)", this.element);
    const blank = fields.find((field) => field.type !== "hidden" && !field.value && !field.placeholder);
    if (blank) {
      this.refuse("Fill in the values above first.");
      blank.focus();
    } else if (this.element.dataset.ofStep) {
      const response = await startWalk({ scope: "block", step: this.element.dataset.ofStep, block: this.id, version: document.body.dataset.runbookVersion });
      this.refuse(response.error);
      return response.ok;
    } else if (this.consent?.reviews) this.consent.open();
    else {
      const response = await this.execute({});
      if (response.challenge) this.consent.open(response.challenge);
      else if (!response.ok) this.refuse(response.error);
      return response.ok;
    }
    return false;
  }

  async execute(fields) {
    const { digest, interactive } = this.element.dataset;
    const response = await request(`/blocks/${encodeURIComponent(this.id)}/execute`, { digest, ...fields, runbook, run });
    if (response.ok && (interactive !== undefined || fields.pty)) suspendKeys();
    return response;
  }
}

export const blocks = new Map(all("[data-block]:has([data-run])").map((element) => [element.dataset.block, new Block(element)]));
const blockOf = (element) => blocks.get(element.closest("[data-block]").dataset.block);

for (const block of blocks.values()) block.sync();

on("click", "[data-run]", (button) => blockOf(button).start());

on("input", "form.needs", (form) => blockOf(form).refuse());

on("click", "[data-as-written]", (button) => {
  const field = button.closest(".field").querySelector("input");
  field.value = button.dataset.asWritten;
  field.dispatchEvent(new Event("input", { bubbles: true }));
});

on("click", "[data-stop]", async (button) => {
  const response = await request(`/executions/${button.dataset.stop}/stop`, {});
  if (!response.ok) toast(response.error);
});

on("click", "[data-earlier]", (button) => {
  const footer = button.closest(".last-time");
  const opening = button.getAttribute("aria-expanded") === "false";
  for (const each of all("[data-earlier]", footer)) each.setAttribute("aria-expanded", opening && each === button);
  showEarlier(footer);
});

/** Show the earlier output or the diff, whichever button is pressed. */
async function showEarlier(footer) {
  const button = footer.querySelector('[aria-expanded="true"]');
  const shown = footer.querySelector("[data-earlier-shown]");
  const pending = (shown.pending = button ? request(button.dataset.earlier) : { ok: true, html: "" });
  const response = await pending;
  if (shown.pending !== pending) return; // A later request has replaced this one.
  shown.innerHTML = response.html ?? "";
  if (response.ok) return;
  button.setAttribute("aria-expanded", false);
  toast(response.error);
}
