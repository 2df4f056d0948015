// The list of sessions in the sidebar, by folder. Only what is unfolded is drawn, so thousands cost little.

import { fill, h } from "../core/dom.js";
import { baseName } from "../core/format.js";
import { icon, iconButton } from "../core/icons.js";
import { plural, t } from "../core/language.js";
import { live } from "../core/live.js";
import { attempt, moveFocus } from "../core/overlays.js";
import { goBack } from "../projects/visit.js";
import { currentRoute, onNavigation } from "./router.js";
import { newChatIn } from "./session.js";
import { matching } from "./session-groups.js";
import { activity, activityMark, sessionRow } from "./session-rows.js";
import { SessionSearch } from "./session-search.js";
import { sessions } from "./sessions.js";

/** @import { Entry, Group } from "./session-groups.js" */

const FOLDED = "dsh.folded";
/** How many folders, and how many sessions of each, are shown at first. */
const FIRST_FOLDERS = 30;
const FIRST_SESSIONS = 10;
/** How many more each click shows, and how many a search begins with. */
const PAGE = 100;

/** @returns {Set<string>} */
const foldedFolders = () => new Set(JSON.parse(localStorage.getItem(FOLDED) ?? "[]"));

/** @param {Entry} entry */
const idsOf = ({ summary, subagents }) => [summary, ...subagents].map(({ id }) => id);

