// The stored sessions, and what can be done with one.

import { oneAtATime, request, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { live, snapshot } from "../core/live.js";
import { askForLine, dialog, toast } from "../core/overlays.js";
import { currentRoute, navigate, sessionPath } from "./router.js";
import { groupByFolder } from "./session-groups.js";

/** @import { MenuItem } from "../core/overlays.js" */
/** @import { Summary } from "../core/types.js" */
/** @import { Group } from "./session-groups.js" */

const MAX_NAME_CHARS = 200;

/** It sends `change` when it has listed them again. */
class Sessions extends EventTarget {
  /** @type {Summary[]} */
  all = [];
  /** @type {string[]} Why earlier stores cannot be opened. */
  problems = [];
  /** @type {Group[]} */
  groups = [];
  /** @type {string | null | undefined} The folder of the dsh that has started this one. */
  parentFolder;
  /** @type {string | null} That dsh's address. */
  parentUrl = null;
  /** @type {Map<string | null, Summary>} */
  #byId = new Map();

  refresh = oneAtATime(async () => {
    this.all = await request("GET", "sessions");
    this.#byId = new Map(this.all.map((summary) => [summary.id, summary]));
    this.groups = groupByFolder(this.all);
    if (this.parentFolder === undefined) {
      const { parent, parent_url } = await request("GET", "project");
      this.parentFolder = parent;
      this.parentUrl = parent_url;
    }
    /** @type {{problem: string | null}[]} */
    const stores = await request("GET", "stores");
    this.problems = stores.flatMap(({ problem }) => problem ?? []);
    this.dispatchEvent(new Event("change"));
  });

  /** @param {string | null} id */
  find(id) {
    return this.#byId.get(id);
  }
}

export const sessions = new Sessions();

let revision = -1;
live.addEventListener("state", () => {
  const now = live.connection === "up" ? live.state.revision : -1;
  if (now >= 0 && now !== revision) sessions.refresh();
  revision = now;
});
// What other processes store is not announced.
addEventListener("focus", () => live.connection === "up" && sessions.refresh());

let isForking = false;
// The second click of a double click may come when the fork is shown already, and hit its button.
let isRepeatedClick = false;
addEventListener("click", (event) => (isRepeatedClick = event.detail > 1), { capture: true });

/**
 * @param {string} id
 * @param {number} [turn] The last to keep.
 */
export async function fork(id, turn) {
  if (isForking || isRepeatedClick) return;
  isForking = true;
  const copy = await request("POST", `sessions/${id}/fork`, { turn }).finally(() => (isForking = false));
  navigate(sessionPath(copy.id));
  toast(
    copy.salvaged
      ? t("This is a fork of all that came before the damage. No file was restored.")
      : t("You are now in a fork. No file was restored: both chats work on your files as they are now."),
  );
}

/**
 * The whole name. A store has only the start of one that an earlier dsh has given it.
 * @param {string} id
 * @returns {Promise<string>}
 */
async function nameOf(id) {
  const listed = sessions.find(id)?.title ?? "";
  if (!listed.endsWith("…")) return listed;
  const events = await snapshot(id).catch(() => []);
  // The logs of its subagents follow its own.
  const end = events.findIndex(({ seq }, at) => seq !== at);
  const own = end < 0 ? events : events.slice(0, end);
  return own.findLast(({ type }) => type === "session.title")?.data.title ?? listed;
}

/** @param {string} id */
async function rename(id) {
  const before = await nameOf(id);
  let title = await askForLine(t("Name of the session"), before, t("Rename"));
  while (title && [...title].length > MAX_NAME_CHARS) {
    const complaint = t("A name has at most {count} characters", { count: MAX_NAME_CHARS });
    title = await askForLine(complaint, title, t("Rename"));
  }
  if (title) await request("PATCH", `sessions/${id}`, { title });
}

/** @param {string} id */
async function download(id) {
  const href = URL.createObjectURL(await (await send("GET", `sessions/${id}/export`)).blob());
  h("a", { href, download: `${id}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} id */
async function remove(id) {
  const warning = h(
    "p",
    {},
    t("“{title}” is stopped and its log removed, for good. Your files stay.", {
      title: sessions.find(id)?.title ?? id,
    }),
  );
  if (!(await dialog(t("Delete this session?"), [warning], t("Delete"), "danger"))) return;
  await request("DELETE", `sessions/${id}`);
  localStorage.removeItem(`dsh.draft.${id}`);
  if (currentRoute().id === id) navigate("/", { replace: true });
}

/**
 * @param {string} id
 * @returns {MenuItem[]}
 */
export function actionsOf(id) {
  return [
    { label: t("Rename"), icon: "edit", act: () => rename(id) },
    { label: t("Fork"), icon: "fork", act: () => fork(id) },
    { label: t("Export"), icon: "export", act: () => download(id) },
    { label: t("Delete"), icon: "trash", danger: true, act: () => remove(id) },
  ];
}
