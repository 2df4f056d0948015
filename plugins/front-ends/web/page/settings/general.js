// The forms of all rows, under the settings that most users want.

import { fill, focusOnSlash, h } from "../core/dom.js";
import { t } from "../core/language.js";
import { mayDisable } from "../plugins/disabling.js";
import { field } from "./field.js";
import { fields, filterAll, isNarrowed } from "./form.js";
import { arrange, prose } from "./parts.js";
import { shapeOf } from "./schema.js";

/** @import { Row } from "../plugins/model.js" */
/** @import { Part, Query } from "./form.js" */
/** @import { Input, Store } from "./store.js" */

const USUAL = new Map([
  ["sandbox.level", t("What the agent may change")],
  ["approval.policy", t("When you are asked")],
  ["sandbox.network", t("Network for commands")],
  ["sandbox.writable", t("Further folders to write in")],
  ["llm.effort", t("Thinking effort")],
  ["modes.mode", t("Mode of new sessions")],
  ["loop.max_steps", t("Steps in one turn")],
  ["limits.max_cost", t("Spending limit")],
  ["prompt.persona", t("Persona")],
]);

/**
 * @param {Store} store
 * @param {AbortSignal} signal
 */
export function generalSection(store, signal) {
  const source = store.source();
  /** @type {Map<string, Part>} By the row and its schema, so that another plugin gets a new form. */
  let groups = new Map();
  /** @type {Map<string, Part>} */
  let usualFields = new Map();
  let wantedRow = new URLSearchParams(location.search).get("row");

  const search = h("input", {
    class: "field",
    type: "search",
    placeholder: t("Search settings"),
    "aria-label": t("Search settings"),
    oninput: narrow,
  });
  const onlyChanged = h("input", { type: "checkbox", onchange: narrow });
  const usualList = h("div", { class: "settings-card" });
  const usual = h(
    "section",
    { "aria-label": t("Usual settings") },
    h("h2", {}, t("Usual settings")),
    usualList,
  );
  const list = h("div", { class: "settings-card" });
  const none = h("p", { class: "settings-empty", role: "status", hidden: true }, t("No setting matches."));
  const element = h(
    "div",
    {},
    h("div", { class: "settings-search" }, search, h("label", {}, onlyChanged, t("Only changed ones"))),
    usual,
    h("section", { "aria-label": t("All settings") }, h("h2", {}, t("All settings")), list, none),
  );

  function narrow() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const query = { words, onlyChanged: onlyChanged.checked };
    usual.hidden = isNarrowed(query);
    none.hidden = filterAll([...groups.values()], query);
    list.hidden = !none.hidden;
  }

  function update() {
    const rows = store.inspection?.rows ?? [];
    /** @type {Map<string, () => Part>} */
    const wantedGroups = new Map();
    /** @type {Map<string, () => Part>} */
    const wantedUsual = new Map();
    for (const row of rows.toSorted((a, b) => a.id.localeCompare(b.id))) {
      const hasSettings = row.command === null || shapeOf(row.manifest.config).keys.size > 0;
      if (hasSettings) wantedGroups.set(JSON.stringify([row.id, row.manifest]), () => rowGroup(store, row));
    }
    wantedGroups.set("host", () => {
      const inner = fields({ source, path: ["host"], shape: shapeOf(store.hostSchema ?? {}), name: "host" });
      return group("host", t("The limits of dsh itself"), [inner], () => null);
    });
    for (const [name, title] of USUAL) {
      const [id, key] = name.split(".");
      const manifest = rows.find((row) => row.id === id)?.manifest;
      const shape = manifest && shapeOf(manifest.config).keys.get(key)?.();
      const path = ["plugins", id, "config", key];
      if (shape)
        wantedUsual.set(JSON.stringify([name, shape]), () => field({ source, path, shape, name, title }));
    }
    groups = showParts(list, groups, wantedGroups);
    usualFields = showParts(usualList, usualFields, wantedUsual);
    revealWantedRow();
  }

  function revealWantedRow() {
    const details = wantedRow && list.querySelector(`[data-row="${CSS.escape(wantedRow)}"]`);
    wantedRow = null;
    if (!(details instanceof HTMLDetailsElement)) return;
    details.open = true;
    details.querySelector("summary")?.focus();
    details.scrollIntoView();
  }

  focusOnSlash(search, signal);
  return { element, update };
}

/**
 * Keeps the parts that are still wanted, with whatever has been typed in them, and makes the others.
 * @param {Element} parent
 * @param {Map<string, Part>} old
 * @param {Map<string, () => Part>} wanted
 */
function showParts(parent, old, wanted) {
  /** @type {Map<string, Part>} */
  const parts = new Map();
  for (const [key, make] of wanted) {
    old.get(key)?.update();
    parts.set(key, old.get(key) ?? make());
  }
  arrange(
    parent,
    [...parts.values()].map((part) => part.element),
  );
  return parts;
}

/**
 * @param {Store} store
 * @param {Row} row
 */
function rowGroup(store, { id, manifest, command }) {
  const shape = shapeOf(manifest.config);
  const place = { source: store.source(), path: ["plugins", id, "config"], shape, name: id };
  const parts = [fields(place, (name) => USUAL.get(name))];
  if (command === null) parts.unshift(enabledField(store, id));
  function trouble() {
    const { rejected, error } = store.config.plugins[id] ?? {};
    if (rejected) return t("This row goes on with its earlier settings: {reason}", { reason: rejected });
    return error
      ? t("This row does not run, so its settings are not in force: {reason}", { reason: error })
      : null;
  }
  return group(id, manifest.description, parts, trouble);
}

/**
 * It asks first, as the view of the plugins does.
 * @param {Store} store
 * @param {string} id
 */
function enabledField(store, id) {
  const plain = store.source();
  /**
   * @param {string[]} path
   * @param {Input | null} input
   */
  async function write(path, input) {
    const disables = input !== null && "value" in input && input.value === false;
    if (disables && !(await mayDisable(id, t("It stays disabled until you enable it again."))))
      throw new Error(t("Nothing was saved."));
    await plain.write(path, input);
  }
  const shape = shapeOf({ type: "boolean", default: true, description: t("Whether the row runs.") });
  return field({
    source: { ...plain, write },
    path: ["plugins", id, "enabled"],
    shape,
    name: `${id}.enabled`,
  });
}

/**
 * @param {string} id
 * @param {string} description
 * @param {Part[]} parts
 * @param {() => string | null} trouble
 * @returns {Part}
 */
function group(id, description, parts, trouble) {
  const notice = h("p", { class: "settings-caveat" });
  const element = h(
    "details",
    { class: "settings-group", "data-row": id },
    h("summary", {}, h("strong", {}, id), h("span", { class: "muted" }, prose(description))),
    notice,
    parts.map((part) => part.element),
  );
  fill(notice, trouble());
  return {
    element,
    update() {
      fill(notice, trouble());
      for (const part of parts) part.update();
    },
    /** @param {Query} query */
    filter(query) {
      element.hidden = !filterAll(parts, query);
      element.open = isNarrowed(query);
      return !element.hidden;
    },
  };
}
