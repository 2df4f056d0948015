// What plugins put into the page: finding their slots, and running their code.

import { fill, h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { fromServer, language, t } from "../core/language.js";
import { live } from "../core/live.js";
import { contextOf } from "./context.js";

/** @import { Slot } from "../core/types.js" */
/** @import { Session } from "../shell/session.js" */

/** @type {Map<number, {link: HTMLLinkElement, loaded: Promise<unknown>}>} By the slot's id. */
const styles = new Map();

/** @param {Slot["kind"]} kind */
export function slotsOf(kind) {
  return live.state.slots.filter((slot) => slot.kind === kind);
}

/** @param {Slot} slot */
export function titleOf({ name, title, titles }) {
  return titles[language] || fromServer(title) || name;
}

/**
 * Calls `listener` whenever a slot has come or gone.
 * @param {() => void} listener
 * @param {AbortSignal} [signal]
 */
export function onSlotsChanged(listener, signal) {
  const ids = () => live.state.slots.map(({ id }) => id).join();
  let seen = ids();
  const check = () => {
    if (ids() === seen) return;
    seen = ids();
    listener();
  };
  live.addEventListener("state", check, { signal });
}

/**
 * Runs a slot's code in `element`. Its signal aborts with `signal`, when its plugin unloads, or at a fault.
 * That is shown in the slot's place, and leaves the rest of the page as it is.
 * @param {HTMLElement} element
 * @param {Slot} slot
 * @param {Session} session
 * @param {AbortSignal} signal
 * @param {object} [more] What this kind of slot gets beside the usual context.
 */
export async function mountSlot(element, slot, session, signal, more = {}) {
  const stopping = new AbortController();
  const ended = AbortSignal.any([signal, stopping.signal]);
  onSlotsChanged(() => isPresent(slot.id) || stopping.abort(), ended);
  /** @param {unknown} error */
  function fail(error) {
    if (ended.aborted) return;
    stopping.abort();
    const text = t("{name} has failed: {reason}", { name: titleOf(slot), reason: messageOf(error) });
    fill(element, h("p", { class: "slot-fault", role: "alert" }, text));
  }
  try {
    const [module] = await Promise.all([import(`/slot-code/${slot.id}/script.js`), addStyle(slot)]);
    if (!ended.aborted) await module.mount(element, { ...contextOf(session, ended, fail), ...more });
  } catch (error) {
    fail(error);
  }
}

/**
 * An element with a child for each slot of a kind, for as long as that slot is there.
 * @param {"status" | "button"} kind
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function slotRow(kind, session, signal) {
  const row = h("div", { class: `slot-row slot-row-${kind}` });
  /** @type {Map<number, HTMLElement>} */
  const shown = new Map();
  function draw() {
    for (const [id, element] of shown) {
      if (isPresent(id)) continue;
      element.remove();
      shown.delete(id);
    }
    for (const slot of slotsOf(kind).filter(({ id }) => !shown.has(id))) {
      const element = row.appendChild(h("div", { "data-slot": slot.name }));
      shown.set(slot.id, element);
      mountSlot(element, slot, session, signal);
    }
  }
  onSlotsChanged(draw, signal);
  draw();
  return row;
}

/**
 * Applies a slot's style sheet, until its plugin unloads. It ends once that is loaded.
 * @param {Slot} slot
 */
function addStyle({ id }) {
  if (!styles.has(id)) {
    const link = h("link", { rel: "stylesheet", href: `/slot-code/${id}/style.css` });
    const loaded = new Promise((resolve) => (link.onload = link.onerror = resolve));
    styles.set(id, { link, loaded });
    document.head.append(link);
  }
  return styles.get(id)?.loaded;
}

/** @param {number} id */
function removeStyle(id) {
  styles.get(id)?.link.remove();
  styles.delete(id);
}

/** @param {number} id */
function isPresent(id) {
  return live.state.slots.some((slot) => slot.id === id);
}

onSlotsChanged(() => [...styles.keys()].filter((id) => !isPresent(id)).forEach(removeStyle));
