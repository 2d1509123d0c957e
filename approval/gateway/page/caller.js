// Who is looking, and what their roles permit. The gateway enforces that; here it only spares useless buttons.

import * as api from "./api.js";
import { byId, setText } from "./elements.js";

/** @type {api.Caller} */
let caller = { user: "", roles: [], team: false, base_digest: null };

/** @param {string[]} roles */
const has = (...roles) => roles.some((role) => caller.roles.includes(role));

/** @param {{ owner: string }} item */
const isOwn = ({ owner }) => owner.toLowerCase() === caller.user.toLowerCase();

/** @param {{ owner: string }} item */
export const mayDecide = (item) => has("admin", "approver") || (has("owner") && isOwn(item));

/** @param {{ owner: string }} item */
export const mayStop = (item) => mayDecide(item) || (has("launcher") && isOwn(item));

/** One person on a laptop sees no owners. @param {{ owner?: string }} item */
export const ownerOf = ({ owner }) => caller.team && owner && `of ${owner}`;

/** @param {{ sandbox: string, owner: string }} item */
export const sandboxOf = (item) => `${item.sandbox} ${ownerOf(item) || ""}`.trim();

export const baseDigest = () => caller.base_digest;

/** Returns whether an earlier caller has been replaced, or has other roles now. @param {api.Caller} latest */
export function update(latest) {
  const hasChanged = caller.user !== "" && `${caller.user} ${caller.roles}` !== `${latest.user} ${latest.roles}`;

  caller = latest;
  setText(byId("caller"), latest.team ? `${latest.user} (${latest.roles.join(", ")})` : "");
  byId("sign-out").hidden = !latest.team || !api.hasToken();
  return hasChanged;
}
