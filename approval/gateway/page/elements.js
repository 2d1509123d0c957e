// Builds the page's elements. Strings only ever become text nodes, and the CSP refuses any other way.

const TOAST_MS = 5000;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} selector @returns {HTMLElement[]} */
export const all = (selector) => Array.from(document.querySelectorAll(selector));

/** @param {string} className @param {string} label @param {() => void} onClick */
export function button(className, label, onClick) {
  const element = make("button", className, label);
  element.onclick = onClick;
  return element;
}

/**
 * Moves nothing that is in its place, which would take the focus from it.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 */
export function arrange(parent, children) {
  /** @type {Set<Element>} */
  const wanted = new Set(children);
  for (const child of Array.from(parent.children)) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/**
 * The part that someone has registered stands out: whoever owns that can put anything in front.
 * @param {import("./api.js").Request} request
 */
export const hostName = ({ host, domain, port, method, path }) =>
  make("span", "host", ...(method ? [make("strong", "", method), " "] : []), host.slice(0, -domain.length),
    make("wbr", ""), make("strong", "", domain), make("wbr", ""), `:${port}`,
    ...(path ? [make("span", "path", path)] : []));

/** @param {import("./api.js").Request} request */
export const subjectOf = ({ host, method, path }) => (method ? `${method} ${host}${path}` : host);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120 && seconds !== 60) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

/** @param {unknown} error */
export const toastFailure = (error) =>
  toast(`Not done: ${error instanceof Error && "status" in error ? error.message : "the gateway did not answer"}`);
