// Has dsh render Markdown and colour code. Texts go in batches, since a browser has only six connections.

import { request } from "../core/api.js";

/**
 * @typedef {{kind: "markdown" | "partial" | "code" | "diff", text: string, language?: string}} Text
 * @typedef {{text: Text, resolve: (result: any) => void}} Job
 */

/**
 * Limit: A reply that the page shows as Markdown. A longer one is plain text.
 *
 * The most of one text, and of one batch. In UTF-8 that is within the route's limit.
 */
export const MAX_CHARS = 1_300_000;
const MAX_TEXTS = 256;
/** Two, so that one long text does not hold up all others. */
const MAX_REQUESTS = 2;
/** After so long without an answer, a text is shown plain. */
const TIMEOUT_MS = 60_000;

/** @type {Job[]} */
const waiting = [];
/** @type {Set<Promise<unknown>>} */
const unanswered = new Set();
let requests = 0;

/**
 * Gives the result, or null if the text is too long or dsh gives none.
 * @param {Text} text
 * @returns {Promise<any>}
 */
export function render(text) {
  if (text.text.length > MAX_CHARS) return Promise.resolve(null);
  // Half of a character would have the whole batch refused.
  const whole = { ...text, text: text.text.replace(/\p{Surrogate}/gu, "\ufffd") };
  const answer = new Promise((resolve) => waiting.push({ text: whole, resolve }));
  unanswered.add(answer);
  answer.then(() => unanswered.delete(answer));
  queueMicrotask(sendWaiting);
  return answer;
}

/** Ends when all that has been asked for is drawn. */
export async function allRendered() {
  await Promise.all(unanswered);
}

async function sendWaiting() {
  if (requests === MAX_REQUESTS) return;
  requests++;
  while (waiting.length > 0) {
    const batch = takeBatch();
    const texts = batch.map(({ text }) => text);
    // The connection's banner says why a request fails.
    const results = await request("POST", "render", { texts }, AbortSignal.timeout(TIMEOUT_MS)).catch(
      () => [],
    );
    batch.forEach(({ resolve }, at) => resolve(results[at] ?? null));
  }
  requests--;
}

function takeBatch() {
  let chars = 0;
  const end = waiting.findIndex(
    ({ text }, at) => (chars += text.text.length) > MAX_CHARS || at === MAX_TEXTS,
  );
  return waiting.splice(0, end < 0 ? waiting.length : end);
}
