// The line in which the operator answers an interactive block.

import { keysAreSuspended, suspendKeys } from "./keys.js";
import { all, request } from "./page.js";

const CONTROL_KEYS = { c: "\x03", d: "\x04" };

export class Prompt {
  constructor(block) {
    this.block = block;
    const form = (this.form = block.part("[data-answer]"));
    const input = (this.input = form.querySelector("input"));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.type(`${input.value}\n`, input.type === "password");
      input.value = "";
    });
    input.addEventListener("keydown", (event) => {
      const keys = event.ctrlKey && input.selectionStart === input.selectionEnd && CONTROL_KEYS[event.key];
      if (!keys) return;
      event.preventDefault();
      this.type(keys);
    });
    for (const button of all("[data-keys]", form)) button.addEventListener("click", () => this.type(CONTROL_KEYS[button.dataset.keys]));
  }

  /** `asking` is "shown" or "hidden" while the program can be answered. */
  sync(asking) {
    const { form, input, block } = this;
    const opening = form.hidden && asking;
    if (!asking && form.contains(document.activeElement)) {
      suspendKeys();
      block.element.focus();
    }
    if (!asking || (input.type === "password" && asking === "shown")) input.value = ""; // Never unmask half a password.
    form.hidden = !asking;
    input.type = asking === "hidden" ? "password" : "text";
    input.placeholder = asking === "hidden" ? "Hidden: it is kept off the record" : "Type an answer, then Enter";
    const awaiting = [block.button, block.element, keysAreSuspended() && document.body];
    if (opening && awaiting.includes(document.activeElement)) input.focus();
  }

  async type(keys, hidden) {
    const response = await request(`/executions/${this.block.execution}/keys`, { keys, hidden: hidden ? "1" : "" });
    this.block.refuse(response.error);
  }
}
