// Tells a person who is looking elsewhere. One tag for each kind, so that a flood is still one notification.

import { byId } from "./elements.js";
import { counted, subjectOf } from "./words.js";

/** @param {string} title @param {NotificationOptions} options @param {string} fragment */
function notify(title, options, fragment) {
  if (document.hasFocus() || window.Notification?.permission !== "granted") return;
  new Notification(title, { ...options, icon: "icon.svg" }).onclick = () => {
    window.focus();
    location.hash = fragment;
  };
}

/** @param {import("./api.js").Request[]} requests @param {import("./api.js").Freeze[]} freezes */
export function announce([first, ...others], freezes) {
  for (const { sandbox } of freezes) notify(`${sandbox} is frozen`, { tag: "frozen" }, "view=requests");
  if (!first) return;
  const body = `${subjectOf(first)}${others.length ? ` and ${counted(others.length, "other")}` : ""}`;
  notify(`${first.sandbox} asks for a name`, { body, tag: "postern" }, `card=${first.request_id}`);
}

function offer() {
  byId("notify").hidden = window.Notification?.permission !== "default";
}

byId("notify").onclick = () => Notification.requestPermission().then(offer);
offer();
