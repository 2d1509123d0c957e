// The undecided requests: a card for each, grouped by sandbox.

import * as api from "./api.js";
import {
  all, arrange, button, byId, counted, duration, hostName, make, subjectOf, toastFailure, toast,
} from "./elements.js";

const CARDS_SHOWN = 10; // for each sandbox, until it is unfolded

// A card that has just slid under the pointer or the focus has not been read, so it cannot be allowed yet.
const SETTLE_MS = 500;

const OUTCOMES = {
  deny: "Denied", allow_once: "Allowed once", allow_temporary: "Allowed temporarily", allow_sandbox: "Allowed",
};

/** @param {api.Request[]} requests */
const nounFor = (requests) => (requests.some((request) => request.method) ? "request" : "name");

/** Both keep the order of arrival, so that nothing jumps ahead. @type {Map<string, Card>} */
const cards = new Map();
/** @type {Map<string, Group>} */
const groups = new Map();

/** @param {api.Request} request */
function warnings({ punycode, unicode_host: unicode, resembles }) {
  /** @param {(Node | string)[]} parts */
  const warning = (...parts) => [make("p", "warning", ...parts)];

  return [
    ...(unicode ? warning("Punycode: it displays as ", make("bdi", "", unicode), ", and may imitate a name.") : []),
    ...(punycode && !unicode ? warning("Punycode that spells no valid name.") : []),
    ...(resembles ? warning("Looks like the allowed ", make("b", "", resembles), ", but is a different name.") : []),
  ];
}

class Card {
  top = NaN;
  settling = 0;
  createdAt = 0;
  facts = make("p", "facts");
  box = make("input", "");

  /** @param {api.Request} request */
  constructor(request) {
    const flagged = warnings(request);
    const first = flagged.length ? "" : "primary";
    this.request = request;
    this.box.type = "checkbox";
    this.box.ariaLabel = `Select ${subjectOf(request)}`;
    this.box.onchange = showSelection;
    this.element = make("article", "card", this.box, make("h3", "", hostName(request)), this.facts, ...flagged,
      make("div", "actions",
        this.choice("danger", "Deny", "deny"),
        ...(request.method ? [this.choice(first, "Allow once", "allow_once")] : []),
        this.choice(request.method ? "" : first, `Allow temporarily (${duration(request.temporary_grant_ttl)})`,
          "allow_temporary"),
        this.choice("", "Allow for this sandbox", "allow_sandbox")));
    this.element.tabIndex = -1;
    this.element.ariaLabel = `${request.sandbox} asks for ${subjectOf(request)}`;
    this.element.dataset.id = request.request_id;
  }

  /** @param {string} className @param {string} label @param {api.Decision} decision */
  choice(className, label, decision) {
    const element = button(className, label, () => this.decide(decision));
    element.dataset.decision = decision;
    return element;
  }

  /** @param {api.Decision} decision */
  async decide(decision) {
    const { classList } = this.element;
    if (classList.contains("is-busy")) return;
    if (decision !== "deny" && classList.contains("is-settling")) {
      toast("That card has only just moved here. Check its name, and try again.");
      return;
    }
    classList.add("is-busy");
    await decideAll([this.request], decision);
    classList.remove("is-busy");
  }

  /** @param {api.Request} request */
  update(request) {
    this.request = request;
    this.createdAt = Date.now() - 1000 * request.age_seconds;
    this.tick();
  }

  tick() {
    const { sandbox, attempts, waiting, method } = this.request;
    const waiter = method ? "request" : "connection";
    this.facts.replaceChildren(
      make("b", "", sandbox),
      make("span", "", counted(attempts, "attempt")),
      make("span", "", `${duration(Math.floor((Date.now() - this.createdAt) / 1000))} ago`),
      waiting ? make("span", "waiting", `${counted(waiting, waiter)} waiting`)
        : make("span", "", `no ${waiter} waiting`));
  }

  unsettle() {
    this.element.classList.add("is-settling");
    clearTimeout(this.settling);
    this.settling = setTimeout(() => this.element.classList.remove("is-settling"), SETTLE_MS);
  }
}

class Group {
  isUnfolded = false;
  summary = make("span", "");
  element = make("div", "group");

  /** @param {api.Request} first @param {() => void} refresh */
  constructor({ instance, sandbox }, refresh) {
    const own = () => [...cards.values()].filter((card) => card.request.instance === instance);
    const selectAll = () => {
      for (const card of own()) card.box.checked = true;
      showSelection();
    };
    const denyAll = () =>
      api.list(`requests?sandbox=${instance}`).then(({ requests }) => decideAll(requests, "deny"), toastFailure);

    this.bulk = make("div", "", button("quiet", "Select all shown", selectAll), button("quiet", "Deny all", denyAll));
    this.head = make("div", "group-head", make("h2", "", sandbox), this.summary, this.bulk);
    this.fold = button("quiet", "", () => {
      this.isUnfolded = !this.isUnfolded;
      refresh();
    });
  }

