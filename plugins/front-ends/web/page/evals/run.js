// One run: what came of it, its tests' output, and its trajectory, all read from the result's folder.

import { request, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";
import { Log } from "../core/live.js";
import { switcher } from "../trajectory/parts.js";
import { parsed } from "../trajectory/step.js";
import * as trajectory from "../trajectory/view.js";
import { addressOf, routeOf } from "./address.js";
import { STATES } from "./parts.js";

/** @import { LogEvent } from "../core/types.js" */
/** @import { Run, RunId } from "./types.js" */

/**
 * @param {HTMLElement} element
 * @param {string} result
 * @param {RunId} id
 * @param {AbortSignal} signal
 */
export async function showRun(element, result, id, signal) {
  const route = routeOf(result, id);
  /** @type {{run: Run, tests: string | null}} */
  const { run, tests } = await request("GET", route, undefined, signal);
  const { sign, tone, word } = STATES[run.status];
  const name = t("{task}, {arm}, run {run}", { task: run.task, arm: run.arm, run: run.repeat });
  const title = h("h2", { tabindex: -1 }, name);
  const steps = h("div", { class: "evals-part" });
  const output = h(
    "pre",
    {
      class: "evals-part evals-output",
      role: "group",
      tabindex: 0,
      "aria-label": t("Tests' output"),
      hidden: true,
    },
    tests === null ? t("The tests did not run.") : tests || t("The tests printed nothing."),
  );
  const parts = switcher(
    t("Part"),
    { steps: t("Trajectory"), tests: t("Tests' output") },
    "steps",
    (part) => {
      steps.hidden = part !== "steps";
      output.hidden = part !== "tests";
      // What matters most in it is at its end.
      output.scrollTop = output.scrollHeight;
    },
  );
  const header = h(
    "header",
    {},
    h("a", { href: addressOf(result) }, t("Back to the result")),
    title,
    h("span", { class: `badge ${tone}` }, h("span", { "aria-hidden": "true" }, `${sign} `), word),
    parts,
    run.reason && h("p", { class: "muted" }, run.reason),
  );
  element.classList.remove("stage-panel");
  fill(element, h("div", { class: "evals-one-run" }, header, steps, output));
  title.focus();
  if (run.session === null)
    return fill(steps, h("p", { class: "blank muted" }, t("This run had no session.")));

  /** @param {string} session */
  const read = async (session) => {
    const response = await send("GET", `${route}/sessions/${encodeURIComponent(session)}`, undefined, signal);
    return parseLog(await response.text());
  };
  /** @param {string} session */
  const archive = async (session) => {
    const { events, problem } = await read(session);
    if (problem) throw new Error(problem);
    return events;
  };
  const log = new Log(run.session);
  const { events, problem } = await read(run.session).catch((error) => ({
    events: [],
    problem: messageOf(error),
  }));
  log.take({ events, deltas: [] });
  if (problem) log.fail(problem);
  if (!signal.aborted) trajectory.mount(steps, { log, signal, archive });
}

/**
 * The events of a log up to its first damaged line, and what is wrong there.
 * @param {string} text
 * @returns {{events: LogEvent[], problem: string | null}}
 */
function parseLog(text) {
  const events = [];
  for (const line of text.trimEnd().split("\n")) {
    const event = parsed(line);
    if (event?.seq !== events.length || typeof event.type !== "string") {
      return { events, problem: t("Line {line} of the log is damaged.", { line: events.length + 1 }) };
    }
    events.push(event);
  }
  return { events, problem: null };
}
