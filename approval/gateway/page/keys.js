// The keyboard. The page's footer lists the keys.

import * as cards from "./cards.js";
import { all, byId } from "./elements.js";
import * as selection from "./selection.js";

/** @type {Map<string, () => unknown>} */
const MOVES = new Map([
  ["j", () => cards.moveFocus(1)],
  ["k", () => cards.moveFocus(-1)],
  ["ArrowDown", () => cards.moveFocus(1)],
  ["ArrowUp", () => cards.moveFocus(-1)],
]);

/** A key that is held down does these once. @type {Map<string, () => unknown>} */
const ACTIONS = new Map([
  ["d", () => cards.decideFocused("deny")],
  ["o", () => cards.decideFocused("allow_once")],
  ["t", () => cards.decideFocused("allow_temporary")],
  ["s", () => cards.decideFocused("allow_sandbox")],
  ["x", () => cards.focused()?.box.click()],
  ["Escape", selection.clear],
]);

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
  if (event.ctrlKey || event.metaKey || event.altKey || isTyping) return;
  if (/^[1-9]$/.test(event.key)) all("header nav button")[Number(event.key) - 1]?.click();

  const act = MOVES.get(event.key) ?? (event.repeat ? undefined : ACTIONS.get(event.key));
  if (act && !byId("requests").hidden) {
    event.preventDefault();
    act();
  }
}
