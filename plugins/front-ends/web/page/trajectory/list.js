// The list of steps. Only the rows in sight are in the document.

import { h } from "../core/dom.js";
import { cost, duration, tokens } from "../core/format.js";
import { t } from "../core/language.js";
import { lookOf, rewoundBadge, stateBadge } from "./badges.js";
import { branchFigures } from "./branches.js";

/** @import { Step } from "./step.js" */
/** @import { Row, Tree } from "./tree.js" */

const ROW_HEIGHT = 32;
const SPARE_ROWS = 8;
const DEEPEST_INDENT = 8;

export class List {
  /** @type {Row[]} */
  #rows = [];
  /** @type {Map<Step, {element: HTMLElement, look: string}>} */
  #drawn = new Map();
  /** @type {Step | null} */
  #selected = null;
  #sheet = h("div", { class: "trajectory-sheet", role: "none" });
  element = h(
    "div",
    { class: "trajectory-list", role: "tree", "aria-label": t("Steps"), tabindex: 0 },
    this.#sheet,
  );

  /**
   * @param {Tree} tree
   * @param {{select: (step: Step) => void, inspect: () => void, folded: () => void}} actions
   */
  constructor(tree, actions) {
    this.tree = tree;
    this.actions = actions;
    this.element.addEventListener("scroll", () => this.draw(), { passive: true });
    this.element.addEventListener("keydown", (event) => this.#press(event));
  }

  /**
   * @param {Row[]} rows
   * @param {boolean} follow Whether to stay at the end, if it is there.
   */
  show(rows, follow) {
    const { scrollTop, clientHeight } = this.element;
    const atEnd = scrollTop + clientHeight >= (this.#rows.length - 1) * ROW_HEIGHT;
    this.#rows = rows;
    this.#sheet.style.height = `${rows.length * ROW_HEIGHT}px`;
    if (follow && atEnd) this.element.scrollTop = rows.length * ROW_HEIGHT;
    this.draw();
  }

  /** @param {Step | null} step */
  select(step) {
    this.#selected = step;
    const { scrollTop, clientHeight } = this.element;
    const top = this.#rows.findIndex((row) => row.step === step) * ROW_HEIGHT;
    const nearest = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
    const isFar = Math.abs(nearest - scrollTop) > clientHeight;
    if (top >= 0) this.element.scrollTop = isFar ? top - clientHeight / 2 : nearest;
    this.draw();
  }

  draw() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const rows = this.#rows.slice(first, first + Math.ceil(clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    const before = this.#drawn;
    this.#drawn = new Map();
    for (const row of rows) {
      const { step } = row;
      const look = [lookOf(this.tree, step), row.matches, row.expanded].join();
      const old = before.get(step);
      this.#drawn.set(step, old?.look === look ? old : { element: this.#render(row), look });
    }
    for (const [step, old] of before) if (this.#drawn.get(step) !== old) old.element.remove();
    let next = this.#sheet.firstElementChild;
    let at = first;
    for (const [step, { element }] of this.#drawn) {
      if (element === next) next = next.nextElementSibling;
      else this.#sheet.insertBefore(element, next);
      const selected = String(step === this.#selected);
      if (element.ariaSelected !== selected) element.ariaSelected = selected;
      element.style.top = `${at++ * ROW_HEIGHT}px`;
    }
    const active = this.#selected && this.#drawn.get(this.#selected);
    if (active) this.element.setAttribute("aria-activedescendant", active.element.id);
    else this.element.removeAttribute("aria-activedescendant");
  }

  /** @param {Row} row */
  #render({ step, depth, matches, expanded }) {
    const { isRewound, waited } = step;
    const element = h(
      "div",
      {
        class: `trajectory-row${matches ? "" : " trajectory-outer"}`,
        // A run of copied messages has the event of its first one.
        id: `${step.children[0]?.event === step.event ? "run" : "step"}-${step.session}-${step.event.seq}`,
        role: "treeitem",
        "aria-level": depth + 1,
        "aria-expanded": expanded === null ? null : String(expanded),
        "data-kind": step.kind,
        "data-status": step.status,
        "data-rewound": isRewound,
        onclick: (event) => {
          if (expanded !== null && event.target.matches(".trajectory-fold")) this.#fold(step, expanded);
          else this.actions.select(step);
        },
      },
      h("span", { class: "trajectory-fold" }),
      step.kind !== "turn" && h("span", { class: "trajectory-mark" }),
      h("span", { class: "trajectory-title" }, step.title),
      h("span", { class: "trajectory-summary" }, step.summary || firstWords(step)),
      isRewound && !step.parent?.isRewound && rewoundBadge(),
      stateBadge(this.tree, step),
      waited > 0 && h("span", { class: "trajectory-figure" }, t("waited {time}", { time: duration(waited) })),
      [...branchFigures(step), ...spendingOf(step)].map((figure) =>
        h("span", { class: "trajectory-figure" }, figure),
      ),
      h("span", { class: "trajectory-time" }, step.duration !== null && duration(step.duration)),
    );
    element.style.setProperty("--depth", String(Math.min(depth, DEEPEST_INDENT)));
    element.style.height = `${ROW_HEIGHT}px`;
    return element;
  }

  /**
   * @param {Step} step
   * @param {boolean} collapsed
   */
  #fold(step, collapsed) {
    step.collapsed = collapsed;
    this.actions.folded();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || !this.#rows.length) return;
    const at = this.#rows.findIndex((row) => row.step === this.#selected);
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT);
    /** @type {Record<string, number | undefined>} */
    const moves = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -Infinity,
      End: Infinity,
    };
    const move = moves[event.key];
    const row = this.#rows[at];
    if (move !== undefined) {
      this.actions.select(this.#rows[Math.max(0, Math.min(this.#rows.length - 1, at + move))].step);
    } else if (row && event.key === "ArrowRight") {
      if (row.expanded === false) this.#fold(row.step, false);
      else if (row.expanded) this.actions.select(row.step.children[0]);
    } else if (row && event.key === "ArrowLeft") {
      if (row.expanded) this.#fold(row.step, true);
      else if (row.step.parent) this.actions.select(row.step.parent);
    } else if (row && event.key === "Enter") this.actions.inspect();
    else return;
    event.preventDefault();
  }
}

/**
 * A folded turn is labelled with the user's message.
 * @param {Step} step
 */
function firstWords(step) {
  return step.kind === "turn" && step.collapsed && step.children.find((it) => it.kind === "input")?.summary;
}

/**
 * The tokens of a request, and the totals of a turn or a subagent.
 * @param {Step} step
 */
function spendingOf({ kind, spent, branch }) {
  // A call's spending is on the rows under it.
  if (kind === "tool" || !spent?.hasTokens) return [];
  if (branch) return [cost(spent)];
  const used = `${tokens(spent.usage.input)} → ${tokens(spent.usage.output)}`;
  const showsCost = kind === "agent" || (kind === "turn" && spent.priced_usd > 0);
  return showsCost ? [cost(spent), used] : [used];
}
