// The undecided requests: their cards, grouped by sandbox, and the focus among them.

import * as address from "./address.js";
import * as api from "./api.js";
import { mayDecide, ownerOf } from "./caller.js";
import { Card } from "./card.js";
import { all, arrange, byId, hint, make, setText, viewButton } from "./elements.js";
import { actionButton, isFamiliar, isRecent, permits, unsettle } from "./guard.js";
import { tell } from "./outcomes.js";
import * as selection from "./selection.js";
import { DECISIONS, counted, subjectOf } from "./words.js";

const CARDS_SHOWN = 10; // for each sandbox, until it is unfolded
const CARDS_IN_A_PAGE = 200;

/** Both keep the order of arrival, so that nothing jumps ahead. @type {Map<string, Card>} */
const cards = new Map();
/** @type {Map<string, Group>} */
const groups = new Map();
/** The instances whose cards are all on view. @type {Set<string>} */
const unfolded = new Set();
/** Where `j` and `k` go on, once the focused card has gone. */
let lastPlace = 0;
let reorderedAt = -Infinity;
let refresh = async () => {};

/** @param {() => Promise<void>} load */
export const loadWith = (load) => (refresh = load);

class Group {
  /** @type {Card[]} */
  cards = [];
  hiddenCount = 0;
  summary = make("span", "");
  element = make("div", "group");

  /** @param {api.Request} first */
  constructor(first) {
    this.first = first;
    this.selectAll = actionButton("quiet", "Select all shown", () => {
      const familiar = this.cards.filter((card) => isFamiliar(card.box));
      for (const card of familiar) card.box.checked = true;
      familiar[0]?.element.focus({ preventScroll: true });
      if (familiar.length < this.cards.length) hint("What has only just arrived is not selected.");
      selection.show();
    });
    this.head = make("div", "group-head", make("h2", "", first.sandbox), this.summary, this.selectAll);
    this.fold = viewButton("quiet", "", () => {
      if (!unfolded.delete(first.instance)) unfolded.add(first.instance);
      refresh();
    });
  }

  /** @param {Card[]} own @param {number} total */
  show(own, total) {
    const noun = own.some((card) => card.request.method) ? "request" : "name";
    const isUnfolded = unfolded.has(this.first.instance);
    const canFold = isUnfolded ? total > CARDS_SHOWN : total > own.length;

    this.cards = own;
    this.hiddenCount = total - own.length;
    setText(this.summary, `${ownerOf(this.first) || ""} asks for ${counted(total, noun)}`);
    this.selectAll.style.visibility = own.length > 1 && mayDecide(this.first) ? "" : "hidden";
    setText(this.fold, isUnfolded ? "Show fewer" : `Show ${this.hiddenCount} more`);
    arrange(this.element, [this.head, ...own.map((card) => card.element), ...(canFold ? [this.fold] : [])]);
  }
}

export const focused = () => [...cards.values()].find((card) => card.element.contains(document.activeElement));

/** A key means the focused card, and the other ticked ones only if that is one of them. @param {api.Decision} choice */
export function decideFocused(choice) {
  const card = focused();
  const control = card?.element.querySelector(`[data-decision=${choice}]`);

  if (byId("selection").contains(document.activeElement)) selection.choiceFor(choice).click();
  else if (!card) hint("Nothing was done: no card has the focus. Press j to choose one.");
  else if (!card.box.checked && control instanceof HTMLElement) control.click();
  else if (card.box.checked && permits(card.box)) selection.decide(choice);
}

/** @param {number} step */
export async function moveFocus(step) {
  const card = focused();
  const group = groups.get(card?.request.instance ?? "");

  if (step > 0 && group?.hiddenCount && card === group.cards.at(-1)) {
    unfolded.add(group.first.instance);
    await refresh();
  }
  const shown = all(".card");
  const at = shown.findIndex((element) => element.contains(document.activeElement));
  const next = at < 0 ? shown[lastPlace] ?? shown.at(-1) : shown[at + step];

  next?.focus();
  // The step may have been meant for a neighbour that is no longer there.
  if (isRecent(reorderedAt)) unsettle(next ?? shown[at] ?? byId("groups"));
}

