// Calls to the gateway. docs/gateway-api.yaml describes them.

/**
 * @typedef {"deny" | "allow_once" | "allow_temporary" | "allow_sandbox"} Decision
 *
 * @typedef {object} Request
 * @property {string} request_id
 * @property {string} sandbox
 * @property {string} instance
 * @property {string} owner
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
 * @property {string | null} revoked_at
 * @property {string | null} expires_at
 * @property {number | null} seconds_left
 * @property {number} open_connections
 *
 * @typedef {{ requests: Request[], more: boolean, undecided?: Record<string, number> }} Listing
 * @typedef {{ user: string, roles: string[], team: boolean, base_digest: string | null }} Caller
 * @typedef {{ freeze_id: string, sandbox: string, owner: string, violations: number,
 *   verdict: "resume" | "stop" | null, trail: { time: string, reason: string, what: string }[] }} Freeze
 *
 * @typedef {object} Sandbox
 * @property {string} instance
 * @property {string} name
 * @property {string} owner
 * @property {boolean} connected
 * @property {boolean} frozen
 * @property {number} undecided
 * @property {string | null} enrolled_at
 * @property {string | null} stopped_by
 * @property {(Record<"machine" | "launched_by" | "image" | "base_digest" | "stops", string | null>
 *   & { labels: string[], policy: string[] }) | null} facts
 * @property {{ connections: number, bytes_up: number, bytes_down: number,
 *   open: { host: string, port: number, connections: number }[] } | null} traffic
 *
 * @typedef {Record<"allowed" | "would_deny" | "denied" | "cut" | "requests_refused", number>} Counts
 * @typedef {{ time: string, event: string, sandbox: string, port?: number, would_deny?: boolean, times?: number }
 *   & Partial<Record<"host" | "target" | "decision" | "reason" | "rule" | "grant" | "method" | "path" | "program"
 *   | "operation" | "owner" | "machine", string>>} LogRecord
 *
 * @typedef {object} Activity
 * @property {string} since
 * @property {string} until
 * @property {number} bucket_ms
 * @property {Counts[]} buckets
 * @property {Counts & { other_refusals: number }} totals
 * @property {{ host: string, count: number, reason: string }[]} top_denied
 * @property {number} denied_hosts
 * @property {number} unranked
 * @property {number} unnamed
 * @property {LogRecord[]} recent
 * @property {number} records
 * @property {number} lost
 * @property {number} pruned
 * @property {number} unread
 * @property {number} bytes
 * @property {number} bytes_left
 */

const TOKEN_KEY = "postern-token";
const DECIDED_BY = "operator (page)"; // the gateway takes this only with the operator's token
const WAIT_SECONDS = 3; // short, so that a gateway that hangs is soon noticed
const TIMEOUT_MS = 6000;
const ACTIVITY_TIMEOUT_MS = 30000;
const RETRY_MS = 1000;
const POLL_PAUSE_MS = 50;

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {number} ms */
export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

/** @param {Record<string, string | number>} parameters */
const queryOf = (parameters) =>
  Object.entries(parameters).map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&");

/**
 * Throws a Refusal if the gateway, or a sign-in proxy, says no, and something else if it says nothing.
 * @param {string} route
 * @param {{ body?: object, token?: string | null, signal?: AbortSignal }} options
 */
async function call(route, { body, token = localStorage.getItem(TOKEN_KEY), signal } = {}) {
  const response = await fetch(`v1/${route}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${encodeURI(token)}` }) },
    redirect: "manual",
    signal: signal ?? AbortSignal.timeout(TIMEOUT_MS),
  });
  const isJson = response.headers.get("Content-Type")?.startsWith("application/json");

  if (response.type === "opaqueredirect" || response.status === 401 || (response.status === 403 && !isJson)) {
    throw new Refusal(401, "you are not signed in");
  }
  const answer = await response.json();
  if (!response.ok) throw new Refusal(response.status, answer.message);
  return answer;
}

/** Every one of these can be repeated without harm. @param {string} route @param {object} fields */
const post = (route, fields = {}) => call(route, { body: { ...fields, by: DECIDED_BY } });

/**
 * Only a token that works is kept, so that someone else's link cannot sign the operator out.
 * @param {string} token
 */
export async function signIn(token) {
  await call("gateway", { token });
  localStorage.setItem(TOKEN_KEY, token);
}

export const hasToken = () => localStorage.getItem(TOKEN_KEY) !== null;
export const signOut = () => localStorage.removeItem(TOKEN_KEY);

/** @returns {Promise<Caller>} */
export const caller = () => call("gateway");

/** @param {string} route @param {Record<string, string | number>} parameters @returns {Promise<Listing>} */
export const list = (route, parameters) => call(`${route}?${queryOf(parameters)}`);

/** @param {Record<string, string | number>} parameters @returns {Promise<Activity>} */
export const activity = (parameters) =>
  call(`activity?${queryOf(parameters)}`, { signal: AbortSignal.timeout(ACTIVITY_TIMEOUT_MS) });

/** @param {Record<string, string | number>} parameters @returns {Promise<{ sandboxes: Sandbox[], more: boolean }>} */
export const sandboxes = (parameters) => call(`sandboxes?details=true&${queryOf(parameters)}`);

/** @returns {Promise<Freeze[]>} */
export const freezes = async () => (await call("freezes")).freezes;

/** @param {string} idPrefix @returns {Promise<Request>} */
export const find = (idPrefix) => call(`requests/${encodeURIComponent(idPrefix)}`);

/** @param {Request} request @param {Decision} decision @returns {Promise<Request>} */
export const decide = ({ request_id: id }, decision) => post(`requests/${id}/decision`, { decision });

/** @param {Request} request @returns {Promise<Request>} */
export const revoke = ({ request_id: id }) => post(`requests/${id}/revocation`);

/** @param {Request} request @param {"denial" | "revocation"} of @returns {Promise<Request>} */
export const undo = ({ request_id: id }, of) => post(`requests/${id}/undo`, { of });

/** @param {Freeze} freeze @param {"resume" | "stop"} verdict */
export const giveVerdict = (freeze, verdict) => post(`freezes/${freeze.freeze_id}/verdict`, { verdict });

/** @param {Sandbox} sandbox */
export const stop = ({ instance }) => post(`sandboxes/${instance}/stop`);

/**
 * Calls back whenever something may have changed, and says whether the gateway is silent. A browser opens only
 * six connections to one server, so one tab waits for them all, where there are locks to choose it.
 * @param {(isLeader: boolean, isSilent: boolean) => void} onChange
 */
export function follow(onChange) {
  const tabs = new BroadcastChannel("postern");
  const lead = async () => {
    for (let revision = 0; ; ) {
      const answer = await call(`changes?after=${revision}&wait=${WAIT_SECONDS}`).catch((error) => error);
      const latest = answer.revision ?? 0;
      const isSilent = !latest && !(answer instanceof Refusal);

      if (latest !== revision || !latest) {
        tabs.postMessage(isSilent);
        onChange(true, isSilent);
      }
      revision = latest;
      await pause(latest ? POLL_PAUSE_MS : RETRY_MS);
    }
  };

  tabs.onmessage = ({ data }) => onChange(false, data);
  if (isSecureContext) navigator.locks.request("postern", lead);
  else lead();
}
