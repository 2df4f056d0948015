// A plugin's card for the calls of a tool.

import { h } from "../core/dom.js";
import { mountSlot, slotsOf } from "./slots.js";

/** @import { Call } from "../chat/outline.js" */
/** @import { Slot } from "../core/types.js" */
/** @import { Session } from "../shell/session.js" */

/** @param {string} tool */
export function cardSlotOf(tool) {
  return slotsOf("card").find(({ tools }) => tools.includes(tool));
}

/**
 * A card shows one stage of its call. At the next, its row aborts `signal` and makes a new one.
 * @param {Slot} slot
 * @param {Call} call
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function card(slot, { name, args, result }, session, signal) {
  const element = h("div", { class: "slot-card", "data-slot": slot.name });
  mountSlot(element, slot, session, signal, { call: { name, args, result: result?.data ?? null } });
  return element;
}
