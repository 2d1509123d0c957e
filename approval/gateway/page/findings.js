// Draws one answer of Activity: the counts, a chart, the top denied hosts, and the latest records.

import { ownerOf } from "./caller.js";
import { emptyState, make, spans, viewButton } from "./elements.js";
import { DECISIONS, counted, localTime, number } from "./words.js";

/**
 * @typedef {import("./api.js").Activity} Activity
 * @typedef {import("./api.js").Counts} Counts
 * @typedef {(changes: Record<string, string>) => void} Refine
 */

const ROWS_MAX = 1000;

/** From the bottom of a bar up. @type {[keyof Counts, string][]} */
const SERIES = [
  ["allowed", "allowed"], ["would_deny", "of them would be denied"], ["denied", "denied"], ["cut", "cut"],
  ["requests_refused", "single requests refused"],
];

/** @param {string} className @param {"height" | "width"} side @param {number} share */
function sized(className, side, share) {
  const element = make("div", className);
  element.style[side] = `${100 * share}%`;
  return element;
}

/** @param {Activity} activity */
function chart({ buckets, bucket_ms: step, since, until, totals }) {
  const most = Math.max(...buckets.map((counts) => SERIES.reduce((sum, [key]) => sum + counts[key], 0)));
  const bars = make("div", "bars", ...buckets.map((counts, index) => {
    const present = SERIES.filter(([key]) => counts[key] > 0);
    const bar = make("div", "bar", ...present.map(([key]) => sized(key, "height", counts[key] / most)));
    const lines = present.map(([key, words]) => `${counts[key]} ${key === "would_deny" ? "would be denied" : words}`);

    bar.title = [localTime(Date.parse(since) + index * step), ...lines].join("\n");
    return bar;
  }));
  const legend = SERIES.filter(([key]) => totals[key] > 0 || key === "allowed" || key === "denied")
    .map(([key, words]) => make("span", "", make("i", key), make("b", "", number(totals[key])), ` ${words}`));
  const others = totals.other_refusals > 0 && `${number(totals.other_refusals)} commands or file calls refused`;

  bars.role = "img";
  bars.ariaLabel = "Connections over time";
  return make("div", "panel", make("p", "legend", ...legend, ...spans(others)),
    make("p", "axis", `The highest bar is ${number(most)}`), bars,
    make("p", "axis", ...spans(localTime(since), localTime(until))));
}

/** @param {number} shown @param {number} total @param {string} parameter @param {Refine} refine */
function remainder(shown, total, parameter, refine) {
  if (shown >= total) return [];
  const more = () => refine({ [parameter]: String(Math.min(ROWS_MAX, 5 * shown)) });
  return [make("p", "more", `${number(shown)} of ${number(total)}. `,
    shown < ROWS_MAX ? viewButton("quiet", "Show more", more) : "The filters reach the others.")];
}

/** @param {Activity} activity @param {Refine} refine */
function topDenied({ top_denied: hosts, denied_hosts: total, unranked }, refine) {
  if (hosts.length === 0) return [];
  const warning = `There are too many hosts to rank them all, so this list may be wrong: ${
    counted(unranked, "refusal")} are not in it. Narrow the filters.`;

  return [
    make("h2", "", "Top denied hosts"),
    ...(unranked ? [make("p", "warning", warning)] : []),
    make("div", "panel top", ...hosts.flatMap(({ host, count, reason }) => [
      viewButton("quiet host", host, () => refine({ host: `"${host}"` })),
      make("div", "", sized(reason === "would_deny" ? reason : "denied", "width", count / hosts[0].count)),
      make("b", "", number(count)),
      make("span", "axis", reason === "several" ? "several reasons" : reason),
    ])),
    ...remainder(hosts.length, total, "hosts", refine),
  ];
}

/** @param {import("./api.js").LogRecord} record */
function recordRow(record) {
  const { event, host, port, reason, rule, grant, times } = record;
  const isLearned = record.would_deny && record.decision !== "deny";
  const isAllowed = record.decision === "allow" || !reason;
  const outcome = event === "close" && reason ? "cut" : isLearned ? "would deny" : isAllowed ? "allowed" : "denied";
  const verb = event === "request" ? record.method : record.operation;
  const granted = Object.entries(DECISIONS).find(([key]) => key === grant)?.[1].toLowerCase();
  const name = host ?? record.target ?? record.program ?? (record.path ? "" : "(no name)");

  return make("li", "",
    make("div", "",
      make("span", "host", verb ? `${verb} ` : "", make("strong", "", name), port ? `:${port}` : "", record.path ?? ""),
      make("p", "facts", make("b", "", record.sandbox), ...spans(ownerOf(record), record.machine,
        localTime(record.time), reason ?? (rule ? `rule ${rule}` : granted),
        times !== undefined && times > 1 && `${number(times)} times`))),
    make("span", `badge ${outcome === "cut" ? "denied" : outcome.replace(" ", "-")}`, outcome));
}

/** @param {Activity} activity @param {Refine} refine */
export function render(activity, refine) {
  const { recent, records, lost, pruned, unread, unnamed } = activity;
  const gaps = [
    ...(lost ? [`${counted(lost, "record")} not written`] : []),
    ...(pruned ? [`${counted(pruned, "log part")} removed for the size cap`] : []),
    ...(unread ? [`${counted(unread, "line")} unreadable`] : []),
    ...(unnamed ? [`${counted(unnamed, "record")} from elsewhere counted as "(others)", which no filter by host finds`]
      : []),
  ];
  const notice = gaps.length ? [make("p", "warning", `The logs are not whole: ${gaps.join(", ")}.`)] : [];

  if (records === 0 && activity.bytes_left > 0) return notice;
  if (records === 0) {
    return [...notice, emptyState("Nothing matches",
      "This view reads the audit logs on the gateway's machine, and the summaries of sidecars elsewhere.")];
  }
  return [...notice, chart(activity), ...topDenied(activity, refine), make("h2", "", "Latest"),
    make("ul", "rows", ...recent.map(recordRow)), ...remainder(recent.length, records, "records", refine)];
}
