// The form for a table of settings, with one for each table within it.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { dialog } from "../core/overlays.js";
import { field } from "./field.js";
import { arrange, form, prose, quietButton, refusal } from "./parts.js";
import { tomlKey } from "./values.js";

/** @import { Shape } from "./schema.js" */
/** @import { Source } from "./store.js" */

/**
 * @typedef {object} Place
 * @property {Source} source
 * @property {string[]} path
 * @property {Shape} shape
 * @property {string} name The key as users write it, such as `loop.max_steps`.
 * @property {string} [title]
 *
 * @typedef {{words: string[], onlyChanged: boolean}} Query
 *
 * @typedef {object} Part
 * @property {HTMLElement} element
 * @property {() => void} update Reads its source again.
 * @property {(query: Query) => boolean} filter Hides what does not match, and tells whether anything does.
 */

/** @param {Query} query */
export function isNarrowed({ words, onlyChanged }) {
  return words.length > 0 || onlyChanged;
}

/**
 * The fields of a table, without a heading.
 * @param {Place} place
 * @param {(name: string) => string | undefined} [titleOf]
 * @returns {Part}
 */
export function fields({ source, path, shape, name }, titleOf) {
  /** @type {Map<string, Part>} */
  const parts = new Map();
  /** @type {Set<string>} The names that the user has added, until something is saved under them. */
  const added = new Set();
  const list = h("div");
  const element = h("div", {}, list, shape.others && adder(name, add));

  /**
   * @param {string} key
   * @param {() => Shape} shapeOfKey
   */
  function newPart(key, shapeOfKey) {
    const inner = `${name}.${tomlKey(key)}`;
    const place = { source, path: [...path, key], shape: shapeOfKey(), name: inner, title: titleOf?.(inner) };
    return place.shape.kind === "table" ? nested(place, !shape.keys.has(key)) : field(place);
  }

  /** @param {string} key */
  function add(key) {
    added.add(key);
    update();
    const part = parts.get(key)?.element;
    if (part instanceof HTMLDetailsElement) part.open = true;
    /** @type {HTMLElement | null | undefined} */ (part?.querySelector("input, textarea, select"))?.focus();
  }

  function update() {
    const present = shape.others ? source.keys(path) : [];
    for (const key of present) added.delete(key);
    const keys = new Set([...shape.keys.keys(), ...present, ...added]);
    for (const [key, part] of parts) {
      if (keys.has(key) || hasDraft(part)) part.update();
      else parts.delete(key);
    }
    for (const key of keys) {
      const shapeOfKey = shape.keys.get(key) ?? shape.others;
      if (shapeOfKey && !parts.has(key)) parts.set(key, newPart(key, shapeOfKey));
    }
    arrange(
      list,
      [...parts.values()].map((part) => part.element),
    );
  }

  update();
  return { element, update, filter: (query) => filterAll([...parts.values()], query) };
}

/**
 * Whether it has text that is not saved.
 * @param {{element: HTMLElement}} part
 */
export function hasDraft({ element }) {
  return element.matches(".settings-dirty, :has(.settings-dirty)");
}

/**
 * @param {Part[]} parts
 * @param {Query} query
 */
export function filterAll(parts, query) {
  return parts.filter((part) => part.filter(query)).length > 0;
}

/**
 * A table that can be folded away.
 * @param {Place} place
 * @param {boolean} isNamedByUser
 * @returns {Part}
 */
function nested(place, isNamedByUser) {
  const { source, path, shape, name } = place;
  const inner = fields(place);
  const error = refusal();
  const remove = quietButton(t("Remove {name}", { name }), async () => {
    const text = h("p", {}, t("All its settings are taken out of the file."));
    if (await dialog(t("Remove {name}?", { name }), [text], t("Remove"), "danger"))
      await error.attempt(() => source.write(path, null));
  });
  const element = h(
    "details",
    { class: "settings-table" },
    h("summary", {}, h("code", {}, name), h("span", { class: "muted" }, prose(shape.description))),
    inner.element,
    remove,
    error.element,
  );
  const drawRemove = () => (remove.hidden = !isNamedByUser || !source.read(path).isOwn);
  drawRemove();
  return {
    element,
    update() {
      inner.update();
      drawRemove();
    },
    filter(query) {
      // A table that is still empty has no field that could match.
      const text = `${name} ${shape.description}`.toLowerCase();
      const matches = !query.onlyChanged && query.words.every((word) => text.includes(word));
      element.hidden = !inner.filter(query) && !matches;
      if (isNarrowed(query)) element.open = true;
      return !element.hidden;
    },
  };
}

/**
 * Asks for the name of a further key.
 * @param {string} name The table's.
 * @param {(key: string) => void} add
 */
function adder(name, add) {
  const label = t("New name in {name}", { name });
  const input = h("input", { class: "field", required: true, placeholder: t("Name"), "aria-label": label });
  const submit = () => {
    const key = input.value.trim();
    input.value = "";
    if (key) add(key);
  };
  return form({ class: "settings-adder" }, submit, input, h("button", { class: "button" }, t("Add")));
}
