// The box in which the user writes.

import { h } from "../core/dom.js";
import { wordsOf } from "../core/format.js";
import { icon } from "../core/icons.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { attempt, isComposing } from "../core/overlays.js";
import { slotRow } from "../slots/slots.js";
import { attachments } from "./attachments.js";
import { Completion } from "./completion.js";
import { editBetween } from "./merge.js";
import { notificationsButton } from "./notifications.js";
import { pickers } from "./pickers.js";

/** @import { Session } from "../shell/session.js" */
/** @import { Outbox } from "./outbox.js" */

/** A phone's keyboard has no Shift+Enter, so its Enter begins a line. */
const touch = matchMedia("(pointer: coarse)");

/**
 * @param {Session} session
 * @param {Outbox} outbox
 * @param {{view: HTMLElement, signal: AbortSignal, onsend: () => void}} surroundings
 */
export function composer(session, outbox, { view, signal, onsend }) {
  const { draft } = outbox;
  const input = h("textarea", {
    id: "message",
    rows: 1,
    dir: "auto",
    "aria-label": t("Message"),
    "aria-controls": "offers",
    "aria-autocomplete": "list",
  });
  const completion = new Completion(input, outbox, session);
  const { tray, controls } = attachments(outbox, view, signal);

  function focus() {
    if (!touch.matches) input.focus();
  }

  /** @param {boolean} queues */
  function submit(queues) {
    completion.close();
    outbox.submit(session, session.running && !queues ? "steer" : "queue");
    onsend();
    focus();
  }

  // A `!command` runs outside any turn, and shows itself by a status item.
  const canStop = () => session.running || live.status.some(({ row }) => row === "shell-escape");
  const halt = () => attempt(() => outbox.stop()).then(focus);
  const send = h("button", { class: "button primary round", onclick: () => submit(false) }, icon("up"));
  const queue = h(
    "button",
    { class: "button", title: t("Send after this turn (Alt+Enter)"), onclick: () => submit(true) },
    t("Queue"),
  );
  // The second click of a double one was meant for whatever was here before.
  const stop = h(
    "button",
    {
      class: "button round",
      title: t("Stop (Esc)"),
      "aria-label": t("Stop"),
      onclick: (event) => event.detail < 2 && halt(),
    },
    icon("stop"),
  );

  input.addEventListener("input", () => draft.set({ text: input.value }));
  input.addEventListener("keydown", (event) => {
    if (isComposing(event)) return;
    if (completion.press(event)) return event.preventDefault();
    if (event.key === "Enter" && !event.shiftKey && (!touch.matches || event.ctrlKey || event.metaKey))
      submit(event.altKey);
    else if (event.key === "Escape" && (outbox.note || draft.content.notice)) outbox.dismiss();
    else if (event.key === "Escape" && canStop() && !event.repeat) halt();
    else if (event.key === "ArrowUp" && !input.value) {
      const last = session.log?.events.findLast(({ type, data }) => type === "user.message" && !data.source);
      draft.set({ text: wordsOf(last?.data.content) });
    } else return;
    event.preventDefault();
  });

  function fit() {
    // The box keeps its height while the input is measured, or the conversation would scroll.
    box.style.minHeight = `${box.offsetHeight}px`;
    input.style.height = "0";
    input.style.height = `${input.scrollHeight}px`;
    box.style.minHeight = "";
  }

  /**
   * Changes only what differs, so that the cursor stays in its place when another tab writes.
   * @param {string} text
   */
  function showText(text) {
    if (input.value === text) return;
    const wasAtEnd = input.selectionStart === input.value.length;
    const edit = editBetween(input.value, text);
    input.setRangeText(edit.text, edit.start, edit.end, "preserve");
    if (wasAtEnd) input.setSelectionRange(input.value.length, input.value.length);
  }

  function draw() {
    const { running } = session;
    showText(draft.content.text);
    input.readOnly = outbox.isMoving;
    input.placeholder = running
      ? t("Steer the turn, or queue a message")
      : t("Ask anything, or type / for commands");
    send.title = send.ariaLabel = running ? t("Steer") : t("Send");
    // They are disabled and not hidden, so that no other button moves under the pointer after a click.
    send.disabled = queue.disabled = draft.isBlank || outbox.isMoving;
    queue.hidden = !running;
    stop.hidden = !canStop();
    bar.classList.toggle("busy", running);
    fit();
  }

  const bar = h(
    "div",
    { class: "composer-bar" },
    controls,
    notificationsButton(),
    slotRow("button", session, signal),
    pickers(session, signal),
    h("span", { class: "composer-send" }, queue, stop, send),
  );
  const box = h("div", { class: "composer" }, completion.element, tray, input, bar);
  outbox.addEventListener("change", draw, { signal });
  session.addEventListener("change", draw, { signal });
  live.addEventListener("status", draw, { signal });
  addEventListener("resize", fit, { signal });
  outbox.watch(session, signal);
  return { element: box, draw, focus };
}
