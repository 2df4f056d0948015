// Going to the dsh that has a folder's config. dsh itself moves a new chat's draft there.

import { outboxOf } from "../chat/outbox.js";
import { ApiError, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { copyButton, dialog } from "../core/overlays.js";
import { currentRoute } from "../shell/router.js";

/** @import { Session } from "../shell/session.js" */

/**
 * Another dsh's address, with the name by which this one was reached: what a browser keeps for a page goes by that.
 * @param {string} address
 */
export function urlOfOther(address) {
  const url = new URL(address);
  if (location.hostname === "localhost" && url.hostname === "127.0.0.1") url.hostname = "localhost";
  return url;
}

/** @param {{cwd?: string, session?: string, with_draft?: boolean}} visit */
async function go(visit) {
  try {
    location.assign(urlOfOther((await request("POST", "visits", visit)).url));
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

/** @param {string | undefined} cwd */
async function goWithDraft(cwd) {
  try {
    await outboxOf(null).handOver(() => go({ cwd, with_draft: true }));
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "other_draft")) throw error;
    const advice = t("Yours stays here. To take it along, first send or clear the other one.");
    if (await dialog(t("Another draft is waiting there"), [h("p", {}, advice)], t("Show that draft")))
      await go({ cwd });
  }
}

/**
 * Goes on with a session, or a new chat and its draft, in the dsh of its folder.
 * @param {Session} session
 */
export function visit(session) {
  return session.id ? go({ session: session.id }) : goWithDraft(session.cwd);
}

/**
 * Goes to the first dsh. A new chat that is shown comes along, and is still meant for its own folder.
 * @param {string} cwd That dsh's folder.
 */
export async function goBack(cwd) {
  const { view, id } = currentRoute();
  if (view !== "chat" || id) return go({ cwd });
  const { draft, uploads } = outboxOf(null);
  await draft.sync();
  if (!draft.isBlank || uploads.size) return goWithDraft(cwd);
  // The user gives this chat up, and its choices must not wait for a later one.
  draft.set({ planned: { settings: {} } });
  await draft.sync();
  return go({ cwd });
}
