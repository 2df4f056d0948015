// What the sections of the settings share.

import { ApiError } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";
import { toast } from "../core/overlays.js";

/** @import { Child } from "../core/dom.js" */

/**
 * Gives an element these children. Unlike `fill`, it leaves those in place that stay, so they keep the focus.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  for (const old of [...parent.children]) if (!children.includes(old)) old.remove();
  children.forEach((child, at) => {
    if (parent.children[at] !== child) parent.insertBefore(child, parent.children[at] ?? null);
  });
}

/**
 * Gives a function that fills an element, unless it shows the same data already.
 * @template Data
 * @param {Element} element
 * @param {(data: Data) => (Child | Child[])[]} draw
 * @returns {(data: Data) => void}
 */
export function redrawn(element, draw) {
  /** @type {string | null} */
  let shown = null;
  return (data) => {
    const wanted = JSON.stringify(data);
    if (wanted !== shown) fill(element, ...draw(data));
    shown = wanted;
  };
}

/**
 * A description, with what it has in backticks as code.
 * @param {string} text
 */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? h("code", {}, piece) : piece));
}

/** A place for the reason why an edit was refused. `attempt` runs one edit at a time, and tells if it was made. */
export function refusal() {
  const element = h("p", { class: "settings-error", role: "alert", hidden: true });
  let isBusy = false;
  /** @param {string | null} reason */
  const show = (reason) => {
    element.hidden = !reason;
    fill(element, reason);
  };
  /** @param {() => Promise<unknown>} edit */
  async function attempt(edit) {
    if (isBusy) return false;
    isBusy = true;
    const form = element.closest("form") ?? element.parentElement?.querySelector(":scope > form");
    form?.setAttribute("data-sending", "");
    show(null);
    try {
      await edit();
      return true;
    } catch (error) {
      show(reasonOf(error));
      // The user may have left the view while the edit waited.
      if (!element.isConnected) toast(reasonOf(error));
      return false;
    } finally {
      isBusy = false;
      form?.removeAttribute("data-sending");
    }
  }
  return { element, attempt, clear: () => show(null) };
}

/** @param {unknown} error */
function reasonOf(error) {
  if (error instanceof ApiError && error.code === "masked")
    return t("The stars only stand for a hidden value. Type the real one in their place.");
  return messageOf(error).replace(/^the new value: /, "");
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {string} [name] For screen readers, where several buttons have one label.
 */
export function quietButton(label, onclick, name) {
  return h("button", { type: "button", class: "button quiet", "aria-label": name, onclick }, label);
}

/**
 * A form that is not sent anywhere by the browser.
 * @param {Parameters<typeof h>[1]} attributes
 * @param {() => unknown} submit
 * @param {...(Child | Child[])} children
 */
export function form(attributes, submit, ...children) {
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { ...attributes, onsubmit }, ...children);
}
