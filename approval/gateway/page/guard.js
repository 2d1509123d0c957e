// The one way to act on an item. A control that has only just appeared, moved, changed its label or been
// uncovered has not been read, so a click or a key that reaches it was meant for something else.
// No control is ever reused for another item.

import { all, byId, hint, make } from "./elements.js";

const SETTLE_MS = 600;

/** @typedef {{ inPage: string, onScreen: string, shownAt: number, movedAt: number }} Sighting */

/** @type {WeakMap<Element, Sighting>} */
const sightings = new WeakMap();
let geometry = "";
let timer = 0;

/** @param {Element} control */
const isSettled = (control) => performance.now() - (sightings.get(control)?.movedAt ?? Infinity) >= SETTLE_MS;

/** Whether it has been in the page for long enough, wherever that was. @param {Element} control */
export const isFamiliar = (control) => performance.now() - (sightings.get(control)?.shownAt ?? Infinity) >= SETTLE_MS;

/** @param {Element} control */
function visibleHeight(control) {
  const { top, bottom } = control.getBoundingClientRect();
  const edge = byId("dock").contains(control) ? innerHeight : byId("dock").getBoundingClientRect().top;
  return Math.round(Math.max(0, Math.min(bottom, edge) - Math.max(top, 0)));
}

function showReadiness() {
  const controls = all("[data-guarded]");
  const waiting = new Set(controls.filter((control) => !isSettled(control)));

  for (const control of controls) control.classList.toggle("is-settling", waiting.has(control));
  clearTimeout(timer);
  if (waiting.size) timer = setTimeout(showReadiness, 50);
}

/** The person's own scrolling is no move. It differs from the browser's in that no size has changed. */
function measure() {
  const now = performance.now();
  const { scrollHeight, clientHeight, clientWidth } = document.documentElement;
  const before = geometry;

  geometry = `${scrollHeight} ${clientHeight} ${clientWidth} ${byId("dock").offsetHeight}`;
  for (const control of all("[data-guarded]")) {
    const { x, y, width } = control.getBoundingClientRect();
    const scrolled = width && !byId("dock").contains(control) ? scrollY : 0;
    const inPage = `${Math.round(x)} ${Math.round(y + scrolled)} ${control.textContent}`;
    const onScreen = `${Math.round(x)} ${Math.round(y)} ${control.textContent} ${visibleHeight(control)}`;
    const last = sightings.get(control);
    const hasMoved = !last || (onScreen !== last.onScreen && (inPage !== last.inPage || geometry !== before));

    sightings.set(control, { inPage, onScreen, shownAt: last?.shownAt ?? now, movedAt: hasMoved ? now : last.movedAt });
  }
  showReadiness();
}

/** @param {number} time */
export const isRecent = (time) => performance.now() - time < SETTLE_MS;

/** For what the page itself has put in front of the person, as by moving the focus. @param {Element} item */
export function unsettle(item) {
  for (const control of Array.from(item.querySelectorAll("[data-guarded]"))) {
    const sighting = sightings.get(control);
    if (sighting) sighting.movedAt = performance.now();
  }
  showReadiness();
}

/** Says why, if it may not act now. @param {HTMLElement} control */
export function permits(control) {
  const isOutOfSight = visibleHeight(control) === 0;

  if (!isOutOfSight && isSettled(control)) return true;
  if (isOutOfSight) {
    control.scrollIntoView({ block: "center" });
    unsettle(control.parentElement ?? control);
  }
  hint("Nothing was done: that has only just moved here. Check it, and try again.");
  return false;
}

/**
 * While the action's promise is pending, the control does nothing more.
 * @template {HTMLElement} Control
 * @param {Control} control
 * @param {() => unknown} act
 */
export function guarded(control, act) {
  control.dataset.guarded = "";
  control.addEventListener("click", async (event) => {
    if (event.detail > 1 || control.ariaBusy === "true" || control.hidden || !permits(control)) {
      event.preventDefault();
      return;
    }
    control.ariaBusy = "true";
    await act();
    control.ariaBusy = null;
  });
  return control;
}

/** @param {string} className @param {string} label @param {() => unknown} act */
export const actionButton = (className, label, act) => guarded(make("button", className, label), act);

new MutationObserver(measure).observe(document.body, {
  subtree: true, childList: true, characterData: true, attributeFilter: ["hidden", "open"],
});
new ResizeObserver(measure).observe(document.body);
addEventListener("scroll", measure, { passive: true });
addEventListener("resize", measure);
document.addEventListener("visibilitychange", () => unsettle(document.body));
