// What runs: whose it is, its policy, its open connections and its traffic, with Stop.

import * as address from "./address.js";
import * as api from "./api.js";
import { baseDigest, mayStop, ownerOf, sandboxOf } from "./caller.js";
import { arrange, arrangeRows, byId, emptyState, make, setText, spans } from "./elements.js";
import { actionButton } from "./guard.js";
import { actOnSandbox } from "./outcomes.js";
import { counted, localTime, size } from "./words.js";

/** @param {api.Sandbox} sandbox */
function stateOf({ stopped_by: by, connected, frozen, facts }) {
  if (by && facts?.stops === "network" && connected) return `cut off by ${by}`;
  if (by) return `being stopped by ${by}`;
  if (!connected) return "away";
  return frozen ? "frozen" : "running";
}

/** @param {api.Sandbox} sandbox */
function describe(sandbox) {
  const { facts, traffic, undecided } = sandbox;
  const named = traffic?.open.reduce((sum, { connections }) => sum + connections, 0) ?? 0;
  const open = traffic?.open.map(({ host, port, connections }) => `${host}:${port} × ${connections}`) ?? [];
  const lacksBase = facts && baseDigest() && facts.base_digest !== baseDigest();

  if (traffic && traffic.connections > named) open.push(`and ${traffic.connections - named} more`);
  return [
    make("p", "facts", ...spans(ownerOf(sandbox),
      facts?.machine && (facts.launched_by ? `${facts.launched_by} on ${facts.machine}` : `on ${facts.machine}`),
      facts?.image, ...(facts?.labels ?? []), sandbox.enrolled_at && `since ${localTime(sandbox.enrolled_at)}`)),
    make("p", "facts", ...spans(
      traffic && sandbox.connected && `${counted(traffic.connections, "connection")} open`,
      traffic ? `${size(traffic.bytes_up)} sent, ${size(traffic.bytes_down)} received` : "no word of its traffic",
      undecided > 0 && `${counted(undecided, "request")} undecided`)),
    ...(open.length && sandbox.connected ? [make("p", "facts host", ...spans(...open))] : []),
    ...(lacksBase ? [make("p", "warning", "It does not run under this gateway's present base policy.")] : []),
  ];
}

class Row {
  gist = "";
  state = make("span", "badge");
  facts = make("div", "");
  policy = make("p", "policy host");

  /** @param {api.Sandbox} sandbox */
  constructor(sandbox) {
    const activity = make("a", "", "Activity");

    this.sandbox = sandbox;
    activity.href = `#view=activity&sandbox=${sandbox.instance}`;
    this.stop = actionButton("danger", "Stop", () => this.askToStop());
    this.stop.ariaLabel = `Stop ${sandbox.name}`;
    this.element = make("li", "sandbox", make("h2", "", sandbox.name, this.state),
      make("span", "actions", activity, this.stop), this.facts,
      make("details", "", make("summary", "", "Policy"), this.policy));
  }

  /** It cannot be undone. */
  async askToStop() {
    const { owner, facts, connected } = this.sandbox;
    const name = sandboxOf({ sandbox: this.sandbox.name, owner });
    const effect = facts?.stops === "network" ? "Its network is cut for good." : "Its processes end.";

    if (!confirm(`Stop ${name}? ${effect}`)) return;
    await actOnSandbox("Stop", name, connected ? "Told to stop" : "To be stopped once its sidecar calls again",
      () => api.stop(this.sandbox));
  }

  /** @param {api.Sandbox} sandbox */
  update(sandbox) {
    const gist = JSON.stringify([sandbox, baseDigest()]);

    if (gist === this.gist) return;
    this.gist = gist;
    this.sandbox = sandbox;
    setText(this.state, stateOf(sandbox));
    this.state.className = `badge ${{ running: "allowed", away: "" }[stateOf(sandbox)] ?? "denied"}`;
    this.stop.hidden = !mayStop(sandbox) || sandbox.stopped_by !== null;
    this.facts.replaceChildren(...describe(sandbox));
    setText(this.policy, sandbox.facts?.policy.join("\n") ?? "Its sidecar has not said.");
  }
}

const list = make("ul", "rows");

/** @type {Map<string, Row>} */
let rows = new Map();

export async function load() {
  const { sandboxes, more } = await api.sandboxes(address.listing());
  const isNarrowed = address.search() || address.page() > 1;

  return {
    more,
    show() {
      rows = new Map(sandboxes.map((sandbox) => [sandbox.instance, rows.get(sandbox.instance) ?? new Row(sandbox)]));
      for (const sandbox of sandboxes) rows.get(sandbox.instance)?.update(sandbox);
      arrangeRows(list, [...rows.values()].map((row) => row.element));
      arrange(byId("sandboxes"), [sandboxes.length ? list : isNarrowed ? emptyState("Nothing matches", "")
        : emptyState("No sandbox runs", "A sandbox appears here a second after it has started.")]);
    },
  };
}
