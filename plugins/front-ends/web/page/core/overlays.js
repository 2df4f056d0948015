// Menus, dialogs and toasts.

import { fill, h } from "./dom.js";
import { messageOf } from "./format.js";
import { icon, iconButton } from "./icons.js";
import { t } from "./language.js";

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

/**
 * @typedef {object} MenuItem
 * @property {string} label
 * @property {() => unknown} act
 * @property {string | null} [hint]
 * @property {IconName} [icon]
 * @property {boolean} [checked]
 * @property {boolean} [disabled]
 * @property {boolean} [danger]
 */

const TOAST_MS = 8000;
const MARGIN = 8;

/** @param {string} text */
export function toast(text) {
  document.querySelector(".toast")?.remove();
  /** @type {HTMLElement} */
  const element = h(
    "div",
    { class: "toast", role: "alert" },
    h("span", {}, text),
    iconButton("close", t("Dismiss"), () => element.remove()),
  );
  document.body.append(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/**
 * Runs `act`, and tells the user if it fails.
 * @param {() => unknown} act
 */
export async function attempt(act) {
  try {
    await act();
  } catch (error) {
    toast(messageOf(error));
  }
}

/**
 * Whether a key belongs to an input method. Safari ends the composition first, and only its code tells.
 * @param {KeyboardEvent} event
 */
export function isComposing(event) {
  return event.isComposing || event.keyCode === 229;
}

/**
 * Has the arrow keys move the focus among `elements`.
 * @param {KeyboardEvent} event
 * @param {HTMLElement[]} elements
 */
export function moveFocus(event, elements) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || isComposing(event)) return;
  event.preventDefault();
  const at = elements.findIndex((element) => element === document.activeElement);
  elements.at((at + step) % elements.length)?.focus();
}

/**
 * Opens a menu at a button, or closes the one that is open there.
 * @param {HTMLElement} anchor
 * @param {MenuItem[]} items
 */
export function menu(anchor, items) {
  if (anchor.ariaExpanded === "true") return;
  const leaving = new AbortController();
  const close = () => {
    leaving.abort();
    if (element.contains(document.activeElement)) anchor.focus();
    element.remove();
    // After the click that has closed it, which would open it again.
    setTimeout(() => (anchor.ariaExpanded = "false"));
  };
  const buttons = items.map(({ label, act, hint, icon: name, checked, disabled, danger }) => {
    const role = checked === undefined ? "menuitem" : "menuitemradio";
    const onclick = () => {
      close();
      attempt(act);
    };
    return h(
      "button",
      { role, "aria-checked": checked?.toString(), class: danger && "danger", disabled, onclick },
      name && icon(name),
      h("div", {}, h("span", {}, label), hint && h("small", {}, hint)),
      checked && icon("check"),
    );
  });
  const enabled = buttons.filter((button) => !button.disabled);
  const element = h("div", { class: "popup", role: "menu" }, buttons);
  element.addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (event.key === "Escape" || event.key === "Tab") close();
    moveFocus(event, enabled);
  });
  addEventListener("click", close, { capture: true, signal: leaving.signal });
  addEventListener("popstate", close, { signal: leaving.signal });
  document.body.append(element);
  anchor.ariaExpanded = "true";

  const { left, top, bottom } = anchor.getBoundingClientRect();
  const below = bottom + element.offsetHeight + MARGIN < innerHeight;
  element.style.left = `${Math.max(MARGIN, Math.min(left, innerWidth - element.offsetWidth - MARGIN))}px`;
  element.style.top = `${below ? bottom + 4 : Math.max(MARGIN, top - element.offsetHeight - 4)}px`;
  (enabled.find((button) => button.ariaChecked === "true") ?? enabled[0])?.focus();
}

/**
 * Shows a dialog, and tells whether it was confirmed. Without an `action` it only informs.
 * @param {string} title
 * @param {Child[]} body
 * @param {string} [action]
 * @param {"primary" | "danger"} [tone]
 * @returns {Promise<boolean>}
 */
export function dialog(title, body, action, tone = "primary") {
  const cancel = h(
    "button",
    { type: "button", class: "button", onclick: () => element.close() },
    action ? t("Cancel") : t("Close"),
  );
  const footer = h("footer", {}, cancel, action && h("button", { class: `button ${tone}` }, action));
  const form = h("form", {}, h("h2", {}, title), body, footer);
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { class: "modal", "aria-label": title }, form);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    element.close("yes");
  });
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener("close", () => {
      element.remove();
      resolve(element.returnValue === "yes");
    });
  });
}

/**
 * Asks for one line. It gives null if the user declines.
 * @param {string} title
 * @param {string} value
 * @param {string} action
 */
export async function askForLine(title, value, action) {
  const input = h("input", {
    class: "field",
    value,
    required: true,
    "aria-label": title,
    spellcheck: "false",
  });
  input.addEventListener(
    "keydown",
    (event) => event.key === "Enter" && isComposing(event) && event.preventDefault(),
  );
  const confirmed = dialog(title, [input], action);
  input.select();
  return ((await confirmed) && input.value.trim()) || null;
}

/**
 * @param {string} label
 * @param {string | (() => string)} text A function, for a text that may still change.
 */
export function copyButton(label, text) {
  return iconButton("copy", label, (button) =>
    attempt(async () => {
      if (!navigator.clipboard)
        throw new Error(t("The browser lets a page copy only on localhost or over HTTPS."));
      await navigator.clipboard.writeText(typeof text === "string" ? text : text());
      fill(button, icon("check"));
      setTimeout(() => fill(button, icon("copy")), 1500);
    }),
  );
}
