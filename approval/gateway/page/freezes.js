// The frozen sandboxes: what each did, with Resume and Stop.

import * as api from "./api.js";
import { mayDecide, sandboxOf } from "./caller.js";
import { arrange, byId, make } from "./elements.js";
import { actionButton } from "./guard.js";
import { actOnSandbox } from "./outcomes.js";
import { counted, localTime } from "./words.js";

/** @type {Map<string, HTMLElement>} */
let panels = new Map();

/** @param {api.Freeze} freeze */
function actions(freeze) {
  /** @param {string} className @param {string} label @param {"resume" | "stop"} verdict */
  const choice = (className, label, verdict) => actionButton(className, label, () =>
    actOnSandbox(label, sandboxOf(freeze), `Told to ${verdict}`, () => api.giveVerdict(freeze, verdict)));

  if (freeze.verdict) return make("p", "facts", freeze.verdict === "stop" ? "Stopping…" : "Resuming…");
  if (!mayDecide(freeze)) return make("p", "facts", "This waits for an approver.");
  return make("div", "actions", choice("", "Resume", "resume"), choice("danger", "Stop", "stop"));
}

/** @param {api.Freeze} freeze */
function panel(freeze) {
  const { violations, trail } = freeze;
  const steps = trail.map(({ time, reason, what }) => make("li", "",
    make("span", "axis", localTime(time)), make("span", "badge denied", reason), make("span", "host", what)));
  const earlier = violations > trail.length ? `. Here are the last ${trail.length}` : "";
  const cause = counted(violations, "violation") + earlier;

  return make("article", "freeze",
    make("h2", "", `${sandboxOf(freeze)} is frozen`),
    make("p", "facts", `Its processes are stopped and its connections closed, after ${cause}.`),
    make("ol", "trail", ...steps), actions(freeze));
}

/** Returns those that are new. @param {api.Freeze[]} freezes */
export function show(freezes) {
  const fresh = freezes.filter((freeze) => !freeze.verdict && !panels.has(`${freeze.freeze_id} null`));

  panels = new Map(freezes.map((freeze) => {
    const key = `${freeze.freeze_id} ${freeze.verdict}`;
    return [key, panels.get(key) ?? panel(freeze)];
  }));
  arrange(byId("freezes"), [...panels.values()]);
  return fresh;
}
