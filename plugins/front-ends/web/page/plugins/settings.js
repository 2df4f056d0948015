// A row's settings in force, with where it came from and what it overrode.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";

/**
 * @typedef {{value: unknown, origin: string}} Given
 * @typedef {Given & {overrode?: Given[], fields?: Record<string, Traced>}} Traced
 * @typedef {{config: Record<string, Traced>, dropped: {key: string, origin: string, by: string}[], error?: string, rejected?: string}} Table
 * @typedef {{host: Record<string, Traced>, plugins: Record<string, Table>}} Config
 * @typedef {{key: string, value: string, origin: string, notes: string[]}} Setting
 */

/**
 * A table's fields get dotted keys, so that each value has an origin of its own.
 * @param {Record<string, Traced>} fields
 * @returns {Setting[]}
 */
function flatten(fields, prefix = "") {
  return Object.entries(fields).flatMap(([name, { value, origin, overrode = [], fields = {} }]) => {
    const key = prefix + name;
    const inner = flatten(fields, `${prefix}${name}.`);
    const notes = overrode.map(({ value, origin }) =>
      value === null
        ? t("overrides the value from {origin}", { origin })
        : t("overrides {value} from {origin}", { value: JSON.stringify(value), origin }),
    );
    if (!inner.length) return [{ key, value: JSON.stringify(value), origin, notes }];
    return notes.length ? [{ key, value: "{…}", origin, notes }, ...inner] : inner;
  });
}

/**
 * What a row's plugin is given, and the keys that were lost when a later layer replaced the table.
 * @param {Table} table
 */
export function configOf({ config, dropped }) {
  const lost = dropped.map(({ key, origin, by }) => {
    return { key, value: "", origin, notes: [t("dropped: {origin} replaced the table", { origin: by })] };
  });
  return [...flatten(config), ...lost];
}

/** @param {Setting} setting */
export function originOf({ origin, notes }) {
  return [
    h(
      "div",
      { class: origin === "default" ? "muted" : "plugins-origin" },
      origin === "default" ? t("default") : origin,
    ),
    ...notes.map((note) => h("div", { class: "muted" }, note)),
  ];
}
