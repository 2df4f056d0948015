// What the trajectory shows of branches, and of the messages that are copied between sessions.

import { plural, t } from "../core/language.js";

/** @import { BranchEnd } from "../core/types.js" */
/** @import { Step } from "./step.js" */

/**
 * @typedef {object} Branch
 * @property {string} [loop] The loop that it has chosen. Otherwise it has its parent's.
 * @property {BranchEnd} [end]
 */

/** The steps of one session's branches. */
export class Branches {
  /** @type {Map<string, Step>} Those that have not ended, by their sessions. */
  #open = new Map();

  /**
   * A branch begins folded, so that those which run side by side stand next to each other.
   * @param {Step} step
   */
  begin(step) {
    step.branch = {};
    step.collapsed = true;
    this.#open.set(step.event.data.session, step);
    const siblings = [...this.#open.values()].filter((other) => other.parent === step.parent);
    for (const sibling of siblings.length > 1 ? siblings : []) {
      sibling.title = titled(t("Parallel branch"), sibling.event.data.description);
      sibling.change({});
    }
  }

  /**
   * Gives the branch's step, if it is known.
   * @param {BranchEnd} end
   */
  end(end) {
    const step = this.#open.get(end.session);
    this.#open.delete(end.session);
    if (!step?.branch) return undefined;
    step.branch.end = end;
    step.change({ summary: end.reason });
    return step;
  }
}

/** @type {(kind: string, detail: string | undefined) => string} */
export function titled(kind, detail) {
  return detail ? `${kind}: ${detail}` : kind;
}

/**
 * The figures of a branch's row, before its cost.
 * @param {Step} step
 */
export function branchFigures({ branch, spent }) {
  if (!branch) return [];
  const steps = plural(spent?.requests ?? 0, "{count} step", "{count} steps");
  return branch.loop ? [branch.loop, steps] : [steps];
}

/**
 * The title of a `context.message`.
 * @param {any} data
 */
export function speakerOf({ source, message }) {
  if (message?.role === "assistant") return message.model || t("Model");
  if (message?.role === "tool") return t("Result of {call}", { call: message.name });
  return source ?? t("User");
}
