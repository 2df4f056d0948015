// The way of every write that can restart rows. A restart ends the turns and the jobs that the row works for.

import { oneAtATime, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { plural, t } from "../core/language.js";
import { dialog } from "../core/overlays.js";

/** @typedef {{folder?: string, run: () => Promise<void>, cancel: () => void}} Write */

/** The work of another folder's server is not announced here, so it is asked for. */
const POLL_MS = 500;

/** The user has called a write off. */
export class Declined extends Error {
  constructor() {
    super(t("Nothing was changed."));
  }
}

/** @type {Write[]} They wait in this tab, in order, whichever view it shows. */
const waiting = [];

export const waitingBanner = h("div", { class: "config-notices", hidden: true });

/**
 * Runs `write`. While a turn or a job runs it asks first, and may wait for them or throw {@link Declined}.
 * @template Result
 * @param {() => Promise<Result>} write
 * @param {string} [folder] Given if it concerns only the servers that have this folder's project config.
 * @returns {Promise<Result>}
 */
export async function restarting(write, folder) {
  const mayDisturb = await isBusy(folder);
  if (!mayDisturb && (folder !== undefined || waiting.length === 0)) return write();
  const waits = mayDisturb && (await askWhetherToWait());
  // It goes behind the earlier ones in any case, or one of those could undo it.
  return new Promise((resolve, reject) => {
    waiting.push({ folder, run: () => write().then(resolve, reject), cancel: () => reject(new Declined()) });
    if (waits) runWhenIdle();
    else runAll();
    draw();
  });
}

/**
 * @param {string} [folder]
 * @returns {Promise<boolean>}
 */
async function isBusy(folder) {
  const query = new URLSearchParams(folder === undefined ? {} : { cwd: folder });
  // If that is not known, the user decides.
  const answer = await request("GET", `busy?${query}`).catch((error) => {
    if (error.code === "offline") throw error;
    return { busy: true };
  });
  return answer.busy;
}

async function askWhetherToWait() {
  const later = h("input", { type: "radio", name: "when", checked: true });
  const now = h("input", { type: "radio", name: "when" });
  const body = [
    h("p", {}, t("This change can restart plugins, which may end the turns and jobs that are running.")),
    h("label", {}, later, t("Wait until they have ended")),
    h("label", {}, now, t("Do it now")),
  ];
  if (!(await dialog(t("A turn or a job is running"), body, t("Continue")))) throw new Declined();
  return later.checked;
}

const runWhenIdle = oneAtATime(async () => {
  while (waiting.length > 0) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    const answers = waiting.map(({ folder }) => isBusy(folder).catch(() => true));
    const isIdle = !(await Promise.all(answers)).includes(true);
    if (isIdle && answers.length === waiting.length) await runAll();
  }
});

async function runAll() {
  const due = waiting.splice(0);
  draw();
  for (const write of due) await write.run();
}

function cancelAll() {
  for (const write of waiting.splice(0)) write.cancel();
  draw();
}

function draw() {
  const text = plural(
    waiting.length,
    "{count} change waits until all turns and jobs have ended. Keep this tab open.",
    "{count} changes wait until all turns and jobs have ended. Keep this tab open.",
  );
  waitingBanner.hidden = waiting.length === 0;
  fill(
    waitingBanner,
    waiting.length > 0 &&
      h(
        "div",
        { role: "alert" },
        h("p", {}, text),
        h("button", { class: "button", onclick: runAll }, t("Do it now")),
        h("button", { class: "button", onclick: cancelAll }, t("Cancel")),
      ),
  );
}

addEventListener("beforeunload", (event) => {
  if (waiting.length > 0) event.preventDefault();
});
