// Stretches of time, such as those in which a step worked or waited.

/** @typedef {{start: number, end: number}} Span */

/**
 * The same time as spans that are in order and do not overlap.
 * @param {Span[]} spans
 * @param {number} gap Spans with no more than this between them become one.
 */
export function merged(spans, gap = 0) {
  /** @type {Span[]} */
  const result = [];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    if (last && start - last.end <= gap) last.end = Math.max(last.end, end);
    else result.push({ start, end });
  }
  return result;
}

/** @param {Span[]} spans They must not overlap. */
export function lengthOf(spans) {
  return spans.reduce((sum, { start, end }) => sum + end - start, 0);
}

/**
 * What is left of a span without its gaps. The last part is there even if it is empty.
 * @param {Span} span
 * @param {Span[]} gaps In order, and within the span.
 */
export function without({ start, end }, gaps) {
  /** @type {Span[]} */
  const parts = [];
  let from = start;
  for (const gap of gaps) {
    if (gap.start > from) parts.push({ start: from, end: gap.start });
    from = gap.end;
  }
  parts.push({ start: from, end: Math.max(from, end) });
  return parts;
}
