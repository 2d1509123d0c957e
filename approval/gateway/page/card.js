// One undecided request, with its warnings and its buttons.

import { mayDecide, sandboxOf } from "./caller.js";
import { hostName, make, setText } from "./elements.js";
import { actionButton, guarded } from "./guard.js";
import * as outcomes from "./outcomes.js";
import { counted, duration, subjectOf } from "./words.js";

/** @typedef {import("./api.js").Request} Request */

/** @param {Request} request */
function warnings({ punycode, unicode_host: unicode, resembles }) {
  /** @param {(Node | string)[]} parts */
  const warning = (...parts) => [make("p", "warning", ...parts)];

  return [
    ...(unicode ? warning("Punycode: it displays as ", make("bdi", "", unicode), ", and may imitate a name.") : []),
    ...(punycode && !unicode ? warning("Punycode that spells no valid name.") : []),
    ...(resembles ? warning("Looks like the allowed ", make("b", "", resembles), ", but is a different name.") : []),
  ];
}

export class Card {
  createdAt = 0;
  isBeingDecided = false;
  wasDecidedHere = false;
  box = make("input", "");
  attempts = make("span", "");
  age = make("span", "");
  waiting = make("span", "");

  /** @param {Request} request @param {() => void} onTick */
  constructor(request, onTick) {
    const flagged = warnings(request);
    const first = flagged.length ? "" : "primary";

    this.request = request;
    this.box.type = "checkbox";
    this.box.ariaLabel = `Select ${subjectOf(request)}`;
    this.box.hidden = !mayDecide(request);
    this.box.onchange = onTick;
    this.temporary = this.choice(request.method ? "" : first, "", "allow_temporary");
    const actions = make("div", "actions", this.choice("danger", "Deny", "deny"),
      ...(request.method ? [this.choice(first, "Allow once", "allow_once")] : []),
      this.temporary, this.choice("", "Allow for this sandbox", "allow_sandbox"));

    /** @type {HTMLElement} */
    this.element = make("article", "card", guarded(this.box, () => this.element.focus({ preventScroll: true })),
      make("h3", "", hostName(request)),
      make("p", "facts", make("b", "", sandboxOf(request)), this.attempts, this.age, this.waiting), ...flagged,
      mayDecide(request) ? actions : make("p", "facts", "This waits for an approver."));
    this.element.tabIndex = -1;
    this.element.ariaLabel = `${sandboxOf(request)} asks for ${subjectOf(request)}`;
    this.element.dataset.id = request.request_id;
  }

  /** @param {string} className @param {string} label @param {import("./api.js").Decision} decision */
  choice(className, label, decision) {
    const element = actionButton(className, label, () => decideCards([this], decision));
    element.dataset.decision = decision;
    return element;
  }

  /** @param {Request} request */
  update(request) {
    const waiter = request.method ? "request" : "connection";

    this.request = request;
    this.createdAt = Date.now() - 1000 * request.age_seconds;
    setText(this.temporary, `Allow temporarily (${duration(request.temporary_grant_ttl)})`);
    setText(this.attempts, counted(request.attempts, "attempt"));
    setText(this.waiting, `${request.waiting ? counted(request.waiting, waiter) : `no ${waiter}`} waiting`);
    this.waiting.className = request.waiting ? "waiting" : "";
    this.tick();
  }

  tick() {
    setText(this.age, `${duration(Math.floor((Date.now() - this.createdAt) / 1000))} ago`);
  }
}

/** @param {Card[]} chosen @param {import("./api.js").Decision} decision */
export async function decideCards(chosen, decision) {
  const cards = chosen.filter((card) => !card.isBeingDecided);
  /** @param {boolean} isBusy */
  const mark = (isBusy) => {
    for (const card of cards) {
      card.isBeingDecided = isBusy;
      card.wasDecidedHere = true;
      card.element.classList.toggle("is-busy", isBusy);
    }
  };

  mark(true);
  if (cards.length) await outcomes.decide(cards.map((card) => card.request), decision);
  mark(false);
}
