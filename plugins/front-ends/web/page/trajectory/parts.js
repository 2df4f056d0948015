// The pieces that the inspector and the totals are made of.

import { fill, h } from "../core/dom.js";
import { language, t } from "../core/language.js";
import { parsed } from "./step.js";

/** @import { Child } from "../core/dom.js" */

/** A browser takes seconds to lay out megabytes of wrapped text. */
const FIRST_CHARACTERS = 30_000;

/** @param {number} count */
export function number(count) {
  return count.toLocaleString(language);
}

/** @param {number} share */
export function percent(share) {
  return share.toLocaleString(language, { style: "percent" });
}

/**
 * The items of a description list. Those without a value are left out.
 * @param {[string, Child][]} named
 */
export function facts(named) {
  const known = named.filter(([, value]) => value);
  return known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
}

/**
 * A text as it is, or any other value as JSON.
 * @param {unknown} value
 */
export function verbatim(value) {
  const text = typeof value === "string" ? value : (JSON.stringify(value, null, 2) ?? "");
  const element = h("pre", { class: "trajectory-text" }, text.slice(0, FIRST_CHARACTERS));
  if (text.length > FIRST_CHARACTERS) {
    const label = t("Show all {count} characters", { count: number(text.length) });
    element.append("…\n", h("button", { class: "button", onclick: () => fill(element, text) }, label));
  }
  return element;
}

/**
 * Arguments by name, so that a command or a file's content is read without JSON's escapes.
 * @param {unknown} value
 */
export function fields(value) {
  if (typeof value !== "object" || !value || !Object.keys(value).length) return [verbatim(value)];
  return Object.entries(value).flatMap(([name, inner]) => [caption(name), verbatim(inner)]);
}

/** @param {string} text */
export function caption(text) {
  return h("div", { class: "trajectory-caption" }, text);
}

/**
 * @param {string} title
 * @param {...(Child | Child[])} children
 */
export function section(title, ...children) {
  return h("section", { "aria-label": title }, h("h3", {}, title), ...children);
}

/**
 * A part that is only built when it is opened.
 * @param {string} title
 * @param {string} preview
 * @param {() => Child | Child[]} build
 */
export function disclosure(title, preview, build, open = false) {
  const body = h("div", {}, open && build());
  const summary = h("summary", {}, h("b", {}, title), h("span", { class: "muted" }, preview));
  const ontoggle = () => body.firstChild ?? fill(body, build());
  return h("details", { class: "trajectory-details", open, ontoggle }, summary, body);
}

/**
 * Content, as the log or any provider's dialect has it.
 * @param {any} content
 * @returns {HTMLElement[]}
 */
export function blocks(content) {
  return [content ?? []].flat().flatMap((block) => {
    if (typeof block !== "object" || !block) return block ? [verbatim(block)] : [];
    const type = String(block.type);
    if (/reasoning|thinking/.test(type)) {
      return [caption(t("Reasoning")), ...blocks(block.text ?? block.thinking ?? block.summary)];
    }
    if (type.includes("image")) return [image(block)];
    const call = block.function ?? block;
    if (call.name)
      return [
        caption(t("Calls {tool}", { tool: call.name })),
        verbatim(call.input ?? parsed(call.arguments)),
      ];
    if (type === "tool_result")
      return [caption(t("Result of {call}", { call: block.tool_use_id })), ...blocks(block.content)];
    return [verbatim(block.text ?? block)];
  });
}

/**
 * Only an image whose bytes are in the block is shown, so nothing is ever fetched.
 * @param {any} block
 */
function image(block) {
  const { media_type, data } = block.source ?? block;
  const src = String(block.image_url?.url ?? block.image_url ?? `data:${media_type};base64,${data}`);
  const isInline = /^data:image\/(png|jpeg|gif|webp);base64,/.test(src);
  return isInline ? h("img", { src, alt: t("An image in the message") }) : caption(t("An image"));
}

/**
 * Buttons of which one is pressed.
 * @param {string} label
 * @param {Record<string, string>} texts By the name of each choice.
 * @param {string} first
 * @param {(name: string) => void} choose
 */
export function switcher(label, texts, first, choose) {
  const names = Object.keys(texts);
  const buttons = names.map((name) => {
    const onclick = () => {
      buttons.forEach((button, at) => (button.ariaPressed = String(names[at] === name)));
      choose(name);
    };
    return h("button", { "aria-pressed": String(name === first), onclick }, texts[name]);
  });
  return h("div", { class: "trajectory-switch", role: "group", "aria-label": label }, buttons);
}
