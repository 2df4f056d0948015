// The view of the plugin `web-evals`: the results of `dsh eval`, one of them, or one of its runs.

import { h } from "../core/dom.js";
import { placeInAddress } from "./address.js";
import { showList } from "./list.js";
import { showResult } from "./result.js";
import { showRun } from "./run.js";

const styled = new Promise((resolve) => {
  document.head.append(
    h("link", { rel: "stylesheet", href: "/evals/evals.css", onload: resolve, onerror: resolve }),
  );
});

/** @type {{result: string, run: import("./types.js").RunId} | null} The run that was shown just before. */
let lastRun = null;

/**
 * @param {HTMLElement} element
 * @param {{signal: AbortSignal}} context
 */
export async function mount(element, { signal }) {
  const { result, run } = placeInAddress();
  const cameFrom = lastRun?.result === result ? lastRun.run : null;
  lastRun = result && run ? { result, run } : null;
  await styled;
  if (signal.aborted) return;
  if (!result) showList(element, signal);
  else if (run) await showRun(element, result, run, signal);
  else showResult(element, result, cameFrom, signal);
}
