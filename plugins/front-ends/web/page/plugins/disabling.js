// The question before a row is disabled that something needs.

import { request } from "../core/api.js";
import { h } from "../core/dom.js";
import { language, plural, t } from "../core/language.js";
import { live } from "../core/live.js";
import { dialog } from "../core/overlays.js";
import { affectedBy } from "./model.js";

/** @import { Inspection } from "./model.js" */

/**
 * Says what would stop, and asks. It does not ask if nothing would.
 * @param {string} id
 * @param {string} lasts A sentence on how long the row stays disabled.
 * @returns {Promise<boolean>}
 */
export async function mayDisable(id, lasts) {
  /** @type {Inspection} */
  const { rows, entries, calls } = await request("GET", "plugins");
  const { stopping, lacking } = affectedBy(rows, id);
  const going = [id, ...stopping];
  /** @param {string} point */
  const namesAt = (point) =>
    entries.filter((it) => it.point === point && going.includes(it.row)).map((it) => it.name);
  const isAtWork =
    live.state.running.length > 0 && calls.some(({ callee }) => callee && going.includes(callee));
  const routes = namesAt("http.route");
  const effects = [
    ...(await modelsLost(namesAt("llm.adapter"))),
    isAtWork && t("It is at work for a running turn, which may fail."),
    rows.some((row) => row.id === id && row.required) &&
      t("The profile requires this row. Any policy that it enforces may go with it."),
    stopping.length > 0 && t("These stop with it: {rows}.", { rows: list(stopping) }),
    lacking.length > 0 && t("These stay up, but lack a service: {rows}.", { rows: list(lacking) }),
    routes.includes("settings") && t("This page can then no longer show or edit the settings."),
  ].filter(Boolean);
  if (!effects.length) return true;
  const body = [...effects, lasts].map((effect) => h("p", {}, effect));
  return dialog(t("Disable {id}?", { id }), body, t("Disable"), "danger");
}

/**
 * A sentence for new sessions, and one for the open ones, if they use one of these adapters.
 * @param {string[]} adapters
 */
async function modelsLost(adapters) {
  if (!adapters.length) return [];
  // One that has just been closed has no settings.
  const describe = (/** @type {string} */ id) =>
    request("GET", `sessions/${encodeURIComponent(id)}`).catch(() => ({}));
  const [options, ...sessions] = await Promise.all([
    request("GET", "options"),
    ...Object.keys(live.state.open).map(describe),
  ]);
  /** @type {{route: {name: string, adapter: string}}[]} */
  const models = options.models;
  /** @param {{settings?: {route: string | null}}} owner */
  const isLost = ({ settings }) => {
    const adapter = models.find(({ route }) => route.name === settings?.route)?.route.adapter;
    return adapters.includes(adapter ?? settings?.route ?? "");
  };
  const count = sessions.filter(isLost).length;
  const model = options.settings.model ?? options.settings.route;
  return [
    isLost(options) &&
      t("New sessions reach their model, {model}, through it, and will lose that model.", { model }),
    count > 0 &&
      plural(
        count,
        "{count} open session uses it, and will lose its model.",
        "{count} open sessions use it, and will lose their model.",
      ),
  ];
}

/** @param {string[]} names */
function list(names) {
  return names.join(language === "zh" ? "、" : ", ");
}
