// The dialog in which a destructive block is confirmed, or an adopted one reviewed.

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
      this.give();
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

  async give() {
    if (this.giving) return;
    this.giving = true;
    const shown = this.code.textContent;
    const answer = await this.block.execute(Object.fromEntries(new FormData(this.form)));
    this.giving = false;
    if (answer.ok) {
      this.dialog.close();
      return this.block.prompt?.input.focus();
    }
    const again = shown === answer.challenge ? "That is not the code." : "Something has changed. Read this again, and type the new code.";
    this.error.textContent = answer.challenge ? shown && again : answer.error;
    if (answer.challenge) this.challenge(answer.challenge);
  }
}
