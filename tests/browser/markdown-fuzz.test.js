// The page's Markdown on random text. `DSH_FUZZ_SECONDS` and `DSH_SEED` work as they do in tests/fuzz.

import assert from "node:assert/strict";
import { test } from "node:test";
import { start } from "./harness.js";
import { box } from "./steps.js";

const QUICK_ROUNDS = 300;
/** So many texts are drawn at once. */
const BATCH = 50;
const MARKS = [
  ..."\n\n\n\r\t  *_~`[]()!<>#|-+:\\\"'/.a1水。🙂\u00a0\u2028\u202e\0",
  ...["\n\n", "\n  ", "\n> ", "\n- ", "\n1. ", "\n# ", "[x] ", "**", "~~", "](", "![", "<br>", "\n-|-\n"],
  ...["\n```", "\n~~~", "diff\n", "rust\n", "yaml\n", "sh\n", "@@ -1 +1 @@", "/*", "constructor", ". "],
  ...["https://a.example/", "<mailto:a>", "javascript:", "<script>", "<img src=a>", "[a]", "\n\n[a]: "],
];
const TAGS =
  /^(p|div|h[2-6]|[hb]r|blockquote|figure|figcaption|pre|code|span|[ou]l|li|input|t\w+|a|em|strong|del)$/;

/** Gives whole numbers below its argument. */
function generator(seed) {
  return (below) => {
    seed = (seed + 0x9e3779b9) | 0;
    const mixed = Math.imul(seed ^ (seed >>> 16), 0x21f0aaad);
    return (Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97) >>> 8) % below;
  };
}

/** A text, and the lengths that it has while it streams. */
function caseOf(seed) {
  const random = generator(seed);
  const marks = (count) => Array.from({ length: count }, () => MARKS[random(MARKS.length)]).join("");
  const run = () => marks(1 + random(4)).repeat(random(20) ? 1 : 1 << random(11));
  const text = Array.from({ length: 1 + random(30) }, run).join("");
  const lengths = Array.from({ length: 4 }, () => random(text.length)).sort((a, b) => a - b);
  return { seed, text, lengths };
}

/** It runs in the page. */
async function draw(cases) {
  const { Markdown } = await import("/markdown/render.js");
  const { allRendered } = await import("/markdown/requests.js");
  const whole = cases.map(({ text }) => new Markdown().show(text).element);
  const streamed = cases.map(() => new Markdown());
  for (const step of cases[0].lengths.keys())
    await Promise.all(cases.map(({ text, lengths }, at) => streamed[at].grow(text.slice(0, lengths[step]))));
  cases.forEach(({ text }, at) => streamed[at].show(text));
  await allRendered();
  return whole.map((element, at) => ({
    isSame: element.outerHTML === streamed[at].element.outerHTML,
    isDeep: element.querySelector(`:scope${" > *".repeat(75)}`) !== null,
    // The copy button is the page's own.
    tags: [...new Set([...element.querySelectorAll(":not(button, button *)")].map((it) => it.localName))],
    links: [...element.querySelectorAll("a")].map((link) => link.getAttribute("href")),
  }));
}

test("any text is drawn shallow, with harmless links, and the same whole and streamed", async (t) => {
  const { page } = await start(t);
  await box(page).waitFor();
  const first = Number(process.env.DSH_SEED ?? 0);
  const end = Date.now() + 1000 * Number(process.env.DSH_FUZZ_SECONDS);
  let next = first;
  while (end ? Date.now() < end : next - first < QUICK_ROUNDS) {
    const cases = Array.from({ length: BATCH }, () => caseOf(next++));
    (await page.evaluate(draw, cases)).forEach(({ isSame, isDeep, tags, links }, at) => {
      const hint = `it failed with DSH_SEED=${cases[at].seed}`;
      assert.deepEqual({ isSame, isDeep }, { isSame: true, isDeep: false }, hint);
      for (const tag of tags) assert.match(tag, TAGS, hint);
      for (const link of links) assert.match(link, /^(https?:\/\/|mailto:)/i, hint);
    });
  }
  t.diagnostic(`${next - first} rounds`);
});
