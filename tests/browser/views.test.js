// The trajectory, the plugins and the first run, in Chromium. The model is a scripted one.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { call, gate, start, think } from "./harness.js";

const HOSTILE = '<img src="/nothing.png" onerror="document.title = 1"><script>document.title = 1</script>';

const step = (page, hasText) => page.getByRole("treeitem").filter({ hasText });
const button = (within, name) => within.getByRole("button", { name, exact: true });
const levels = (page) =>
  page
    .getByRole("treeitem")
    .evaluateAll((rows) =>
      rows.map((row) => `${row.ariaLevel} ${row.querySelector(".trajectory-title").textContent}`),
    );

/** Runs a turn in a new session, and gives the request that the model got. */
async function ask({ api, model }) {
  model.script.push("Done.");
  const { id } = await api("POST", "sessions", {});
  const { outcome } = await api("POST", `sessions/${id}/messages`, { text: "hello", wait: true });
  assert.equal(outcome, "done");
  return model.requests.at(-1);
}

test("the trajectory follows a turn with a subagent, and shows what the model got", async (t) => {
  const [held, writing] = [gate(), gate()];
  const script = [
    [
      think("A subagent can look."),
      call("subagent", { description: "Find the animal", prompt: "read notes.txt" }),
    ],
    call("read", { file_path: "notes.txt" }),
    [held, "It is a walrus."],
    call("no_such_tool", { wish: "a pony" }),
    ["All done. ", writing, HOSTILE],
  ];
  const files = { "notes.txt": `a walrus with tusks ${HOSTILE}` };
  const { page, context, api, model, origin } = await start(t, { script, files });
  const { id } = await api("POST", "sessions", {});
  await page.goto(`${origin}/sessions/${id}/trajectory`);
  await page.getByRole("tree").waitFor();
  await api("POST", `sessions/${id}/messages`, { text: "which animal?" });

  await page.locator('[role=treeitem][aria-level="4"][data-kind=tool][data-status=done]').waitFor();
  await page.locator('[role=treeitem][aria-level="4"][data-kind=model]', { hasText: "running" }).waitFor();
  held.open();
  await step(page, "It is a walrus.").waitFor();
  await step(page, /All done\.\s*running/).waitFor();
  writing.open();
  await page.locator("[data-kind=turn][data-status=done]").waitFor();
  assert.match(await step(page, "no_such_tool").last().innerText(), /a pony[^]*refused/);
  const totals = await page.locator(".trajectory-totals").textContent();
  assert.match(totals, /Requests5Tool calls3Failed1Tokens in60kTokens out400Cache hits75%/);

  // A word of a result is found, under all that it is nested in.
  await page.keyboard.press("/");
  await page.keyboard.type("TUSKS");
  assert.deepEqual(await levels(page), ["1 Turn 1", "2 subagent", "3 Subagent", "4 read"]);
  await page.keyboard.press("Enter");
  const inspector = page.getByRole("complementary", { name: "Inspector" });
  assert.match(await inspector.getByRole("region", { name: "Arguments" }).innerText(), /notes\.txt/);
  assert((await inspector.getByRole("region", { name: "Result" }).innerText()).includes(HOSTILE));
  assert.equal(await page.locator(".trajectory :is(img, script)").count(), 0);
  await page.getByRole("searchbox", { name: "Search steps" }).clear();
  await button(page, "Failed").click();
  assert.deepEqual(await levels(page), ["1 Turn 1", "2 no_such_tool"]);
  await button(page, "All").click();

  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  for (const [reply, sent] of [
    ["It is a walrus.", model.requests[2]],
    ["All done.", model.requests[4]],
  ]) {
    await step(page, reply).click();
    await button(inspector, "Raw request").click();
    await inspector.getByText("Exact", { exact: true }).waitFor();
    await button(inspector, "Copy").click();
    await button(inspector, "Copied").waitFor();
    assert.deepEqual(JSON.parse(await page.evaluate(() => navigator.clipboard.readText())), sent);
  }
  assert.match(await inspector.textContent(), /First token\d[^]*Tokens in12,000Cache hits9,000 \(75%\)/);
  await button(inspector, "Request").click();
  await inspector.getByText("which animal?").waitFor();
  const roles = await inspector.locator(".trajectory-messages > details > summary b").allTextContents();
  assert.deepEqual(
    roles,
    model.requests[4].messages.map((message) => message.role),
  );
  await button(inspector, "Reply").click();
  assert((await inspector.innerText()).includes(HOSTILE));
  assert.equal(await page.locator(".trajectory :is(img, script)").count(), 0);

  await page.getByRole("tree").press("ArrowLeft");
  await page.getByRole("tree").press("ArrowLeft");
  await page.locator("[data-kind=turn][aria-expanded=false]").waitFor();
  assert.equal(await page.locator('[role=treeitem][aria-level="2"]').count(), 0);
});

