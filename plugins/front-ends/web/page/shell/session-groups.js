// Arranges the sessions for the sidebar: by folder, and each subagent under the session that it works for.

import { shortNames, tidy } from "../projects/folders.js";

/** @import { Hit, Summary } from "../core/types.js" */

/**
 * @typedef {object} Entry
 * @property {Summary} summary
 * @property {Summary[]} subagents Of any depth.
 *
 * @typedef {object} Group
 * @property {string} folder
 * @property {string} name
 * @property {Entry[]} entries
 */

/**
 * The groups and their entries keep the order of `all`, the last written first.
 * @param {Summary[]} all
 * @returns {Group[]}
 */
export function groupByFolder(all) {
  const byId = new Map(all.map((summary) => [summary.id, summary]));
  /** @type {Map<Summary, Entry>} */
  const entries = new Map();
  for (const summary of all) {
    // A subagent whose parent has been deleted is listed on its own.
    if (!byId.has(summary.parent ?? "")) entries.set(summary, { summary, subagents: [] });
  }
  for (const summary of all.filter((summary) => !entries.has(summary))) {
    // A set, since the parents in imported logs may form a circle.
    const line = new Set([summary]);
    for (const { parent } of line) line.add(byId.get(parent ?? "") ?? summary);
    entries.get([...line].at(-1) ?? summary)?.subagents.push(summary);
  }
  /** @type {Map<string, Entry[]>} */
  const folders = new Map();
  for (const entry of entries.values()) {
    const folder = tidy(entry.summary.cwd);
    if (!folders.has(folder)) folders.set(folder, []);
    folders.get(folder)?.push(entry);
  }
  const names = shortNames([...folders.keys()]);
  return [...folders].map(([folder, entries]) => ({ folder, name: names.get(folder) ?? folder, entries }));
}

/**
 * What of the groups has all the words in its title, or has a hit.
 * @param {Group[]} groups
 * @param {string} text
 * @param {Map<string, Hit[]>} hits By session.
 * @returns {Group[]}
 */
export function matching(groups, text, hits) {
  const words = text.toLowerCase().split(/\s+/);
  const matches = (/** @type {Summary} */ { id, title }) =>
    hits.has(id) || words.every((word) => (title ?? "").toLowerCase().includes(word));
  const narrow = (/** @type {Entry[]} */ entries) =>
    entries
      .map(({ summary, subagents }) => ({ summary, subagents: subagents.filter(matches) }))
      .filter(({ summary, subagents }) => subagents.length || matches(summary));
  return groups
    .map((group) => ({ ...group, entries: narrow(group.entries) }))
    .filter(({ entries }) => entries.length);
}
