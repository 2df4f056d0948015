// Keeps a view up to date. Another process writes the results, so nothing tells dsh of a change.

import { fill } from "../core/dom.js";
import { messageOf } from "../core/format.js";

const REST_MS = 1500;
/** The rest is at least this many times as long as the load, so that a large result takes little from its own runs. */
const REST_PER_LOAD = 10;

/**
 * Calls `load` again and again, while the tab is visible, until `signal` aborts.
 * @param {() => Promise<void>} load
 * @param {HTMLElement} problem It says why the last call has failed, and is otherwise hidden.
 * @param {AbortSignal} signal
 */
export async function poll(load, problem, signal) {
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    const start = performance.now();
    if (isFirst || !document.hidden) {
      const message = await load().then(() => "", messageOf);
      problem.hidden = !message;
      // An alert is read aloud whenever it is written.
      if (problem.textContent !== message) fill(problem, message);
    }
    const rest = Math.max(REST_MS, REST_PER_LOAD * (performance.now() - start));
    await new Promise((resolve) => setTimeout(resolve, rest));
  }
}