/** A made-up log of ten events a turn, with two calls at once in each and an hour between turns. */
function longLog(cwd, turns) {
  const events = [];
  let [time, turn] = [1_700_000_000_000, undefined];
  const add = (type, data, after = 1, parent = undefined) =>
    events.push({ seq: events.length, time: (time += after), type, turn, parent, data }) - 1;
  const text = (text) => [{ type: "text", text }];
  const route = { route: "gone", adapter: "gone", model: "scripted" };
  add("session.start", { format: 1, id: "long", cwd });
  for (turn = 1; turn <= turns; turn++) {
    add("turn.start", {}, 3_600_000);
    add("user.message", { content: text(`task ${turn}`) });
    const calls = ["a", "b"].map((id) => ({
      id,
      name: "bash",
      arguments: { command: `echo ${id} ${turn}` },
    }));
    const content = calls.map((it) => ({
      ...it,
      type: "tool_call",
      arguments: JSON.stringify(it.arguments),
    }));
    const request = add("model.request", { ...route, overrides: {} });
    const timing = { first_token_ms: 300, duration_ms: 900 };
    const reply = add("model.reply", { ...route, ...timing, content, stop: "end" }, 900, request);
    for (const it of calls) add("tool.call", it, 1, reply);
    for (const { id, name } of calls) {
      add("tool.result", { id, name, content: text(`output-${id}-${turn}.`), duration_ms: 400 }, 200, reply);
    }
    add("someone.note", turn % 2 ? null : [HOSTILE]);
    add("turn.end", { outcome: "done", duration_ms: 1400 });
  }
  return events.map((event) => `${JSON.stringify(event)}\n`).join("");
}

test("a trajectory of 10,000 events keeps the document small", async (t) => {
  const { page, origin, binary, environment, work } = await start(t);
  execFileSync(binary, ["session", "import"], { cwd: work, env: environment, input: longLog(work, 1000) });
  await page.goto(`${origin}/sessions/long/trajectory?event=5003`);
  const inspector = page.getByRole("complementary", { name: "Inspector" });
  const assertSmall = async () => assert((await page.locator(".trajectory *").count()) < 1000);
  await page.locator(".trajectory-totals", { hasText: "Turns1,000" }).waitFor();
  assert.equal(await page.getByRole("treeitem", { selected: true }).getAttribute("id"), "step-long-5003");
  await assertSmall();
  await button(inspector, "Request").click();
  await inspector.getByText("Not exact").waitFor();
  await inspector.getByText("task 501").first().waitFor();

  await page.getByRole("tree").press("End");
  await step(page, "task 1000").waitFor();
  assert.match(await page.getByRole("treeitem", { selected: true }).innerText(), /someone\.note[^]*<img/);
  await assertSmall();
  await page.getByRole("searchbox", { name: "Search steps" }).fill("output-b-777.");
  assert.deepEqual(await levels(page), ["1 Turn 777", "2 bash"]);
  await page.getByRole("searchbox", { name: "Search steps" }).clear();

  // With the hours between them folded, a thousandth of the timeline is one turn.
  const timeline = page.getByRole("img", { name: /^Timeline/ });
  const { x, y, width, height } = await timeline.boundingBox();
  await page.mouse.move(x + 8, y + 5);
  await page.mouse.wheel(0, -400 * Math.log(1000));
  await page.evaluate(
    () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))),
  );
  await timeline.click({ position: { x: width * 0.75, y: height - 12 } });
  assert.match(await page.getByRole("treeitem", { selected: true }).innerText(), /echo b 1\n/);
});

