// The chat: the conversation, and below it the composer with all that waits for the user.

import { eachFrame, fill, h } from "../core/dom.js";
import { icon } from "../core/icons.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { projectNotices } from "../projects/notices.js";
import { pickFolder } from "../projects/picker.js";
import { takeNextFolder } from "../shell/session.js";
import { sessions } from "../shell/sessions.js";
import { slotRow } from "../slots/slots.js";
import { composer } from "./composer.js";
import * as dock from "./dock.js";
import { outboxOf } from "./outbox.js";
import { Outline } from "./outline.js";
import { questions } from "./questions.js";
import { Transcript } from "./transcript.js";

/** @import { Session } from "../shell/session.js" */

const RECENT_FOLDERS = 8;

/** @param {Session} session */
function welcome(session) {
  const path = h("span", { class: "clip" });
  const folder = h(
    "button",
    { class: "button quiet", title: t("The folder to work in"), "aria-haspopup": "dialog" },
    icon("folder"),
    path,
  );
  folder.addEventListener("click", async () => {
    const known = new Set([session.options?.cwd ?? "", ...sessions.groups.map(({ folder }) => folder)]);
    const recent = [...known].filter(Boolean).slice(0, RECENT_FOLDERS);
    const cwd = await pickFolder(session.cwd ?? "/", recent);
    if (cwd) session.moveTo(cwd);
  });
  const element = h(
    "div",
    { class: "welcome" },
    h("img", { src: "/icon.svg", alt: "", width: 44, height: 44 }),
    h("h2", {}, t("What shall we work on?")),
    folder,
  );
  return { element, draw: () => (path.textContent = session.cwd ?? "") };
}

/**
 * @param {HTMLElement} element
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function mount(element, session, signal) {
  const outline = new Outline();
  const outbox = outboxOf(session.id);
  const view = h("div", { class: session.id ? "chat" : "chat fresh" });
  const transcript = session.id ? new Transcript(session, outline, signal) : null;
  const top = transcript ?? welcome(session);
  const writer = composer(session, outbox, { view, signal, onsend: () => transcript?.stick() });
  const parts = [
    projectNotices(session, writer.focus),
    questions(session.id, writer.focus),
    dock.goal(outline),
    dock.todos(outline),
    dock.waiting(session, outbox),
    dock.note(outbox),
    dock.readOnly(session),
    dock.status(),
  ];

  function draw() {
    if (signal.aborted) return;
    const events = session.log?.events ?? [];
    if (session.id && !events.length && session.log?.problem) {
      const link = h("a", { class: "button", href: "/" }, t("New chat"));
      return fill(
        element,
        h(
          "div",
          { class: "blank" },
          h("h2", {}, t("This session cannot be shown")),
          h("p", {}, session.log.problem),
          link,
        ),
      );
    }
    outline.catchUp(events);
    for (const part of [top, ...parts]) part.draw();
    writer.element.hidden = session.readOnly;
    view.classList.toggle("still", session.readOnly || session.running);
  }
  const redraw = eachFrame(draw);
  for (const source of [session, session.log, outbox]) source?.addEventListener("change", redraw, { signal });
  live.addEventListener("status", redraw, { signal });

  fill(
    view,
    top.element,
    h(
      "div",
      { class: "dock column" },
      h(
        "div",
        { class: "dock-parts" },
        parts.map((part) => part.element),
        slotRow("status", session, signal),
      ),
      writer.element,
    ),
  );
  fill(element, view);
  draw();
  writer.draw();
  if (!session.id) {
    const folder = takeNextFolder();
    if (folder) session.moveTo(folder);
  }
  // The focus stays in the search's hits, so that the user can go on to the next.
  if (!document.activeElement?.matches(".sidebar-hit")) writer.focus();
}
