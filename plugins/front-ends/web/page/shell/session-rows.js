// One session in the sidebar, with its marks.

import { h } from "../core/dom.js";
import { icon, iconButton } from "../core/icons.js";
import { language, plural, t } from "../core/language.js";
import { live } from "../core/live.js";
import { menu } from "../core/overlays.js";
import { currentRoute, sessionPath } from "./router.js";
import { actionsOf, sessions } from "./sessions.js";

/** @import { IconName } from "../core/icons.js" */
/** @import { Hit, Summary } from "../core/types.js" */

const TIME = new Intl.DateTimeFormat(language, { dateStyle: "medium", timeStyle: "short" });

/** The sessions that have a mark, by its kind. */
export function activity() {
  const { questions, running, failed = [], failures } = live.state;
  return {
    waiting: new Set(questions.map(({ root }) => root)),
    running: new Set(running),
    failed: new Set([...failed, ...Object.keys(failures)]),
  };
}

/**
 * The mark for the most urgent of these sessions.
 * @param {string[]} ids
 * @param {ReturnType<typeof activity>} marked
 */
export function activityMark(ids, { waiting, running, failed }) {
  if (ids.some((id) => waiting.has(id))) return h("span", { class: "badge warn" }, t("Needs you"));
  if (ids.some((id) => failed.has(id) && !running.has(id) && id !== currentRoute().id))
    return h("span", { class: "badge bad" }, t("Failed"));
  return (
    ids.some((id) => running.has(id)) && h("span", { class: "spin", role: "img", "aria-label": t("Running") })
  );
}

/** @type {(name: IconName, label: string, text?: number) => HTMLElement} */
const kindMark = (name, label, text) =>
  h("span", { class: "sidebar-kind", role: "img", "aria-label": label, title: label }, icon(name), text);

/** @param {Summary} summary */
function originMark({ parent, forked_from }) {
  if (parent) return kindMark("agent", t("Subagent"));
  if (!forked_from) return null;
  const title = sessions.find(forked_from)?.title;
  return kindMark("fork", title ? t("Fork of “{title}”", { title }) : t("Fork"));
}

/**
 * @param {Summary} summary
 * @param {object} parts
 * @param {HTMLElement | false} parts.mark
 * @param {Hit[]} [parts.hits]
 * @param {number} [parts.subagents] How many it has.
 * @param {boolean} [parts.isNested]
 */
export function sessionRow(summary, { mark, hits = [], subagents = 0, isNested = false }) {
  const { id, title, updated } = summary;
  const name = title || t("New chat");
  const link = h(
    "a",
    {
      href: sessionPath(id),
      title: `${name}\n${TIME.format(new Date(updated).getTime() || 0)}`,
      "aria-current": currentRoute().id === id && "page",
      "data-key": id,
    },
    originMark(summary),
    h("span", { class: "clip" }, name),
    subagents > 0 && kindMark("agent", plural(subagents, "{count} subagent", "{count} subagents"), subagents),
    mark,
  );
  const actions = iconButton("more", t("Actions for {name}", { name }), (button) =>
    menu(button, actionsOf(id)),
  );
  actions.dataset.key = `actions ${id}`;
  const hitLink = (/** @type {Hit} */ { event, snippet }) =>
    h(
      "a",
      { class: "sidebar-hit", href: `${sessionPath(id)}?event=${event}`, "data-key": `${id} ${event}` },
      snippet,
    );
  return h(
    "div",
    { class: isNested && "sidebar-nested" },
    h("div", { class: "sidebar-row" }, link, actions),
    hits.map(hitLink),
  );
}
