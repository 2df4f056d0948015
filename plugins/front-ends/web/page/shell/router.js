// The page's addresses.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { dialog } from "../core/overlays.js";

/**
 * @typedef {object} Route
 * @property {"chat" | "trajectory" | "settings" | "plugins" | "packages" | "setup" | "panel" | "missing"} view
 * @property {string | null} id The session.
 * @property {string} panel
 */

const changes = new EventTarget();
/** @type {{hasUnsaved: () => boolean, address: string} | null} Of the view that is shown. */
let guard = null;

function tell() {
  changes.dispatchEvent(new Event("change"));
}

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

/**
 * Has the user asked before they leave the view with something unsaved.
 * @param {() => boolean} hasUnsaved
 * @param {AbortSignal} signal The view's.
 */
export function guardLeaving(hasUnsaved, signal) {
  if (signal.aborted) return;
  guard = { hasUnsaved, address: location.href };
  signal.addEventListener("abort", () => (guard = null));
}

/** @param {() => void} leave */
async function askToLeave(leave) {
  const text = h("p", {}, t("What you have typed here is not saved, and would be lost."));
  if (!(await dialog(t("Leave without saving?"), [text], t("Leave"), "danger"))) return;
  guard = null;
  leave();
}

/**
 * Changes the address of the view that is shown.
 * @param {string} path
 */
export function replaceAddress(path) {
  history.replaceState(null, "", path);
  if (guard) guard.address = location.href;
}

/** @param {string} path */
export function navigate(path, { replace = false, unasked = false } = {}) {
  if (!unasked && guard?.hasUnsaved()) {
    askToLeave(() => navigate(path, { replace }));
    return;
  }
  const isSame = path === location.pathname + location.search;
  history[replace || isSame ? "replaceState" : "pushState"](null, "", path);
  tell();
}

/** @param {() => void} listener */
export function onNavigation(listener) {
  changes.addEventListener("change", listener);
}

addEventListener("popstate", () => {
  if (!guard?.hasUnsaved()) return tell();
  // A move in the history cannot be held up, so the view's address is put on top again.
  history.pushState(null, "", guard.address);
  askToLeave(() => history.back());
});
addEventListener("beforeunload", (event) => {
  if (guard?.hasUnsaved()) event.preventDefault();
});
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
