// Paints a part of the chart on a canvas.

import { duration } from "../core/format.js";
import { language, t } from "../core/language.js";
import { LANES } from "./chart.js";
import { hasFailed } from "./step.js";

/** @import { Chart } from "./chart.js" */
/** @import { Step } from "./step.js" */
/** @typedef {{step: Step, isWait: boolean, x: number, y: number, width: number, height: number}} Box */
/**
 * @typedef {object} Scene
 * @property {Chart} chart
 * @property {number} from
 * @property {number} to
 * @property {number} width
 * @property {Record<string, string>} colours
 * @property {Step | null} selected
 * @property {((step: Step) => boolean) | null} filter
 */

export const AXIS_HEIGHT = 22;
/** Room on both sides, so that the first and the last bar are whole. */
export const MARGIN = 8;
const SLOT_HEIGHT = 18;
const LANE_PADDING = 4;
const MOST_SLOTS = 4;
const LEAST_WIDTH = 3;
const TICK_SPACING = 130;
const HALF_A_DAY = 12 * 3_600_000;
const CLOCK = /** @type {const} */ ({
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});
const coarseClock = new Intl.DateTimeFormat(language, CLOCK);
const calendar = new Intl.DateTimeFormat(language, {
  ...CLOCK,
  second: undefined,
  month: "short",
  day: "numeric",
});
const fineClock = new Intl.DateTimeFormat(language, { ...CLOCK, fractionalSecondDigits: 3 });

/** @param {Chart} chart */
export function laneHeights(chart) {
  return chart.lanes.map(({ bars, slots }, lane) => {
    if (LANES[lane] === "wait" && !bars.length) return 0;
    return Math.min(slots, MOST_SLOTS) * SLOT_HEIGHT + 2 * LANE_PADDING;
  });
}

/**
 * Gives the boxes that it has painted.
 * @param {CanvasRenderingContext2D} pen
 * @param {Scene} scene
 */
export function paint(pen, scene) {
  const { chart, from, to, width, colours, selected, filter } = scene;
  /** @param {number} place */
  const xOf = (place) => MARGIN + ((place - from) / (to - from)) * (width - 2 * MARGIN);
  const heights = laneHeights(chart);
  pen.font = `11px ${colours.font}`;
  pen.textBaseline = "middle";
  paintAxis(pen, scene, xOf, AXIS_HEIGHT + heights.reduce((sum, height) => sum + height));
  /** @type {Box[]} */
  const boxes = [];
  let top = AXIS_HEIGHT;
  for (const [lane, { bars }] of chart.lanes.entries()) {
    const isWait = LANES[lane] === "wait";
    pen.fillStyle = colours.line;
    pen.fillRect(0, top, width, 1);
    /** @type {number[]} How far each slot is painted: a long session has many bars to a pixel. */
    const reached = [];
    for (const { step, slot, stack, ...bar } of bars) {
      const left = Math.max(xOf(bar.from), -LEAST_WIDTH);
      const right = Math.min(xOf(bar.to), width + 2);
      if (left > width) break;
      if (right < 0) continue;
      const matches = filter?.(step) ?? true;
      const standsOut = step === selected || hasFailed(step) || (filter && matches);
      if (right < reached[slot] && !standsOut) continue;
      const pitch = Math.min(SLOT_HEIGHT, (heights[lane] - 2 * LANE_PADDING) / stack.slots);
      const y = top + LANE_PADDING + slot * pitch + 1;
      const box = {
        step,
        isWait,
        x: left,
        y,
        width: Math.max(right - left - 1, LEAST_WIDTH),
        height: Math.max(1, pitch - 2),
      };
      reached[slot] = left + box.width;
      const colour = colours[isWait ? "wait" : colourOf(step)];
      const alpha = !matches ? 0.18 : step.isRewound ? 0.35 : 1;
      const wait = step.kind === "model" ? step.outcome?.data.first_token_ms : null;
      paintBar(pen, box, colour, alpha, wait ? xOf(bar.from + wait) - left : 0, colours.page);
      boxes.push(box);
    }
    top += heights[lane];
  }
  for (const chosen of boxes.filter((box) => box.step === selected)) {
    pen.strokeStyle = colours.text;
    pen.lineWidth = 1.5;
    pen.beginPath();
    pen.roundRect(chosen.x - 2, chosen.y - 2, chosen.width + 4, chosen.height + 4, 4);
    pen.stroke();
  }
  return boxes;
}

/** @param {Step} step */
function colourOf(step) {
  if (hasFailed(step)) return "bad";
  return step.status === "done" || step.status === "open" ? step.kind : "muted";
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Box} box
 * @param {string} colour
 * @param {number} alpha
 * @param {number} waiting The width of the wait for the first token, which is paler.
 * @param {string} paper
 */
function paintBar(pen, { step, x, y, width, height }, colour, alpha, waiting, paper) {
  pen.fillStyle = colour;
  pen.globalAlpha = alpha;
  if (width < 8) pen.fillRect(x, y, width, height);
  else {
    pen.beginPath();
    pen.roundRect(x, y, width, height, 3);
    pen.fill();
    const pale = Math.max(0, Math.min(waiting, width - LEAST_WIDTH));
    pen.fillStyle = paper;
    pen.globalAlpha = 0.6;
    pen.fillRect(x, y, pale, height);
    pen.globalAlpha = 1;
    const fits = height > 12 && width - pale > 30 && pen.measureText(step.title).width + 10 < width - pale;
    if (fits) pen.fillText(step.title, x + pale + 5, y + height / 2 + 0.5);
  }
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Scene} scene
 * @param {(place: number) => number} xOf
 * @param {number} bottom
 */
function paintAxis(pen, { chart, from, to, width, colours }, xOf, bottom) {
  if (chart.lanes.every(({ bars }) => !bars.length)) return;
  for (const fold of chart.folds) {
    const left = Math.max(0, xOf(fold.from));
    const right = Math.min(width, xOf(fold.to));
    if (right - left < 3) continue;
    pen.fillStyle = colours.hover;
    pen.fillRect(left, AXIS_HEIGHT, right - left, bottom);
    // A wait has its bar there.
    if (right - left < 14 || fold.isWait) continue;
    pen.save();
    pen.translate((left + right) / 2, (AXIS_HEIGHT + bottom) / 2);
    if (right - left < 100) pen.rotate(-Math.PI / 2);
    pen.fillStyle = colours.muted;
    pen.textAlign = "center";
    pen.fillText(
      t("{time} idle", { time: duration(fold.ms) }),
      0,
      0,
      Math.max(right - left, bottom - AXIS_HEIGHT) - 6,
    );
    pen.restore();
  }
  const least = Math.max(1, ((to - from) * TICK_SPACING) / width);
  const power = 10 ** Math.floor(Math.log10(least));
  const interval = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const isLong = chart.timeAt(to) - chart.timeAt(from) > HALF_A_DAY;
  const clock = isLong ? calendar : interval < 1000 ? fineClock : coarseClock;
  for (let place = Math.floor(from / interval) * interval; place <= to; place += interval) {
    const x = Math.round(xOf(place));
    const time = new Date(chart.timeAt(place));
    pen.fillStyle = colours.line;
    pen.fillRect(x, 5, 1, bottom);
    pen.fillStyle = colours.muted;
    if (!Number.isNaN(time.getTime())) pen.fillText(clock.format(time), x + 5, AXIS_HEIGHT / 2 + 1);
  }
}
