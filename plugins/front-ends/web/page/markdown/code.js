// Code, commands and diffs, in which no character can hide or reorder the others. The text is there at once,
// and its colours follow.

import { fill, h } from "../core/dom.js";
import { render } from "./requests.js";
import { revealed } from "./unseen.js";

export { revealed };

/** @typedef {[start: number, end: number, kind: string]} Color */

/** The highlighter leaves the rest of a longer text plain, so that is not sent. */
const COLORED_CHARS = 128_000;
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))?/;
const FILE_HEADER = /^(---|\+\+\+|diff|index|new|old|deleted|rename|copy|similarity|Binary) /;

/**
 * @param {string} line
 * @param {Color[]} colors
 */
export function colored(line, colors = []) {
  let done = 0;
  const pieces = colors.flatMap(([start, end, kind]) => {
    const before = revealed(line.slice(done, start));
    done = end;
    return [...before, h("span", { class: `code-${kind}` }, revealed(line.slice(start, end)))];
  });
  return [...pieces, ...revealed(line.slice(done))];
}

/**
 * The colours of each line, or of none if dsh gives none.
 * @type {(kind: "code" | "diff", text: string, language: string) => Promise<Color[][]>}
 */
async function colorsOf(kind, text, language) {
  const result = await render({ kind, text: text.slice(0, COLORED_CHARS), language });
  return result?.colors ?? [];
}

/**
 * @param {string} text
 * @param {string} language
 */
export function source(text, language) {
  const element = h("span", {}, revealed(text));
  const paint = (/** @type {Color[][]} */ colors) => {
    if (!colors.some((line) => line.length > 0)) return;
    const lines = text.split("\n").map((line, at) => [at > 0 && "\n", ...colored(line, colors[at])]);
    fill(element, lines.flat());
  };
  if (language) colorsOf("code", text, language).then(paint);
  return [element];
}

/**
 * What a line of a diff is, by its first character.
 * @param {string} line
 */
function kindOfLine(line) {
  return { "+": "added", "-": "removed", "@": "head", "\\": "head" }[line[0]] ?? "same";
}

/**
 * The lines of a unified diff, each with its `number` in the new file and its `oldNumber` in the old one.
 * @param {string} text
 */
export function diffLines(text) {
  /** The numbers of the next lines, and those at which the hunk ends. */
  let hunk = { old: 0, oldEnd: 0, new: 0, newEnd: 0 };
  let isNumbered = false;
  return text
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => {
      const head = HUNK.exec(line);
      if (head) {
        const [old, oldCount, first, count] = head.slice(1).map((digits) => Number(digits ?? 1));
        hunk = { old, oldEnd: old + oldCount, new: first, newEnd: first + count };
        isNumbered = true;
      }
      const isInHunk = hunk.old < hunk.oldEnd || hunk.new < hunk.newEnd;
      const kind = !isInHunk && FILE_HEADER.test(line) ? "head" : kindOfLine(line);
      const isCounted = isNumbered && kind !== "head";
      const number = isCounted && kind !== "removed" ? hunk.new++ : null;
      const oldNumber = isCounted && kind !== "added" ? hunk.old++ : null;
      return { line, kind, number, oldNumber };
    });
}

/**
 * @param {ReturnType<typeof diffLines>} lines
 * @param {string} language Or the file's path. Without either, the diff's headers tell.
 */
export function diff(lines, language = "") {
  const texts = lines.map(({ line }) => line.replace(/\r$/, ""));
  const codes = texts.map((text) => h("span", {}, revealed(text)));
  const rows = lines.map(({ kind, number, oldNumber }, at) => {
    const numbers = { "data-line": number, "data-new-line": number, "data-old-line": oldNumber };
    return h("span", { class: `diff-${kind}`, ...numbers }, codes[at], "\n");
  });
  const element = h("pre", { class: "diff-lines" }, rows);
  // A pane may hold hundreds of diffs, of which few are ever looked at.
  whenInSight(element, async () => {
    const colors = await colorsOf("diff", texts.join("\n"), language);
    colors.forEach((line, at) => {
      if (line.length > 0 && lines[at].kind !== "head") fill(codes[at], colored(texts[at], line));
    });
  });
  return element;
}

/** @type {(element: Element, act: () => unknown) => void} */
function whenInSight(element, act) {
  const observer = new IntersectionObserver((changes) => {
    if (!changes.some(({ isIntersecting }) => isIntersecting)) return;
    observer.disconnect();
    act();
  });
  observer.observe(element);
}
