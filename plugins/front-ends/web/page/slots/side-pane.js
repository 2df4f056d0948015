// The side pane: a tab for each slot of that kind, beside a session's chat.

import { fill, h } from "../core/dom.js";
import { iconButton } from "../core/icons.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { resizer } from "./resizer.js";
import { mountSlot, onSlotsChanged, slotsOf, titleOf } from "./slots.js";

/** @import { Session } from "../shell/session.js" */

/** The name of the open tab. It is kept for each window. */
const KEY = "dsh.pane";
/** Here the pane covers the chat, as styles/slots.css has it. */
const narrow = matchMedia("(max-width: 1000px)");

const tabs = h("nav", { class: "side-pane-tabs", "aria-label": t("Panes") });
const body = h("div", { class: "side-pane-body" });
/** A tab whose plugin is away keeps its place, since a reload brings it back at once. */
const absent = h("p", { class: "side-pane-absent muted" }, t("No running plugin provides this pane."));
const bar = h("div", { class: "side-pane-bar" }, tabs, iconButton("close", t("Close the side pane"), close));
const question = h(
  "button",
  { class: "strip side-pane-question", onclick: close },
  t("A question waits in the chat."),
);

export const sidePane = h("aside", { class: "side-pane", "aria-label": t("Side pane"), hidden: true });
sidePane.append(bar, question, absent, body, resizer(sidePane));
export const sidePaneToggle = iconButton("pane", t("Show or hide the side pane"), () =>
  sidePane.hidden ? openPane(lastName) : close(),
);
sidePaneToggle.classList.add("side-pane-toggle");

/** @type {Session | null} */
let session = null;
/** @type {{id: number, session: Session, leaving: AbortController} | null} */
let shown = null;
/** The tab that was open last. */
let lastName = "";
/** @type {Element | null} It gets the focus back when the pane closes. */
let opener = null;

/** @param {Session | null} beside None if the view is not about a session. */
export function showSidePane(beside) {
  // Whoever goes to another session wants to see its chat.
  if (narrow.matches && session && session !== beside) sessionStorage.removeItem(KEY);
  session = beside;
  draw();
}

/**
 * Shows a tab, or the first if there is none of that name, and gives it the focus.
 * @param {string} name
 */
export function openPane(name) {
  if (!sidePane.contains(document.activeElement)) opener = document.activeElement;
  const panes = slotsOf("pane");
  sessionStorage.setItem(KEY, (panes.find((slot) => slot.name === name) ?? panes[0])?.name ?? name);
  draw();
  focusTab();
}

/** Whether the open pane hides the chat. */
export function coversChat() {
  return narrow.matches && !sidePane.hidden;
}

function close() {
  sessionStorage.removeItem(KEY);
  draw();
  sidePaneToggle.focus();
  if (opener instanceof HTMLElement) opener.focus();
  opener = null;
}

function focusTab() {
  /** @type {HTMLElement | null} */ (tabs.querySelector("[aria-current]") ?? tabs.firstChild)?.focus();
}

function draw() {
  const panes = session ? slotsOf("pane") : [];
  const wanted = sessionStorage.getItem(KEY);
  const isOpen = wanted !== null && panes.length > 0;
  const open = panes.find(({ name }) => name === wanted);
  const hadFocus = sidePane.contains(document.activeElement);
  lastName = open?.name ?? lastName;
  sidePaneToggle.hidden = panes.length === 0;
  sidePaneToggle.ariaExpanded = String(isOpen);
  sidePane.hidden = !isOpen;
  absent.hidden = Boolean(open);
  const buttons = panes.map((slot) =>
    h(
      "button",
      { "aria-current": slot === open && "true", onclick: () => openPane(slot.name) },
      titleOf(slot),
    ),
  );
  fill(tabs, buttons);
  drawQuestion();

  if (shown?.id !== open?.id || shown?.session !== session) {
    shown?.leaving.abort();
    shown = null;
    fill(body);
    if (open && session) {
      shown = { id: open.id, session, leaving: new AbortController() };
      mountSlot(body.appendChild(h("div", { "data-slot": open.name })), open, session, shown.leaving.signal);
    }
  }
  if (hadFocus && !sidePane.contains(document.activeElement)) focusTab();
}

function drawQuestion() {
  question.hidden = !live.state.questions.some(({ root }) => root === null || root === session?.id);
}

onSlotsChanged(draw);
live.addEventListener("state", drawQuestion);