export function sessionList() {
  const input = h("input", {
    type: "search",
    id: "session-search",
    placeholder: t("Search"),
    "aria-label": t("Search sessions"),
    autocomplete: "off",
  });
  const list = h("nav", { class: "sidebar-sessions", "aria-label": t("Sessions") });
  const search = new SessionSearch();
  /** @type {Map<string, number>} For each folder, how many more sessions the user has asked for. */
  const extra = new Map();
  let folderLimit = FIRST_FOLDERS;
  let marked = activity();

  /** @type {(key: string, label: string, act: () => unknown) => HTMLElement} */
  const moreButton = (key, label, act) => {
    const onclick = () => {
      act();
      draw();
    };
    return h("button", { class: "button quiet sidebar-more", "data-key": key, onclick }, label);
  };

  /** An entry that is open, running, waiting or failed is shown however old it is. */
  function standsOut(/** @type {Entry} */ entry) {
    const { waiting, running, failed } = marked;
    return idsOf(entry).some((id) => id === current || waiting.has(id) || running.has(id) || failed.has(id));
  }
  /** @type {string | null} */
  let current = null;

  /** @param {Entry} entry */
  function entryRows(entry) {
    const { summary, subagents } = entry;
    const partsOf = (/** @type {string} */ id) => ({
      mark: activityMark([id], marked),
      hits: search.hits.get(id),
    });
    const showsSubagents = search.text || idsOf(entry).includes(current ?? "");
    const nested = showsSubagents ? subagents : [];
    return [
      sessionRow(summary, { ...partsOf(summary.id), subagents: subagents.length - nested.length }),
      ...nested.map((subagent) => sessionRow(subagent, { ...partsOf(subagent.id), isNested: true })),
    ];
  }

  /** @type {(group: Group, isFolded: boolean) => HTMLElement} */
  function heading({ folder, name, entries }, isFolded) {
    const onclick = () => {
      const folded = foldedFolders();
      if (!folded.delete(folder)) folded.add(folder);
      localStorage.setItem(FOLDED, JSON.stringify([...folded]));
      draw();
    };
    const toggle = h(
      "button",
      {
        class: "sidebar-folder",
        title: folder,
        "aria-expanded": String(!isFolded),
        "data-key": `fold ${folder}`,
        disabled: Boolean(search.text),
        onclick,
      },
      icon("next"),
      h("span", { class: "clip" }, name || t("Unknown folder")),
      isFolded &&
        activityMark(
          entries.map(({ summary }) => summary.id),
          marked,
        ),
    );
    const start = iconButton("plus", t("Start a chat in {folder}", { folder: name }), () =>
      newChatIn(folder),
    );
    start.dataset.key = `start ${folder}`;
    return h("div", { class: "sidebar-heading" }, toggle, folder && start);
  }

  /** @type {(group: Group, isFolded: boolean) => HTMLElement} */
  function section(group, isFolded) {
    const { folder, name, entries } = group;
    const more = extra.get(folder) ?? 0;
    const limit = (search.text ? PAGE : FIRST_SESSIONS) + more;
    const shown = isFolded ? [] : entries.filter((entry, at) => at < limit || standsOut(entry));
    const left = isFolded ? 0 : entries.length - shown.length;
    const label = plural(left, "{count} older session", "{count} older sessions");
    return h(
      "div",
      { class: "sidebar-group", role: "group", "aria-label": name },
      heading(group, isFolded),
      shown.flatMap(entryRows),
      left > 0 && moreButton(`more ${folder}`, label, () => extra.set(folder, more + PAGE)),
    );
  }

  function build() {
    const groups = search.text ? matching(sessions.groups, search.text, search.hits) : sessions.groups;
    const folded = search.text ? new Set() : foldedFolders();
    const shown = groups.filter(({ entries }, at) => at < folderLimit || entries.some(standsOut));
    const left = groups.length - shown.length;
    const emptiness = search.text ? t("Nothing matches.") : t("Your sessions will be listed here.");
    const remark = search.problem ?? (!groups.length && emptiness);
    return h(
      "div",
      {},
      sessions.problems.map((problem) => h("p", { role: "alert" }, t("Warning: {problem}", { problem }))),
      shown.map((group) => section(group, folded.has(group.folder))),
      remark && h("p", {}, remark),
      left > 0 &&
        moreButton(
          "folders",
          plural(left, "{count} more folder", "{count} more folders"),
          () => (folderLimit += PAGE),
        ),
      search.hasMore && moreButton("hits", t("Find more"), () => search.findMore()),
    );
  }

  /** @returns {HTMLElement[]} */
  const stops = () => [.../** @type {NodeListOf<HTMLElement>} */ (list.querySelectorAll("[data-key]"))];

  function draw() {
    marked = activity();
    current = currentRoute().id;
    const next = build();
    if (next.isEqualNode(list.firstChild)) return;
    const before = stops();
    const at = before.findIndex((stop) => stop === document.activeElement);
    const { scrollTop } = list;
    fill(list, next);
    list.scrollTop = scrollTop;
    if (at < 0) return;
    // What had the focus may be gone, as a "more" button is. Then the focus goes to what has its place.
    const after = stops();
    const same = after.find((stop) => stop.dataset.key === before[at].dataset.key);
    (same ?? after[at] ?? after.at(-1))?.focus({ preventScroll: true });
  }

  input.addEventListener("input", () => search.type(input.value));
  for (const element of /** @type {HTMLElement[]} */ ([input, list])) {
    element.addEventListener("keydown", (event) =>
      moveFocus(event, [input, ...stops().filter((stop) => !stop.matches(".square, :disabled"))]),
    );
  }
  search.addEventListener("change", draw);
  sessions.addEventListener("change", draw);
  live.addEventListener("state", draw);
  onNavigation(draw);
  return [wayBack(), h("label", { class: "sidebar-search" }, icon("search"), input), list];
}

/** In a dsh that another has started, the way to that one. */
function wayBack() {
  const label = h("span", { class: "clip" });
  const onclick = () => attempt(() => goBack(sessions.parentFolder ?? ""));
  const button = h("button", { class: "button quiet", hidden: true, onclick }, icon("rewind"), label);
  sessions.addEventListener("change", () => {
    button.hidden = !sessions.parentFolder;
    button.title = sessions.parentFolder ?? "";
    label.textContent = t("Back to “{folder}”", { folder: baseName(button.title) });
  });
  return button;
}
