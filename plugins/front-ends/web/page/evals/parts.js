// The pieces that the views of results share.

import { h } from "../core/dom.js";
import { language, t } from "../core/language.js";

/** @import { Child } from "../core/dom.js" */

/** Each state of a run has a sign and a word, so that colour is never the only cue. */
export const STATES = {
  passed: { sign: "✓", tone: "good", word: t("passed") },
  failed: { sign: "✕", tone: "bad", word: t("failed") },
  error: { sign: "!", tone: "warn", word: t("error") },
  missing: { sign: "·", tone: "", word: t("not finished") },
};

/** @param {number} share From 0 to 1. */
export function rate(share) {
  return share.toLocaleString(language, { style: "percent", minimumFractionDigits: 1 });
}

export function problemNotice() {
  return h("p", { class: "evals-problem", role: "alert", hidden: true });
}

/** @param {string[]} names */
export function headings(names) {
  const cells = names.map((name) => h("th", { scope: "col" }, name));
  return h("thead", {}, h("tr", {}, cells));
}

/**
 * @param {string} title
 * @param {...(Child | Child[])} children
 */
export function section(title, ...children) {
  return h("section", {}, h("h3", {}, title), ...children);
}

/**
 * Calls `draw`, which fills `element` anew, and puts the focus back on the child with the same `data-key`.
 * @param {HTMLElement} element
 * @param {() => void} draw
 */
export function keepingFocus(element, draw) {
  const focused = document.activeElement;
  const key = focused instanceof HTMLElement && element.contains(focused) ? focused.dataset.key : undefined;
  draw();
  if (key !== undefined) withKey(element, key)?.focus({ preventScroll: true });
}

/**
 * @param {HTMLElement} element
 * @param {string} key
 * @returns {HTMLElement | null}
 */
export function withKey(element, key) {
  return element.querySelector(`[data-key="${CSS.escape(key)}"]`);
}
