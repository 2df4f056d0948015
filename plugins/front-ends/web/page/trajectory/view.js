// The trajectory: totals, a timeline, the list of steps, and an inspector for the selected one.

import { focusOnSlash, eachFrame, fill, h } from "../core/dom.js";
import { cost, duration, tokens } from "../core/format.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { addressKeeper, stepInAddress } from "./address.js";
import { Inspector } from "./inspector.js";
import { List } from "./list.js";
import { facts, number, percent, switcher } from "./parts.js";
import { hasFailed } from "./step.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./tree.js";

/** @import { Log } from "../core/live.js" */
/** @import { Step } from "./step.js" */
/** @import { Archive } from "./tree.js" */

/** @type {Record<string, (step: Step) => boolean>} */
const KINDS = {
  all: () => true,
  input: (step) => step.kind === "input",
  model: (step) => step.kind === "model",
  tools: (step) => step.kind === "tool" || step.kind === "agent",
  other: (step) => ["approval", "context", "other"].includes(step.kind),
  failed: hasFailed,
};
const KIND_NAMES = {
  all: t("All"),
  input: t("Input"),
  model: t("Model"),
  tools: t("Tools"),
  other: t("Other"),
  failed: t("Failed"),
};

/**
 * @param {HTMLElement} element
 * @param {{log: Log | null, signal: AbortSignal, archive?: Archive}} context
 */
export function mount(element, { log, signal, archive }) {
  if (!log) return;
  /** @type {Step | null} */
  let selected = null;
  let kind = "all";
  let wanted = stepInAddress(log.id);
  const keepInAddress = addressKeeper(log.id, signal);

  const redraw = eachFrame(() => signal.aborted || draw());
  const retouch = eachFrame(() => {
    list.draw();
    inspector.show(selected);
  });
  const tree = new Tree(log, signal, redraw, retouch, archive);
  const inspector = new Inspector(tree, close);
  const list = new List(tree, { select, inspect: () => inspector.focus(), folded: () => draw(false) });
  const timeline = new Timeline(tree, reveal, signal);
  const totals = h("dl", { class: "trajectory-totals", "aria-label": t("Totals, with subagents") });
  const count = h("span", { class: "trajectory-count muted", role: "status" });
  const empty = h("p", { class: "trajectory-empty muted" });
  const problem = h("p", { class: "trajectory-notice", role: "alert", hidden: true });
  const search = h("input", {
    class: "field",
    type: "search",
    placeholder: t("Search steps"),
    "aria-label": t("Search steps"),
    oninput: refilter,
    onkeydown: (event) => {
      if (event.isComposing || (event.key !== "Enter" && event.key !== "ArrowDown")) return;
      event.preventDefault();
      const first = tree.rows(filter()).find((row) => row.matches);
      if (first) reveal(first.step);
      list.element.focus();
    },
  });
  const kinds = switcher(t("Kind of step"), KIND_NAMES, kind, (chosen) => {
    kind = chosen;
    refilter();
  });

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const isOfKind = KINDS[kind];
    if (!words.length) return kind === "all" ? null : isOfKind;
    return (/** @type {Step} */ step) => isOfKind(step) && step.has(words);
  }

  function refilter() {
    list.element.scrollTop = 0;
    draw(false);
    list.select(selected);
  }

  /** @param {Step | null} step */
  function select(step) {
    selected = step;
    wanted = null;
    keepInAddress(step);
    root.classList.toggle("trajectory-inspecting", step !== null);
    inspector.show(step);
    list.select(step);
    timeline.select(step);
  }

  /** @param {Step} step */
  function reveal(step) {
    for (let outer = step.parent; outer; outer = outer.parent) outer.collapsed = false;
    draw(false);
    select(step);
  }

  function close() {
    select(null);
    list.element.focus();
  }

  function draw(follow = live.state.running.includes(tree.trace.session)) {
    const test = filter();
    const rows = tree.rows(test);
    fill(totals, totalsOf(tree));
    timeline.show(test);
    list.show(rows, follow && !selected);
    inspector.show(selected);
    const matches = test ? rows.filter((row) => row.matches).length : 0;
    const found = test
      ? t("{matches} of {all}", { matches: number(matches), all: number(tree.steps.length) })
      : "";
    if (count.textContent !== found) fill(count, found);
    empty.hidden = rows.length > 0 || Boolean(log?.problem);
    fill(empty, test ? t("No step matches.") : t("Reading the log…"));
    problem.hidden = !log?.problem;
    if (!problem.firstChild) fill(problem, log?.problem);
    const step = wanted && tree.find(wanted);
    if (step) {
      wanted = null;
      reveal(step);
    }
  }

  const root = h(
    "div",
    { class: "trajectory" },
    totals,
    timeline.element,
    h("div", { class: "trajectory-tools" }, search, kinds, count, timeline.controls),
    problem,
    h(
      "div",
      { class: "trajectory-panes" },
      h("div", { class: "trajectory-steps" }, list.element, empty),
      inspector.element,
    ),
  );
  root.onkeydown = (event) => {
    if (event.key !== "Escape" || !selected || event.target === search) return;
    event.stopPropagation();
    if (inspector.element.contains(document.activeElement)) list.element.focus();
    else close();
  };
  focusOnSlash(search, signal);
  fill(element, root);
  const sizes = new ResizeObserver(() => {
    list.draw();
    timeline.draw();
  });
  sizes.observe(list.element);
  signal.addEventListener("abort", () => sizes.disconnect());
  draw();
}

/** @param {Tree} tree */
function totalsOf(tree) {
  const sum = tree.totals();
  const { usage } = tree.spent;
  return facts([
    [t("Turns"), number(sum.turns)],
    [t("Rewound"), sum.rewound > 0 && number(sum.rewound)],
    [t("Time"), duration(sum.worked)],
    [t("Waited for you"), sum.waited > 0 && duration(sum.waited)],
    [t("Requests"), number(sum.requests)],
    [t("Tool calls"), number(sum.calls)],
    [t("Failed"), number(sum.failures)],
    [t("Tokens in"), tokens(usage.input)],
    [t("Tokens out"), tokens(usage.output)],
    [t("Cache hits"), usage.input ? percent(usage.cache_read / usage.input) : "–"],
    [t("Cost"), tree.spent.priced_usd > 0 && cost(tree.spent)],
  ]);
}
