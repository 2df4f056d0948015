// The plugins and the first run, in Chromium. The model is a scripted one.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { start } from "./harness.js";

const button = (within, name) => within.getByRole("button", { name, exact: true });

/** Runs a turn in a new session, and gives the request that the model got. */
async function ask({ api, model }) {
  model.script.push("Done.");
  const { id } = await api("POST", "sessions", {});
  const { outcome } = await api("POST", `sessions/${id}/messages`, { text: "hello", wait: true });
  assert.equal(outcome, "done");
  return model.requests.at(-1);
}

test("a plugin is disabled and enabled again, and a setting shows its origin", async (t) => {
  const config = "[plugins.llm.config]\nmodel = 'outranked'\n[plugins.loop.config]\nmax_steps = 77\n";
  const dsh = await start(t, { config, env: { DSH_MODEL: "scripted" } });
  const { page, origin, home } = dsh;
  const hasGrep = async () => (await ask(dsh)).tools.some((tool) => tool.function.name === "grep");
  assert(await hasGrep());
  await page.goto(`${origin}/plugins`);
  const details = page.getByRole("complementary", { name: "Details" });
  await button(page, "tool-search, idle").click();
  assert.match(await details.getByRole("region", { name: "Entries" }).innerText(), /grep/);
  const near = await page
    .locator(".plugins-node.plugins-near")
    .evaluateAll((all) => all.map((it) => it.dataset.key));
  assert.deepEqual(near.sort(), ["row sandbox", "row tool-search"]);

  await button(details, "Disable").press("Enter");
  await page.getByText("Disabled tool-search.").waitFor();
  await button(page, "tool-search, disabled").waitFor();
  assert(!(await hasGrep()));
  // The focus has outlived the redrawing.
  await page.keyboard.press("Enter");
  await page.getByText("Enabled tool-search.").waitFor();
  assert(await hasGrep());
  await button(details, "Restart").click();
  await page.getByText("Restarted tool-search.").waitFor();

  await button(page, "tools, active").click();
  await button(details, "Disable").click();
  assert.match(await page.getByRole("dialog").innerText(), /stop with it: loop[^]*lack a service: .*agents/);
  await button(page.getByRole("dialog"), "Cancel").click();
  assert(await hasGrep());
  await button(details, "Disable").click();
  await button(page.getByRole("dialog"), "Disable").click();
  await button(page, "loop, pending").click();
  await details.getByText("row `tools` is disabled").waitFor();
  await dsh.api("POST", "plugins/tools/enable");
  await button(page, "loop, active").waitFor();

  await button(page, "llm, active").click();
  const found = details.getByRole("region", { name: "Settings" });
  assert.match(await found.innerText(), /\$DSH_MODEL\s+overrides "outranked" from .*config\.toml:2/);
  await button(page, "loop, active").click();
  assert.match(await found.innerText(), /max_steps = 77\s+.*config\.toml:4/);
  fs.writeFileSync(path.join(home, "config.toml"), config.replace("77", "78"));
  await button(page, "Reload").click();
  await page.getByText("Reloaded the profile").waitFor();
  assert.match(await found.innerText(), /max_steps = 78/);
});

test("the first run saves the key privately, and the next turn works", async (t) => {
  const key = "first-run-key-0123456789";
  const dsh = await start(t, { env: { DEEPSEEK_API_KEY: undefined } });
  const { page, origin, home, model } = dsh;
  const file = path.join(home, ".env");
  await page.getByRole("heading", { name: "Welcome to dsh" }).waitFor();
  await page.getByText(file).waitFor();
  await button(page, "Save and start").click();
  await page.getByRole("alert").getByText("Enter a key").waitFor();
  assert.equal(await page.getByLabel("API key").getAttribute("type"), "password");
  await page.getByLabel("API key").fill(` ${key} `);
  await page.getByLabel("Address").fill(model.url.replace("http://", ""));
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("begins with http://").waitFor();
  assert(!fs.existsSync(file));

  await page.getByLabel("Address").fill(`${model.url}/deepseek`);
  await page.getByLabel("Model", { exact: true }).fill("scripted");
  const sent = [];
  model.server.on(
    "request",
    (request) => request.method === "POST" && sent.push(request.headers.authorization),
  );
  await page.keyboard.press("Enter");
  await page.waitForURL(`${origin}/`);
  assert.equal(fs.statSync(file).mode & 0o777, 0o600);
  assert(fs.readFileSync(file, "utf8").includes(`DEEPSEEK_API_KEY='${key}'`));
  assert.equal((await ask(dsh)).model, "scripted");
  assert.deepEqual(sent, [`Bearer ${key}`]);

  await page.goto(`${origin}/setup`);
  await page.getByRole("heading", { name: "Add a provider" }).waitFor();
  assert.equal(await page.getByLabel("API key").inputValue(), "");
  await page.getByRole("radio", { name: /^OpenAI.*Chat Completions/ }).check();
  await page.getByLabel("Model", { exact: true }).fill("scripted-too");
  await button(page, "Save and start").click();
  await page.waitForURL(`${origin}/`);
  assert.equal((await ask(dsh)).model, "scripted-too");

  // A local server needs no key.
  await page.goto(`${origin}/setup`);
  await page.getByRole("radio", { name: /^Ollama/ }).check();
  await page.getByLabel("Model", { exact: true }).fill("scripted-local");
  await button(page, "Save and start").click();
  await page.waitForURL(`${origin}/`);
  assert.match(fs.readFileSync(file, "utf8"), /DSH_ADAPTER='ollama'/);
  assert(!JSON.stringify([await dsh.api("GET", "setup"), await dsh.api("GET", "config")]).includes(key));
});
