// Values of settings: finding, comparing and writing them.

import { isTable } from "./schema.js";

/** What dsh sends in the place of a secret. */
export const MASK = "********";

/**
 * @param {unknown} table
 * @param {string[]} path
 * @returns {any} Undefined if nothing is there.
 */
export function valueAt(table, path) {
  let value = table;
  for (const key of path) value = isTable(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  return value ?? undefined;
}

/** @param {unknown} value */
export function keysOf(value) {
  return isTable(value) ? Object.keys(value) : [];
}

/**
 * @param {unknown} one
 * @param {unknown} other
 */
export function isSame(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
}

/**
 * A value as one line of TOML.
 * @param {unknown} value
 * @returns {string}
 */
export function toToml(value) {
  if (Array.isArray(value)) return `[${value.map(toToml).join(", ")}]`;
  // Unlike JSON, TOML takes no bare U+007F.
  if (!isTable(value)) return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
  const fields = Object.entries(value).filter(([, inner]) => inner !== null);
  const pairs = fields.map(([key, inner]) => `${tomlKey(key)} = ${toToml(inner)}`);
  return pairs.length ? `{ ${pairs.join(", ")} }` : "{}";
}

/** @param {string} key */
export function tomlKey(key) {
  return /^[\w-]+$/.test(key) ? key : toToml(key);
}

/**
 * The lines of a text that are not empty.
 * @param {string} text
 */
export function linesOf(text) {
  return text.split("\n").filter((line) => line.trim());
}
