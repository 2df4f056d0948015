// The results of `dsh eval`, in Chromium. The model is a scripted one.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { call, gate, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { button } from "./steps.js";

/** A task's name that would be markup in a page, and would end a path in an address. */
const ODD = "水 <i>50%?#";

const link = (page, name) => page.getByRole("link", { name, exact: true });
const focused = (page) => page.evaluate(() => document.activeElement.ariaLabel);
const grid = (page) => page.getByRole("table", { name: "Tasks by arms" });

/** Writes a made-up result of 1,000 tasks by 4 arms, of which 350 are done. Each arm passes more than the last. */
function writeLargeResult(folder) {
  const named = (name) => ({ name, digest: name });
  const tasks = Array.from({ length: 1000 }, (_, index) => `task-${index}`);
  const arms = ["plain", "reflect", "best-of-3", "best-of-5"];
  const plan = { format: 1, created: 1e12, tasks_folder: "tasks", repeat: 1 };
  for (const [index, task] of tasks.slice(0, 350).entries()) {
    for (const [rank, arm] of arms.entries()) {
      const status = index % 10 < 5 + rank ? "passed" : "failed";
      const spent = {
        steps: 3,
        usage: { input: 9000 * (rank + 1), output: 400 },
        cost_usd: 0.002 * (rank + 1),
      };
      const run = { task, arm, repeat: 1, status, ...spent, duration_ms: 4000, tests_ms: 50 };
      fs.mkdirSync(path.join(folder, "runs", task, arm, "1"), { recursive: true });
      fs.writeFileSync(path.join(folder, "runs", task, arm, "1/run.json"), JSON.stringify(run));
    }
  }
  const whole = { ...plan, tasks: tasks.map(named), arms: arms.map(named) };
  fs.writeFileSync(path.join(folder, "eval.json"), JSON.stringify(whole));
}

/** A large result is shown a page at a time, and the way back from a run leads to the same page. */
async function browseLargeResult(page, home) {
  writeLargeResult(path.join(home, "evals/large"));
  await link(page, "Evals").click();
  await link(page, "large").waitFor();
  await looksRight(page, "evals-list");
  await link(page, "large").click();
  await page.getByText("1 to 100 of 1,000").waitFor();
  assert.equal(await grid(page).getByRole("link").count(), 400);
  assert.equal(await page.getByText("best-of-5 is better.").count(), 3);
  await button(page, "Arms differ").click();
  await button(page, "Next").click();
  await link(page, "task-336, reflect, run 1: failed").click();
  await page.getByText("This run had no session.").waitFor();
  await link(page, "Back to the result").click();
  await page.getByText("101 to 105 of 105").waitFor();
  await page.getByRole("searchbox", { name: "Search tasks" }).fill("task-34");
  await page.getByText("1 to 3 of 3").waitFor();
  await looksRight(page, "evals-large");
}

test("a result is followed as it runs, and each run opens from the result's own folder", async (t) => {
  const held = gate();
  const script = [
    // The first task: one arm does nothing, and the other has a subagent do it.
    "I give up.",
    call("subagent", { description: "write it", prompt: "Write the answer." }),
    call("bash", { command: "echo walrus > answer.txt" }),
    "Written.",
    "It is done.",
    // The second, in the other order: the provider refuses one arm, and the other keeps the page waiting.
    { status: 400, message: "no such model" },
    [held, "I give up."],
  ];
  const files = { "alone.toml": "", "team.toml": "" };
  for (const task of ["answer", ODD]) {
    files[`tasks/${task}/instruction.md`] = "Write the answer.";
    files[`tasks/${task}/tests/test.sh`] = "echo '<b>checking</b>'; grep -q walrus answer.txt";
  }
  const { page, api, binary, environment, work, home } = await start(t, { script, files });
  await link(page, "Evals").click();
  await page.getByText("No results yet").waitFor();

  const command = ["eval", "tasks", "--arm", "alone.toml", "--arm", "team.toml", "--out", "../first"];
  const runner = spawn(binary, command, {
    cwd: work,
    env: environment,
    stdio: ["ignore", "ignore", "inherit"],
  });
  t.after(() => runner.kill());
  const ended = once(runner, "exit");
  await link(page, "first").click();
  await page.getByText("3 of 4 runs have finished.").waitFor();
  assert.equal(await grid(page).getByRole("img", { name: "not finished" }).count(), 1);

  // The grid is one stop for Tab, and an update leaves the focus where it is.
  await button(page, "Errors").press("Tab");
  assert.equal(await focused(page), "answer, alone, run 1: failed");
  await page.keyboard.press("ArrowDown");
  held.open();
  await page.getByText("All 4 runs have finished.").waitFor();
  await ended;
  assert.equal(await focused(page), `${ODD}, team, run 1: error`);
  const team = page.getByRole("row").filter({ has: page.getByRole("rowheader", { name: "team" }) });
  const figures = await team.getByRole("cell").allTextContents();
  assert.deepEqual(figures.slice(0, 6), ["100.0%", "20.7% to 100.0%", "1/1", "1", "4", "48k"]);
  await page.getByText("The interval is too wide to tell which is better.").waitFor();
  // The error, which had no tokens, is not in the average.
  await button(page, "Tokens").click();
  await page.getByText("team 100.0% for 48.3k").waitFor();
  await looksRight(page, "evals-result");

  await link(page, `${ODD}, team, run 1: error`).focus();
  for (const key of ["ArrowLeft", "ArrowUp", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  await page.getByRole("heading", { name: "answer, team, run 1" }).waitFor();
  // This call is in the subagent's log.
  await page.getByRole("treeitem").filter({ hasText: "echo walrus" }).click();
  await page.waitForURL(/result=.*event=\d+&session=/);
  await page.reload();
  await page.getByRole("complementary", { name: "Inspector" }).getByText("echo walrus").first().waitFor();
  await looksRight(page, "evals-run");
  await button(page, "Tests' output").click();
  await page.getByText("<b>checking</b>").waitFor();

  await link(page, "Back to the result").click();
  await grid(page).waitFor();
  assert.equal(await focused(page), "answer, team, run 1: passed");
  await link(page, `${ODD}, team, run 1: error`).click();
  await page.getByRole("treeitem").filter({ hasText: "no such model" }).first().waitFor();
  assert.deepEqual(await api("GET", "sessions"), []);

  await browseLargeResult(page, home);
});
