// What plugins add to the chat: hooks on the input, completions, status items and views.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { call, start } from "./harness.js";
import { box, drafted, ended, say, sees } from "./steps.js";

const source = fs.readFileSync(new URL("../fixtures/points.js", import.meta.url), "utf8");
const config = `[plugins.demo]\nuse = "script"\nconfig.source = ${JSON.stringify(source)}\n`;

test("a plugin completes, consumes and rewrites the input, and its status and views stay text", async (t) => {
  const { page } = await start(t, {
    config,
    tolerate: /422/,
    script: [[call("report", { topic: "<u>cats</u>" })], "Finished."],
  });
  const status = page.getByRole("list", { name: "Status" });
  await status.getByText("<b>ready</b> now").waitFor();

  await box(page).fill("see  end");
  for (let step = 0; step < " end".length; step++) await page.keyboard.press("ArrowLeft");
  await page.keyboard.type("@s");
  await page.getByRole("option", { name: "@notes.txt" }).waitFor({ state: "hidden" });
  await page.getByRole("option", { name: "@src/" }).click();
  await page.keyboard.type("x");
  await drafted(page, "see @src/x end");

  await say(page, "eat");
  await page.getByText("eaten").waitFor();
  await say(page, "refuse");
  await page.getByRole("alert").getByText("not that").waitFor();
  await drafted(page, "refuse");
  await say(page, "warn");
  await status.getByText("look out").waitFor();

  await say(page, "tag");
  await sees(page, "tag (typed run)");
  await ended(page, 1);
  await drafted(page, "");
  await page.locator(".tool summary", { hasText: "on <u>cats</u>" }).click();
  const body = page.locator(".tool-body");
  await body.getByRole("cell", { name: "a|<b>" }).waitFor();
  await body.locator("strong", { hasText: "bold" }).waitFor();
  assert.deepEqual(await body.locator("strong").allInnerTexts(), ["Report on <u>cats</u>", "bold"]);
  assert.equal(await body.locator("dd").innerText(), "<u>cats</u>");
  assert.equal(await body.locator(".diff-added").count(), 1);
  assert.equal(await body.locator("img, u, b").count(), 0);

  await say(page, "/plugins disable demo");
  await status.waitFor({ state: "hidden" });
});

test("a running command's output is shown as text until its result comes", async (t) => {
  const command = 'echo "<b>step $((6 * 7))</b>"; sleep 600';
  const { page } = await start(t, { script: [[call("bash", { command })]] });
  await say(page, "go");
  const output = page.locator(".tool-live");
  await output.getByText("<b>step 42</b>").waitFor();
  await page.getByRole("button", { name: /^Stop/ }).click();
  await output.waitFor({ state: "hidden" });
});
