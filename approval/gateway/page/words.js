// How the page words numbers, times, requests and decisions.

export const DECISIONS = {
  deny: "Denied", allow_once: "Allowed once", allow_temporary: "Allowed temporarily",
  allow_sandbox: "Allowed for the sandbox",
};

/** @param {import("./api.js").Request} request */
export const subjectOf = ({ host, port, method, path }) => `${method ? `${method} ` : ""}${host}:${port}${path ?? ""}`;

/** @param {number} count */
export const number = (count) => count.toLocaleString("en");

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120 && seconds !== 60) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB` : `${bytes} B`;
}

/** In this browser's time zone, and as Activity's filters take it. @param {string | number} time */
export function localTime(time) {
  const date = new Date(time);
  if (Number.isNaN(date.getTime())) return "an unknown time";
  return new Date(date.getTime() - 60000 * date.getTimezoneOffset()).toISOString().slice(0, 19).replace("T", " ");
}
