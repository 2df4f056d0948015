// The grid of tasks by arms, a page at a time. Each finished run is a link to its trajectory.

import { fill, focusOnSlash, h } from "../core/dom.js";
import { t } from "../core/language.js";
import { replaceAddress } from "../shell/router.js";
import { number, switcher } from "../trajectory/parts.js";
import { addressOf, keyOf } from "./address.js";
import { STATES, headings, keepingFocus, withKey } from "./parts.js";
import { roveWithArrows, setTabStop } from "./roving.js";

/** @import { Report, Run, RunId } from "./types.js" */
/** @typedef {{task: string, cells: Run[][]}} Row A task, with each arm's finished runs. */

/** A page has at most this many tasks, and fewer if they would have more runs than that. */
const PAGE_TASKS = 100;
const PAGE_RUNS = 2000;

/** @type {Record<string, (row: Row) => boolean>} */
const FILTERS = {
  all: () => true,
  differ: ({ cells }) => new Set(cells.map(passRate).filter((rate) => rate !== null)).size > 1,
  failed: ({ cells }) => cells.flat().some((run) => run.status === "failed"),
  errors: ({ cells }) => cells.flat().some((run) => run.status === "error"),
};
const FILTER_NAMES = { all: t("All"), differ: t("Arms differ"), failed: t("Failed"), errors: t("Errors") };

export class Grid {
  /** @type {Row[]} */
  #rows = [];
  /** @type {string[]} */
  #arms = [];
  #repeat = 1;
  #table = h("table", { class: "evals-table evals-grid", "aria-label": t("Tasks by arms") });
  #count = h("span", { class: "muted", role: "status" });
  #previous = h("button", { class: "button", onclick: () => this.#turn(-1) }, t("Previous"));
  #next = h("button", { class: "button", onclick: () => this.#turn(1) }, t("Next"));
  #search = h("input", {
    class: "field",
    type: "search",
    placeholder: t("Search tasks"),
    "aria-label": t("Search tasks"),
    oninput: () => this.#goTo(1),
  });
  #result;
  #filter;
  #page;

  /**
   * @param {string} result
   * @param {AbortSignal} signal
   */
  constructor(result, signal) {
    const query = new URLSearchParams(location.search);
    this.#result = result;
    this.#search.value = query.get("search") ?? "";
    this.#filter = Object.keys(FILTERS).find((name) => name === query.get("show")) ?? "all";
    this.#page = Math.trunc(Number(query.get("page"))) || 1;
    const filters = switcher(t("Tasks to show"), FILTER_NAMES, this.#filter, (filter) => {
      this.#filter = filter;
      this.#goTo(1);
    });
    const key = Object.values(STATES).map(({ sign, tone, word }) =>
      h("span", {}, h("span", { class: `evals-run badge ${tone}`, "aria-hidden": "true" }, sign), word),
    );
    const pages = h("div", { class: "evals-pages" }, this.#count, this.#previous, this.#next);
    this.element = h(
      "div",
      {},
      h("div", { class: "evals-tools" }, this.#search, filters, pages),
      h("p", { class: "evals-key muted" }, key, t("Arrow keys move between runs, and Enter opens one.")),
      h("div", { class: "evals-scroll" }, this.#table),
    );
    roveWithArrows(this.#table);
    focusOnSlash(this.#search, signal);
  }

  /** @param {Report} report */
  show({ tasks, arms, repeat, runs }) {
    this.#arms = arms.map((arm) => arm.name);
    this.#repeat = repeat;
    this.#rows = tasks.map((task) => ({ task, cells: arms.map(() => []) }));
    const byTask = new Map(this.#rows.map((row) => [row.task, row]));
    for (const run of runs) byTask.get(run.task)?.cells[this.#arms.indexOf(run.arm)].push(run);
    this.#draw();
  }

  /**
   * Puts the focus on a run's link, and tells whether this page has that.
   * @param {RunId} run
   */
  focus(run) {
    const link = withKey(this.#table, keyOf(run));
    link?.focus();
    return link !== null;
  }

  /** @param {number} by */
  #turn(by) {
    this.#goTo(this.#page + by);
  }

  /** @param {number} page */
  #goTo(page) {
    this.#page = page;
    const address = new URL(location.href);
    address.searchParams.set("search", this.#search.value);
    address.searchParams.set("show", this.#filter);
    address.searchParams.set("page", String(page));
    replaceAddress(address.pathname + address.search);
    this.#draw();
  }

  #draw() {
    const words = this.#search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const isFound = (/** @type {Row} */ row) => words.every((word) => row.task.toLowerCase().includes(word));
    const rows = this.#rows.filter(isFound).filter(FILTERS[this.#filter]);
    const size = Math.min(PAGE_TASKS, Math.ceil(PAGE_RUNS / (this.#arms.length * this.#repeat)));
    const pages = Math.max(1, Math.ceil(rows.length / size));
    this.#page = Math.min(Math.max(this.#page, 1), pages);
    const first = (this.#page - 1) * size;
    const shown = rows.slice(first, first + size);

    const range = { first: number(first + 1), last: number(first + shown.length), all: number(rows.length) };
    const count = rows.length ? t("{first} to {last} of {all}", range) : t("No task matches.");
    if (this.#count.textContent !== count) fill(this.#count, count);
    this.#previous.hidden = this.#next.hidden = pages === 1;
    // A button that is really disabled would lose the focus.
    this.#previous.ariaDisabled = String(this.#page === 1);
    this.#next.ariaDisabled = String(this.#page === pages);

    const stop = this.#table.querySelector("a[tabindex='0']")?.getAttribute("data-key");
    const body = h(
      "tbody",
      {},
      shown.map((row) => this.#row(row)),
    );
    keepingFocus(this.#table, () => fill(this.#table, headings([t("Task"), ...this.#arms]), body));
    setTabStop(this.#table, (stop && withKey(this.#table, stop)) || this.#table.querySelector("a"));
  }

  /** @param {Row} row */
  #row({ task, cells }) {
    const cell = (/** @type {Run[]} */ runs) => {
      const byRepeat = new Map(runs.map((run) => [run.repeat, run]));
      const marks = Array.from({ length: this.#repeat }, (_, index) => this.#mark(byRepeat.get(index + 1)));
      return h("td", {}, h("div", {}, marks));
    };
    return h("tr", {}, h("th", { scope: "row" }, task), cells.map(cell));
  }

  /** @param {Run | undefined} run */
  #mark(run) {
    const { sign, tone, word } = STATES[run?.status ?? "missing"];
    const look = `evals-run badge ${tone}`;
    if (!run) return h("span", { class: look, role: "img", "aria-label": word }, sign);
    const label = t("{task}, {arm}, run {run}: {state}", {
      task: run.task,
      arm: run.arm,
      run: run.repeat,
      state: word,
    });
    const link = { href: addressOf(this.#result, run), "data-key": keyOf(run), tabindex: -1 };
    return h("a", { ...link, class: look, "aria-label": label, title: run.reason }, sign);
  }
}

/** @param {Run[]} runs */
function passRate(runs) {
  const judged = runs.filter((run) => run.status !== "error");
  return judged.length ? judged.filter((run) => run.status === "passed").length / judged.length : null;
}
