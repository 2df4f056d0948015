// One result: how far it is, its charts, its verdicts and its grid.

import { request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { baseName } from "../core/format.js";
import { language, plural, t } from "../core/language.js";
import { number } from "../trajectory/parts.js";
import { LIST_ADDRESS, routeOf } from "./address.js";
import { Grid } from "./grid.js";
import { problemNotice, section } from "./parts.js";
import { poll } from "./polling.js";
import { ratesTable } from "./rates.js";
import { Scatter } from "./scatter.js";

/** @import { Pair, Report, RunId } from "./types.js" */

/**
 * @param {HTMLElement} element
 * @param {string} id
 * @param {RunId | null} cameFrom The run whose link gets the focus.
 * @param {AbortSignal} signal
 */
export function showResult(element, id, cameFrom, signal) {
  const title = h("h2", { tabindex: -1 });
  const path = h("p", { class: "muted" });
  const progress = h("p", { role: "status" }, t("Reading the result…"));
  const problem = problemNotice();
  const rates = h("div", {
    class: "evals-scroll",
    role: "group",
    tabindex: 0,
    "aria-label": t("Pass rates"),
  });
  const note = h(
    "small",
    { class: "muted" },
    t("The rates leave out errors. Steps, tokens, cost and time are totals."),
  );
  const verdicts = h("ul", { class: "evals-verdicts" });
  const comparisons = section(t("Comparisons"), verdicts);
  const scatter = new Scatter();
  const grid = new Grid(id, signal);
  const body = h(
    "div",
    { hidden: true },
    section(t("Pass rates"), rates, note),
    h("div", { class: "evals-columns" }, comparisons, section(t("Pass rate against cost"), scatter.element)),
    section(t("Tasks"), grid.element),
  );

  let known = "";
  async function load() {
    /** @type {{version: string, path: string, report: Report} | null} */
    const result = await request("GET", `${routeOf(id)}?known=${known}`, undefined, signal).catch((error) => {
      progress.hidden = !known;
      throw error;
    });
    if (!result) return;
    const { report } = result;
    const isFirst = !known;
    known = result.version;
    fill(title, baseName(result.path));
    fill(path, result.path);
    fill(progress, progressOf(report));
    fill(rates, ratesTable(report.arms));
    fill(verdicts, report.pairs.map(verdict));
    comparisons.hidden = report.pairs.length === 0;
    scatter.show(report);
    grid.show(report);
    body.hidden = progress.hidden = false;
    // The link that led here is gone, and with it the keyboard's place.
    if (isFirst && !(cameFrom && grid.focus(cameFrom))) title.focus();
  }

  const back = h("a", { href: LIST_ADDRESS }, t("All results"));
  fill(element, h("div", { class: "evals" }, h("header", {}, back, title, path, progress), problem, body));
  poll(load, problem, signal);
}

/** @param {Report} report */
function progressOf({ runs, missing }) {
  if (!missing.length)
    return plural(runs.length, "Its {count} run has finished.", "All {count} runs have finished.");
  const counts = { done: number(runs.length), all: number(runs.length + missing.length) };
  return t("{done} of {all} runs have finished. The figures cover only those.", counts);
}

/** @param {Pair} pair */
function verdict({ first, second, tasks, difference, interval, better }) {
  const names = h("span", {}, t("{second} against {first}", { first, second }));
  if (difference === null || !interval)
    return h("li", {}, names, h("b", {}, t("No task has been judged for both.")));
  const figures = { difference: points(difference), low: points(interval[0]), high: points(interval[1]) };
  const conclusion = better
    ? t("{arm} is better.", { arm: better })
    : t("The interval is too wide to tell which is better.");
  const detail = plural(
    tasks,
    "{difference} points (95% interval {low} to {high}, {count} task)",
    "{difference} points (95% interval {low} to {high}, {count} tasks)",
    figures,
  );
  return h("li", {}, names, h("b", {}, conclusion), h("p", { class: "muted" }, detail));
}

/** @param {number} share A difference of rates, which is shown in percentage points. */
function points(share) {
  const digits = { minimumFractionDigits: 1, maximumFractionDigits: 1 };
  return (100 * share).toLocaleString(language, { ...digits, signDisplay: "always" });
}
