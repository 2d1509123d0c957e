// The keyboard. The page's footer lists the keys.

import * as cards from "./cards.js";
import { all, byId } from "./elements.js";

/** @type {Map<string, () => void>} */
const MOVES = new Map([
  ["j", () => cards.moveFocus(1)],
  ["k", () => cards.moveFocus(-1)],
  ["ArrowDown", () => cards.moveFocus(1)],
  ["ArrowUp", () => cards.moveFocus(-1)],
]);

/** A key that is held down does these once. @type {Map<string, () => void>} */
const ACTIONS = new Map([
  ["d", () => cards.decideChosen("deny")],
  ["o", () => cards.decideChosen("allow_once")],
  ["t", () => cards.decideChosen("allow_temporary")],
  ["s", () => cards.decideChosen("allow_sandbox")],
  ["x", cards.toggleFocused],
  ["Escape", cards.clearSelection],
]);

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
  if (event.ctrlKey || event.metaKey || event.altKey || isTyping) return;
  if (/^[1-9]$/.test(event.key)) all("nav button")[Number(event.key) - 1]?.click();

  const act = MOVES.get(event.key) ?? (event.repeat ? undefined : ACTIONS.get(event.key));
  if (act && !byId("requests").hidden) {
    event.preventDefault();
    act();
  }
}
