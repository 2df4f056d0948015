// The arms as a table, in which each pass rate is also drawn with its interval.

import { h, svg } from "../core/dom.js";
import { cost, duration, tokens } from "../core/format.js";
import { t } from "../core/language.js";
import { number, percent } from "../trajectory/parts.js";
import { headings, rate } from "./parts.js";

/** @import { Arm, Interval } from "./types.js" */

const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** @param {Arm[]} arms */
export function ratesTable(arms) {
  const head = headings([
    t("Arm"),
    t("Pass rate"),
    t("95% interval"),
    t("Passed"),
    t("Errors"),
    t("Steps"),
    t("Tokens in"),
    t("Tokens out"),
    t("Cost"),
    t("Time"),
  ]);
  const labels = [0, 0.5, 1].map((tick) => h("span", {}, percent(tick)));
  const scale = h("td", {}, h("div", { class: "evals-scale" }, labels));
  return h(
    "table",
    { class: "evals-table evals-rates" },
    head,
    h("tbody", {}, arms.map(row)),
    h("tfoot", { "aria-hidden": "true" }, h("tr", {}, h("td", { colspan: 2 }), scale)),
  );
}

/** @param {Arm} arm */
function row(arm) {
  const { pass_rate, interval } = arm;
  const cells = [
    pass_rate === null ? "–" : h("b", {}, rate(pass_rate)),
    pass_rate === null || !interval ? "–" : intervalBar(pass_rate, interval),
    `${number(arm.passed)}/${number(arm.passed + arm.failed)}`,
    number(arm.errors),
    number(arm.steps),
    tokens(arm.usage.input),
    tokens(arm.usage.output),
    arm.cost_usd === null ? t("unknown") : cost(arm),
    duration(arm.duration_ms),
  ];
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, arm.name),
    cells.map((cell) => h("td", {}, cell)),
  );
}

/**
 * @param {number} value
 * @param {Interval} interval
 */
function intervalBar(value, [low, high]) {
  const at = (/** @type {number} */ share) => `${100 * share}%`;
  const picture = svg(
    "svg",
    { class: "evals-bar", "aria-hidden": "true" },
    TICKS.map((tick) => svg("line", { class: "evals-tick", x1: at(tick), x2: at(tick), y1: 0, y2: "100%" })),
    svg("line", { class: "evals-interval", x1: at(low), x2: at(high), y1: "50%", y2: "50%" }),
    svg("circle", { class: "evals-point", cx: at(value), cy: "50%", r: 5 }),
  );
  return h("div", {}, picture, h("small", {}, t("{low} to {high}", { low: rate(low), high: rate(high) })));
}
