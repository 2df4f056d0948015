// The side pane: a tab for each slot of that kind, beside a session's views.

import { fill, h } from "../core/dom.js";
import { iconButton } from "../core/icons.js";
import { t } from "../core/language.js";
import { mountSlot, onSlotsChanged, slotsOf, titleOf } from "./slots.js";

/** @import { Session } from "../shell/session.js" */

/** The name of the open tab. It is kept for each window. */
const KEY = "dsh.pane";

const tabs = h("nav", { class: "side-pane-tabs", "aria-label": t("Panes") });
const body = h("div", { class: "side-pane-body" });
const bar = h("div", { class: "side-pane-bar" }, tabs, iconButton("close", t("Close the side pane"), toggle));

export const sidePane = h(
  "aside",
  { class: "side-pane", "aria-label": t("Side pane"), hidden: true },
  bar,
  body,
);
export const sidePaneToggle = iconButton("pane", t("Show or hide the side pane"), toggle);

/** @type {Session | null} */
let session = null;
/** @type {{id: number, session: Session, leaving: AbortController} | null} */
let shown = null;

/** @param {Session | null} beside None if the view is not about a session. */
export function showSidePane(beside) {
  session = beside;
  draw();
}

/** @param {string} name */
export function openPane(name) {
  sessionStorage.setItem(KEY, name);
  draw();
}

function toggle() {
  if (sidePane.hidden) return openPane(slotsOf("pane")[0]?.name ?? "");
  sessionStorage.removeItem(KEY);
  draw();
  sidePaneToggle.focus();
}

function draw() {
  const panes = session ? slotsOf("pane") : [];
  const wanted = sessionStorage.getItem(KEY);
  const open = wanted === null ? undefined : (panes.find(({ name }) => name === wanted) ?? panes[0]);
  const hadFocus = tabs.contains(document.activeElement);
  sidePaneToggle.hidden = panes.length === 0;
  sidePaneToggle.ariaExpanded = String(Boolean(open));
  sidePane.hidden = !open;
  const buttons = panes.map((slot) =>
    h(
      "button",
      { "aria-current": slot === open && "true", onclick: () => openPane(slot.name) },
      titleOf(slot),
    ),
  );
  fill(tabs, buttons);
  if (hadFocus && open) buttons[panes.indexOf(open)].focus();

  if (shown?.id === open?.id && shown?.session === session) return;
  shown?.leaving.abort();
  shown = null;
  fill(body);
  if (!open || !session) return;
  shown = { id: open.id, session, leaving: new AbortController() };
  mountSlot(body.appendChild(h("div", { "data-slot": open.name })), open, session, shown.leaving.signal);
}

onSlotsChanged(draw);
