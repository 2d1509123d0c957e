// The decided requests: those in force, and the history.

import * as api from "./api.js";
import { all, arrange, button, byId, hostName, make, subjectOf, toastFailure, toast } from "./elements.js";

const DECISIONS = {
  deny: "Denied", allow_once: "Allowed once", allow_temporary: "Allowed temporarily",
  allow_sandbox: "Allowed for the sandbox",
};
const STATES = {
  pending: "", active: "in force", once: "for one request", expired: "expired", revoked: "revoked",
  ended: "sandbox ended",
};

/** @param {api.Request} request */
function subject(request) {
  const when = new Date(request.decided_at ?? 0).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const facts = [make("b", "", request.sandbox), make("span", "", when), make("span", "", `by ${request.decided_by}`)];
  if (request.status === "active" && !request.connected) facts.push(make("span", "", "its sidecar is away"));
  return make("div", "", hostName(request), make("p", "facts", ...facts));
}

/** @param {api.Request} request */
const badge = ({ decision }) =>
  make("span", `badge ${decision === "deny" ? "denied" : "allowed"}`, DECISIONS[decision ?? "deny"]);

/** @param {api.Request} request */
function revokeButton(request) {
  const done = request.decision === "deny" ? "will be asked about again" : "is revoked, and its connections are closed";
  const element = button("", "Revoke", () => api.revoke(request).then(({ revoked }) =>
    toast(`${subjectOf(request)} ${revoked[0].connected ? done : "is revoked only once its sidecar calls again"}`),
  toastFailure));

  element.ariaLabel = `Revoke ${subjectOf(request)} for ${request.sandbox}`;
  return element;
}

/** @param {api.Request} request */
function grantRow(request) {
  const state = badge(request);
  if (request.seconds_left !== null) state.dataset.endsAt = String(Date.now() + 1000 * request.seconds_left);
  return make("li", "", subject(request), state, revokeButton(request));
}

/** An expired grant can still be revoked, as its connections may be open. @param {api.Request} request */
function historyRow(request) {
  const state = make("span", "badge", STATES[request.status]);
  const closer = ["expired", "once"].includes(request.status) && request.connected ? [revokeButton(request)] : [];
  if (request.revoked_by) state.title = `by ${request.revoked_by}`;
  return make("li", "", subject(request), badge(request), make("span", "actions", state, ...closer));
}

const VIEWS = {
  grants: {
    makeRow: grantRow,
    empty: ["No decision is in force", "What you allow or deny stays here until it ends, and you can revoke it."],
    more: "There are more. `postern grants --sandbox NAME` lists one sandbox's.",
  },
  history: {
    makeRow: historyRow,
    empty: ["Nothing has been decided yet", "Decisions are kept here for 30 days."],
    more: "Earlier decisions are in the sandboxes' audit logs.",
  },
};

const list = make("ul", "rows");

/** A row is kept while it says the same, and with it the focus. @type {Map<string, HTMLElement>} */
let rows = new Map();

/** @param {keyof VIEWS} name @param {api.Listing} listing */
export function show(name, { requests, more }) {
  const view = VIEWS[name];

  rows = new Map(requests.map((request) => {
    const key = `${name} ${request.request_id} ${request.status} ${request.connected}`;
    return [key, rows.get(key) ?? view.makeRow(request)];
  }));
  arrange(list, [...rows.values()]);
  arrange(byId(name), requests.length
    ? [list, ...(more ? [make("p", "more", view.more)] : [])]
    : [make("div", "empty", make("h2", "", view.empty[0]), make("p", "", view.empty[1]))]);
  tick();
}

/** Returns whether a grant on view has run out. */
export function tick() {
  return all("#grants:not([hidden]) [data-ends-at]").filter((element) => {
    const seconds = Math.max(0, Math.round((Number(element.dataset.endsAt) - Date.now()) / 1000));
    element.textContent = `Allowed, ${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} left`;
    return seconds === 0;
  }).length > 0;
}
