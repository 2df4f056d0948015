// Markdown in the chat: what models write, how it streams, and what happens without dsh.

import assert from "node:assert/strict";
import { test } from "node:test";
import { gate, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { box, button, ended, say, sees } from "./steps.js";

const CLIPBOARD = { permissions: ["clipboard-read", "clipboard-write"] };
const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());

const WARNING = 'let a = "⚠️ 👩‍💻\u3000水"; // 1\n\nlet b = "\u202e\u200b";';
const REPLY = `Results
=======

**注意：**请参考https://example.com/docs了解更多 (see https://example.com/a_(b)), [the guide][g] &amp; ~~more~~.

| Type | Count |
|---|--:|
| \`int | None\` | 1<br>2 |

- [x] Write the Makefile
\t\`\`\`makefile
\tall:
\t\tcc main.c
\t\`\`\`
- [ ] Run it
  \`\`\`python
def run():
    return 1
  \`\`\`

\`\`\`rust
${WARNING}
\`\`\`

Then:

    indented *code*

\`\`\`diff
+++ b/a.py
@@ -1 +1 @@
-return 1
+return "one"
\`\`\`

[g]: https://example.com/guide "Guide"`;

test("what models write is drawn as it was meant, and code is copied as it was written", async (t) => {
  const { page } = await start(t, {
    script: [REPLY],
    view: { ...CLIPBOARD, viewport: { width: 1280, height: 1100 } },
  });
  await say(page, "go");
  await ended(page, 1);
  const reply = page.locator(".item:not(.stream) > .markdown");
  const texts = (selector) => reply.locator(selector).allTextContents();
  assert.deepEqual(await texts("h2, strong, del"), ["Results", "注意：", "more"]);
  assert.deepEqual(await reply.locator("a").evaluateAll((links) => links.map((it) => [it.href, it.title])), [
    ["https://example.com/docs", "https://example.com/docs"],
    ["https://example.com/a_(b)", "https://example.com/a_(b)"],
    ["https://example.com/guide", "Guide\nhttps://example.com/guide"],
  ]);
  await sees(page, "the guide & more.");
  assert.deepEqual(await reply.locator("td").allInnerTexts(), ["int | None", "1\n2"]);
  assert.deepEqual(await reply.locator("li input").evaluateAll((all) => all.map((it) => it.checked)), [
    true,
    false,
  ]);

  const blocks = ["all:\n\tcc main.c", "def run():\n    return 1", WARNING, "indented *code*"];
  for (const [at, code] of blocks.entries()) {
    await button(page, "Copy the code").nth(at).click();
    assert.equal(await clipboard(page), code);
    await page.evaluate(() => navigator.clipboard.writeText(""));
    await reply.locator("pre code").nth(at).selectText();
    await page.keyboard.press("Control+c");
    assert.equal((await clipboard(page)).trimEnd(), code);
  }
  assert.deepEqual(await texts(".unseen"), ["U+202E", "U+200B"]);
  assert.deepEqual(await texts(".code-string"), ['"⚠️ 👩‍💻\u3000水"', '"U+202EU+200B"', '"one"']);
  await page.evaluate(() => getSelection().empty());
  await looksRight(page, "markdown");
});

test("a selection lasts through a reply's end, where a late definition makes its link", async (t) => {
  const [more, end] = [gate(), gate()];
  const reply = [
    "Keep *this*.\n\nSee [it].\n\n- one\n",
    more,
    "- two\n\n",
    end,
    "[it]: https://example.com/",
  ];
  const { page } = await start(t, { script: [reply] });
  await say(page, "go");
  await page.locator(".stream .markdown p").first().selectText();
  more.open();
  await page.locator(".stream li").nth(1).waitFor();
  end.open();
  await ended(page, 1);
  assert.equal(
    await page.getByRole("link", { name: "it", exact: true }).getAttribute("href"),
    "https://example.com/",
  );
  assert.equal((await page.evaluate(() => String(getSelection()))).trim(), "Keep this.");
});

