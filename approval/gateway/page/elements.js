// Builds the page's elements. Strings only ever become text nodes, and the CSP refuses any other way.

const HINT_MS = 3000;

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

/**
 * For what only changes the view. A button that acts on an item comes from guard.js.
 * @param {string} className @param {string} label @param {() => void} onClick
 */
export function viewButton(className, label, onClick) {
  const element = make("button", className, label);
  element.onclick = onClick;
  return element;
}

/** Leaves equal text alone, and with it a selection that someone is copying. @param {Node} node @param {string} text */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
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

/** The same, and a row that had the focus hands it on. @param {HTMLElement} list @param {HTMLElement[]} rows */
export function arrangeRows(list, rows) {
  const place = Array.from(list.children).findIndex((row) => row.contains(document.activeElement));

  for (const row of rows) row.tabIndex = -1;
  arrange(list, rows);
  if (place < 0 || list.contains(document.activeElement)) return;
  (rows[place] ?? rows.at(-1) ?? byId("search")).focus({ preventScroll: true });
}

/**
 * The part that someone has registered stands out: whoever owns that can put anything in front.
 * @param {import("./api.js").Request} request
 */
export const hostName = ({ host, domain, port, method, path }) =>
  make("span", "host", ...(method ? [make("strong", "", method), " "] : []), host.slice(0, -domain.length),
    make("wbr", ""), make("strong", "", domain), make("wbr", ""), `:${port}`,
    ...(path ? [make("span", "path", path)] : []));

/** @param {(string | false | null | undefined)[]} texts */
export const spans = (...texts) => texts.flatMap((text) => (text ? [make("span", "", text)] : []));

/** @param {string} title @param {string} text */
export const emptyState = (title, text) => make("div", "empty", make("h2", "", title), make("p", "", text));

let hintTimer = 0;

/** A passing remark. It takes no room and no click. @param {string} text */
export function hint(text) {
  byId("hint").textContent = text;
  clearTimeout(hintTimer);
  hintTimer = setTimeout(() => byId("hint").replaceChildren(), HINT_MS);
}
