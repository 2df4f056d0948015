// The dialog in which the user reads a folder's project files, and trusts them.

import { ApiError, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { plural, t } from "../core/language.js";
import { dialog } from "../core/overlays.js";
import { Declined, restarting } from "../plugins/restarts.js";

/**
 * @typedef {{name: string, size: number, text: string | null, is_trusted: boolean}} OfferedFile
 * @typedef {{digest: string, files: OfferedFile[], dropped: string[]}} Offer
 */

/** Characters that show nothing, or that reorder what is around them. */
const UNSEEN = /(?![\t\n]|\r\n)[\p{Cc}\p{Cf}]/gu;

/** @param {string} text */
const spelledOut = (text) =>
  text.replace(UNSEEN, (it) => `‹U+${it.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`);

/** @param {OfferedFile} file */
function fileView({ name, size, text, is_trusted }) {
  const unshown = plural(
    size,
    "This file of {count} byte is binary, too large or hidden by the sandbox. It is trusted with the others.",
    "This file of {count} bytes is binary, too large or hidden by the sandbox. It is trusted with the others.",
  );
  return h(
    "details",
    { class: "trust-file", open: !is_trusted },
    h(
      "summary",
      {},
      h("code", {}, spelledOut(name)),
      is_trusted && h("span", { class: "badge" }, t("Unchanged")),
    ),
    text === null ? h("p", {}, unshown) : h("pre", {}, spelledOut(text)),
  );
}

/**
 * @param {string} folder
 * @param {Offer} offer
 * @param {string} remark Why the user is asked again.
 */
function ask(folder, { files, dropped }, remark) {
  const review = h(
    "div",
    { class: "trust-review", tabindex: 0, role: "group", "aria-label": t("What you would trust") },
    remark && h("p", { class: "trust-remark", role: "alert" }, remark),
    h("p", {}, t("If you trust {folder}, these files can:", { folder })),
    h(
      "ul",
      {},
      h("li", {}, t("run plugins, hooks and MCP servers with all your rights, outside the sandbox")),
      h("li", {}, t("change the permissions, and turn the sandbox off")),
      h("li", {}, t("set keys and addresses, whose owner then sees all that you send")),
    ),
    files.map(fileView),
    dropped.length > 0 && h("p", {}, t("These will no longer count: {files}", { files: dropped.join(", ") })),
    h("p", {}, t("Secrets are masked here. A later change counts only when you trust again.")),
  );
  return dialog(t("Trust this folder?"), [review], t("Trust"));
}

/** @param {string} folder */
export async function reviewAndTrust(folder) {
  let remark = "";
  for (;;) {
    /** @type {Offer} */
    const offer = await request("GET", `trust?${new URLSearchParams({ cwd: folder })}`);
    if (!(await ask(folder, offer, remark))) return;
    try {
      const trust = () => request("POST", "trust", { cwd: folder, digest: offer.digest });
      const { more } = await restarting(trust, folder);
      if (!more) return;
      remark = t("What you have trusted needs more files. Read them too.");
    } catch (error) {
      if (error instanceof Declined) return;
      if (!(error instanceof ApiError && error.code === "offer_changed")) throw error;
      remark = t("The files changed while you were reading, so nothing was trusted. Read them again.");
    }
  }
}
