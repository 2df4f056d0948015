// Where each step lies on the timeline. Its axis is time, with the idle stretches folded.

import { lengthOf, merged, without } from "./spans.js";

/** @import { Span } from "./spans.js" */
/** @import { Step } from "./step.js" */
/** @import { Tree } from "./tree.js" */
/** @typedef {Span & {step: Step}} StepSpan */
/**
 * @typedef {object} Bar
 * @property {Step} step
 * @property {number} from
 * @property {number} to
 * @property {number} slot Its place among the bars that it overlaps.
 * @property {{slots: number}} stack Shared by those bars.
 */

export const LANES = /** @type {const} */ (["input", "model", "tool", "wait"]);
const IDLE_MS = 1000;
/** The most that one fold, and all folds, may take, as parts of the busy time. */
const FOLD_SHARE = 0.03;
const FOLDS_SHARE = 0.12;

export class Chart {
  /** @type {{from: number, to: number, ms: number, isWait: boolean}[]} */
  folds = [];
  /** @type {number[]} The moments between which the axis is linear. */
  #times = [];
  /** @type {number[]} Their places. */
  #places = [];

  /** @param {Tree} tree */
  constructor(tree) {
    /** @type {Record<LANES[number], StepSpan[]>} */
    const spans = { input: [], model: [], tool: [], wait: [] };
    /** @type {Map<number, StepSpan>} A wait is shown once, for the innermost call that it held up. */
    const waits = new Map();
    for (const step of tree.steps) {
      if (step.kind !== "input" && step.kind !== "model" && step.kind !== "tool") continue;
      const work = without({ start: step.start, end: tree.endOf(step) }, step.waits);
      for (const span of work) spans[step.kind].push({ step, ...span });
      for (const wait of step.waits) waits.set(wait.start, { step, ...wait });
    }
    spans.wait = [...waits.values()];
    this.#fold([...spans.input, ...spans.model, ...spans.tool], spans.wait);
    this.length = Math.max(1, this.#places.at(-1) ?? 0);
    this.lanes = LANES.map((lane) => this.#stack(spans[lane].sort((a, b) => a.start - b.start)));
  }

  /** @param {number} time */
  placeOf(time) {
    return interpolate(this.#times, this.#places, time);
  }

  /** @param {number} place */
  timeAt(place) {
    return interpolate(this.#places, this.#times, place);
  }

  /**
   * A long wait is folded like an idle stretch, or it would leave no room for the work.
   * @param {Span[]} work
   * @param {Span[]} waits
   */
  #fold(work, waits) {
    const waitsBegin = waits.map(({ start }) => ({ start, end: start }));
    const stretches = merged([...work, ...waitsBegin], IDLE_MS);
    for (const stretch of stretches) stretch.end = Math.max(stretch.end, stretch.start + 1);
    const busy = lengthOf(stretches);
    const width = Math.min(IDLE_MS, busy * FOLD_SHARE, (busy * FOLDS_SHARE) / stretches.length);
    let place = 0;
    for (const [at, { start, end }] of stretches.entries()) {
      if (at) {
        const ms = start - stretches[at - 1].end;
        const middle = start - ms / 2;
        const isWait = waits.some((wait) => wait.start < middle && middle < wait.end);
        this.folds.push({ from: place, to: (place += width), ms, isWait });
      }
      this.#times.push(start, end);
      this.#places.push(place, (place += end - start));
    }
  }

  /** @param {StepSpan[]} spans */
  #stack(spans) {
    /** @type {number[]} When each slot is free. */
    let free = [];
    let stack = { slots: 1 };
    let slots = 1;
    /** @type {Bar[]} */
    const bars = spans.map(({ step, start, end }) => {
      if (free.every((time) => time <= start)) [free, stack] = [[], { slots: 1 }];
      const vacant = free.findIndex((time) => time <= start);
      const slot = vacant < 0 ? free.length : vacant;
      free[slot] = end;
      stack.slots = free.length;
      slots = Math.max(slots, free.length);
      return { step, from: this.placeOf(start), to: this.placeOf(end), slot, stack };
    });
    return { bars, slots };
  }
}

/**
 * The value at `x` of the line through these points. Beyond its ends it rises one for one.
 * @param {number[]} xs Ascending.
 * @param {number[]} ys
 * @param {number} x
 */
function interpolate(xs, ys, x) {
  if (!xs.length) return x;
  let low = 0;
  let high = xs.length - 1;
  if (x <= xs[low]) return ys[low] + x - xs[low];
  if (x >= xs[high]) return ys[high] + x - xs[high];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (xs[middle] <= x) low = middle;
    else high = middle;
  }
  return ys[low] + ((x - xs[low]) / (xs[high] - xs[low])) * (ys[high] - ys[low]);
}
