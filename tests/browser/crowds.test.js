// Many calls, many tabs, and a queue across a reload, in Chromium. The model is a scripted one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { call, gate, start } from "./harness.js";
import { button, drafted, ended, say, sees } from "./steps.js";

test("a program's many calls are folded, but for those that failed", async (t) => {
  const code = `for (let n = 0; n < 20; n++) await tools.glob({ pattern: "*" });
    await tools.read({ file_path: "absent" }).catch(() => {});`;
  const config = "plugins.modes.config.mode = 'code'";
  const { page } = await start(t, { script: [call("run_code", { code }), "Done."], config });
  await say(page, "go");
  await ended(page, 1);
  const rows = page.locator(".tool-nested > .tool");
  assert.equal(await rows.count(), 1);
  await button(page, "Show 21 calls, 1 failed").click();
  assert.equal(await rows.count(), 21);
});

test("hidden tabs leave connections for the one in use, and keep up", async (t) => {
  const { page, context } = await start(t, { script: ["First.", "Second."] });
  await say(page, "one");
  await ended(page, 1);
  const tabs = [];
  for (let count = 0; count < 7; count++) {
    tabs.push(await context.newPage());
    // A headless browser counts every tab as shown.
    await tabs.at(-1).addInitScript(() => Object.defineProperty(document, "hidden", { value: true }));
    await tabs.at(-1).goto(page.url());
    await sees(tabs.at(-1), "First.");
  }
  await say(page, "two");
  await Promise.all([page, ...tabs].map((tab) => sees(tab, "Second.")));
});

test("a queued message comes back into the draft after a reload too", async (t) => {
  const { page } = await start(t, { script: [["Working.", gate()]] });
  await say(page, "one");
  await sees(page, "Working.");
  await say(page, "for later", "Alt+Enter");
  await button(page, /Take back/).waitFor();
  await page.reload();
  await button(page, /Take back/).click();
  await drafted(page, "for later");
});