test("streaming costs in step with the length, also within one block, and its preview is right", async (t) => {
  const { page } = await start(t);
  await box(page).waitFor();
  const shapes = {
    paragraphs: ["", "Some **words**.\n\n"],
    paragraph: ["", "Some **words**. "],
    code: ["```text\n", "a line of code\n"],
    list: ["", "1. an item\n   - within\n"],
    table: ["a|b\n-|-:\n", "|c|`d`|\n"],
    quote: ["", "> some words\n"],
  };
  const results = await page.evaluate(async (shapes) => {
    const { Markdown } = await import("/markdown/render.js");
    const { allRendered } = await import("/markdown/requests.js");
    const realFetch = fetch;
    let bytes = 0;
    globalThis.fetch = async (url, options) => {
      const response = await realFetch(url, options);
      bytes += (options.body?.length ?? 0) + (await response.clone().text()).length;
      return response;
    };
    const results = {};
    for (const [name, [opening, unit]] of Object.entries(shapes)) {
      const text = opening + unit.repeat(48_000 / unit.length);
      const markdown = new Markdown();
      const costs = [];
      bytes = 0;
      for (let step = 1; step <= 40; step++) {
        await markdown.grow(text.slice(0, (text.length * step) / 40));
        if (step === 10 || step === 40) costs.push(bytes);
      }
      const whole = new Markdown().show(text).element;
      await allRendered();
      results[name] = {
        growth: costs[1] / costs[0],
        isRight: whole.innerHTML === markdown.element.innerHTML,
      };
    }
    return results;
  }, shapes);
  for (const [name, { growth, isRight }] of Object.entries(results)) {
    // Four times the text would cost about sixteen times as much if all were sent each time.
    assert(growth < 6, `${name}: ${growth}`);
    // A quote is not settled in parts, so its end may still be plain.
    assert(isRight || name === "quote", name);
  }
});

test("hostile text stays shallow and whole", async (t) => {
  const { page } = await start(t);
  await box(page).waitFor();
  const units = [
    "[",
    "[a](",
    "![",
    "*a _b ",
    "> ",
    "- ",
    "`a``",
    "<http:",
    "http://",
    "|-",
    "- ```\n",
    '"\\',
  ];
  const texts = units.map((unit) => `${unit.repeat(40_000 / unit.length)}\n\nend`);
  texts.push(`${"word ".repeat(400_000)}end`, "\ud83d end");
  const failed = await page.evaluate(async (texts) => {
    const { Markdown } = await import("/markdown/render.js");
    const { allRendered } = await import("/markdown/requests.js");
    const elements = texts.map((text) => new Markdown().show(text).element);
    await allRendered();
    const isBad = (it) =>
      it.querySelector(`:scope${" > *".repeat(75)}`) || !it.textContent.trimEnd().endsWith("end");
    return texts.filter((_, at) => isBad(elements[at])).map((text) => text.slice(0, 20));
  }, texts);
  assert.deepEqual(failed, []);
});

test("a long chat opens at its end in one go, and text shows while dsh is down", async (t) => {
  const turns = 40;
  const script = Array.from({ length: turns }, (_, at) => `**Reply ${at + 1}**\n\n${"word ".repeat(2000)}`);
  const { page, api, origin, restart, dsh } = await start(t, { script, tolerate: /net::ERR_/ });
  const { id } = await api("POST", "sessions", {});
  for (let turn = 0; turn < turns; turn++)
    await api("POST", `sessions/${id}/messages`, { text: "go", wait: true });
  await api("POST", `sessions/${id}/close`);

  await page.addInitScript(() => {
    globalThis.seen = new Set();
    const look = () => {
      const rows = [...document.querySelectorAll(".item:not(.stream)")];
      if (rows.some((row) => row.checkVisibility({ visibilityProperty: true }))) {
        const { scrollHeight, scrollTop, clientHeight } = document.querySelector(".scroller");
        const last = [...document.querySelectorAll(".markdown strong")].at(-1)?.textContent;
        const isRaw = rows.some((row) => row.textContent.includes("**"));
        globalThis.seen.add(
          `${last}, raw: ${isRaw}, at the end: ${scrollHeight - scrollTop - clientHeight < 2}`,
        );
      }
      // After the frame is painted.
      requestAnimationFrame(() => setTimeout(look));
    };
    look();
  });
  let requests = 0;
  page.on("request", (request) => request.url().endsWith("/api/render") && requests++);
  await page.goto(`${origin}/sessions/${id}`);
  await ended(page, turns);
  await page.waitForFunction(() => globalThis.seen.size > 0);
  assert.deepEqual(await page.evaluate(() => [...globalThis.seen]), [
    "Reply 40, raw: false, at the end: true",
  ]);
  assert.equal(requests, 1);

  dsh.kill("SIGKILL");
  await page.locator(".scroller").evaluate((it) => (it.scrollTop = 0));
  await sees(page, "**Reply 20**");
  await restart();
  await page.locator("strong").getByText("Reply 20").waitFor();
});

test("a reply that cannot be rendered streams as plain text, and is rendered once it can be", async (t) => {
  const [more, end] = [gate(), gate()];
  const { page } = await start(t, { script: [["**One**", more, " two", end]], tolerate: /net::ERR_/ });
  await page.route("**/api/render", (route) => route.abort());
  await say(page, "go");
  await sees(page, "**One**");
  await page.unroute("**/api/render");
  more.open();
  await page.locator(".stream strong").waitFor();
  assert.equal(await page.locator(".stream > .markdown").textContent(), "One two");
  end.open();
  await ended(page, 1);
});
