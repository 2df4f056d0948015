// Runs a slash command, with what `/rewind` needs beyond the others.

import { request } from "../core/api.js";
import { h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";
import { dialog } from "../core/overlays.js";

/** @import { Attachment, Draft } from "./draft.js" */

/** @typedef {{text: string, session: string | null, prompt: string | null, draft: string | null}} Effect */

/** A refused rewind ends with a line for each way to go on, which has the command for it. */
const WAY_OUT = /\n.*: \/rewind (\w+ \w+) (skip|force)$/gm;

/**
 * Gives the command's effect, or null if it was refused and the user has left it at that.
 * @param {string} session
 * @param {string} name
 * @param {string} args
 * @returns {Promise<Effect | null>}
 */
export async function runCommand(session, name, args) {
  try {
    return await request("POST", `commands/${encodeURIComponent(name)}`, { args, session });
  } catch (error) {
    const lines = [...messageOf(error).matchAll(WAY_OUT)];
    if (name !== "rewind" || !lines.length) throw error;
    const ways = lines.map(([, , way]) => way);
    const way = await askForWayOut(messageOf(error).replace(WAY_OUT, ""), ways);
    const [[, target]] = lines;
    return way ? runCommand(session, name, `${target} ${way}`) : null;
  }
}

/**
 * @param {string} reason
 * @param {string[]} ways
 */
async function askForWayOut(reason, ways) {
  /** @type {string | null} */
  let chosen = null;
  /** @type {(way: string, label: string, tone: string) => HTMLElement | false} */
  const button = (way, label, tone) =>
    ways.includes(way) && h("button", { class: `button ${tone}`, onclick: () => (chosen = way) }, label);
  const buttons = h(
    "div",
    { class: "ways-out" },
    button("skip", t("Skip those files, and rewind the rest"), ""),
    button("force", t("Force it, and overwrite those files"), "danger"),
  );
  // The text takes the focus, so that a second Enter chooses nothing.
  const text = h("p", { class: "refusal", tabindex: 0, autofocus: true }, reason);
  await dialog(t("The rewind was refused"), [text, buttons]);
  return chosen;
}

/**
 * The images and files of the message that a rewind with these arguments has gone back to.
 * @param {Draft} draft
 * @param {string} args
 * @returns {Promise<Attachment[]>}
 */
export async function filesOfRewind(draft, args) {
  const [, turn] = /^\s*(\d+)(?:\s+(?:both|conversation|files|skip|force))*\s*$/.exec(args) ?? [];
  return turn ? request("POST", `${draft.path}/turns/${turn}/files`) : [];
}
