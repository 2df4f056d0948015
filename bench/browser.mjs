// Chromium for browser.py. Each line on stdin is a step, which it answers with a line on stdout.

import { createInterface } from "node:readline";
import { launch } from "../tests/browser/harness.js";

const TIMEOUT_MS = 600_000;

const browser = await launch();
const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
context.setDefaultTimeout(TIMEOUT_MS);
let page, devtools;

/** It runs in the page, and gives the time at which the last match of `selector` was painted with `text`. */
async function painted({ selector, text }) {
  for (;;) {
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const all = document.querySelectorAll(selector);
    const last = all[all.length - 1];
    if (last?.checkVisibility({ visibilityProperty: true }) && last.textContent.includes(text))
      return performance.now();
  }
}

async function busyMs() {
  const { metrics } = await devtools.send("Performance.getMetrics");
  return metrics.find(({ name }) => name === "ThreadTime").value * 1000;
}

const STEPS = {
  async open({ url, until }) {
    await page?.close();
    page = await context.newPage();
    devtools = await context.newCDPSession(page);
    await devtools.send("Performance.enable");
    await page.goto(url, { waitUntil: "commit" });
    return page.evaluate(painted, until);
  },
  async click({ selector, until }) {
    const began = await page.locator(selector).evaluate((element) => {
      const now = performance.now();
      element.click();
      return now;
    });
    return (await page.evaluate(painted, until)) - began;
  },
  count: ({ selector }) => page.locator(selector).count(),
  async send({ text, until }) {
    const answers = [];
    const count = (request) => request.url().endsWith("/api/render") && answers.push(request.sizes());
    page.on("requestfinished", count);
    const before = await busyMs();
    await page.locator("#message").fill(text);
    await page.keyboard.press("Enter");
    await page.evaluate(painted, until);
    const busy_ms = (await busyMs()) - before;
    page.off("requestfinished", count);
    const sizes = await Promise.all(answers);
    return { busy_ms, bytes: sizes.reduce((sum, it) => sum + it.requestBodySize + it.responseBodySize, 0) };
  },
};

for await (const line of createInterface(process.stdin)) {
  const { step, ...details } = JSON.parse(line);
  console.log(JSON.stringify(await STEPS[step](details)));
}
await browser.close();
