// Keeps an open run's runsheet up to date. It asks, since the run may be another process's.

import { all, parse, request } from "./page.js";

const sheet = document.querySelector("[data-runsheet]");

async function refresh() {
  const began = performance.now();
  const { ok, text } = document.hidden || document.body.matches(".dead") ? {} : await request(sheet.dataset.refresh);
  const fresh = ok && text && parse(text).content.querySelector("[data-runsheet]");
  if (fresh) {
    const readBack = all("[data-from-end]").filter((each) => each.scrollHeight - each.scrollTop - each.clientHeight > 4);
    patch(sheet, fresh);
    for (const screen of all("[data-from-end]")) if (!readBack.includes(screen)) screen.scrollTop = screen.scrollHeight;
  }
  // A large record is slow to check, and must not keep the server busy.
  if (sheet.dataset.refresh) setTimeout(refresh, 500 + 4 * (performance.now() - began));
}

/** Change only what differs, so that scroll positions, the focus and a selection survive. */
function patch(old, fresh) {
  if (old.isEqualNode(fresh) || (old.dataset?.keep && old.dataset.keep === fresh.dataset?.keep)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE || old.dataset.keep) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, index) => (olds[index] ? patch(olds[index], child) : old.append(child)));
  for (const child of olds.slice(freshes.length)) child.remove();
}

if (sheet?.dataset.refresh) setTimeout(refresh, 500);
