// The side pane's left edge, which the pointer or the arrow keys move.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";

/** The pane's share of the room beside the sidebar, in percent. */
const KEY = "dsh.pane-width";
const MIN = 25;
const USUAL = 45;
const MAX = 75;
const STEP = 5;

/** @param {HTMLElement} pane */
export function resizer(pane) {
  const edge = h("div", {
    class: "side-pane-edge",
    role: "separator",
    tabindex: 0,
    "aria-label": t("Width of the side pane"),
    "aria-orientation": "vertical",
    "aria-valuemin": MIN,
    "aria-valuemax": MAX,
  });
  let width = USUAL;

  /** @param {number} percent */
  function resize(percent) {
    width = Math.min(MAX, Math.max(MIN, percent));
    pane.style.setProperty("--width", `${width}%`);
    edge.ariaValueNow = String(Math.round(width));
  }
  const save = () => localStorage.setItem(KEY, String(width));

  edge.addEventListener("pointerdown", (event) => {
    // Otherwise the drag selects text.
    event.preventDefault();
    edge.setPointerCapture(event.pointerId);
  });
  edge.addEventListener("pointermove", ({ pointerId, clientX }) => {
    const room = pane.parentElement?.getBoundingClientRect();
    if (room && edge.hasPointerCapture(pointerId)) resize((100 * (room.right - clientX)) / room.width);
  });
  edge.addEventListener("lostpointercapture", save);
  edge.addEventListener("keydown", (event) => {
    const wanted = { ArrowLeft: width + STEP, ArrowRight: width - STEP, Home: MIN, End: MAX }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    resize(wanted);
    save();
  });
  resize(Number(localStorage.getItem(KEY)) || USUAL);
  return edge;
}
