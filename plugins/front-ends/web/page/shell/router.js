// The page's addresses.

/**
 * @typedef {object} Route
 * @property {"chat" | "trajectory" | "settings" | "plugins" | "packages" | "setup" | "panel" | "missing"} view
 * @property {string | null} id The session.
 * @property {string} panel
 */

const changes = new EventTarget();
const tell = () => changes.dispatchEvent(new Event("change"));

/** @returns {Route} */
export function currentRoute() {
  const path = location.pathname.replace(/\/$/, "");
  const [, id, trajectory] = /^\/sessions\/([\w-]+)(\/trajectory)?$/.exec(path) ?? [];
  if (id) return { view: trajectory ? "trajectory" : "chat", id, panel: "" };
  const panel = new URLSearchParams(`name=${/^\/panels\/([^/]+)$/.exec(path)?.[1] ?? ""}`).get("name");
  if (panel) return { view: "panel", id: null, panel };
  const views = /** @type {const} */ ({
    "": "chat",
    "/packages": "packages",
    "/plugins": "plugins",
    "/settings": "settings",
    "/setup": "setup",
  });
  return { view: views[/** @type {keyof views} */ (path)] ?? "missing", id: null, panel: "" };
}

/** @param {string} id */
export function sessionPath(id) {
  return `/sessions/${encodeURIComponent(id)}`;
}

/** @param {string} path */
export function navigate(path, { replace = false } = {}) {
  const isSame = path === location.pathname + location.search;
  history[replace || isSame ? "replaceState" : "pushState"](null, "", path);
  tell();
}

/** @param {() => void} listener */
export function onNavigation(listener) {
  changes.addEventListener("change", listener);
}

addEventListener("popstate", tell);
addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const isPlain = !(
    event.ctrlKey ||
    event.metaKey ||
    event.shiftKey ||
    event.altKey ||
    event.defaultPrevented
  );
  if (!isPlain || link?.origin !== location.origin || link.target || link.download) return;
  event.preventDefault();
  navigate(link.pathname + link.search);
});
