// What runs a session, and how that has changed.

import { h } from "../core/dom.js";
import { plural, t } from "../core/language.js";
import { caption, section, verbatim } from "./parts.js";

/** @typedef {{id: string, plugin: string, version?: string, digest?: string, config?: Record<string, unknown>}} Row */
/** @typedef {{version?: string, rows?: Row[]}} Provenance */

/** How much of a digest is enough to tell it from another. */
const DIGEST_LENGTH = 8;

/**
 * A line for each difference.
 * @param {Provenance} before
 * @param {Provenance} after
 */
export function changesOf(before, after) {
  const lines = before.version === after.version ? [] : [`dsh ${before.version} → ${after.version}`];
  const earlier = new Map(before.rows?.map((row) => [row.id, row]));
  for (const row of after.rows ?? []) {
    const old = earlier.get(row.id);
    earlier.delete(row.id);
    if (old) lines.push(...rowChanges(old, row));
    else lines.push(t("{row} added: {plugin}", { row: row.id, plugin: codeOf(row) }));
  }
  return [...lines, ...[...earlier.keys()].map((row) => t("{row} removed", { row }))];
}

/**
 * What has changed, or else how much there is.
 * @param {Provenance | null} before
 * @param {Provenance} after
 */
export function provenanceSummary(before, after) {
  const changes = before ? changesOf(before, after) : [];
  const count = plural(after.rows?.length ?? 0, "{count} plugin", "{count} plugins");
  return changes.join("; ") || `dsh ${after.version ?? ""} · ${count}`;
}

/**
 * @param {Provenance | null} before
 * @param {Provenance} after
 */
export function provenanceSections(before, after) {
  const changes = before ? changesOf(before, after) : [];
  const rows = after.rows ?? [];
  const own = rows.filter((row) => row.digest || row.config);
  const plain = rows.filter((row) => !own.includes(row)).map((row) => row.plugin);
  /** @param {Row} row */
  const described = (row) => {
    const settings = Object.entries(row.config ?? {}).map(([key, value]) => `${key} = ${shown(value)}`);
    return [caption(row.id), verbatim([codeOf(row), ...settings].join("\n"))];
  };
  return [
    changes.length > 0 && section(t("What has changed"), verbatim(changes.join("\n"))),
    section(t("Version"), h("p", {}, `dsh ${after.version ?? ""}`)),
    own.length > 0 && section(t("With their own settings or code"), own.flatMap(described)),
    plain.length > 0 && section(t("With their defaults"), h("p", {}, plain.join(", "))),
  ];
}

/**
 * @param {Row} old
 * @param {Row} row
 */
function rowChanges(old, row) {
  const lines = codeOf(old) === codeOf(row) ? [] : [`${row.id}: ${codeOf(old)} → ${codeOf(row)}`];
  for (const key of Object.keys({ ...old.config, ...row.config })) {
    const [before, after] = [shown(old.config?.[key]), shown(row.config?.[key])];
    if (before !== after) lines.push(`${row.id}.${key}: ${before} → ${after}`);
  }
  return lines;
}

/**
 * A row without a digest comes with dsh, and has its version.
 * @param {Row} row
 */
function codeOf({ plugin, version, digest }) {
  return digest ? [plugin, version, `#${digest.slice(0, DIGEST_LENGTH)}`].filter(Boolean).join(" ") : plugin;
}

/** @param {unknown} value */
function shown(value) {
  return JSON.stringify(value) ?? t("its default");
}
