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
