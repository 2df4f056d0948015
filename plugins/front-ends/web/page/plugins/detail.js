// One row in full.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { needsOf, stateOf } from "./model.js";
import { configOf, originOf } from "./settings.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Inspection, Row } from "./model.js" */
/** @import { Table } from "./settings.js" */
/** @typedef {"enable" | "disable" | "restart"} Action */

/**
 * @param {Row} row
 * @param {Inspection} inspection
 * @param {Table | undefined} table
 * @param {{select: (id: string | null) => void, act: (row: Row, action: Action) => void, busy: boolean}} view
 */
export function detail(row, { rows, entries }, table, { select, act, busy }) {
  const { manifest, id } = row;
  const state = stateOf(row);
  const needs = needsOf(rows);
  /** @param {string} other */
  const link = (other) =>
    h("button", { class: "plugins-link", "data-key": `link ${other}`, onclick: () => select(other) }, other);
  /** @param {"injects" | "follows"} kind */
  const needed = (kind) =>
    (manifest[kind] ?? []).map((service) => {
      const from = needs.find((need) => need.to === id && need.services.includes(service))?.from;
      return h("div", {}, h("code", {}, service), " ← ", from ? link(from) : t("nobody provides it"));
    });
  // A disabled button would lose the focus.
  /** @type {(label: string, action: Action, key: string, look: string) => HTMLElement} */
  const button = (label, action, key, look) =>
    h(
      "button",
      {
        class: `button ${look}`,
        "data-key": key,
        "aria-disabled": String(busy),
        onclick: () => act(row, action),
      },
      label,
    );
  const actions =
    state.name === "disabled"
      ? [button(t("Enable"), "enable", "switch", "primary")]
      : [button(t("Disable"), "disable", "switch", "danger"), button(t("Restart"), "restart", "restart", "")];
  const isCommand = typeof row.command === "string";
  const own = entries.filter((entry) => entry.row === id);
  const points = [...new Set(own.map((entry) => entry.point))].map((point) => {
    const names = own
      .filter((it) => it.point === point)
      .map((it) => (it.scope ? t("{name} (one session)", { name: it.name }) : it.name));
    return [point, codes([...new Set(names)])];
  });
  const { contacts, writes, starts } = manifest.discloses ?? {};
  const settings = (table ? configOf(table) : []).map((setting) =>
    h("li", {}, h("code", {}, setting.key, setting.value && ` = ${setting.value}`), originOf(setting)),
  );
  const href = `/settings?row=${encodeURIComponent(id)}`;
  const editLink = h("a", { href, "data-key": "settings" }, t("Edit its settings"));
  const plugin = `${manifest.name} ${manifest.version}`;
  const reason = row.reason ?? (state.name === "disabled" ? null : table?.error);
  return [
    h(
      "header",
      {},
      h("h2", {}, id),
      h("span", { class: `badge ${state.tone}` }, state.label),
      row.required && h("span", { class: "badge" }, t("required")),
      h(
        "button",
        {
          class: "button quiet",
          "data-key": "close",
          "aria-label": t("Close the details"),
          onclick: () => select(null),
        },
        "✕",
      ),
    ),
    manifest.description && h("p", {}, manifest.description),
    reason && h("p", { class: `plugins-notice ${state.tone === "good" ? "warn" : state.tone}` }, reason),
    !isCommand && h("div", { class: "plugins-actions" }, actions),
    h(
      "p",
      { class: "plugins-small muted" },
      isCommand
        ? t("A command runs only when dsh is started with it.")
        : t("A change here lasts until dsh ends."),
    ),
    facts(t("Services"), [
      [t("Provides"), codes(manifest.provides)],
      [t("Injects"), needed("injects")],
      [t("Follows"), needed("follows")],
      [t("Uses"), codes(manifest.uses)],
      [t("Needed by"), [...new Set(needs.filter(({ from }) => from === id).map(({ to }) => to))].map(link)],
    ]),
    facts(t("Entries"), /** @type {[string, Child[]][]} */ (points)),
    manifest.name &&
      (facts(t("Disclosures"), [
        [t("Contacts"), sentences(contacts)],
        [t("Writes"), sentences(writes)],
        [t("Starts"), sentences(starts)],
      ]) ??
        section(
          t("Disclosures"),
          h("p", { class: "muted" }, t("It declares no hosts, writes or programs.")),
        )),
    (!isCommand || settings.length > 0) &&
      section(t("Settings"), h("div", {}, h("p", {}, editLink), h("ul", {}, settings))),
    facts(t("Source"), [
      [
        t("Plugin"),
        sentences([manifest.name && (row.bundled ? t("{plugin}, bundled", { plugin }) : plugin)]),
      ],
      [
        t("Runs in"),
        sentences([row.state === "active" ? (row.isolated ? t("A child process") : t("dsh's process")) : ""]),
      ],
      [t("Chosen at"), sentences([row.origin])],
      [t("Library"), sentences([row.library])],
    ]),
  ];
}

/** @param {string[]} [names] */
function codes(names = []) {
  return names.map((name) => h("code", {}, name));
}

/** @param {string[]} [texts] */
function sentences(texts = []) {
  return texts.filter(Boolean).map((text) => h("div", {}, text));
}

/**
 * @param {string} title
 * @param {Child} body
 */
function section(title, body) {
  return h("section", { "aria-label": title }, h("h3", {}, title), body);
}

/**
 * Leaves out the names that have no values, and itself if none has.
 * @param {string} title
 * @param {[string, Child[]][]} pairs
 */
function facts(title, pairs) {
  const items = pairs.flatMap(([name, values]) =>
    values.length ? [h("dt", {}, name), h("dd", {}, values)] : [],
  );
  return items.length ? section(title, h("dl", {}, items)) : null;
}
