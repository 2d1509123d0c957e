// Keeps the page in step with the gateway and with its URL: the view, the title, the paging and the token.

import * as activity from "./activity.js";
import * as address from "./address.js";
import * as api from "./api.js";
import * as caller from "./caller.js";
import * as cards from "./cards.js";
import * as decisions from "./decisions.js";
import { all, byId, setText } from "./elements.js";
import * as freezes from "./freezes.js";
import { onKey } from "./keys.js";
import { announce } from "./notifications.js";
import { tell } from "./outcomes.js";
import * as sandboxes from "./sandboxes.js";
import * as selection from "./selection.js";

const SEARCH_FROM_CARDS = 11;
const TRAFFIC_SECONDS = 3; // traffic is no change that the gateway announces

const search = /** @type {HTMLInputElement} */ (byId("search"));
let isSignedIn = false;
let leads = false;
let hasLoaded = false;
let isStale = false;
let seconds = 0;
/** @type {Promise<void> | null} */
let refreshing = null;

function showView() {
  const view = isSignedIn ? address.view() : null;

  for (const section of all("section")) section.hidden = section.id !== view;
  for (const tab of all("header nav button")) tab.ariaCurrent = String(tab.dataset.view === view);
  if (!view || view === "activity") search.hidden = byId("pager").hidden = true;
  selection.show();
}

/** @param {number} count */
function showCount(count) {
  setText(byId("count"), String(count));
  byId("count").hidden = count === 0;
  document.title = count ? `(${count}) Postern` : "Postern";
}

/** @param {boolean} hasMore @param {number} cardCount */
function showPaging(hasMore, cardCount) {
  const view = address.view();

  search.hidden = view === "activity" || (view === "requests" && cardCount < SEARCH_FROM_CARDS && !address.search()
    && document.activeElement !== search);
  byId("pager").hidden = view === "activity" || (!hasMore && address.page() === 1);
  setText(byId("page"), `Page ${address.page()}${hasMore ? ". There are more." : ""}`);
  byId("previous").toggleAttribute("disabled", address.page() === 1);
  byId("next").toggleAttribute("disabled", !hasMore);
}

/** @param {boolean} isGone */
function showGone(isGone) {
  byId("gone").hidden = !isGone;
  document.body.classList.toggle("is-gone", isGone);
  if (isGone) document.title = "Postern (no gateway)";
}

function loadView() {
  const view = address.view();
  if (view === "grants" || view === "history") return decisions.load(view);
  return view === "sandboxes" ? sandboxes.load() : null;
}

async function load() {
  const fragment = location.hash;
  const [who, frozen, pending, rows] = await Promise.all([api.caller(), api.freezes(), cards.fetchShown(), loadView()]);
  const cardCount = Object.values(pending.undecided ?? {}).reduce((sum, count) => sum + count, 0);
  const wasSignedIn = isSignedIn;

  if (caller.update(who)) location.reload();
  isStale ||= fragment !== location.hash;
  if (fragment !== location.hash) return;
  isSignedIn = true;
  byId("sign-in").hidden = true;
  showGone(false);
  showView();
  if (!wasSignedIn) activity.open();
  showCount(cardCount + frozen.length);
  showPaging((rows ?? pending).more, cardCount);
  rows?.show();
  const freshFreezes = freezes.show(frozen);
  const freshCards = cards.show(pending);
  if (hasLoaded && leads) announce(freshCards, freshFreezes);
  hasLoaded = true;
}

/** @param {unknown} error */
function showFailure(error) {
  const status = error instanceof api.Refusal ? error.status : 0;

  if (status !== 401 && status !== 403) {
    showGone(true);
    return;
  }
  isSignedIn = false;
  byId("sign-in").hidden = false;
  setText(byId("refusal"), status === 403 ? `The gateway says: ${/** @type {Error} */ (error).message}.` : "");
  showGone(false);
  showView();
  showCount(0);
}

/** However many changes come while it loads, it loads once more. */
function refresh() {
  isStale = true;
  refreshing ??= (async () => {
    try {
      while (isStale) {
        isStale = false;
        await load().catch(showFailure);
      }
    } finally {
      refreshing = null;
    }
  })();
  return refreshing;
}

function followAddress() {
  search.value = address.search();
  showView();
  activity.open();
  return refresh();
}

/** @param {string} token */
const signIn = (token) => api.signIn(token).catch((error) =>
  tell(error instanceof api.Refusal ? "That is not this gateway's token." : "The gateway did not answer."));

/** The token leaves the address bar at once, and so stays out of bookmarks and screenshots. */
async function followLink() {
  const [token, card] = ["token", "card"].map((name) => address.parameters().get(name));

  address.change({ token: "" });
  if (token) await signIn(token.replaceAll(" ", "+"));
  await followAddress();
  if (!card || !isSignedIn) return;
  address.change({ card: "" });
  await cards.focusCard(card);
}

/** @param {number} step */
function turnPage(step) {
  const page = address.page() + step;
  address.change({ page: page > 1 ? String(page) : "" }, { step: true });
  cards.unfoldNone();
  refresh().then(() => scrollTo(0, 0));
}

byId("sign-in").onsubmit = (event) => {
  const input = /** @type {HTMLInputElement} */ (byId("token"));
  event.preventDefault();
  signIn(input.value.trim().replace(/^.*#token=|&.*$/g, "")).then(followLink);
  input.value = "";
};
byId("sign-out").onclick = () => {
  api.signOut();
  location.reload();
};
search.oninput = () => {
  address.change({ search: search.value, page: "" });
  cards.unfoldNone();
  refresh();
};
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
for (const tab of all("header nav button")) {
  tab.onclick = () => {
    address.change({ view: tab.dataset.view ?? "" }, { step: true, from: new URLSearchParams() });
    followAddress();
  };
}
addEventListener("keydown", onKey);
addEventListener("hashchange", followLink);
setInterval(() => {
  const wantsTraffic = address.view() === "sandboxes" && !document.hidden && ++seconds % TRAFFIC_SECONDS === 0;
  cards.tick();
  if (decisions.tick() || wantsTraffic || !byId("gone").hidden) refresh();
}, 1000);

cards.loadWith(refresh);
await followLink();
api.follow((isLeader, isSilent) => {
  leads = isLeader;
  if (isSilent) showGone(true);
  refresh();
});
