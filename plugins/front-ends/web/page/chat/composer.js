// The box in which the user writes.

import { h } from "../core/dom.js";
import { wordsOf } from "../core/format.js";
import { icon } from "../core/icons.js";
import { attempt, isComposing } from "../core/overlays.js";
import { slotRow } from "../slots/slots.js";
import { attachments } from "./attachments.js";
import { Completion } from "./completion.js";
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
  const input = h("textarea", {
    id: "message",
    rows: 1,
    dir: "auto",
    "aria-label": "Message",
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

  const halt = () => attempt(() => outbox.stop()).then(focus);
  const send = h("button", { class: "button primary round", onclick: () => submit(false) }, icon("up"));
  const queue = h(
    "button",
    { class: "button", title: "Send after this turn (Alt+Enter)", onclick: () => submit(true) },
    "Queue",
  );
  const stop = h(
    "button",
    { class: "button round", title: "Stop (Esc)", "aria-label": "Stop", onclick: halt },
    icon("stop"),
  );

  input.addEventListener("input", () => outbox.set({ text: input.value }));
  input.addEventListener("keydown", (event) => {
    if (isComposing(event)) return;
    if (completion.press(event)) return event.preventDefault();
    if (event.key === "Enter" && !event.shiftKey && (!touch.matches || event.ctrlKey || event.metaKey))
      submit(event.altKey);
    else if (event.key === "Escape" && outbox.note) outbox.set({ note: null });
    else if (event.key === "Escape" && session.running && !event.repeat) halt();
    else if (event.key === "ArrowUp" && !input.value) {
      const last = session.log?.events.findLast(({ type, data }) => type === "user.message" && !data.source);
      outbox.set({ text: wordsOf(last?.data.content) });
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

  function draw() {
    const { running } = session;
    const isEmpty = !outbox.text.trim() && !outbox.images.length;
    if (input.value !== outbox.text) input.value = outbox.text;
    input.placeholder = running
      ? "Steer the turn, or queue a message"
      : "Ask anything, or type / for commands";
    send.title = send.ariaLabel = running ? "Steer" : "Send";
    send.disabled = isEmpty;
    send.hidden = running && isEmpty;
    queue.hidden = !running || isEmpty;
    stop.hidden = !running;
    fit();
  }

  const bar = h(
    "div",
    { class: "composer-bar" },
    controls,
    slotRow("button", session, signal),
    pickers(session, signal),
    h("span", { class: "composer-send" }, queue, stop, send),
  );
  const box = h("div", { class: "composer" }, completion.element, tray, input, bar);
  outbox.addEventListener("change", draw, { signal });
  session.addEventListener("change", draw, { signal });
  addEventListener("resize", fit, { signal });
  return { element: box, draw, focus };
}
