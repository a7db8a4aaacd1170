// The dialog in which a destructive block is confirmed, or an adopted one reviewed.

import { saveValues } from "./forms.js";
import { all, isEdited } from "./page.js";

const UNUSED = "You have typed a target or a script, and not used it. Press its button first, or take it out.";
const hasUnused = (root) => all('.places [name="target"], .editor [name="script"]', root).some((field) => isEdited(field) && field.value.trim());

// In a walk. It captures the event, to come before the form is sent.
addEventListener("submit", (event) => {
  const walk = event.target.closest(".walk");
  if (!walk || !/:(yes|terminal)$/.test(event.submitter?.value ?? "") || !hasUnused(walk)) return;
  event.preventDefault();
  event.target.querySelector("[data-error]").textContent = UNUSED;
}, { capture: true });

export class Consent {
  constructor(block) {
    this.block = block;
    this.dialog = block.part("dialog");
    this.form = block.part("[data-consent]");
    this.code = block.part("[data-code]");
    this.error = this.form.querySelector("[data-error]");
    this.reviews = "review" in this.dialog.dataset;
    // Only a correction that was made in this dialog counts as read.
    this.dialog.addEventListener("submit", (event) => (this.correcting ||= Boolean(event.target.closest(".places, .editor"))));
    new MutationObserver(() => {
      if (this.correcting && this.digest !== this.read) [this.read, this.correcting] = [this.digest, false];
    }).observe(this.dialog, { childList: true, subtree: true });
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.submit();
    });
  }

  get digest() {
    return this.form.elements.digest?.value;
  }

  /** Why a review's Run does nothing yet. */
  objection() {
    // It would be missing if the block had been edited since the page loaded.
    if (!this.digest) return "Choose where it runs, or reload the page.";
    if (hasUnused(this.dialog)) return UNUSED;
    const { read } = this;
    this.read = this.digest;
    return read === this.digest ? "" : "Its script or its place was changed while this was open. Read it again.";
  }

  open(challenge) {
    [this.read, this.correcting] = [this.digest, false];
    this.form.reset();
    this.error.textContent = "";
    this.dialog.showModal();
    this.challenge(challenge);
  }

  challenge(code = "") {
    this.block.part("[data-challenge]").hidden = !code;
    this.code.textContent = code;
    if (!code) return;
    this.form.elements.confirm.select();
    this.form.elements.confirm.focus();
  }

  async submit() {
    if (this.sending) return;
    const objection = this.reviews && this.objection();
    if (objection) return (this.error.textContent = objection);
    this.sending = true;
    const fields = Object.fromEntries(new FormData(this.form));
    if (!(await saveValues(this.dialog.querySelector("form.needs")))) return (this.sending = false);
    const shown = this.code.textContent;
    const response = await this.block.execute(fields);
    this.sending = false;
    if (response.ok) {
      this.dialog.close();
      return this.block.prompt?.input.focus();
    }
    const again = shown === response.challenge ? "That is not the code." : "Something has changed. Read this again, and type the new code.";
    this.error.textContent = response.challenge ? shown && again : response.error;
    if (response.challenge) this.challenge(response.challenge);
  }
}
