// Starts the page, and handles the small things that belong to no block or form.

import "./commands.js";
import "./keys.js";
import "./live.js";
import "./runsheet.js";
import { all, on, request, runbook, toast } from "./page.js";

// The second half of a double click, or a key held down, never acts: it may land on the next page's button.
function ignoreRepeat(event) {
  if (!event.target.closest?.("button") || !(event.detail > 1 || (event.repeat && event.key === "Enter"))) return;
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("click", ignoreRepeat, true);
addEventListener("keydown", ignoreRepeat, true);

on("click", "[data-opens]", (button) => document.querySelector(`[data-dialog="${button.dataset.opens}"]`).showModal());
on("click", "[data-close]", (button) => button.closest("dialog").close());

// An edit may have renumbered the step that this page shows. The overview lists it under its new number.
on("click", "[data-reload]", async () => ((await request(location.href)).ok ? location.reload() : document.querySelector("a.brand").click()));

on("click", "[data-sidebar]", () => {
  document.body.classList.toggle("sidebar-flipped");
  if (matchMedia("(width <= 56rem)").matches) scrollTo(0, 0);
});

on("click", "[data-copy]", async (button) => {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    toast("Copied");
  } catch {
    // Over plain HTTP to another host there is no clipboard API.
    document.addEventListener("copy", (event) => {
      event.clipboardData.setData("text/plain", button.dataset.copy);
      event.preventDefault();
    }, { once: true });
    toast(document.execCommand("copy") ? "Copied" : "The browser would not copy; select the text instead");
  }
});

// A page that comes back from the browser's cache has lost its socket, and may be out of date.
addEventListener("pageshow", (event) => event.persisted && location.reload());

for (const screen of all("[data-from-end]")) screen.scrollTop = screen.scrollHeight;

// Name the runbook in the address, so that a reload stays on it whatever another tab puts on screen.
const address = new URL(location);
if (runbook && "library" in document.body.dataset && !address.pathname.startsWith("/library")) {
  address.searchParams.set("runbook", runbook);
  history.replaceState(history.state, "", address);
}
