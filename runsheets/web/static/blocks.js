// A block on the page: its buttons follow its status, and its terminal follows its latest execution.

import { all, ask, on, runbook, toast } from "./page.js";
import { saveValues } from "./forms.js";
import { Terminal } from "./terminal.js";

const REST = 400; // Milliseconds before Run works again: a quick block can end between two clicks.

class Block {
  constructor(element) {
    this.element = element;
    this.id = element.dataset.block;
    this.button = this.part("[data-run]");
    this.dialog = this.part("dialog");
    this.terminal = new Terminal(this.part("[data-screen]"));
    this.execution = null;
    this.offset = 0;
    this.waiters = [];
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
    this.button.setAttribute("aria-disabled", Boolean(active || this.starting));
    const stop = this.part("[data-stop]");
    if (!active && document.activeElement === stop) this.button.focus();
    stop.hidden = !active;
    stop.dataset.stop = status.execution ?? "";
    this.syncAnswer(status.asking);
    if (!active && status.execution !== this.superseded) for (const wake of this.waiters.splice(0)) wake(status);
  }

  syncAnswer(asking) {
    const form = this.part("[data-answer]");
    if (!form) return;
    const input = form.querySelector("input");
    const opening = form.hidden && asking;
    if (!asking && form.contains(document.activeElement)) this.button.focus();
    if (!asking || (input.type === "password" && asking === "shown")) input.value = ""; // Never unmask half a password.
    form.hidden = !asking;
    input.type = asking === "hidden" ? "password" : "text";
    input.placeholder = asking === "hidden" ? "Hidden: it is kept off the record" : "Type an answer, then Enter";
    if (opening && document.activeElement === this.button) input.focus();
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

  /** What Run does. Says whether an execution began. */
  async start() {
    if (this.starting || "active" in this.status) return false;
    this.starting = true;
    this.sync();
    this.refuse();
    const began = (await saveValues(this.part("form.needs"))) && (await this.beginOrAsk());
    setTimeout(() => {
      this.starting = false;
      this.sync();
    }, began ? REST : 0);
    return began;
  }

  async beginOrAsk() {
    const blank = all("form.needs :is(input, select)", this.element).find((field) => field.type !== "hidden" && !field.value && !field.placeholder);
    if (blank) {
      this.refuse("Fill in the values above first.");
      blank.focus();
    } else if (this.dialog && "review" in this.dialog.dataset) this.openDialog();
    else {
      const answer = await this.execute({});
      if (answer.challenge) this.openDialog(answer.challenge);
      else if (!answer.ok) this.refuse(answer.error);
      return answer.ok;
    }
    return false;
  }

  execute(fields) {
    this.superseded = this.status.execution;
    return ask(`/blocks/${encodeURIComponent(this.id)}/execute`, { ...fields, runbook, digest: this.element.dataset.digest });
  }

  openDialog(challenge) {
    this.dialog.querySelector("form").reset();
    this.dialog.querySelector("[data-error]").textContent = "";
    this.dialog.showModal();
    this.challenge(challenge);
  }

  challenge(code = "") {
    this.part("[data-challenge]").hidden = !code;
    this.part("[data-code]").textContent = code;
    if (code) this.part('[name="confirm"]').select();
    if (code) this.part('[name="confirm"]').focus();
  }

  async consent(form) {
    if (this.consenting) return;
    this.consenting = true;
    const shown = this.part("[data-code]").textContent;
    const answer = await this.execute(Object.fromEntries(new FormData(form)));
    this.consenting = false;
    if (answer.ok) {
      this.dialog.close();
      const line = this.part("[data-answer]:not([hidden]) input");
      return line?.focus();
    }
    const again = shown === answer.challenge ? "That is not the code." : "Something has changed. Read this again, and type the new code.";
    form.querySelector("[data-error]").textContent = answer.challenge ? shown && again : answer.error;
    if (answer.challenge) this.challenge(answer.challenge);
  }

  async type(keys, hidden) {
    const answer = await ask(`/executions/${this.execution}/keys`, { keys, hidden: hidden ? "1" : "" });
    this.refuse(answer.error);
  }

  ended() {
    const ended = new Promise((wake) => this.waiters.push(wake));
    this.sync();
    return ended;
  }
}

export const blocks = new Map(all("[data-block]:has([data-run])").map((element) => [element.dataset.block, new Block(element)]));
const blockOf = (element) => blocks.get(element.closest("[data-block]").dataset.block);

for (const block of blocks.values()) block.sync();

on("click", "[data-run]", (button) => blockOf(button).start());

on("click", "[data-stop]", async (button) => {
  const answer = await ask(`/executions/${button.dataset.stop}/stop`, {});
  if (!answer.ok) toast(answer.error);
});

on("submit", "[data-consent]", (form, event) => {
  event.preventDefault();
  blockOf(form).consent(form);
});

on("submit", "[data-answer]", (form, event) => {
  event.preventDefault();
  const input = form.querySelector("input");
  blockOf(form).type(`${input.value}\n`, input.type === "password");
  input.value = "";
});

on("click", "[data-keys]", (button) => blockOf(button).type(String.fromCharCode(button.dataset.keys)));

on("keydown", "[data-answer] input", (input, event) => {
  const keys = event.ctrlKey && input.selectionStart === input.selectionEnd && { c: "\x03", d: "\x04" }[event.key];
  if (!keys) return;
  event.preventDefault();
  blockOf(input).type(keys);
});

on("click", "[data-earlier]", async (button) => {
  const footer = button.closest(".last-time");
  const shown = footer.querySelector("[data-earlier-shown]");
  const opening = button.getAttribute("aria-expanded") === "false";
  const answer = opening ? await ask(button.dataset.earlier) : { ok: true, html: "" };
  if (!answer.ok) return toast(answer.error);
  for (const each of all("[data-earlier]", footer)) each.setAttribute("aria-expanded", opening && each === button);
  shown.innerHTML = answer.html;
});

on("click", "[data-run-all]", async (button) => {
  if (button.getAttribute("aria-disabled") === "true") return;
  button.setAttribute("aria-disabled", true);
  for (const block of all("[data-check]").map(blockOf)) {
    // The operator may have folded it away, and what runs must be in sight.
    for (const details of all("details")) details.open ||= details.contains(block.element);
    if ((await block.start()) && "stopped" in (await block.ended())) break;
  }
  button.setAttribute("aria-disabled", false);
});
