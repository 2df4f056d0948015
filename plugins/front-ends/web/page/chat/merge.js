// Merges two versions of a draft that have one origin. Where they disagree, it keeps the words of both.

/** @import { Content } from "./draft.js" */

/** @type {(one: unknown, other: unknown) => boolean} */
export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** @param {string[]} texts */
export const paragraphs = (...texts) => texts.filter(Boolean).join("\n\n");

/**
 * The one stretch of `before` that must be replaced to give `after`. It divides no character.
 * @param {string} before
 * @param {string} after
 */
export function editBetween(before, after) {
  const shorter = Math.min(before.length, after.length);
  const isSecondHalf = (/** @type {number} */ at) => /[\udc00-\udfff]/.test(before[at] ?? "");
  let start = 0;
  while (start < shorter && before[start] === after[start]) start++;
  if (start && isSecondHalf(start)) start--;
  let tail = 0;
  while (tail < shorter - start && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  if (tail && isSecondHalf(before.length - tail)) tail--;
  return { start, end: before.length - tail, text: after.slice(start, after.length - tail) };
}

/** @type {(base: string, mine: string, theirs: string) => string} */
export function mergeText(base, mine, theirs) {
  if (mine === base || mine === theirs) return theirs;
  if (theirs === base) return mine;
  const my = editBetween(base, mine);
  const their = editBetween(base, theirs);
  if (my.start === their.start && my.end === their.end) {
    const both = paragraphs(their.text, my.text);
    return base.slice(0, my.start) + both + base.slice(my.end);
  }
  const [first, second] = my.end <= their.start ? [my, their] : [their, my];
  if (first.end <= second.start) {
    const between = base.slice(first.end, second.start);
    return base.slice(0, first.start) + first.text + between + second.text + base.slice(second.end);
  }
  // They overlap. A deletion gives way to words.
  if (!my.text) return theirs;
  return their.text ? paragraphs(theirs, mine) : mine;
}

/** @type {<T>(base: T, mine: T, theirs: T) => T} */
const latest = (base, mine, theirs) => (isSame(mine, base) ? theirs : mine);

/** @type {(base: Content, mine: Content, theirs: Content) => Content} */
export function merge(base, mine, theirs) {
  if (isSame(mine, base)) return theirs;
  /** @type {(draft: Content, id: number) => boolean} */
  const has = (draft, id) => draft.files.some((file) => file.id === id);
  const kept = theirs.files.filter(({ id }) => has(mine, id) || !has(base, id));
  const added = mine.files.filter(({ id }) => !has(base, id) && !has(theirs, id));
  const answers = Object.keys({ ...theirs.answers, ...mine.answers }).map((id) => [
    id,
    mergeText(base.answers[id] ?? "", mine.answers[id] ?? "", theirs.answers[id] ?? ""),
  ]);
  // Another tab's first message resets the choices, but the words that are being typed here were meant for them.
  const wasReset = !theirs.planned.cwd && isSame(theirs.planned.settings, {});
  const keepsChoices = wasReset && mine.text && mine.text !== base.text;
  return {
    text: mergeText(base.text, mine.text, theirs.text),
    files: [...kept, ...added],
    answers: Object.fromEntries(answers.filter(([, text]) => text)),
    planned: keepsChoices ? mine.planned : mergePlanned(base.planned, mine.planned, theirs.planned),
    notice: latest(base.notice, mine.notice, theirs.notice),
  };
}

/** @type {(base: Content["planned"], mine: Content["planned"], theirs: Content["planned"]) => Content["planned"]} */
function mergePlanned(base, mine, theirs) {
  /** @type {Record<string, unknown>[]} */
  const [before, my, their] = [base, mine, theirs].map(({ settings }) => ({ ...settings }));
  const settings = Object.keys({ ...their, ...my }).map((name) => [
    name,
    latest(before[name], my[name], their[name]),
  ]);
  return {
    cwd: latest(base.cwd, mine.cwd, theirs.cwd),
    settings: Object.fromEntries(settings.filter(([, value]) => value !== undefined)),
  };
}