/** Unfolds its sandbox if it must. @param {string} idPrefix */
export async function focusCard(idPrefix) {
  focused()?.element.blur();
  const request = await api.find(idPrefix).catch((error) => error);

  if (request.status === "pending" && !cards.has(request.request_id)) {
    unfolded.add(request.instance);
    await refresh();
  }
  const card = cards.get(request.request_id);
  if (card) {
    card.element.focus();
    unsettle(card.element);
  } else if (request instanceof Error) {
    tell(request instanceof api.Refusal ? "That card has ended, or is not yours to see." : "The gateway is silent.");
  } else {
    const { decision, decided_by: by } = /** @type {api.Request} */ (request);
    const state = decision ? `${DECISIONS[decision].toLowerCase()} by ${by}` : "its sidecar is away";
    tell(`${subjectOf(request)}: ${state}`);
  }
}

export function tick() {
  for (const card of cards.values()) card.tick();
}

/** A ticked card stays on view, whatever is folded or searched. @returns {Promise<api.Listing>} */
export async function fetchShown() {
  const kept = new Set(selection.ticked().map((card) => card.request.request_id));
  const whole = new Set([...unfolded, ...selection.ticked().map((card) => card.request.instance)]);
  const paging = address.view() === "requests" ? address.listing(CARDS_IN_A_PAGE) : { limit: CARDS_IN_A_PAGE };
  const [listing, ...others] = await Promise.all([
    api.list("requests", { per_sandbox: CARDS_SHOWN, counts: "true", ...paging }),
    ...[...whole].map((sandbox) => api.list("requests", { sandbox })),
  ]);
  const extra = others.flatMap(({ requests }) => requests)
    .filter((request) => unfolded.has(request.instance) || kept.has(request.request_id));

  return { ...listing, requests: [...listing.requests, ...extra] };
}

export const unfoldNone = () => unfolded.clear();

/** @param {api.Listing} listing */
function layOut({ requests, undecided = {} }) {
  const ids = new Set(requests.map((request) => request.request_id));

  for (const id of cards.keys()) if (!ids.has(id)) cards.delete(id);
  for (const request of requests) {
    const card = cards.get(request.request_id) ?? new Card(request, () => selection.show());
    cards.set(request.request_id, card);
    card.update(request);
    if (!groups.has(request.instance)) groups.set(request.instance, new Group(request));
  }
  for (const [instance, group] of groups) {
    const own = [...cards.values()].filter((card) => card.request.instance === instance);
    if (own.length) group.show(own, Math.max(own.length, undecided[instance] ?? 0));
    else groups.delete(instance);
  }
  for (const instance of unfolded) if (!undecided[instance]) unfolded.delete(instance);
  arrange(byId("groups"), [...groups.values()].map((group) => group.element));
  byId("no-requests").hidden = Object.keys(undecided).length > 0;
  byId("no-match").hidden = cards.size > 0 || !byId("no-requests").hidden;
}

/**
 * The focus goes on to the next card only after the person's own decision. Returns the requests that are new.
 * @param {api.Listing} listing
 */
export function show(listing) {
  const fresh = listing.requests.filter((request) => !cards.has(request.request_id));
  const hadFocus = focused();
  const before = all(".card");

  if (hadFocus) lastPlace = before.indexOf(hadFocus.element);
  layOut(listing);
  const after = all(".card");
  if (before.some((element, place) => element !== after[place])) reorderedAt = performance.now();
  if (hadFocus?.wasDecidedHere && !hadFocus.element.isConnected) {
    const next = after[lastPlace] ?? after.at(-1);
    if (next && !next.querySelector(":checked")) next.focus({ preventScroll: true });
    if (next) unsettle(next);
  }
  selection.show([...cards.values()]);
  return fresh;
}
