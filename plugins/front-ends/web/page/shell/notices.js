// What is amiss with the config and the rows, above every view.

import { request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { iconButton } from "../core/icons.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { attempt } from "../core/overlays.js";
import { restarting } from "../plugins/restarts.js";

/** @import { Notice } from "../core/types.js" */

export function noticesBanner() {
  const banner = h("section", { class: "config-notices", "aria-label": t("Config notices"), tabindex: 0 });
  /** @type {Set<string>} Those that the user has closed in this tab, for as long as they hold. */
  let dismissed = new Set();
  let drawn = "";

  function draw() {
    // Trust has a notice of its own.
    const all = live.state.notices.filter(({ kind }) => kind !== "untrusted");
    dismissed = new Set(all.map(keyOf).filter((key) => dismissed.has(key)));
    const notices = all.filter((notice) => !dismissed.has(keyOf(notice)));
    banner.hidden = notices.length === 0;
    const wanted = notices.map(keyOf).join();
    if (wanted !== drawn) fill(banner, notices.map(line));
    drawn = wanted;
  }

  /** @param {Notice} notice */
  function line(notice) {
    const { kind, reason } = notice;
    const isError = kind !== "held" && kind !== "warning";
    const headline = headlineOf(notice);
    const reload = () => attempt(() => restarting(() => request("POST", "reload")));
    const dismiss = () => {
      dismissed.add(keyOf(notice));
      draw();
    };
    return h(
      "div",
      { class: isError ? "bad" : "warn", role: "alert" },
      h("p", {}, headline && h("strong", {}, `${headline} `), reason),
      kind === "held" && h("button", { class: "button", onclick: reload }, t("Apply")),
      // The page would show a file's values as if all were well.
      kind !== "rejected" && iconButton("close", t("Hide this notice"), dismiss),
    );
  }

  live.addEventListener("state", draw);
  draw();
  return banner;
}

/** @param {Notice} notice */
function keyOf(notice) {
  return JSON.stringify(notice);
}

/** @param {Notice} notice */
function headlineOf({ kind, row = "", file = "" }) {
  switch (kind) {
    case "rejected":
      return t("The edit is not applied, and the earlier config is still in force.");
    case "row_kept":
      return t("The edit of {row} is not applied, and its earlier config is still in force.", { row });
    case "row_failed":
      return t("The row {row} does not run.", { row });
    case "held":
      return t("{file} has changed. The agent can write there, so read it before you apply it.", { file });
    default:
      return null;
  }
}
