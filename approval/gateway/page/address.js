// The view and its filters live in the URL's fragment, so that a reload, Back and a shared link keep them.

export const PAGE_ROWS = 50;

const VIEWS = /** @type {const} */ (["requests", "sandboxes", "grants", "history", "activity"]);

export const parameters = () => new URLSearchParams(location.hash.slice(1));

export const view = () => VIEWS.find((name) => name === parameters().get("view")) ?? "requests";

export const search = () => parameters().get("search") ?? "";

export const page = () => Math.min(Math.max(1, parseInt(parameters().get("page") ?? "") || 1), 100000);

/** The API's parameters for the page on view. All that it searches is ASCII. */
export const listing = (rows = PAGE_ROWS) =>
  ({ search: search().trim().replace(/[^ -~]/g, "?").slice(0, 100), limit: rows, offset: rows * (page() - 1) });

/**
 * An empty value removes its parameter. A `step` is one that Back undoes.
 * @param {Record<string, string>} changes
 * @param {{ step?: boolean, from?: URLSearchParams }} options
 */
export function change(changes, { step = false, from = parameters() } = {}) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) from.set(name, value);
    else from.delete(name);
  }
  const url = location.pathname + (String(from) ? `#${from}` : "");
  if (url !== location.pathname + location.hash) history[step ? "pushState" : "replaceState"](null, "", url);
}
