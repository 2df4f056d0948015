// A tool's own view of its call or its result.

import { h } from "../core/dom.js";
import { diff, diffLines, revealed, source } from "../markdown/code.js";
import { Markdown } from "../markdown/render.js";

/**
 * @typedef {{type: "text", text: string}
 *   | {type: "markdown", text: string}
 *   | {type: "code", text: string, language?: string}
 *   | {type: "diff", text: string, path?: string}
 *   | {type: "fields", fields: {name: string, value: string}[]}
 *   | {type: "table", columns: string[], rows: string[][]}} Part
 *
 * @typedef {{title?: string, parts?: Part[]}} ToolView
 */

/** @type {(columns: string[], rows: string[][]) => HTMLElement} */
function table(columns, rows) {
  /** @type {(tag: "th" | "td", cells: string[]) => HTMLElement} */
  const row = (tag, cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(tag, {}, cell)),
    );
  const body = h(
    "tbody",
    {},
    rows.map((cells) => row("td", cells)),
  );
  const wide = h(
    "div",
    { class: "wide", tabindex: 0 },
    h("table", {}, h("thead", {}, row("th", columns)), body),
  );
  return h("div", { class: "markdown" }, wide);
}

/** @type {(part: Part) => HTMLElement[]} */
function draw(part) {
  switch (part.type) {
    case "text":
      return [h("p", { class: "tool-text", dir: "auto" }, part.text)];
    case "markdown":
      return [new Markdown().show(part.text).element];
    case "code":
      return [h("pre", {}, source(part.text, part.language ?? ""))];
    case "diff": {
      const lines = diff(diffLines(part.text), part.path);
      return part.path ? [h("pre", {}, revealed(part.path)), lines] : [lines];
    }
    case "fields": {
      const pairs = part.fields.flatMap(({ name, value }) => [h("dt", {}, name), h("dd", {}, value)]);
      return [h("dl", { class: "tool-fields" }, pairs)];
    }
    case "table":
      return [table(part.columns, part.rows)];
    default:
      return [];
  }
}

/**
 * A call's title is in its row already.
 * @param {ToolView | undefined} view
 */
export function callView(view) {
  return (view?.parts ?? []).flatMap(draw);
}

/** @param {ToolView | undefined} view */
export function resultView(view) {
  const title = view?.title ? [h("p", { class: "tool-text" }, h("strong", {}, view.title))] : [];
  return [...title, ...callView(view)];
}