test("the trajectory has a row for each kind of step", async (t) => {
  const { page, origin, binary, environment, work } = await start(t);
  const route = { route: "gone", adapter: "gone", model: "scripted" };
  const text = (text) => [{ type: "text", text }];
  const events = [
    ["session.start", { format: 1, id: "kinds", cwd: work }],
    ["turn.start", {}],
    ["model.request", route],
    ["model.failure", { error: { kind: "transient", message: "busy" }, retry_in_ms: 500 }, 2],
    ["model.request", route],
    ["model.reply", { content: [{ type: "tool_call", id: "c", name: "outer", arguments: "{}" }] }, 4],
    ["tool.call", { id: "c", name: "outer", arguments: {} }, 5],
    ["tool.call", { id: "c", name: "inner", arguments: {} }, 6],
    ["side.view", { source: "approval", content: text("May it?") }, 7],
    ["side.request", route, 8],
    ["side.reply", { content: text("No.") }, 9],
    ["approval.decision", { subject: "make", allowed: false, by: "reviewer" }, 7],
    ["tool.result", { id: "c", name: "inner", is_error: true }, 6],
    ["subagent.start", { session: "kinds", description: "itself" }, 6],
    ["context.prune", { messages: [], notice: "Shortened nothing." }],
  ];
  const lines = events.map(([type, data, parent], seq) => {
    return `${JSON.stringify({ seq, time: seq, type, turn: seq ? 1 : undefined, parent, data })}\n`;
  });
  execFileSync(binary, ["session", "import"], { cwd: work, env: environment, input: lines.join("") });
  await page.goto(`${origin}/sessions/kinds/trajectory`);
  await step(page, "Shortened nothing.").waitFor();
  assert.equal(
    (await levels(page)).join(", "),
    "1 Session, 1 Turn 1, 2 scripted, 2 scripted, 2 outer, 3 inner, 4 Side request (approval), 4 Denied, " +
      "3 Subagent, 2 Compaction",
  );
  assert.match(await step(page, "busy").innerText(), /failed/);
  assert.match(await step(page, /^inner/).innerText(), /failed/);
  for (const row of await page.getByRole("treeitem").all()) {
    await row.click();
    await page.getByRole("region", { name: "In the log" }).waitFor();
  }
});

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
    .evaluateAll((all) => all.map((it) => it.ariaLabel));
  assert.deepEqual(near.sort(), ["sandbox, active", "tool-search, idle"]);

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

  await button(page, "Settings").click();
  const search = page.getByRole("searchbox", { name: "Search plugins and settings" });
  const found = page.getByRole("region", { name: "Settings" }).locator("tbody");
  await search.fill("plugins.llm.config.model");
  assert.match(await found.innerText(), /\$DSH_MODEL\s+overrides "outranked" from .*config\.toml:2/);
  await search.fill("loop max_steps");
  assert.match(await found.innerText(), /config\.max_steps\s+77\s+.*config\.toml:4/);
  fs.writeFileSync(path.join(home, "config.toml"), config.replace("77", "78"));
  await button(page, "Reload").click();
  await page.getByText("Reloaded the profile").waitFor();
  assert.match(await found.innerText(), /max_steps\s+78/);
});
