// The dialog in which a destructive block is confirmed, or an adopted one reviewed.

import { saveValues } from "./forms.js";

export class Consent {
  constructor(block) {
    this.block = block;
    this.dialog = block.part("dialog");
    this.form = block.part("[data-consent]");
    this.code = block.part("[data-code]");
    this.error = this.form.querySelector("[data-error]");
    this.reviews = "review" in this.dialog.dataset;
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.submit();
    });
  }

  open(challenge) {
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
    // It would be missing if the block had been edited since the page loaded.
    if (this.reviews && !this.form.elements.review) return (this.error.textContent = "Choose where it runs, or reload the page.");
    this.sending = true;
    if (!(await saveValues(this.dialog.querySelector("form.needs")))) return (this.sending = false);
    const shown = this.code.textContent;
    const response = await this.block.execute(Object.fromEntries(new FormData(this.form)));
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
