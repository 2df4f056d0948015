// Branches in the chat and in the trajectory.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { call, gate, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { ended, say, sees, sessionOf } from "./steps.js";

test("a turn's branches are shown as they run, after a reload, and in the trajectory", async (t) => {
  const loop = fileURLToPath(new URL("../fixtures/two-branches.js", import.meta.url));
  const config = `[plugins.loop]\nuse = "script"\nconfig.provides = ["loop"]\nconfig.file = ${JSON.stringify(loop)}\n`;
  const brewing = gate();
  // The branches ask in any order, so each reply follows from its request.
  const reply = ({ messages }) => {
    const drink = /Make (\w+)/.exec(messages.findLast(({ role }) => role === "user").content)[1];
    if (messages.at(-1).role === "tool") return [brewing, `Here is your ${drink}.`];
    return call("write", { file_path: "drink.txt", content: `${drink}\n` });
  };
  const { page, api, origin } = await start(t, { config, script: Array(4).fill(reply) });
  await say(page, "I am thirsty");
  const row = (name) => page.locator(".branch", { has: page.getByText(name, { exact: true }) });
  const open = (name) => row(name).locator("summary").first().click();
  for (const name of ["tea", "coffee"]) await row(name).getByRole("img", { name: "running" }).waitFor();
  await open("coffee");
  await row("coffee").locator(".diff-added").waitFor();
  brewing.open();
  await ended(page, 1);

  for (const isReloaded of [false, true]) {
    if (isReloaded) {
      await page.reload();
      await open("coffee");
    }
    await row("tea").getByText("discarded").waitFor();
    await row("coffee").getByText("drink.txt passes").waitFor();
    await row("coffee").locator(".diff-added").waitFor();
    await sees(page, "Turn 1 ·");
    const shown = await page.getByRole("region", { name: "Conversation" }).innerText();
    for (const text of ["I am thirsty", "Make coffee.", "Here is your"])
      assert.equal(shown.split(text).length, 2, shown);
  }
  await looksRight(page, "branches-chat");
  assert.equal((await api("GET", "sessions")).length, 1);

  await page.goto(`${origin}/sessions/${sessionOf(page)}/trajectory`);
  const branches = page.getByRole("treeitem").filter({ hasText: "Parallel branch" });
  await branches
    .filter({ hasText: /tea.*it fails the check.*discarded.*loop-default.*2 steps.*\$/ })
    .waitFor();
  await branches.filter({ hasText: /coffee.*drink.txt passes.*adopted.*2 steps/ }).click();
  await page.getByRole("region", { name: "Why it was adopted" }).waitFor();
  await looksRight(page, "branches-trajectory");

  await page.getByRole("link", { name: "Open its trajectory" }).click();
  const history = page.getByRole("treeitem").filter({ hasText: /Inherited history1 message/ });
  await history.locator(".trajectory-fold").click();
  await page.getByRole("treeitem").filter({ hasText: "UserI am thirsty" }).waitFor();
  await page.locator("[role=treeitem][data-kind=model]").first().click();
  await page.getByRole("button", { name: "Raw request" }).click();
  await page.getByRole("complementary", { name: "Inspector" }).getByText("I am thirsty").waitFor();

  await page.goto(page.url().replace(/\/trajectory.*/, ""));
  await page.getByText("1 inherited message").click();
  await sees(page, "I am thirsty");
  await page.getByText("This is a branch of another session.").waitFor();
  await looksRight(page, "branches-own-chat");
});