  /** @param {Card[]} own @param {number} total */
  show(own, total) {
    this.summary.textContent = `asks for ${counted(total, nounFor(own.map((card) => card.request)))}`;
    this.bulk.style.visibility = total > 1 ? "" : "hidden";
    this.fold.textContent = this.isUnfolded ? "Show fewer" : `Show ${total - own.length} more`;
    arrange(this.element, [this.head, ...own.map((card) => card.element), ...(total > CARDS_SHOWN ? [this.fold] : [])]);
  }
}

/** @param {api.Request[]} requests @param {api.Decision} decision */
async function decideAll(requests, decision) {
  /** @type {unknown[]} */
  const failures = [];
  // All at once, so that the page is not drawn again between each and the next.
  await Promise.all(requests.map((request) => api.decide(request, decision).catch((error) => failures.push(error))));
  const what = requests.length === 1 ? subjectOf(requests[0]) : counted(requests.length, nounFor(requests));
  if (failures.length) toastFailure(failures[0]);
  else toast(`${OUTCOMES[decision]}: ${what}`);
}

const selected = () => [...cards.values()].filter((card) => card.box.checked);
const focused = () => [...cards.values()].find((card) => card.element.contains(document.activeElement));

export function showSelection() {
  for (const card of cards.values()) card.element.classList.toggle("is-selected", card.box.checked);
  byId("selection").hidden = selected().length === 0 || byId("requests").hidden;
  const lengths = new Set(selected().map((card) => duration(card.request.temporary_grant_ttl)));
  all("#selection [data-decision=allow_temporary]")[0].textContent = `Allow temporarily (${[...lengths].join(", ")})`;
  all("#selection [data-decision=allow_once]")[0].hidden = !selected().every((card) => card.request.method);
  byId("selected").textContent = `${selected().length} selected`;
}

export function clearSelection() {
  for (const card of cards.values()) card.box.checked = false;
  showSelection();
}

export function toggleFocused() {
  focused()?.box.click();
}

/** For the selected cards, or else the one with the focus. @param {api.Decision} decision */
export function decideChosen(decision) {
  const requests = selected().map((card) => card.request);
  clearSelection();
  if (requests.length) decideAll(requests, decision);
  else focused()?.decide(decision);
}

/** @param {number} step */
export function moveFocus(step) {
  const shown = all(".card");
  const at = shown.findIndex((element) => element.contains(document.activeElement));
  shown[at < 0 ? 0 : at + step]?.focus();
}

/** Unfolds its sandbox if it must. @param {string} idPrefix @param {() => Promise<void>} refresh */
export async function focusCard(idPrefix, refresh) {
  focused()?.element.blur();
  const request = await api.find(idPrefix).catch(() => null);
  const group = groups.get(request?.instance ?? "");
  if (request?.status === "pending" && group && !cards.has(request.request_id)) {
    group.isUnfolded = true;
    await refresh();
  }
  const card = cards.get(request?.request_id ?? "");
  if (card) card.element.focus();
  else toast(request?.decision ? `${subjectOf(request)} is decided already.` : "That card has ended with its sandbox.");
}

export function tick() {
  for (const card of cards.values()) card.tick();
}

/** @returns {Promise<api.Request[]>} */
export async function fetchShown() {
  const unfolded = [...groups].filter(([, group]) => group.isUnfolded).map(([instance]) => `sandbox=${instance}`);
  const queries = [`per_sandbox=${CARDS_SHOWN}`, ...unfolded];
  const lists = await Promise.all(queries.map((query) => api.list(`requests?${query}`)));
  return lists.flatMap((listing) => listing.requests);
}

/**
 * @param {api.Request[]} requests
 * @param {Map<string, number>} totals by instance
 * @param {() => void} refresh
 */
function layOut(requests, totals, refresh) {
  const ids = new Set(requests.map((request) => request.request_id));
  for (const id of cards.keys()) if (!ids.has(id)) cards.delete(id);
  for (const request of requests) {
    const card = cards.get(request.request_id) ?? new Card(request);
    cards.set(request.request_id, card);
    card.update(request);
    if (!groups.has(request.instance)) groups.set(request.instance, new Group(request, refresh));
  }
  for (const [instance, group] of groups) {
    const own = [...cards.values()].filter((card) => card.request.instance === instance);
    if (own.length) group.show(own, Math.max(own.length, totals.get(instance) ?? 0));
    else groups.delete(instance);
  }
  arrange(byId("groups"), [...groups.values()].map((group) => group.element));
  byId("no-requests").hidden = cards.size > 0;
}

/**
 * Returns the requests that are new.
 * @param {api.Request[]} requests
 * @param {Map<string, number>} totals by instance
 * @param {() => void} refresh
 */
export function show(requests, totals, refresh) {
  const fresh = requests.filter((request) => !cards.has(request.request_id));
  const hadFocus = focused();
  const place = hadFocus ? all(".card").indexOf(hadFocus.element) : -1;

  layOut(requests, totals, refresh);
  if (hadFocus && !hadFocus.element.isConnected) {
    (all(".card")[place] ?? all(".card").at(-1))?.focus({ preventScroll: true });
  }
  if (focused() !== hadFocus) focused()?.unsettle();
  const moved = [...cards.values()].filter((card) => {
    const before = card.top;
    card.top = card.element.offsetTop;
    return card.top !== before;
  });
  for (const card of moved) card.unsettle();
  showSelection();
  return fresh;
}
