// The timeline: its zoom and pan, by pointer, by touch and by key.

import { eachFrame, fill, h } from "../core/dom.js";
import { duration } from "../core/format.js";
import { t } from "../core/language.js";
import { Chart, LANES } from "./chart.js";
import { AXIS_HEIGHT, MARGIN, laneHeights, paint } from "./paint.js";

/** @import { Box } from "./paint.js" */
/** @import { Step } from "./step.js" */
/** @import { Tree } from "./tree.js" */

const NAMES = { input: t("Input"), model: t("Model"), tool: t("Tools"), wait: t("Waiting") };
const COLOURS = [...LANES, "bad", "line", "hover", "muted", "text", "page"];
const SHORTEST_MS = 10;
const ZOOM_STEP = 1.6;
const REACH = 6;
const DRAG_START = 4;

export class Timeline {
  /** @type {[number, number] | null} The moments at its ends, or null for all. Places move as a log grows. */
  #window = null;
  /** @type {Step | null} */
  #selected = null;
  /** @type {((step: Step) => boolean) | null} */
  #filter = null;
  /** @type {Box[]} */
  #boxes = [];
  /** @type {Map<number, number>} Where each pointer that is down was last. */
  #pointers = new Map();
  #dragged = 0;
  #chart;
  #canvas = h("canvas", {
    tabindex: 0,
    role: "img",
    "aria-label": t("Timeline. Plus and minus zoom, the arrows pan, and 0 shows all."),
  });
  #tip = h("div", { class: "trajectory-tip", hidden: true });
  #labels = LANES.map((lane) =>
    h("div", { "data-kind": lane }, h("span", { class: "trajectory-mark" }), NAMES[lane]),
  );
  /** A canvas cannot use the style sheet's colours, so they are read from these. */
  #swatches = COLOURS.map((name) => h("span", { hidden: true, "data-kind": name }));
  draw = eachFrame(() => this.#paint());

  /**
   * @param {Tree} tree
   * @param {(step: Step) => void} select
   * @param {AbortSignal} signal
   */
  constructor(tree, select, signal) {
    this.tree = tree;
    this.#chart = new Chart(tree);
    /** @type {(label: string, text: string, act: () => void) => HTMLElement} */
    const button = (label, text, act) =>
      h("button", { class: "button quiet", title: label, "aria-label": label, onclick: act }, text);
    this.controls = h(
      "div",
      { class: "trajectory-zoom" },
      button(t("Zoom out"), "−", () => this.#zoom(1 / ZOOM_STEP)),
      button(t("Zoom in"), "+", () => this.#zoom(ZOOM_STEP)),
      button(t("Fit the whole session"), t("Fit"), () => this.#frame(0, Infinity)),
    );
    this.element = h(
      "div",
      { class: "trajectory-timeline" },
      h("div", { class: "trajectory-lanes" }, this.#labels),
      h("div", { class: "trajectory-plot" }, this.#canvas, this.#tip, this.#swatches),
    );
    this.#listen(select);
    const theme = new MutationObserver(this.draw);
    theme.observe(document.documentElement, { attributeFilter: ["data-theme"] });
    signal.addEventListener("abort", () => theme.disconnect());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", this.draw, { signal });
  }

  /** @param {((step: Step) => boolean) | null} filter */
  show(filter) {
    this.#filter = filter;
    this.#chart = new Chart(this.tree);
    const heights = laneHeights(this.#chart);
    for (const [lane, label] of this.#labels.entries()) {
      label.style.height = `${heights[lane]}px`;
      label.hidden = heights[lane] === 0;
    }
    this.#canvas.style.height = `${heights.reduce((sum, height) => sum + height, AXIS_HEIGHT)}px`;
    this.draw();
  }

  /** @param {Step | null} step */
  select(step) {
    this.#selected = step;
    const [from, to] = this.#range();
    const [start, end] = step ? [step.start, this.tree.endOf(step)].map((it) => this.#chart.placeOf(it)) : [];
    if (end < from || start > to) this.#frame(start - (to - from) / 3, to - from);
    this.draw();
  }

  #range() {
    return this.#window?.map((time) => this.#chart.placeOf(time)) ?? [0, this.#chart.length];
  }

  /**
   * @param {number} from
   * @param {number} length
   */
  #frame(from, length) {
    const chart = this.#chart;
    const start = Math.max(0, Math.min(from, chart.length - length));
    this.#window = length >= chart.length ? null : [chart.timeAt(start), chart.timeAt(start + length)];
    this.#tip.hidden = true;
    this.draw();
  }

  /**
   * @param {number} factor
   * @param {number} [x] The point that stays where it is: by default the selected step, or the middle.
   */
  #zoom(factor, x = this.#boxes.find((box) => box.step === this.#selected)?.x) {
    const [from, to] = this.#range();
    const part = x === undefined ? 0.5 : (x - MARGIN) / (this.#canvas.clientWidth - 2 * MARGIN);
    const length = Math.max(SHORTEST_MS, (to - from) / factor);
    this.#frame(from + (to - from - length) * part, length);
  }

  /** @param {number} pixels */
  #pan(pixels) {
    const [from, to] = this.#range();
    this.#frame(from + ((to - from) * pixels) / (this.#canvas.clientWidth - 2 * MARGIN), to - from);
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX, offsetY }) {
    /** @param {Box} box */
    const distance = ({ x, y, width, height }) =>
      Math.hypot(
        Math.max(x - offsetX, offsetX - x - width, 0),
        Math.max(y - offsetY, offsetY - y - height, 0),
      );
    return this.#boxes.filter((box) => distance(box) <= REACH).sort((a, b) => distance(a) - distance(b))[0];
  }

  /** @param {(step: Step) => void} select */
  #listen(select) {
    const canvas = this.#canvas;
    /** @param {WheelEvent} event */
    const wheel = (event) => {
      event.preventDefault();
      if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
        this.#pan(event.deltaX || event.deltaY);
      else this.#zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 400)), event.offsetX);
    };
    canvas.addEventListener("wheel", wheel, { passive: false });
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, event.offsetX);
      this.#dragged = 0;
    };
    canvas.onlostpointercapture = (event) => this.#pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => this.#move(event);
    canvas.onpointerleave = () => (this.#tip.hidden = true);
    canvas.onclick = (event) => {
      const step = this.#boxAt(event)?.step;
      if (step && this.#dragged < DRAG_START) select(step);
    };
    canvas.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "+" || event.key === "=") this.#zoom(ZOOM_STEP);
      else if (event.key === "-") this.#zoom(1 / ZOOM_STEP);
      else if (event.key === "0") this.#frame(0, Infinity);
      else if (event.key === "ArrowLeft") this.#pan(-canvas.clientWidth / 8);
      else if (event.key === "ArrowRight") this.#pan(canvas.clientWidth / 8);
      else return;
      event.preventDefault();
    };
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const x = event.offsetX;
    const last = this.#pointers.get(event.pointerId);
    if (last === undefined) return this.#hover(this.#boxAt(event), x);
    this.#pointers.set(event.pointerId, x);
    this.#dragged += Math.abs(x - last);
    const other = [...this.#pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other === undefined) this.#pan(last - x);
    else this.#zoom(Math.max(REACH, Math.abs(x - other)) / Math.max(REACH, Math.abs(last - other)), other);
  }

  /**
   * @param {Box | undefined} box
   * @param {number} x
   */
  #hover(box, x) {
    this.#tip.hidden = !box;
    this.#canvas.style.cursor = box ? "pointer" : "";
    if (!box) return;
    const { step, isWait } = box;
    const worked = step.kind === "input" ? "" : duration(this.tree.workOf(step));
    const lasted = isWait ? t("waited {time}", { time: duration(step.waited) }) : worked;
    fill(this.#tip, h("b", {}, step.title), ` ${lasted}`, h("div", { class: "muted" }, step.summary));
    this.#tip.style.left = `${Math.max(0, Math.min(x, this.#canvas.clientWidth - this.#tip.offsetWidth))}px`;
  }

  #paint() {
    const canvas = this.#canvas;
    const pen = this.#canvas.getContext("2d");
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!pen || width <= 2 * MARGIN) return;
    const pixels = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
    if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    const colours = Object.fromEntries(
      COLOURS.map((name, at) => [name, getComputedStyle(this.#swatches[at]).color]),
    );
    colours.font = getComputedStyle(canvas).fontFamily;
    const [from, to] = this.#range();
    const chart = this.#chart;
    const selected = this.#selected;
    const filter = this.#filter;
    this.#boxes = paint(pen, { chart, from, to, width, colours, selected, filter });
  }
}
