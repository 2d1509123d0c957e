// What the audit logs on the gateway's machine say: a chart, the top denied hosts, and the latest records.

import * as api from "./api.js";
import { button, byId, counted, make } from "./elements.js";

const RENEW_MS = 5000;
const TYPING_MS = 300;

/** From the bottom of a bar up. @type {[keyof api.Counts, string][]} */
const SERIES = [["allowed", "allowed"], ["would_deny", "would be denied"], ["denied", "denied"]];

const form = /** @type {HTMLFormElement} */ (byId("filters"));
let asked = 0;
let timer = 0;
let shown = "";

/** @param {number} ms @param {boolean} hasSeconds */
const clock = (ms, hasSeconds = false) => new Date(ms).toLocaleString([], {
  month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: hasSeconds ? "2-digit" : undefined,
});

/** @param {api.Counts} counts */
const total = (counts) => counts.allowed + counts.would_deny + counts.denied;

/** @param {string} className @param {"height" | "width"} side @param {number} share */
function sized(className, side, share) {
  const element = make("div", className);
  element.style[side] = `${100 * share}%`;
  return element;
}

/** @param {api.Activity} activity */
function chart({ buckets, bucket_ms: step, since, until }) {
  const most = Math.max(...buckets.map(total));
  const bars = make("div", "bars", ...buckets.map((counts, index) => {
    const present = SERIES.filter(([key]) => counts[key] > 0);
    const bar = make("div", "bar", ...present.map(([key]) => sized(key, "height", counts[key] / most)));
    bar.title = [clock(Date.parse(since) + index * step), ...present.map(([key, words]) => `${counts[key]} ${words}`)]
      .join("\n");
    return bar;
  }));
  const legend = make("p", "legend", ...SERIES.flatMap(([key, words]) => {
    const sum = buckets.reduce((sum, counts) => sum + counts[key], 0);
    const item = make("span", "", make("i", key), make("b", "", sum.toLocaleString("en")), ` ${words}`);
    return sum > 0 || key !== "would_deny" ? [item] : [];
  }));
  const ends = [since, until].map((time) => make("span", "", clock(Date.parse(time))));

  bars.role = "img";
  bars.ariaLabel = "Connections over time";
  return make("div", "panel", legend, make("p", "axis", counted(most, "connection")), bars, make("p", "axis", ...ends));
}

/** @param {api.Activity["top_denied"]} hosts */
function topDenied(hosts) {
  return make("div", "panel top", ...hosts.flatMap(({ host, count, reason }) => [
    button("quiet host", host, () => {
      /** @type {HTMLInputElement} */ (form.elements.namedItem("host")).value = host;
      load();
    }),
    make("div", "", sized(reason === "would_deny" ? reason : "denied", "width", count / hosts[0].count)),
    make("b", "", count.toLocaleString("en")),
    make("span", "axis", reason === "several" ? "several reasons" : reason),
  ]));
}

/** @param {api.LogRecord} record */
function recordRow(record) {
  const { time, event, sandbox, host, target, port, decision, reason, rule, grant, would_deny: isLearned } = record;
  const outcome = event === "close" ? "cut" : decision === "deny" ? "denied" : isLearned ? "would deny" : "allowed";
  const method = event === "request" ? `${record.method ?? ""} ` : "";
  const when = clock(Date.parse(time), true);
  const why = reason ?? (rule ? `rule ${rule}` : grant ?? "");

  return make("li", "",
    make("div", "",
      make("span", "host", method, make("strong", "", host ?? target ?? "(no name)"), port ? `:${port}` : "",
        record.path ?? ""),
      make("p", "facts", make("b", "", sandbox), make("span", "", when), make("span", "", why))),
    make("span", `badge ${outcome === "cut" ? "denied" : outcome.replace(" ", "-")}`, outcome));
}

/** @param {api.Activity} activity */
function render(activity) {
  const { top_denied: hosts, recent, lost, pruned, unread } = activity;
  const gaps = [
    ...(lost ? [`${counted(lost, "record")} not written`] : []),
    ...(pruned ? [`${counted(pruned, "log part")} removed for the size cap`] : []),
    ...(unread ? [`${counted(unread, "line")} unreadable`] : []),
  ];
  const notice = gaps.length ? [make("p", "warning", `The logs are not whole: ${gaps.join(", ")}.`)] : [];

  if (recent.length === 0) {
    return [...notice, make("div", "empty", make("h2", "", "No connection matches"),
      make("p", "", "This view reads the audit logs of the sandboxes on the gateway's machine."))];
  }
  return [...notice, chart(activity), ...(hosts.length ? [make("h2", "", "Top denied hosts"), topDenied(hosts)] : []),
    make("h2", "", "Latest"), make("ul", "rows", ...recent.map(recordRow))];
}

/** Goes on by itself while it is on view, and the slower the logs are to read, the less often. */
export async function load() {
  const turn = ++asked;
  const started = performance.now();
  const query = [...new FormData(form)].map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);

  clearTimeout(timer);
  if (byId("activity").hidden) return;
  const activity = document.hidden && shown ? null : await api.activity(query.join("&")).catch((error) => error);
  if (turn !== asked) return;
  byId("filter-fault").textContent = activity instanceof api.Refusal ? activity.message : "";
  const gist = activity?.buckets && JSON.stringify([query, activity.recent, activity.until.slice(0, 16)]);
  if (gist && gist !== shown) {
    shown = gist;
    byId("findings").replaceChildren(...render(activity));
  }
  timer = setTimeout(load, RENEW_MS + 10 * (performance.now() - started));
}

form.addEventListener("submit", (event) => event.preventDefault());
form.oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(load, TYPING_MS);
};
