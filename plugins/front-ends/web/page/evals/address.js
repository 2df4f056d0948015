// The view's addresses, and the routes behind them.

/** @import { RunId } from "./types.js" */

export const LIST_ADDRESS = "/panels/evals";
export const LIST_ROUTE = "x/evals";

/**
 * The address of a result, or of one of its runs. It keeps the grid's search, filter and page for the way back.
 * @param {string} result
 * @param {RunId} [run]
 */
export function addressOf(result, run) {
  const query = new URLSearchParams(location.search);
  for (const name of ["task", "arm", "run", "event", "session"]) query.delete(name);
  query.set("result", result);
  if (run) {
    query.set("task", run.task);
    query.set("arm", run.arm);
    query.set("run", String(run.repeat));
  }
  return `${LIST_ADDRESS}?${query}`;
}

/** What the address names: nothing, a result, or also a run. */
export function placeInAddress() {
  const query = new URLSearchParams(location.search);
  const [task, arm] = [query.get("task"), query.get("arm")];
  const run = task && arm ? { task, arm, repeat: Number(query.get("run") ?? 1) } : null;
  return { result: query.get("result"), run };
}

/**
 * @param {string} result
 * @param {RunId} [run]
 */
export function routeOf(result, run) {
  const parts = run ? [result, "runs", run.task, run.arm, run.repeat] : [result];
  return [LIST_ROUTE, ...parts.map(encodeURIComponent)].join("/");
}

/**
 * A text that stands for one run of a result. No name has a slash.
 * @param {RunId} run
 */
export function keyOf({ task, arm, repeat }) {
  return `${task}/${arm}/${repeat}`;
}
