// The tab's one WebSocket: regions and output come down it, and its loss is announced.

import { blocks } from "./blocks.js";
import { restoreDrafts } from "./drafts.js";
import { FIELDS, all, environment, isEdited, parse, run, runbook } from "./page.js";
import { chosen } from "./targets.js";
import { syncWalk } from "./walk.js";

const ACTIONS = "form[data-then] button:not([data-close]), [data-consent] button:not([data-close]), [data-answer] button, [data-run], [data-start-walk], [data-stop], [data-stop-block], [data-skip-target]";
const RUN_ACTIONS = "form:has(> [name=run]) button:not([data-close]), [data-consent] button:not([data-close]), [data-run], [data-start-walk], [data-skip-target]";
const BUSY_REGIONS = ".region-grid, .region-recap, .region-tally, .region-outputs, .region-running";
const SIGNS = { good: "✓", bad: "✗" };

const REVOKED = 4001;
const title = document.title;
let clockSkew = 0;
let failures = 0;
let over = false;
let socket;
// A new connection is sent every region. One that has not changed keeps what it has gained since, such as a refusal.
const drawn = new WeakMap(all("[data-live]").map((element) => [element, element.innerHTML]));
const held = new Map(); // Regions that wait for a press to end: drawing them again would swallow its click.

function connect() {
  if (socket) {
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
  }
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/live`);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => {
    const regions = [...new Set(all("[data-live]").map((element) => element.dataset.live))];
    const following = [...blocks.values()].filter((block) => block.execution);
    const offsets = Object.fromEntries(following.map((block) => [block.execution, block.offset]));
    const digests = Object.fromEntries(all("[data-block]").map(({ dataset }) => [dataset.block, dataset.digest]));
    socket.send(JSON.stringify({ runbook, run, environment, version: document.body.dataset.runbookVersion, regions, digests, offsets, ...chosen }));
  };
  socket.onmessage = ({ data }) => (typeof data === "string" ? update(JSON.parse(data)) : print(new Uint8Array(data)));
  socket.onclose = reconnect;
}

function reconnect(event) {
  if (over) return;
  if (event?.code === REVOKED) {
    over = true;
    setDead(true);
    document.querySelector("[data-revoked]").hidden = false;
    return;
  }
  if (failures > 0) setReachable(false); // Say nothing if the first reconnection works.
  setTimeout(async () => {
    // The address of this script is new at each start, so only the server that made this page has it.
    const response = await fetch(import.meta.url, { method: "HEAD", cache: "no-store", redirect: "manual" }).catch(() => null);
    if (!response || response.status >= 500) return reconnect();
    if (response.ok) return connect();
    setDead(true);
    document.querySelector("[data-gone]").hidden = true;
    document.querySelector("[data-restarted]").hidden = false;
  }, Math.min(50 * 3 ** failures++, 2000));
}

function update({ now, regions, finished, closed, ended }) {
  failures = 0;
  clockSkew = now - Date.now() / 1000;
  for (const element of all("[data-live]")) if (element.dataset.live in regions) redraw(element, regions[element.dataset.live]);
  for (const block of blocks.values()) block.sync();
  finished.forEach(announce);
  if (syncWalk() && document.hidden && !document.title.startsWith(SIGNS.bad)) document.title = `? Waiting for you · ${title}`;
  setReachable(true);
  if (closed) for (const button of all(RUN_ACTIONS)) button.disabled = true;
  tick();
  if (ended === null) return;
  over = true;
  setDead(true);
  document.querySelector("[data-digests]").innerHTML = ended;
  document.querySelector("[data-ended]").hidden = false;
}

function print(frame) {
  const end = frame.indexOf(10);
  const { block, execution, offset } = JSON.parse(new TextDecoder().decode(frame.subarray(0, end)));
  blocks.get(block)?.receive(execution, offset, frame.subarray(end + 1));
}

// Two forms of one question share a field's name, and a secret must not move from one to the other.
const fieldKey = (control) => control.name && `${control.name} ${control.ariaLabel} ${control.type === "password"}`;

/** Replace a region, keeping the operator's focus and whatever they have typed but not saved. */
function redraw(element, html) {
  if (element.querySelector("button:active, a:active") && element.matches(`${BUSY_REGIONS}, .region-walk`)) return held.set(element, html);
  held.delete(element);
  const fresh = parse(html);
  const same = [drawn.get(element), element.innerHTML].includes(fresh.innerHTML);
  drawn.set(element, fresh.innerHTML);
  if (same) return;
  const identity = (control) => (control.matches("button") && control.value && `${control.name}=${control.value}`) || fieldKey(control) || control.dataset.stop || control.getAttribute("href") || control.textContent;
  const controls = () => all("a, button, select, textarea, input:not([type=hidden])", element);
  const typed = all(FIELDS, element).filter((control) => control.name && isEdited(control) && control.value !== control.dataset.saved);
  const focused = element.contains(document.activeElement) ? identity(document.activeElement) : null;
  element.replaceChildren(fresh.content);
  for (const control of controls()) {
    const old = typed.find((each) => fieldKey(each) === fieldKey(control));
    if (old) control.value = old.value;
    if (identity(control) === focused) control.focus({ preventScroll: element.matches(BUSY_REGIONS) });
  }
  restoreDrafts(element);
  if (focused && document.activeElement === document.body) {
    // The operator goes on typing, and those keys must not act as shortcuts.
    const next = element.querySelector("[data-unanswered] > form input:not([type=hidden])");
    if (next) return next.focus();
    // Not Run, if the control was Stop all: an Enter meant for that would press it.
    const home = element.closest("[data-grid], [data-of-step]");
    (home ?? element.closest("[data-block]")?.querySelector("[data-run]"))?.focus({ preventScroll: Boolean(home) });
  }
}

function announce({ block, tone, words }) {
  document.querySelector("[data-announcer]").textContent = `${block}: ${words}`;
  // A failure stays in the title, whatever ends after it.
  if (document.hidden && !document.title.startsWith(SIGNS.bad)) document.title = `${SIGNS[tone] ?? "■"} ${words} · ${block} · ${title}`;
}

function setReachable(reachable) {
  document.querySelector("[data-gone]").hidden = reachable;
  setDead(!reachable);
}

function setDead(dead) {
  document.body.classList.toggle("dead", dead);
  for (const button of all(dead ? ACTIONS : "[data-dead]")) {
    if (dead && button.disabled) continue;
    button.disabled = dead;
    button.toggleAttribute("data-dead", dead);
  }
}

function tick() {
  for (const element of document.body.matches(".dead") ? [] : all("[data-since], [data-until]")) {
    const { since, until } = element.dataset;
    const now = Date.now() / 1000 + clockSkew;
    const seconds = Math.max(Math.floor(since ? now - since : until - now), 0);
    element.textContent = `${seconds >= 60 ? `${Math.floor(seconds / 60)}m ` : ""}${seconds % 60}s`;
  }
}

if (document.querySelector("[data-live]")) {
  connect();
  tick();
  setInterval(tick, 1000);
  document.addEventListener("visibilitychange", () => document.hidden || (document.title = title));
  document.addEventListener("chosen", () => over || connect());
  for (const type of ["pointerup", "pointercancel", "keyup"]) addEventListener(type, () => setTimeout(() => held.forEach((html, element) => redraw(element, html))));
  document.addEventListener("leaving", () => (over = true));
}
