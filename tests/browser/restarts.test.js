// Writes that can restart rows while work is running, and leaving a view with unsaved text.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { call, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { button, ended, say, sees } from "./steps.js";

const LONG = "until test -e go; do sleep 0.1; done; echo finished";

const question = (page) => page.getByRole("dialog", { name: "A turn or a job is running" });
const link = (page, name) => page.getByRole("link", { name, exact: true });
const configOf = ({ home }) => fs.readFileSync(path.join(home, "config.toml"), "utf8");
const finish = (folder) => fs.writeFileSync(path.join(folder, "go"), "");

async function type(page, name, text) {
  await page.getByRole("searchbox", { name: "Search settings" }).fill(name);
  const form = page.getByRole("form", { name, exact: true });
  await form.locator("input, textarea").fill(text);
  return form;
}

async function save(page, name, text) {
  const form = await type(page, name, text);
  await button(form, "Save").click();
  return form;
}

test("writes wait for a running turn, also after their view is left", async (t) => {
  const app = await start(t, {
    config: "# mine\n",
    env: { OPENAI_API_KEY: "dummy-0123456789" },
    script: [call("bash", { command: LONG }), "Done."],
  });
  const { page, model } = app;
  await say(page, "work");
  await sees(page, "until test");

  await link(page, "Plugins").click();
  await button(page, "Reload").click();
  await button(question(page), "Cancel").click();
  await page.getByText("Nothing was changed.").waitFor();

  await link(page, "Models").click();
  const card = page.locator("details", { has: page.locator("summary").getByText("OpenAI", { exact: true }) });
  await card.locator("summary").click();
  await card.getByLabel("Model", { exact: true }).fill("gpt-x");
  await button(card, "Use for new sessions").click();
  await looksRight(page, "restart-question");
  await button(question(page), "Continue").click();
  await page.getByText("1 change waits").waitFor();

  await link(page, "Settings").click();
  await save(page, "loop.max_steps", "50");
  await button(question(page), "Continue").click();
  await button(page, "Permissions").click();
  await page.getByLabel("Command or tool").fill("git push *");
  await button(page, "Add rule").click();
  await button(question(page), "Continue").click();
  await page.getByText("3 changes wait").waitFor();
  await looksRight(page, "restart-waiting");

  // The project's file counts only once it is trusted, so nothing is asked.
  await button(page, "General").click();
  await page.getByLabel("Save to").selectOption("project");
  await (await save(page, "llm.temperature", "0.2")).getByText("Saved.").waitFor();

  await page.getByRole("navigation", { name: "Sessions" }).locator(`a[href^="/sessions/"]`).click();
  await sees(page, "until test");
  assert.equal(configOf(app), "# mine\n");
  const lastWrite = page.waitForResponse(
    (response) => response.request().postData()?.includes("git push") ?? false,
  );
  finish(app.work);
  await ended(page, 1);
  await sees(page, "Done.");
  assert.match(JSON.stringify(model.requests.at(-1).messages.at(-1)), /finished/);
  await lastWrite;
  for (const saved of ["gpt-x", "max_steps = 50", "git push *"]) assert(configOf(app).includes(saved), saved);
});

test("a job in another folder's server counts, and a write can be called off or made at once", async (t) => {
  const app = await start(t, {
    config: "# mine\n",
    script: [call("bash", { command: LONG, run_in_background: true }), "Started.", "It has ended."],
  });
  const other = path.join(app.root, "other");
  fs.mkdirSync(path.join(other, ".dsh"), { recursive: true });
  fs.writeFileSync(path.join(other, ".dsh/config.toml"), "plugins.loop.config.max_steps = 9\n");
  execFileSync(app.binary, ["trust"], { cwd: other, env: app.environment, stdio: "pipe" });
  const there = await app.newTab((await app.api("POST", "visits", { cwd: other })).url);
  await say(there, "work");
  await ended(there, 1);
  assert.deepEqual(await app.api("GET", "busy?cwd=."), { busy: false });

  const { page } = app;
  await page.bringToFront();
  await link(page, "Settings").click();
  const form = await save(page, "llm.temperature", "0.2");
  await button(question(page), "Continue").click();
  await button(page.getByRole("alert"), "Cancel").click();
  await form.getByText("Nothing was changed.").waitFor();
  assert.equal(configOf(app), "# mine\n");

  await button(form, "Save").click();
  await question(page).getByLabel("Do it now").check();
  await button(question(page), "Continue").click();
  await form.getByText("Saved.").waitFor();
  assert.match(configOf(app), /temperature = 0.2/);
  await there.close();
});

test("unsaved settings are not left without a question", async (t) => {
  const { page, origin } = await start(t);
  const leaving = page.getByRole("dialog", { name: "Leave without saving?" });
  await link(page, "Settings").click();
  const form = await type(page, "loop.max_steps", "50");
  await link(page, "Plugins").click();
  await button(leaving, "Cancel").click();
  await page.evaluate(() => history.back());
  await button(leaving, "Cancel").click();
  assert.equal(page.url(), `${origin}/settings`);
  assert.equal(await form.locator("input").inputValue(), "50");

  const warning = page.waitForEvent("dialog").then(async (dialog) => {
    await dialog.dismiss();
    return dialog.type();
  });
  await page.evaluate(() => location.reload());
  assert.equal(await warning, "beforeunload");

  await button(form, "Discard").click();
  await button(page, "Permissions").click();
  await page.getByLabel("Command or tool").fill("git push *");
  await page.evaluate(() => history.back());
  await button(leaving, "Leave").click();
  await page.waitForURL(`${origin}/`);
});
