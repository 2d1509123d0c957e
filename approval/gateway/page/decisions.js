// The decided requests: those in force, and the history.

import * as address from "./address.js";
import * as api from "./api.js";
import { mayDecide, ownerOf } from "./caller.js";
import { all, arrange, arrangeRows, byId, emptyState, hostName, make, setText, spans } from "./elements.js";
import { actionButton } from "./guard.js";
import * as outcomes from "./outcomes.js";
import { DECISIONS, counted, localTime, subjectOf } from "./words.js";

const STATES = {
  pending: "", active: "in force", once: "for one request", expired: "expired", revoked: "revoked",
  ended: "sandbox ended",
};
/** @type {Record<"grants" | "history", [string, string]>} */
const EMPTY = {
  grants: ["No decision is in force", "What you allow or deny stays here until it ends, and you can revoke it."],
  history: ["Nothing has been decided yet", "Decisions are kept here for 30 days."],
};

/** @param {api.Request} request */
function subject(request) {
  const { status, open_connections: open } = request;

  return make("div", "", hostName(request), make("p", "facts", make("b", "", request.sandbox), ...spans(
    ownerOf(request),
    `by ${request.decided_by}, ${localTime(request.decided_at ?? 0)}`,
    request.revoked_at && `revoked by ${request.revoked_by}, ${localTime(request.revoked_at)}`,
    status === "expired" && `expired ${localTime(request.expires_at ?? 0)}`,
    open > 0 && status !== "revoked" && `${counted(open, "connection")} ${status === "active" ? "" : "still "}open`,
    status === "active" && !request.connected && "its sidecar is away")));
}

/** An expired grant can still be revoked, as its connections may be open. @param {api.Request} request */
function buttons(request) {
  const { status, connected, decision } = request;
  const canRevoke = status === "active" || (connected && (status === "expired" || status === "once"));
  const hasRunOut = request.expires_at !== null && Date.parse(request.expires_at) < Date.now();
  const canRestore = status === "revoked" && connected && decision !== "allow_once" && !hasRunOut;

  if (!mayDecide(request) || !(canRevoke || canRestore)) return [];
  const element = canRevoke ? actionButton("", "Revoke", () => outcomes.revoke(request))
    : actionButton("", "Restore", () => outcomes.undo([request], "revocation"));
  element.ariaLabel = `${element.textContent} ${subjectOf(request)} for ${request.sandbox}`;
  return [element];
}

/** @param {api.Request} request @param {boolean} isInHistory */
function makeRow(request, isInHistory) {
  const { decision, status, seconds_left: seconds } = request;
  const badge = make("span", `badge ${decision === "deny" ? "denied" : "allowed"}`, DECISIONS[decision ?? "deny"]);
  const state = isInHistory || status !== "active" ? [make("span", "badge", STATES[status])] : [];

  if (seconds !== null) badge.dataset.endsAt = String(Date.now() + 1000 * seconds);
  return make("li", "", subject(request), badge, make("span", "actions", ...state, ...buttons(request)));
}

const list = make("ul", "rows");

/** A row is kept while it says the same, and with it the focus. @type {Map<string, HTMLElement>} */
let rows = new Map();

/** @param {keyof EMPTY} name */
export async function load(name) {
  const { requests, more } = await api.list(name, { in_use: "true", ...address.listing() });
  const isNarrowed = address.search() || address.page() > 1;

  return {
    more,
    show() {
      rows = new Map(requests.map((request) => {
        const key = `${name} ${request.request_id} ${request.status} ${request.connected} ${request.open_connections}`;
        return [key, rows.get(key) ?? makeRow(request, name === "history")];
      }));
      arrangeRows(list, [...rows.values()]);
      arrange(byId(name), [requests.length ? list : isNarrowed ? emptyState("Nothing matches", "")
        : emptyState(...EMPTY[name])]);
      tick();
    },
  };
}

/** Returns whether a grant on view has run out. */
export function tick() {
  return all("section:not([hidden]) [data-ends-at]").filter((element) => {
    const seconds = Math.max(0, Math.round((Number(element.dataset.endsAt) - Date.now()) / 1000));
    setText(element, `Allowed, ${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")} left`);
    return seconds === 0;
  }).length > 0;
}
