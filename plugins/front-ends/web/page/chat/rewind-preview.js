// Which files a rewind would change, for the dialog that confirms it.

import { request } from "../core/api.js";
import { h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { fromServer, t } from "../core/language.js";

/** @import { Session } from "../shell/session.js" */

/**
 * Wait for it before the dialog opens, so that nobody confirms what they have not been shown.
 * @param {Session} session
 * @param {number} turn
 */
export async function rewindPreview(session, turn) {
  const asked = request("POST", "commands/rewind", { session: session.id, args: `${turn} preview` });
  const text = await asked.then((effect) => effect.text.split("\n").map(fromServer).join("\n"), messageOf);
  const label = t("What becomes of the files");
  return h("div", { class: "rewind-preview", role: "group", "aria-label": label, tabindex: 0 }, text);
}
