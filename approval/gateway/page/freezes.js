// The frozen sandboxes: what each did, with Resume and Stop.

import * as api from "./api.js";
import { arrange, button, byId, counted, make, toastFailure, toast } from "./elements.js";

/** @type {Map<string, HTMLElement>} */
let panels = new Map();

/** @param {api.Freeze} freeze */
function panel(freeze) {
  const { sandbox, violations, trail, verdict } = freeze;
  /** @param {"resume" | "stop"} wanted @param {string} done */
  const decide = (wanted, done) =>
    api.giveVerdict(freeze, wanted).then(() => toast(`${done} ${sandbox}`), toastFailure);
  const steps = trail.map(({ time, reason, what }) => make("li", "",
    make("span", "axis", new Date(time).toLocaleTimeString()), make("span", "badge denied", reason),
    make("span", "host", what)));
  const earlier = violations > trail.length ? `. Here are the last ${trail.length}` : "";
  const cause = counted(violations, "violation") + earlier;
  const actions = make("div", "actions", button("", "Resume", () => decide("resume", "Resumed")),
    button("danger", "Stop", () => decide("stop", "Stopped")));

  return make("article", "freeze",
    make("h2", "", `${sandbox} is frozen`),
    make("p", "facts", `Its processes are stopped and its connections closed, after ${cause}.`),
    make("ol", "trail", ...steps),
    verdict ? make("p", "facts", verdict === "stop" ? "Stopping…" : "Resuming…") : actions);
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
