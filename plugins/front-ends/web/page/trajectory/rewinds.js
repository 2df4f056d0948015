// Which events a rewind has taken out of the conversation, by the rule of `dsh_services::live`.

/** @import { LogEvent } from "../core/types.js" */

/**
 * Gives a test of an event's `seq`.
 * @param {LogEvent[]} rewinds A log's `context.rewind` events, in order.
 * @returns {(seq: number) => boolean}
 */
export function rewoundBy(rewinds) {
  /** @type {LogEvent[]} */
  const inForce = [];
  for (const rewind of rewinds.toReversed()) {
    // A later rewind undoes those that it passes.
    const laterGoesTo = inForce.at(-1)?.data.before ?? Infinity;
    if (rewind.seq < laterGoesTo) inForce.push(rewind);
  }
  return (seq) => inForce.some((rewind) => rewind.data.before <= seq && seq < rewind.seq);
}
