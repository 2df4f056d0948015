// One setting: its control, where its value comes from, and saving or resetting it.

import { fill, h } from "../core/dom.js";
import { t } from "../core/language.js";
import { control, controlKind } from "./controls.js";
import { form, prose, quietButton, redrawn, refusal } from "./parts.js";
import { MASK, isSame, toToml } from "./values.js";

/** @import { Part, Place } from "./form.js" */
/** @import { Input, Setting } from "./store.js" */

const SHOWN_CHARS = 120;

let lastId = 0;

/**
 * What the user has typed stays until they save or discard it, whatever changes meanwhile.
 * @param {Place} place
 * @returns {Part}
 */
export function field({ source, path, shape, name, title }) {
  const id = `setting-${++lastId}`;
  let setting = source.read(path);
  let kind = controlKind(shape, setting.value);
  let editor = newEditor();
  /** The control's text for the saved value. */
  let saved = editor.get();
  const isDirty = () => editor.get() !== saved;

  const error = refusal();
  const news = h("p", { class: "settings-news", role: "status" });
  const facts = h("div", { class: "settings-facts", id: `${id}-facts` });
  const drawFacts = redrawn(facts, factsOf);
  const save = h("button", { class: "button primary" }, t("Save"));
  const discard = quietButton(t("Discard"), () => {
    editor.set(saved);
    onInput();
    editor.element.focus();
  });
  const reset = quietButton(t("Reset"), () => write(null));
  reset.title = t("Take it out of the file");
  const element = form(
    { class: "settings-field", "aria-label": name, oninput: onInput },
    () => isDirty() && write(editor.parse(editor.get())),
    h(
      "div",
      { class: "settings-about" },
      h("label", { for: id }, title && h("strong", {}, `${title} `), h("code", {}, name)),
      h("p", { id: `${id}-about` }, prose(shape.description)),
    ),
    h(
      "div",
      { class: "settings-value" },
      editor.element,
      error.element,
      facts,
      h("div", { class: "settings-actions" }, save, discard, reset),
      news,
    ),
  );
  error.element.id = `${id}-error`;

  function newEditor() {
    const made = control(kind, shape);
    made.element.id = id;
    made.element.setAttribute("aria-describedby", `${id}-error ${id}-about ${id}-facts`);
    return made;
  }

  function onInput() {
    error.clear();
    fill(news);
    update();
  }

  /** @param {Input | null} input */
  async function write(input) {
    const sent = editor.get();
    // The button that has the focus may go.
    editor.element.focus();
    if (await error.attempt(() => source.write(path, input))) {
      // More may have been typed meanwhile.
      if (editor.get() === sent) editor.set(saved);
      update();
      fill(news, input ? t("Saved.") : t("Taken out of the file."));
    }
    drawState();
  }

  function update() {
    const wasDirty = isDirty();
    setting = source.read(path);
    const isInvalid = setting.value === MASK && !["secret", "text", "toml"].includes(shape.kind);
    const value = (isInvalid ? setting.inForce : setting.value) ?? shape.fallback;
    if (!wasDirty && controlKind(shape, value) !== kind) {
      const old = editor.element;
      kind = controlKind(shape, value);
      editor = newEditor();
      old.replaceWith(editor.element);
    }
    const text = editor.textOf(value);
    if (text !== saved) fill(news, wasDirty && t("The saved value has changed while you were typing."));
    saved = text;
    if (!wasDirty && isDirty()) editor.set(saved);
    if (kind === "secret")
      editor.element.setAttribute("placeholder", value === undefined ? t("Not set") : t("Set, and hidden"));
    drawState();
  }

  function drawState() {
    const dirty = isDirty();
    element.classList.toggle("settings-dirty", dirty);
    element.classList.toggle("settings-own", setting.isOwn);
    save.hidden = !dirty;
    discard.hidden = !dirty;
    reset.hidden = dirty || !setting.isOwn;
    editor.element.ariaInvalid = String(!error.element.hidden);
    const showsValue = dirty || setting.caveat !== null || !isSame(setting.value, setting.inForce);
    drawFacts({ ...setting, fallback: shape.fallback, showsValue });
  }

  /** @type {Part["filter"]} */
  function filter({ words, onlyChanged }) {
    const text = `${name} ${title ?? ""} ${shape.description}`.toLowerCase();
    const isDefault =
      !setting.origin || setting.origin === "default" || setting.origin.startsWith("<bundled>");
    const isChanged = setting.isOwn || !isDefault;
    element.hidden = !words.every((word) => text.includes(word)) || (onlyChanged && !isChanged && !isDirty());
    return !element.hidden;
  }

  update();
  fill(news);
  return { element, update, filter };
}

/** @param {Setting & {fallback: unknown, showsValue: boolean}} setting */
function factsOf({ inForce, origin, caveat, fallback, showsValue }) {
  const isDefault = !origin || origin === "default";
  const lines = [];
  if (!isDefault && showsValue)
    lines.push(t("In force: {value}, from {origin}", { value: brief(inForce), origin }));
  else if (!isDefault) lines.push(t("From {origin}", { origin }));
  else if (caveat) lines.push(t("The default is in force."));
  if (fallback !== undefined) lines.push(t("Default: {value}", { value: brief(fallback) }));
  return [caveat && h("p", { class: "settings-caveat" }, caveat), lines.map((line) => h("p", {}, line))];
}

/** @param {unknown} value */
function brief(value) {
  const text = value === MASK ? MASK : toToml(value);
  return text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS)}…` : text;
}
