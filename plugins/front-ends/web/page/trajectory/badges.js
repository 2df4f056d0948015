// The badges of a step that has not simply ended well.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";

/** @import { Step } from "./step.js" */
/** @import { Tree } from "./tree.js" */

/** The class and the text for each state. */
const BADGES = {
  running: ["trajectory-running", t("running")],
  waiting: ["warn", t("waiting for you")],
  failed: ["bad", t("failed")],
  refused: ["warn", t("refused")],
  stopped: ["warn", t("stopped")],
  unfinished: ["warn", t("unfinished")],
  rewound: ["", t("rewound")],
  adopted: ["good", t("adopted")],
  discarded: ["", t("discarded")],
};

/**
 * @param {Tree} tree
 * @param {Step} step
 */
function stateOf(tree, step) {
  const end = step.branch?.end;
  if (end) return end.adopted ? "adopted" : "discarded";
  if (step.status !== "open") return step.status;
  if (tree.isWaiting(step)) return "waiting";
  return tree.isRunning(step) ? "running" : "unfinished";
}

/** @param {keyof BADGES} state */
function badge(state) {
  const [tone, text] = BADGES[state];
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {Tree} tree
 * @param {Step} step
 */
export function stateBadge(tree, step) {
  const state = stateOf(tree, step);
  // An approval's title says how it went.
  return state === "done" || step.kind === "approval" ? null : badge(state);
}

export function rewoundBadge() {
  return badge("rewound");
}

/**
 * A text that changes whenever the step must be drawn again.
 * @param {Tree} tree
 * @param {Step} step
 */
export function lookOf(tree, step) {
  return [step.version, stateOf(tree, step), step.isRewound].join();
}
