// Calls to the gateway. docs/gateway-api.yaml describes them.

/**
 * @typedef {"deny" | "allow_once" | "allow_temporary" | "allow_sandbox"} Decision
 *
 * @typedef {object} Request
 * @property {string} request_id
 * @property {string} sandbox
 * @property {string} instance
 * @property {boolean} connected
 * @property {string} host
 * @property {number} port
 * @property {string | null} method
 * @property {string | null} path
 * @property {string} domain
 * @property {boolean} punycode
 * @property {string | null} unicode_host
 * @property {string | null} resembles
 * @property {number} attempts
 * @property {number} waiting
 * @property {number} age_seconds
 * @property {number} temporary_grant_ttl
 * @property {"pending" | "active" | "once" | "expired" | "revoked" | "ended"} status
 * @property {Decision | null} decision
 * @property {string | null} decided_by
 * @property {string | null} decided_at
 * @property {string | null} revoked_by
 * @property {number | null} seconds_left
 *
 * @typedef {{ requests: Request[], more: boolean }} Listing
 * @typedef {{ instance: string, name: string, connected: boolean, undecided: number }} Sandbox
 * @typedef {{ freeze_id: string, sandbox: string, violations: number, verdict: "resume" | "stop" | null,
 *   trail: { time: string, reason: string, what: string }[] }} Freeze
 * @typedef {{ allowed: number, would_deny: number, denied: number }} Counts
 * @typedef {{ time: string, event: string, sandbox: string, port?: number, would_deny?: boolean, path?: string }
 *   & Partial<Record<"host" | "target" | "decision" | "reason" | "rule" | "grant" | "method", string>>} LogRecord
 *
 * @typedef {object} Activity
 * @property {string} since
 * @property {string} until
 * @property {number} bucket_ms
 * @property {Counts[]} buckets
 * @property {{ host: string, count: number, reason: string }[]} top_denied
 * @property {LogRecord[]} recent
 * @property {number} lost
 * @property {number} pruned
 * @property {number} unread
 */

const TOKEN_KEY = "postern-token";
const DECIDED_BY = "operator (page)";
const TIMEOUT_MS = 35000;
const RETRY_MS = 1000;
const POLL_PAUSE_MS = 50;

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Throws a Refusal if the gateway says no, and something else if it says nothing.
 * @param {string} route
 * @param {object} [body]
 * @param {string | null} [token]
 */
async function call(route, body, token = localStorage.getItem(TOKEN_KEY)) {
  const response = await fetch(`v1/${route}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { Authorization: `Bearer ${encodeURI(token ?? "")}`, "Content-Type": "application/json" },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(response.status, answer.message);
  return answer;
}

/**
 * Only a token that works is kept, so that someone else's link cannot sign the operator out.
 * @param {string} token
 */
export async function signIn(token) {
  await call("gateway", undefined, token);
  localStorage.setItem(TOKEN_KEY, token);
}

/** @param {string} route @returns {Promise<Listing>} */
export const list = (route) => call(route);

/** @param {string} query @returns {Promise<Activity>} */
export const activity = (query) => call(`activity?${query}`);

/** @returns {Promise<Sandbox[]>} */
export const sandboxes = async () => (await call("sandboxes")).sandboxes;

/** @param {Request} request @param {Decision} decision */
export const decide = (request, decision) =>
  call(`requests/${request.request_id}/decision`, { decision, by: DECIDED_BY });

/** @returns {Promise<Freeze[]>} */
export const freezes = async () => (await call("freezes")).freezes;

/** @param {Freeze} freeze @param {"resume" | "stop"} verdict */
export const giveVerdict = (freeze, verdict) =>
  call(`freezes/${freeze.freeze_id}/verdict`, { verdict, by: DECIDED_BY });

/** @param {string} idPrefix @returns {Promise<Request>} */
export const find = (idPrefix) => call(`requests/${encodeURIComponent(idPrefix)}`);

/** @param {Request} request @returns {Promise<{ revoked: { connected: boolean }[] }>} */
export const revoke = ({ instance, host, port, method, path }) =>
  call("revocations", { sandbox: instance, host, port, method, path, by: DECIDED_BY });

/**
 * Calls back whenever something may have changed. A browser opens only six connections to one server, so one
 * tab waits for them all, where there are locks to choose it.
 * @param {(isLeader: boolean) => void} onChange
 */
export function follow(onChange) {
  const tabs = new BroadcastChannel("postern");
  const lead = async () => {
    for (let revision = 0; ; ) {
      const latest = await call(`changes?after=${revision}&wait=25`).then((answer) => answer.revision, () => 0);
      if (latest !== revision || !latest) {
        tabs.postMessage(null);
        onChange(true);
      }
      revision = latest;
      await new Promise((resume) => setTimeout(resume, latest ? POLL_PAUSE_MS : RETRY_MS));
    }
  };

  tabs.onmessage = () => onChange(false);
  if (isSecureContext) navigator.locks.request("postern", lead);
  else lead();
}
