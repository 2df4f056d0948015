// Going to the dsh that has a folder's config, and arriving from another.

import { outboxOf } from "../chat/outbox.js";
import { ApiError, request, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { copyButton, dialog } from "../core/overlays.js";

/** @import { Session } from "../shell/session.js" */

/** The text that this tab has taken to another dsh. It also stays here, in case the browser never gets there. */
const CARRIED = "dsh.carried";

/** @param {{cwd?: string, session?: string, draft?: unknown}} visit */
async function go(visit) {
  try {
    const url = new URL((await request("POST", "visits", visit)).url);
    // What the browser keeps for a page goes by its name.
    if (location.hostname === "localhost" && url.hostname === "127.0.0.1") url.hostname = "localhost";
    location.assign(url);
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "remote")) throw error;
    const command = error.message.slice(error.message.indexOf("dsh web "));
    dialog(t("Start dsh in that folder"), [
      h("p", {}, t("This browser may be on another machine than dsh. Run this where dsh runs:")),
      h(
        "div",
        { class: "visit-command" },
        h("code", {}, command),
        copyButton(t("Copy the command"), command),
      ),
    ]);
  }
}

/**
 * Goes on with a session, or a new chat and its draft, in the dsh of its folder.
 * @param {Session} session
 */
export async function visit(session) {
  if (session.id) return go({ session: session.id });
  const { content, path } = outboxOf(null).draft;
  const files = [];
  for (const { id, name } of content.files)
    files.push({ name, data: await base64Of(await (await send("GET", `${path}/files/${id}`)).blob()) });
  sessionStorage.setItem(CARRIED, JSON.stringify([content.text, content.files]));
  return go({ cwd: session.cwd, draft: { text: content.text, files, settings: session.planned.settings } });
}

/**
 * @param {Blob} blob
 * @returns {Promise<string>}
 */
function base64Of(blob) {
  const reader = new FileReader();
  reader.readAsDataURL(blob);
  return new Promise((resolve, reject) => {
    reader.onload = () => resolve(String(reader.result).replace(/^.*,/, ""));
    reader.onerror = () => reject(reader.error);
  });
}

/** @param {string} cwd */
export function visitFolder(cwd) {
  return go({ cwd });
}

/**
 * Gives a new chat what has come along from another dsh, if the address says that something has.
 * @param {Session} session
 */
export async function arrive(session) {
  const arrival = new URLSearchParams(location.search).get("arrival");
  if (!arrival) return;
  history.replaceState(null, "", location.pathname);
  const { cwd, draft } = await request("POST", `arrivals/${encodeURIComponent(arrival)}`);
  const outbox = outboxOf(null);
  const own = outbox.draft;
  await own.sync();
  // The user is back, so the draft did get there.
  if (JSON.stringify([own.content.text, own.content.files]) === sessionStorage.getItem(CARRIED))
    own.set({ text: "", files: [] });
  sessionStorage.removeItem(CARRIED);
  session.moveTo(cwd);
  if (!draft) return;
  await session.change(draft.settings);
  if (draft.text !== own.content.text) outbox.append(draft.text);
  for (const { name, data } of draft.files) {
    const bytes = new Blob([Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0))]);
    const stored = await request("POST", `${own.path}/files?${new URLSearchParams({ name })}`, bytes);
    own.set({ files: [...own.content.files, stored] });
  }
}
