// The form that adds an MCP server.

import { request } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { form, refusal } from "./parts.js";
import { editing } from "./store.js";
import { linesOf } from "./values.js";

/** @import { Store } from "./store.js" */

/**
 * @param {Store} store
 * @param {() => Promise<unknown>} refresh
 */
export function newServerForm(store, refresh) {
  const plain = { class: "field", spellcheck: "false", autocapitalize: "off", autocomplete: "off" };
  const name = h("input", { ...plain, required: true });
  const target = h("input", { ...plain, required: true, placeholder: "npx", oninput: drawKind });
  const args = h("textarea", { ...plain, rows: 1, placeholder: t("One on each line") });
  const env = h("textarea", { ...plain, rows: 1, placeholder: t("NAME=value, one on each line") });
  const headers = h("textarea", { ...plain, rows: 1, placeholder: t("Name: value, one on each line") });
  const ofCommand = [h("label", {}, t("Arguments"), args), h("label", {}, t("Variables"), env)];
  const ofAddress = h("label", {}, t("Headers"), headers);
  const error = refusal();
  const isAddress = () => target.value.includes("://");

  function drawKind() {
    for (const label of ofCommand) label.hidden = isAddress();
    ofAddress.hidden = !isAddress();
  }

  async function add() {
    const given = target.value.trim();
    const server = isAddress()
      ? { url: given, headers: pairs(headers.value, ":") }
      : { command: given, args: linesOf(args.value), env: pairs(env.value, "=") };
    const wanted = { scope: store.scope, name: name.value.trim(), ...server };
    await editing(wanted.scope, () => request("POST", "x/settings/mcp/add", wanted));
    element.reset();
    drawKind();
    await refresh();
  }

  const element = form(
    { class: "settings-card settings-new", "aria-label": t("Add a server") },
    () => error.attempt(add),
    h("label", {}, t("Name"), name),
    h("label", {}, t("Program or address"), target),
    ofCommand,
    ofAddress,
    error.element,
    h("button", { class: "button primary" }, t("Add server")),
  );
  drawKind();
  return element;
}

/**
 * @param {string} text
 * @param {string} separator
 */
function pairs(text, separator) {
  const pair = (/** @type {string} */ line) => {
    const at = line.indexOf(separator);
    if (at < 1)
      throw new Error(t("Each line needs a name, then “{separator}”, then a value.", { separator }));
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  };
  return Object.fromEntries(linesOf(text).map(pair));
}
