// The dialog that chooses the folder to work in.

import { ApiError, oneAtATime, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { icon, iconButton } from "../core/icons.js";
import { t } from "../core/language.js";
import { dialog, isComposing, moveFocus } from "../core/overlays.js";
import { opened, shortNames, splitTyped } from "./folders.js";

/** @typedef {{path: string, parent: string | null, folders: string[], more: boolean, other_config: boolean}} Listing */

/** @type {(params: {path: string, prefix?: string}) => Promise<Listing>} */
const listFolders = (params) => request("GET", `folders?${new URLSearchParams(params)}`);

/** @type {(error: unknown, path: string) => string} */
function explain(error, path) {
  const code = error instanceof ApiError && error.code;
  if (code === "not_a_folder") return t("There is no folder {path}", { path });
  if (code === "hidden") return t("The sandbox hides {path}", { path });
  return messageOf(error);
}

/** @param {string[]} names */
function commonStart([first, ...others]) {
  const letters = [...first];
  while (!others.every((name) => name.startsWith(letters.join("")))) letters.pop();
  return letters.join("");
}

/**
 * Gives the chosen folder's real path, or null if the user declines.
 * @param {string} start
 * @param {string[]} recent
 * @returns {Promise<string | null>}
 */
export async function pickFolder(start, recent) {
  const input = h("input", {
    class: "field",
    value: opened(start),
    "aria-label": t("Path"),
    spellcheck: "false",
    autocomplete: "off",
    autocapitalize: "off",
  });
  const list = h("div", { class: "folder-list", role: "group", "aria-label": t("Subfolders") });
  const problem = h("p", { class: "folder-problem", role: "alert" });
  const up = iconButton("up", t("Parent folder"), () => listing?.parent && enter(listing.parent));
  /** @type {Listing | null} */
  let listing = null;
  /** @type {string | undefined} What `listing` is for. */
  let listed;
  /** @type {string | null} */
  let chosen = null;

  /** @param {string} folder */
  function enter(folder) {
    input.value = opened(folder);
    input.focus();
    input.scrollLeft = input.scrollWidth;
    refresh();
  }

  const refresh = oneAtATime(async () => {
    const typed = input.value;
    const { path, prefix } = splitTyped(typed);
    let complaint = "";
    try {
      listing = await listFolders({ path, prefix });
      if (prefix && prefix !== "." && !listing.folders.length && !listing.other_config)
        complaint = t("There is no folder {path}", { path: typed });
    } catch (error) {
      listing = null;
      complaint = explain(error, path);
    }
    listed = typed;
    problem.textContent = complaint;
    input.ariaInvalid = String(Boolean(complaint));
    up.disabled = !listing?.parent;
    const inside = opened(listing?.path ?? "");
    const entry = (/** @type {string} */ name) =>
      h(
        "button",
        { type: "button", onclick: () => enter(inside + name) },
        icon("folder"),
        h("span", { class: "clip" }, name),
      );
    fill(
      list,
      listing?.folders.map(entry),
      listing?.more && h("p", {}, t("There are more. Type the start of a name.")),
      listing?.other_config
        ? h(
            "p",
            {},
            t("It has a config of its own, which may hide some of its subfolders. Type a name in full."),
          )
        : !complaint && !listing?.folders.length && h("p", {}, t("It has no subfolders.")),
    );
  });

  /** Completes the last name as far as all matches agree. Tells whether that added anything. */
  function complete() {
    const { path, prefix } = splitTyped(input.value);
    if (!prefix || listed !== input.value || !listing?.folders.length || listing.more) return false;
    const common = commonStart(listing.folders);
    if (listing.folders.length === 1) enter(opened(listing.path) + common);
    else if (common.length > prefix.length) {
      input.value = path + common;
      refresh();
    } else return false;
    return true;
  }

  /** @param {string} path */
  async function choose(path) {
    try {
      chosen = (await listFolders({ path })).path;
      input.closest("dialog")?.close();
    } catch (error) {
      problem.textContent = explain(error, path);
    }
  }

  const names = shortNames(recent);
  const shortcut = (/** @type {string} */ folder) =>
    h(
      "button",
      { type: "button", class: "button", title: folder, onclick: () => choose(folder) },
      h("span", { class: "clip" }, names.get(folder)),
    );
  const browser = h("div", { class: "folder-browser" }, h("div", { class: "folder-path" }, input, up), list);
  browser.addEventListener("keydown", (event) =>
    moveFocus(event, [input, ...list.querySelectorAll("button")]),
  );
  input.addEventListener("input", refresh);
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && isComposing(event)) event.preventDefault();
    if (event.key === "Tab" && !event.shiftKey && complete()) event.preventDefault();
  });
  const shortcuts = h(
    "div",
    { class: "folder-recent", role: "group", "aria-label": t("Recent projects") },
    h("span", { class: "muted", "aria-hidden": "true" }, t("Recent")),
    recent.map(shortcut),
  );

  const closed = dialog(t("Folder to work in"), [browser, problem, shortcuts], t("Use this folder"));
  // Ahead of the dialog's own listener, which would close it on a wrong path too.
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    event.stopImmediatePropagation();
    choose(input.value);
  };
  input.form?.addEventListener("submit", onsubmit, { capture: true });
  input.setSelectionRange(input.value.length, input.value.length);
  refresh();
  await closed;
  return chosen;
}
