// The results that this user has, the newest first.

import { request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { baseName } from "../core/format.js";
import { language, plural, t } from "../core/language.js";
import { LIST_ROUTE, addressOf } from "./address.js";
import { keepingFocus, problemNotice } from "./parts.js";
import { poll } from "./polling.js";

/** @import { Listed } from "./types.js" */

/**
 * @param {HTMLElement} element
 * @param {AbortSignal} signal
 */
export function showList(element, signal) {
  const problem = problemNotice();
  const body = h("div");
  let drawn = "";
  async function load() {
    /** @type {Listed[]} */
    const results = await request("GET", LIST_ROUTE, undefined, signal);
    if (JSON.stringify(results) === drawn) return;
    drawn = JSON.stringify(results);
    const content = results.length ? h("ul", { class: "evals-list" }, results.map(item)) : advice();
    keepingFocus(body, () => fill(body, content));
  }
  fill(element, h("div", { class: "evals" }, problem, body));
  poll(load, problem, signal);
}

/** @param {Listed} result */
function item(result) {
  const link = h("a", { href: addressOf(result.id), "data-key": result.id }, baseName(result.path));
  if ("problem" in result) return h("li", {}, link, h("p", { class: "evals-problem" }, result.problem));
  const facts = [
    new Date(result.created).toLocaleString(language, { dateStyle: "medium", timeStyle: "short" }),
    plural(result.tasks, "{count} task", "{count} tasks"),
    plural(result.repeat, "{count} run of each", "{count} runs of each"),
  ];
  const arms = result.arms.map((arm) => h("span", { class: "badge" }, arm));
  return h(
    "li",
    {},
    link,
    h("p", { class: "muted" }, facts.join(" · ")),
    h("p", { class: "evals-names" }, arms),
  );
}

function advice() {
  return h(
    "div",
    { class: "blank" },
    h("h2", {}, t("No results yet")),
    h("p", {}, t("Compare two configs on a folder of tasks, and the result appears here.")),
    h("code", {}, "dsh eval TASKS --arm A.toml --arm B.toml"),
  );
}
