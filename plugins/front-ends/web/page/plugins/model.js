// The host's rows, and what each needs of the others.

import { t } from "../core/language.js";

/**
 * @typedef {object} Manifest
 * @property {string} name Empty if the plugin was not found.
 * @property {string} version
 * @property {string} description
 * @property {Record<string, any>} config Its schema.
 * @property {string[]} [provides]
 * @property {string[]} [injects]
 * @property {string[]} [follows]
 * @property {string[]} [uses]
 * @property {{contacts?: string[], writes?: string[], starts?: string[]}} [discloses]
 *
 * @typedef {object} Row
 * @property {string} id
 * @property {string} state
 * @property {string | null} reason
 * @property {boolean} required
 * @property {boolean} isolated
 * @property {boolean} bundled
 * @property {string | null} command
 * @property {string} origin
 * @property {string} library
 * @property {Manifest} manifest
 *
 * @typedef {{point: string, name: string, row: string, scope: string | null}} Entry
 *
 * @typedef {object} Inspection
 * @property {Row[]} rows
 * @property {Entry[]} entries
 * @property {{callee: string | null}[]} calls
 * @property {string[]} warnings
 * @property {{rejected: string | null, held: string[]}} unapplied
 *
 * @typedef {{from: string, to: string, kind: "injects" | "follows", services: string[]}} Need `to` needs `from`.
 */

/** @type {Record<string, {label: string, glyph: string, tone: string}>} */
export const STATES = {
  active: { label: t("active"), glyph: "●", tone: "good" },
  starting: { label: t("starting"), glyph: "◐", tone: "warn" },
  stopping: { label: t("stopping"), glyph: "◑", tone: "warn" },
  pending: { label: t("pending"), glyph: "▲", tone: "warn" },
  failed: { label: t("failed"), glyph: "✕", tone: "bad" },
  disabled: { label: t("disabled"), glyph: "○", tone: "" },
  idle: { label: t("idle"), glyph: "◌", tone: "good" },
  ready: { label: t("ready"), glyph: "◇", tone: "" },
};

/**
 * The host calls both a disabled row and another command's row stopped.
 * @param {Row} row
 */
export function stateOf({ state, command }) {
  const name = state !== "stopped" ? state : typeof command === "string" ? "ready" : "disabled";
  return { name, ...(STATES[name] ?? { label: name, glyph: "?", tone: "" }) };
}

/**
 * A service that no row provides has no line: the reason of the row that waits for it names it.
 * @param {Row[]} rows
 */
export function needsOf(rows) {
  const runningFirst = rows.toSorted((a, b) => Number(a.state === "stopped") - Number(b.state === "stopped"));
  /** @type {Need[]} */
  const needs = [];
  for (const { id: to, manifest } of rows) {
    for (const kind of /** @type {const} */ (["injects", "follows"])) {
      for (const service of manifest[kind] ?? []) {
        const from = runningFirst.find((row) => row.manifest.provides?.includes(service))?.id;
        const same = needs.find((need) => need.from === from && need.to === to && need.kind === kind);
        if (same) same.services.push(service);
        else if (from && from !== to) needs.push({ from, to, kind, services: [service] });
      }
    }
  }
  return needs;
}

/**
 * The running rows that stop with this one, and those that stay up and lack a service.
 * @param {Row[]} rows
 * @param {string} id
 */
export function affectedBy(rows, id) {
  const isUp = (/** @type {Row} */ row) => row.state === "active" || row.state === "idle";
  const needs = needsOf(rows).filter(({ to }) => rows.some((row) => row.id === to && isUp(row)));
  const stopping = new Set([id]);
  for (const gone of stopping) {
    for (const { from, to, kind } of needs) if (from === gone && kind === "injects") stopping.add(to);
  }
  const lacking = needs.filter(({ from, to }) => stopping.has(from) && !stopping.has(to)).map(({ to }) => to);
  const lost = rows
    .filter((row) => stopping.has(row.id) && isUp(row))
    .flatMap((row) => row.manifest.provides ?? []);
  for (const row of rows.filter((row) => isUp(row) && !stopping.has(row.id))) {
    if (row.manifest.uses?.some((service) => lost.includes(service))) lacking.push(row.id);
  }
  return { stopping: [...stopping].slice(1), lacking: [...new Set(lacking)] };
}
