// The page's Markdown, drawn in the browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { start } from "./harness.js";
import { box } from "./steps.js";

const CASES = {
  "***a*** **b *c*** ~~d~~": "<p><strong><em>a</em></strong> <strong>b <em>c</em></strong> <del>d</del></p>",
  "snake_case_name, 2 * 3 * 4, \\*a\\*": "<p>snake_case_name, 2 * 3 * 4, *a*</p>",
  "**注意：**这里 `` a`*b* ``": "<p><strong>注意：</strong>这里 <code>a`*b*</code></p>",
  "[a](https://example.com/b_(c)) (https://example.com/d).":
    "<p><a>a</a> (<a>https://example.com/d</a>).</p>",
  "# C#\r\n> a\r\n\r\n---": "<h2>C#</h2><blockquote><p>a</p></blockquote><hr>",
  "1. a\n  - b\n\n2. c": "<ol><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol>",
  "- [x] a": "<ul><li><input><p>a</p></li></ul>",
  "a | b\n-|-:\n`c\\|d` | e":
    "<div><table><thead><tr><th>a</th><th>b</th></tr></thead><tbody><tr><td><code>c|d</code></td><td>e</td></tr></tbody></table></div>",
  "````rust\nlet a: &'a str;\n```":
    "<figure><pre><code><span>let</span> a: &amp;'a str;\n```</code></pre></figure>",
};
const HOSTILE = [
  "[",
  "[a](",
  "![",
  "*a ",
  "*a _b ",
  "a* ",
  "> ",
  "- ",
  "`a``",
  "<http:",
  "|-",
  " ",
  "#",
  '"\\',
  "/*",
  "a.",
];

test("Markdown is drawn the same whole and streamed, and hostile text stays shallow", async (t) => {
  const { page } = await start(t);
  await box(page).waitFor();
  const draw = (pieces) =>
    page.evaluate(async (pieces) => {
      const markdown = new (await import("/markdown/render.js")).Markdown();
      pieces.forEach((_, at) => markdown.show(pieces.slice(0, at + 1).join("")));
      markdown.element.querySelector("figcaption")?.remove();
      const isDeep = Boolean(markdown.element.querySelector(`:scope${" > *".repeat(50)}`));
      return { isDeep, html: markdown.element.innerHTML.slice(0, 1000).replace(/<(\w+) [^>]*>/g, "<$1>") };
    }, pieces);
  for (const [text, html] of Object.entries(CASES)) {
    assert.equal((await draw([text])).html, html);
    assert.equal((await draw([...text])).html, html);
  }
  for (const unit of HOSTILE) {
    const run = `${unit.repeat(40_000 / unit.length)}x`;
    for (const text of [run + " a*".repeat(5000), `\`\`\`yaml\n${run}`])
      assert(!(await draw([text])).isDeep, unit);
  }
});
