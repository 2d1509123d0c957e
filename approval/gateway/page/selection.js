// The bar for the ticked cards. It names every one of them.

import { sandboxOf } from "./caller.js";
import { decideCards } from "./card.js";
import { all, byId, setText } from "./elements.js";
import { guarded } from "./guard.js";
import { duration, subjectOf } from "./words.js";

/** @typedef {import("./api.js").Decision} Decision */

/** @type {import("./card.js").Card[]} */
let cards = [];

export const ticked = () => cards.filter((card) => card.box.checked);

/** @param {Decision} decision */
export const choiceFor = (decision) => all(`#selection [data-decision=${decision}]`)[0];

export function show(present = cards) {
  cards = present;
  const requests = ticked().map((card) => card.request);
  const lengths = new Set(requests.map((request) => duration(request.temporary_grant_ttl)));
  const bySandbox = [...new Set(requests.map((request) => request.instance))]
    .map((instance) => requests.filter((request) => request.instance === instance));

  for (const card of cards) card.element.classList.toggle("is-selected", card.box.checked);
  byId("selection").hidden = requests.length === 0 || byId("requests").hidden;
  setText(choiceFor("allow_temporary"), `Allow temporarily (${[...lengths].join(", ")})`);
  choiceFor("allow_once").hidden = !requests.every((request) => request.method);
  setText(byId("selected"), `${requests.length} selected`);
  setText(byId("selected-names"),
    bySandbox.map((own) => `${own.map(subjectOf).join(", ")} for ${sandboxOf(own[0])}`).join("; "));
}

export function clear() {
  for (const card of cards) card.box.checked = false;
  show();
}

/** It does not wait, so that the bar is free for other cards. @param {Decision} decision */
export function decide(decision) {
  const chosen = ticked();
  if (choiceFor(decision).hidden) return;
  clear();
  decideCards(chosen, decision);
}

byId("unselect").onclick = clear;
for (const choice of all("#selection [data-decision]")) {
  guarded(choice, () => decide(/** @type {Decision} */ (choice.dataset.decision)));
}
