// Each arm's pass rate against what a run of it costs, in dollars or in tokens.

import { fill, h, svg } from "../core/dom.js";
import { cost, tokens } from "../core/format.js";
import { t } from "../core/language.js";
import { percent, switcher } from "../trajectory/parts.js";
import { rate } from "./parts.js";

/** @import { Interval, Report, Run } from "./types.js" */
/** @typedef {{name: string, spent: number, share: number, interval: Interval}} Point */
/** @typedef {{of: (run: Run) => number, label: (amount: number) => string, axis: string}} Measure */

/** @type {Record<string, Measure>} */
const MEASURES = {
  dollars: {
    of: (run) => run.cost_usd ?? 0,
    label: (cost_usd) => cost({ cost_usd }),
    axis: t("Cost of a run, on average"),
  },
  tokens: {
    of: (run) => run.usage.input + run.usage.output,
    label: tokens,
    axis: t("Tokens of a run, on average"),
  },
};
/** Points that are nearer than this, as a share of each axis, get one label. */
const NEAR = 0.07;

export class Scatter {
  /** @type {Pick<Report, "arms" | "runs">} */
  #report = { arms: [], runs: [] };
  #chosen = "dollars";
  #figure = h("div");
  #switch = switcher(t("Measure"), { dollars: t("Cost"), tokens: t("Tokens") }, this.#chosen, (chosen) => {
    this.#chosen = chosen;
    this.show(this.#report);
  });
  element = h("div", { class: "evals-scatter" }, this.#switch, this.#figure);

  /** @param {Pick<Report, "arms" | "runs">} report */
  show(report) {
    this.#report = report;
    // An error ends early, and would make its arm look cheap.
    const judged = report.runs.filter((run) => run.status !== "error");
    // An unknown cost must not be drawn as nothing.
    const hasDollars = judged.every((run) => run.cost_usd !== null) && judged.some((run) => run.cost_usd);
    this.#switch.hidden = !hasDollars;
    const measure = MEASURES[hasDollars ? this.#chosen : "tokens"];
    const points = report.arms.flatMap(({ name, pass_rate: share, interval }) => {
      if (share === null || !interval) return [];
      const own = judged.filter((run) => run.arm === name);
      const total = own.reduce((sum, run) => sum + measure.of(run), 0);
      return [{ name, spent: total / own.length, share, interval }];
    });
    const nothing = h("p", { class: "muted" }, t("No run has been judged yet."));
    fill(this.#figure, points.length ? [plot(points, measure), legend(points, measure)] : nothing);
  }
}

/**
 * Places are percentages, so that the plot fits any width and its text keeps its size.
 * @param {Point[]} points
 * @param {Measure} measure
 */
function plot(points, { label, axis }) {
  const end = axisEnd(Math.max(...points.map((point) => point.spent)));
  const x = (/** @type {number} */ spent) => `${(100 * spent) / end}%`;
  const y = (/** @type {number} */ share) => `${100 * (1 - share)}%`;
  const rows = [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
    svg("line", { class: "evals-tick", x1: 0, x2: "100%", y1: y(share), y2: y(share) }),
    svg("text", { x: -10, y: y(share), dy: 4, "text-anchor": "end" }, percent(share)),
  ]);
  const columns = [0, end / 2, end].flatMap((spent) => [
    svg("line", { class: "evals-tick", x1: x(spent), x2: x(spent), y1: 0, y2: "100%" }),
    svg("text", { x: x(spent), y: "100%", dy: 20, "text-anchor": "middle" }, label(spent)),
  ]);
  const marks = points.flatMap(({ spent, share, interval: [low, high] }) => [
    svg("line", { class: "evals-interval", x1: x(spent), x2: x(spent), y1: y(low), y2: y(high) }),
    svg("circle", { class: "evals-point", cx: x(spent), cy: y(share), r: 5 }),
  ]);
  const labels = clusters(points, end).map(({ point, numbers }) =>
    svg(
      "text",
      { class: "evals-label", x: x(point.spent), y: y(point.share), dx: 9, dy: 4 },
      numbers.join(", "),
    ),
  );
  const title = svg("text", { x: "50%", y: "100%", dy: 38, "text-anchor": "middle" }, axis);
  // The legend says the same in words.
  return h(
    "div",
    { class: "evals-plot" },
    svg("svg", { "aria-hidden": "true" }, rows, columns, marks, labels, title),
  );
}

/**
 * @param {Point[]} points
 * @param {Measure} measure
 */
function legend(points, { label, axis }) {
  const items = points.map(({ name, share, spent }) =>
    h("li", {}, h("b", {}, name), " ", t("{rate} for {amount}", { rate: rate(share), amount: label(spent) })),
  );
  return h("ol", { class: "evals-legend", "aria-label": axis }, items);
}

/**
 * The points' numbers in the legend, gathered where their labels would cover each other.
 * @param {Point[]} points
 * @param {number} end That of the horizontal axis.
 */
function clusters(points, end) {
  /** @type {{point: Point, numbers: number[]}[]} */
  const found = [];
  for (const [index, point] of points.entries()) {
    const near = found.find(
      (other) =>
        Math.abs(other.point.spent - point.spent) / end < NEAR &&
        Math.abs(other.point.share - point.share) < NEAR,
    );
    if (near) near.numbers.push(index + 1);
    else found.push({ point, numbers: [index + 1] });
  }
  return found;
}

/**
 * A round number somewhat above the largest value, which leaves room for its label.
 * @param {number} largest
 */
function axisEnd(largest) {
  if (largest <= 0) return 1;
  const wanted = largest * 1.1;
  const unit = 10 ** Math.floor(Math.log10(wanted));
  return Math.ceil(wanted / unit) * unit;
}
