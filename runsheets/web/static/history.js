// Says that a comparison takes two runs, so that a wrong count does not leave the list.

import { on, toast } from "./page.js";

on("submit", "form.history", (form, event) => {
  const count = new FormData(form).getAll("run").length;
  if (count === 2) return;
  event.preventDefault();
  toast(`Tick two runs to compare them. You have ticked ${count}.`);
});
