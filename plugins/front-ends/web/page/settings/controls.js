// The control for each kind of value. Each keeps its state as text, which tells whether the user has changed it.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { isComposing } from "../core/overlays.js";
import { MASK, linesOf, toToml } from "./values.js";

/** @import { Shape } from "./schema.js" */
/** @import { Input } from "./store.js" */

/**
 * @typedef {object} Control
 * @property {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} element
 * @property {(value: unknown) => string} textOf
 * @property {() => string} get
 * @property {(text: string) => void} set
 * @property {(text: string) => Input | null} parse Null if the text asks to unset the key.
 */

/**
 * The kind of control that can show this value without loss.
 * @param {Shape} shape
 * @param {unknown} value
 */
export function controlKind({ kind, fallback }, value) {
  if (kind === "boolean" && fallback === undefined) return "choice";
  const fitsLine = (/** @type {string} */ item) => item.trim() && !/[\r\n]/.test(item);
  if (kind === "list" && Array.isArray(value) && !value.every(fitsLine)) return "toml";
  return kind;
}

/**
 * @param {Shape["kind"]} kind
 * @param {Shape} shape
 * @returns {Control}
 */
export function control(kind, shape) {
  switch (kind) {
    case "boolean":
      return checkbox();
    case "choice":
      return select(shape.kind === "boolean" ? [{ value: true }, { value: false }] : shape.choices);
    case "number":
      return typed(h("input", { class: "field", inputmode: "decimal" }), String, asToml);
    case "secret":
      return typed(
        h("input", { class: "field", type: "password", autocomplete: "new-password" }),
        () => "",
        asText,
      );
    case "text":
      return typed(textarea({ onkeydown: submitOnEnter }), String, asText);
    case "list": {
      const textOf = (/** @type {unknown} */ items) => [items].flat().join("\n");
      return typed(textarea({ placeholder: t("One on each line") }), textOf, (text) => ({
        value: linesOf(text),
      }));
    }
    default: {
      const element = textarea({ placeholder: t("A TOML value"), onkeydown: submitOnEnter });
      return typed(element, (value) => (value === MASK ? MASK : toToml(value)), asToml);
    }
  }
}

/** @param {string} text */
function asToml(text) {
  return text.trim() ? { toml: text.trim() } : null;
}

/** @param {string} text */
function asText(text) {
  return text ? { value: text } : null;
}

/** @param {Parameters<typeof h>[1]} attributes */
function textarea(attributes) {
  return h("textarea", {
    class: "field",
    rows: 1,
    spellcheck: "false",
    autocapitalize: "off",
    ...attributes,
  });
}

/** @param {KeyboardEvent & {target: HTMLTextAreaElement}} event */
function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
  event.preventDefault();
  event.target.form?.requestSubmit();
}

/**
 * @param {Control["element"]} element
 * @param {Control["textOf"]} textOf
 * @param {Control["parse"]} parse
 * @returns {Control}
 */
function typed(element, textOf, parse) {
  return {
    element,
    // A text area turns each line end into a line feed.
    textOf: (value) => (value === undefined ? "" : textOf(value).replace(/\r\n?/g, "\n")),
    get: () => element.value,
    set: (text) => (element.value = text),
    parse,
  };
}

/** @returns {Control} */
function checkbox() {
  const element = h("input", { type: "checkbox" });
  return {
    element,
    textOf: (value) => String(value === true),
    get: () => String(element.checked),
    set: (text) => (element.checked = text === "true"),
    parse: (text) => ({ value: text === "true" }),
  };
}

/** @param {Shape["choices"]} choices */
function select(choices) {
  const options = choices.map(({ value, description }) => h("option", { title: description }, String(value)));
  const element = h("select", { class: "field" }, h("option", { value: "" }, t("Not set")), options);
  /** @param {string} text */
  const find = (text) => choices.find(({ value }) => String(value) === text);
  return typed(
    element,
    (value) => (find(String(value)) ? String(value) : ""),
    (text) => find(text) ?? null,
  );
}
