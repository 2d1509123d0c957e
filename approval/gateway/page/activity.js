// The Activity view: its filters, and the loading of what they ask for.

import * as address from "./address.js";
import * as api from "./api.js";
import { byId, setText } from "./elements.js";
import { render } from "./findings.js";

const RENEW_MS = 5000;
const PROGRESS_MS = 1000;
const TYPING_MS = 300;
const LOCAL_TIME = /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d)?))?$/;

const form = /** @type {HTMLFormElement} */ (byId("filters"));
const inputs = Array.from(form.querySelectorAll("input"));
let asked = 0;
let timer = 0;
let shownQuery = "";
let shownGist = "";

/** @param {string} text */
function timeOf(text) {
  const [, day, time = "00:00"] = LOCAL_TIME.exec(text) ?? [];
  const date = new Date(`${day}T${time}`);
  return day && !Number.isNaN(date.getTime()) ? date.toISOString() : text;
}

/** Quotes ask for one name exactly. @param {string} text @returns {Record<string, string>} */
function hostOf(text) {
  if (/^".*"$|[*,]|[^ -~]/.test(text)) return { host: text.replaceAll('"', "") };
  return { search: text.replace(/^\w+:\/\/|\/.*|"/g, "") };
}

/** The API's parameters. */
function query() {
  /** @param {string} name */
  const given = (name) => (address.parameters().get(name) ?? "").trim().replace(/^(any|now)$/i, "");

  return {
    sandbox: given("sandbox"), reason: given("reason"), denied: given("denied"), hosts: given("hosts"),
    records: given("records"), since: timeOf(given("since")), until: timeOf(given("until")), ...hostOf(given("host")),
    partial: "true",
  };
}

/** @param {Record<string, string>} changes */
function refine(changes) {
  address.change(changes, { step: true });
  open();
}

/** Numbers that belong to other filters are marked as such. @param {boolean} isStale @param {string} status */
function showStatus(isStale, status) {
  byId("findings").ariaBusy = String(isStale);
  setText(byId("activity-status"), status);
}

/** @param {api.Activity} activity @param {string} wanted */
function show(activity, wanted) {
  const { bytes, bytes_left: left } = activity;
  const gist = JSON.stringify([wanted, activity.totals, activity.recent, left, activity.until.slice(0, 16)]);

  if (gist !== shownGist) byId("findings").replaceChildren(...render(activity, refine));
  shownGist = gist;
  shownQuery = wanted;
  showStatus(false, left ? `Still reading the logs: ${Math.floor(100 - 100 * left / bytes)} % are counted.` : "");
}

/** Goes on by itself while it is on view, and the slower the logs are to read, the less often. */
async function load() {
  const turn = ++asked;
  const started = performance.now();
  const wanted = JSON.stringify(query());

  clearTimeout(timer);
  if (byId("activity").hidden) return;
  if (wanted !== shownQuery) showStatus(true, "Counting…");
  const answer = document.hidden && wanted === shownQuery ? null : await api.activity(query()).catch((error) => error);

  if (turn !== asked) return;
  setText(byId("filter-fault"), answer instanceof api.Refusal ? answer.message : "");
  if (answer instanceof Error) showStatus(true, "");
  else if (answer) show(answer, wanted);
  timer = setTimeout(load, answer?.bytes_left ? PROGRESS_MS : RENEW_MS + 10 * (performance.now() - started));
}

/** Takes its filters from the URL. */
export function open() {
  for (const input of inputs) {
    const value = address.parameters().get(input.name) ?? "";
    if (input.type === "checkbox") input.checked = value === "true";
    else input.value = value;
  }
  return load();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.oninput = () => {
  address.change(Object.fromEntries(inputs.map((input) =>
    [input.name, input.type === "checkbox" && !input.checked ? "" : input.value])));
  asked++;
  showStatus(true, "Counting…");
  clearTimeout(timer);
  timer = setTimeout(load, TYPING_MS);
};
