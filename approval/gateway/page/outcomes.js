// Carries out what a person has chosen, and says what became of each item.

import * as api from "./api.js";
import { sandboxOf } from "./caller.js";
import { byId, make, viewButton } from "./elements.js";
import { actionButton } from "./guard.js";
import { DECISIONS, subjectOf } from "./words.js";

const SHOWN_MS = 20000;
const RETRY_MS = 1000;
const CALLS_AT_ONCE = 4;

/**
 * @template Item
 * @typedef {object} Action
 * @property {string} label what the person has asked for
 * @property {(item: Item) => string} name
 * @property {(item: Item, isRepeat: boolean) => Promise<string>} perform gives the words for what has happened
 * @property {(items: Item[]) => Promise<void>} [undo]
 */

/** A failure stays until it is dismissed. @param {HTMLElement} line @param {boolean} stays */
function settle(line, stays) {
  for (const older of Array.from(byId("outcomes").querySelectorAll(".is-passing"))) older.remove();
  line.append(viewButton("quiet", "Close", () => line.remove()));
  line.className = stays ? "outcome has-failed" : "outcome is-passing";
  byId("outcomes").append(line);
  if (!stays) setTimeout(() => line.remove(), SHOWN_MS);
}

/** @param {string} text */
export const tell = (text) => settle(make("div", "", make("div", "names", text)), false);

/**
 * A call that has no answer may have arrived, or may still. Only the answer to a repeat shows what is so.
 * @template Item @param {Action<Item>} action @param {Item} item @param {() => void} onSilence
 */
async function insist(action, item, onSilence) {
  for (let isRepeat = false; ; isRepeat = true) {
    try {
      return { isDone: true, words: await action.perform(item, isRepeat) };
    } catch (error) {
      if (error instanceof api.Refusal) return { isDone: false, words: `Not done, as ${error.message}` };
      onSilence();
      await api.pause(RETRY_MS);
    }
  }
}

/** @template Item @param {Action<Item>} action @param {Item[]} items */
export async function carryOut(action, items) {
  const line = make("div", "outcome");
  const queue = items.values();
  /** @type {Map<string, string[]>} */
  const names = new Map();
  /** @type {Item[]} */
  const done = [];
  const onSilence = () => {
    if (line.isConnected) return;
    line.append(make("div", "names", "No answer yet, so this may or may not be done. It is sent again until there is "
      + `one. ${action.label}: ${items.map(action.name).join(", ")}`));
    byId("outcomes").append(line);
  };

  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, async () => {
    for (const item of queue) {
      const { isDone, words } = await insist(action, item, onSilence);
      names.set(words, [...(names.get(words) ?? []), action.name(item)]);
      if (isDone) done.push(item);
    }
  }));
  line.replaceChildren(make("div", "names", ...[...names].map(([words, list]) =>
    make("p", "", make("b", "", `${words}: `), list.join(", ")))));
  const { undo } = action;
  if (undo && done.length) line.append(actionButton("", "Undo", () => undo(done).then(() => line.remove())));
  settle(line, done.length < items.length);
}

/** @param {api.Request} request */
const name = (request) => `${subjectOf(request)} for ${sandboxOf(request)}`;

/** @param {api.Request} request @param {string} words */
const unlessAway = (request, words) => (request.connected ? words : `${words}, once its sidecar calls again`);

/** @param {api.Request} request @param {unknown} error @returns {Promise<never>} */
async function explainConflict(request, error) {
  if (!(error instanceof api.Refusal && error.status === 409)) throw error;
  const { decision, decided_by: by, revoked_by: revoker } = await api.find(request.request_id);
  throw new api.Refusal(409, revoker ? `${revoker} has revoked it`
    : `it was already ${DECISIONS[decision ?? "deny"].toLowerCase()} by ${by}`);
}

/** @param {api.Request[]} requests @param {"denial" | "revocation"} of @returns {Promise<void>} */
export const undo = (requests, of) => carryOut({
  label: "Undo",
  name,
  perform: async (request) => {
    const copy = await api.undo(request, of);
    if (copy.status === "expired") return "Its time has run out meanwhile";
    return copy.decision ? unlessAway(copy, `${DECISIONS[copy.decision]} again`) : "Undecided again";
  },
}, requests);

/** @param {api.Request[]} requests @param {api.Decision} decision */
export const decide = (requests, decision) => carryOut({
  label: decision === "deny" ? "Deny" : "Allow",
  name,
  perform: (request) => api.decide(request, decision)
    .then((decided) => unlessAway(decided, DECISIONS[decision]), (error) => explainConflict(request, error)),
  undo: decision === "deny" ? (denied) => undo(denied, "denial") : undefined,
}, requests);

/** @param {api.Request} request */
export const revoke = (request) => carryOut({
  label: "Revoke",
  name,
  perform: async () => unlessAway(await api.revoke(request),
    request.decision === "deny" ? "No longer denied" : "Revoked, with its connections"),
  undo: request.decision === "allow_once" ? undefined : (revoked) => undo(revoked, "revocation"),
}, [request]);

/**
 * For a call that, once it has taken effect, finds nothing left to act on.
 * @param {string} label @param {string} sandbox @param {string} words @param {() => Promise<unknown>} send
 */
export const actOnSandbox = (label, sandbox, words, send) => carryOut({
  label,
  name: String,
  perform: (_, isRepeat) => send().then(() => words, (error) => {
    if (isRepeat && error.status === 404) return `The answer was lost, and ${error.message}`;
    throw error;
  }),
}, [sandbox]);
