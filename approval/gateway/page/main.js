// Keeps the page in step with the gateway: the view, the title, the notices and the token.

import * as activity from "./activity.js";
import * as api from "./api.js";
import * as cards from "./cards.js";
import * as decisions from "./decisions.js";
import { all, byId, counted, toastFailure, toast } from "./elements.js";
import * as freezes from "./freezes.js";
import { onKey } from "./keys.js";

/** @typedef {"requests" | "grants" | "history" | "activity"} View */

/** @type {View} */
let view = "requests";
let leads = false;
let hasLoaded = false;
let isStale = false;
/** @type {Promise<void> | null} */
let refreshing = null;

/** @param {boolean} isSignedIn */
function showView(isSignedIn) {
  byId("sign-in").hidden = isSignedIn;
  for (const section of all("section")) section.hidden = !isSignedIn || section.id !== view;
  for (const tab of all("nav button")) tab.ariaCurrent = String(isSignedIn && tab.dataset.view === view);
  cards.showSelection();
}

/** @param {number} count */
function showCount(count) {
  byId("count").textContent = String(count);
  byId("count").hidden = count === 0;
  document.title = count ? `(${count}) Postern` : "Postern";
}

/** @param {boolean} isGone */
function showGone(isGone) {
  byId("gone").hidden = !isGone;
  document.body.classList.toggle("is-gone", isGone);
  if (isGone) document.title = "Postern (no gateway)";
}

const mayNotify = () => leads && !document.hasFocus() && window.Notification?.permission === "granted";

/** One tag, so that a flood of requests is still one notification. @param {api.Request[]} fresh */
function notify([first, ...others]) {
  if (!first || !mayNotify()) return;
  const subject = first.method ? `${first.method} ${first.host}${first.path}` : `${first.host}:${first.port}`;
  const body = `${subject}${others.length ? ` and ${counted(others.length, "other")}` : ""}`;
  new Notification(`${first.sandbox} asks for a name`, { body, tag: "postern", icon: "icon.svg" }).onclick = () => {
    window.focus();
    changeView("requests").then(() => cards.focusCard(first.request_id, refresh));
  };
}

async function load() {
  const shown = view === "grants" || view === "history" ? view : null;
  const [sandboxes, frozen, requests, decided] =
    await Promise.all([api.sandboxes(), api.freezes(), cards.fetchShown(), shown && api.list(shown)]);
  const present = sandboxes.filter((sandbox) => sandbox.connected);

  showGone(false);
  showView(true);
  showCount(present.reduce((sum, sandbox) => sum + sandbox.undecided, frozen.length));
  for (const { sandbox } of freezes.show(frozen)) {
    if (hasLoaded && mayNotify()) new Notification(`${sandbox} is frozen`, { tag: "frozen", icon: "icon.svg" });
  }
  if (decided && shown) decisions.show(shown, decided);
  return cards.show(requests, new Map(present.map((sandbox) => [sandbox.instance, sandbox.undecided])), refresh);
}

/** @param {unknown} error */
function showFailure(error) {
  const needsToken = error instanceof api.Refusal && (error.status === 401 || error.status === 403);
  showGone(!needsToken);
  if (needsToken) {
    showView(false);
    showCount(0);
  }
  return [];
}

/** However many changes come while it loads, it loads once more. */
function refresh() {
  isStale = true;
  refreshing ??= (async () => {
    try {
      while (isStale) {
        isStale = false;
        const fresh = await load().catch(showFailure);
        if (hasLoaded) notify(fresh);
        hasLoaded = true;
      }
    } finally {
      refreshing = null;
    }
  })();
  return refreshing;
}

/** @param {View} wanted */
function changeView(wanted) {
  view = wanted;
  showView(byId("sign-in").hidden);
  activity.load();
  return refresh();
}

/** @param {unknown} error */
const toastWrongToken = (error) =>
  error instanceof api.Refusal ? toast("That is not this gateway's token.") : toastFailure(error);

/** The token leaves the address bar at once, and so stays out of bookmarks and screenshots. */
async function followLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [token, card] = [given.get("token"), given.get("card")];

  history.replaceState(null, "", location.pathname);
  if (token) await api.signIn(token.replaceAll(" ", "+")).catch(toastWrongToken);
  await changeView("requests");
  if (card && byId("sign-in").hidden) cards.focusCard(card, refresh);
}

function offerNotifications() {
  byId("notify").hidden = window.Notification?.permission !== "default";
}

byId("sign-in").onsubmit = (event) => {
  const input = /** @type {HTMLInputElement} */ (byId("token"));
  event.preventDefault();
  api.signIn(input.value.trim().replace(/^.*#token=|&.*$/g, "")).then(refresh, toastWrongToken);
  input.value = "";
};
byId("notify").onclick = () => Notification.requestPermission().then(offerNotifications);
byId("unselect").onclick = cards.clearSelection;
for (const choice of all("#selection [data-decision]")) {
  choice.onclick = () => cards.decideChosen(/** @type {api.Decision} */ (choice.dataset.decision));
}
for (const tab of all("nav button")) tab.onclick = () => changeView(/** @type {View} */ (tab.dataset.view));
addEventListener("keydown", onKey);
addEventListener("hashchange", followLink);
setInterval(() => {
  cards.tick();
  if (decisions.tick() || !byId("gone").hidden) refresh();
}, 1000);

offerNotifications();
await followLink();
api.follow((isLeader) => {
  leads = isLeader;
  refresh();
});
