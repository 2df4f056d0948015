// The selected step in the page's address: `?event=SEQ`, with `&session=ID` if it is a subagent's.

/** @import { Step } from "./step.js" */

/** Browsers limit how often an address may change, and an arrow key that is held down would pass that. */
const SETTLE_MS = 100;

/** @param {string} session The one that is shown. */
export function stepInAddress(session) {
  const query = new URLSearchParams(location.search);
  const event = query.get("event");
  return event ? { session: query.get("session") ?? session, seq: Number(event) } : null;
}

/**
 * Gives a function that puts a step in the address, without an entry in the history.
 * @param {string} session The one that is shown.
 * @param {AbortSignal} signal
 * @returns {(step: Step | null) => void}
 */
export function addressKeeper(session, signal) {
  let timer = 0;
  signal.addEventListener("abort", () => clearTimeout(timer));
  return (step) => {
    const address = new URL(location.pathname + location.search, location.href);
    for (const name of ["event", "session"]) address.searchParams.delete(name);
    if (step) address.searchParams.set("event", String(step.event.seq));
    if (step && step.session !== session) address.searchParams.set("session", step.session);
    clearTimeout(timer);
    timer = setTimeout(() => history.replaceState(history.state, "", address), SETTLE_MS);
  };
}
