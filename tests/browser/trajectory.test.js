// The trajectory, in Chromium. The model is a scripted one.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { test } from "node:test";
import { rewoundBy } from "../../plugins/front-ends/web/page/trajectory/rewinds.js";
import { call, gate, start, think } from "./harness.js";
import { looksRight } from "./looks.js";
import { button } from "./steps.js";

const HOSTILE = '<img src="/nothing.png" onerror="document.title = 1"><script>document.title = 1</script>';

const step = (page, hasText) => page.getByRole("treeitem").filter({ hasText });
const levels = (page) =>
  page
    .getByRole("treeitem")
    .evaluateAll((rows) =>
      rows.map((row) => `${row.ariaLevel} ${row.querySelector(".trajectory-title").textContent}`),
    );
const inspectorOf = (page) => page.getByRole("complementary", { name: "Inspector" });
const selected = (page) => page.getByRole("treeitem", { selected: true });
const rowsOf = (page, kind) => page.locator(`[role=treeitem][data-kind=${kind}]`);
const statuses = (rows) => rows.evaluateAll((all) => all.map((row) => row.dataset.status));
const text = (text) => [{ type: "text", text }];

/** The names and the values of a description list. */
const factsIn = (list) =>
  list.evaluate((it) =>
    Object.fromEntries(
      [...it.children].map((fact) => [fact.firstChild.textContent, fact.lastChild.textContent]),
    ),
  );
const totalsOf = (page) => factsIn(page.locator(".trajectory-totals"));
const inspected = (page) => factsIn(page.locator(".trajectory-facts"));

/** Imports a made-up log of `[time, type, data, parent]`, and shows it. */
async function showLog({ page, origin, binary, environment, work }, id, events) {
  let turn;
  const lines = [[0, "session.start", { format: 1, id, cwd: work }], ...events].map(
    ([time, type, data, parent], seq) => {
      if (type === "turn.start") turn = (turn ?? 0) + 1;
      return `${JSON.stringify({ seq, time: 1_700_000_000_000 + time, type, turn, parent, data })}\n`;
    },
  );
  execFileSync(binary, ["session", "import"], { cwd: work, env: environment, input: lines.join("") });
  await page.goto(`${origin}/sessions/${id}/trajectory`);
}

/** The raw request of the selected step, as its button copies it, once the inspector has called it `verdict`. */
async function copiedRequest(page, verdict) {
  const inspector = inspectorOf(page);
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await button(inspector, "Raw request").click();
  await inspector.getByText(verdict, { exact: true }).waitFor();
  await button(inspector, "Copy").click();
  await button(inspector, "Copied").waitFor();
  return Buffer.from(await page.evaluate(() => navigator.clipboard.readText()));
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
  const config = "plugins.llm.config.price = { input = 1.0, output = 10.0, cache_read = 1.0 }";
  const { page, api, model, origin } = await start(t, { script, files, config });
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
  assert.match(await step(page, "no_such_tool").last().innerText(), /a pony[^]*failed/);
  const totals = await page.locator(".trajectory-totals").textContent();
  assert.match(totals, /Requests5Tool calls3Failed1Tokens in60kTokens out400Cache hits75%Cost\$0\.064$/);
  assert.match(await rowsOf(page, "agent").innerText(), /\$0\.0256\s+24k → 160/);
  await rowsOf(page, "agent").click();
  const subagent = await inspected(page);
  assert.deepEqual([subagent.Requests, subagent["Tokens in"], subagent.Cost], ["2", "24,000", "$0.0256"]);

  // The address has the selection, also of a subagent's step.
  await step(page, "It is a walrus.").click();
  await page.waitForURL(/event=\d+&session=/);
  await page.reload();
  assert.match(await selected(page).innerText(), /It is a walrus/);
  await looksRight(page, "trajectory");
  await button(page, "Close the inspector").click();
  await page.waitForURL(/trajectory$/);

  // A word of a result is found, under all that it is nested in.
  await page.keyboard.press("/");
  await page.keyboard.type("TUSKS");
  assert.deepEqual(await levels(page), ["1 Turn 1", "2 subagent", "3 Subagent", "4 read"]);
  await page.keyboard.press("Enter");
  const inspector = inspectorOf(page);
  assert.match(await inspector.getByRole("region", { name: "Arguments" }).innerText(), /notes\.txt/);
  assert((await inspector.getByRole("region", { name: "Result" }).innerText()).includes(HOSTILE));
  assert.equal(await page.locator(".trajectory :is(img, script)").count(), 0);
  await page.getByRole("searchbox", { name: "Search steps" }).clear();
  await button(page, "Failed").click();
  assert.deepEqual(await levels(page), ["1 Turn 1", "2 no_such_tool"]);
  await button(page, "All").click();

  await step(page, "All done.").click();
  assert.deepEqual(await copiedRequest(page, "Exact"), model.received[4].bytes);
  assert.match(await inspector.textContent(), /First token\d[^]*Tokens in12,000Cache hits9,000 \(75%\)/);
  await button(inspector, "Request").click();
  await inspector.getByText("which animal?").waitFor();
  const roles = await inspector.locator(".trajectory-messages > details > summary b").allTextContents();
  assert.deepEqual(
    roles,
    model.requests[4].messages.map((message) => message.role),
  );
  await looksRight(page, "trajectory-request");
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

test("a trajectory of 2,000 turns keeps the document small", async (t) => {
  const { page, origin, binary, environment, work } = await start(t);
  execFileSync(binary, ["session", "import"], { cwd: work, env: environment, input: longLog(work, 2000) });
  await page.goto(`${origin}/sessions/long/trajectory?event=5003`);
  const inspector = inspectorOf(page);
  const assertSmall = async () => assert((await page.locator(".trajectory *").count()) < 1000);
  await page.locator(".trajectory-totals", { hasText: "Turns2,000" }).waitFor();
  assert.equal(await selected(page).getAttribute("id"), "step-long-5003");
  await assertSmall();
  await button(inspector, "Request").click();
  await inspector.getByText("These are only the prompt and the messages").waitFor();
  await inspector.getByText("task 501").first().waitFor();

  await page.getByRole("tree").press("End");
  await step(page, "task 2000").waitFor();
  assert.match(await selected(page).innerText(), /someone\.note[^]*<img/);
  await assertSmall();
  await page.getByRole("searchbox", { name: "Search steps" }).fill("output-b-777.");
  assert.deepEqual(await levels(page), ["1 Turn 777", "2 bash"]);
  await page.getByRole("searchbox", { name: "Search steps" }).clear();

  // With the hours between them folded, a 2,000th of the timeline is one turn.
  const timeline = page.getByRole("img", { name: /^Timeline/ });
  const { x, y, width, height } = await timeline.boundingBox();
  await page.mouse.move(x + 8, y + 5);
  await page.mouse.wheel(0, -400 * Math.log(2000));
  await page.evaluate(
    () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))),
  );
  await timeline.click({ position: { x: width * 0.75, y: height - 12 } });
  assert.match(await selected(page).innerText(), /echo b 1\n/);
});

test("the trajectory has a row for each kind of step", async (t) => {
  const dsh = await start(t);
  const { page } = dsh;
  const route = { route: "gone", adapter: "gone", model: "scripted" };
  const events = [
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
  await showLog(
    dsh,
    "kinds",
    events.map((event, at) => [at, ...event]),
  );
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

test("a refused or stopped command has not failed, and its wait is not its time", async (t) => {
  const escalated = (command) => call("bash", { command, escalate: "it must" });
  const script = [
    escalated("echo allowed"),
    call("bash", { command: "exit 3" }),
    escalated("echo unwanted"),
    escalated("echo late"),
  ];
  const { page, api, origin, newTab } = await start(t, { script });
  const { id } = await api("POST", "sessions", {});
  await page.goto(`${origin}/sessions/${id}/trajectory`);
  await api("POST", `sessions/${id}/messages`, { text: "run them" });
  const question = async (command) => {
    await rowsOf(page, "tool").filter({ hasText: command }).getByText("waiting for you").waitFor();
    return (await api("GET", "state")).questions[0].id;
  };
  await api("POST", `questions/${await question("echo allowed")}`, { chosen: ["once"] });
  await api("POST", `questions/${await question("echo unwanted")}`, { chosen: ["no"] });
  await question("echo late");
  await api("POST", `sessions/${id}/cancel`);
  await page.locator("[data-kind=turn][data-status=stopped]").waitFor();

  assert.deepEqual(await statuses(rowsOf(page, "tool")), ["done", "failed", "refused", "stopped"]);
  assert.deepEqual(await rowsOf(page, "tool").locator(".badge").allTextContents(), [
    "failed",
    "refused",
    "stopped",
  ]);
  assert.equal(
    await rowsOf(page, "tool")
      .filter({ hasText: /waited \d/ })
      .count(),
    3,
  );
  assert.equal((await totalsOf(page)).Failed, "1");
  await looksRight(page, "trajectory-waits");
  await button(page, "Failed").click();
  assert.deepEqual(await levels(page), ["1 Turn 1", "2 bash"]);
  assert.match(await page.locator(".trajectory-count").innerText(), /^1 of /);

  const chat = await newTab(`${origin}/sessions/${id}`);
  await chat.locator(".tool .badge", { hasText: "stopped" }).waitFor();
  assert.deepEqual(await chat.locator(".tool .badge").allTextContents(), ["exit 3", "refused", "stopped"]);
});

test("the timeline has a wait apart from the work, and an older log reads as it was meant", async (t) => {
  const dsh = await start(t);
  const { page } = dsh;
  const DAY = 86_400_000;
  const route = { route: "deepseek", adapter: "deepseek", model: "scripted" };
  const reply = (...ids) => ({
    content: ids.map((id) => ({ type: "tool_call", id, name: id, arguments: "{}" })),
  });
  const begun = (id) => ({ id, name: id, arguments: {} });
  const error = (id, words, more) => ({ id, name: id, is_error: true, content: text(words), ...more });
  const waits = [{ time: 1_700_000_002_000, duration_ms: 600_000 }];
  await showLog(dsh, "times", [
    [0, "turn.start", {}],
    [0, "model.request", route],
    [1000, "model.reply", reply("build"), 2],
    [1000, "tool.call", begun("build"), 3],
    [604_000, "tool.result", { id: "build", name: "build", duration_ms: 3000, waited_ms: 600_000, waits }, 3],
    [604_000, "turn.end", { outcome: "done", duration_ms: 604_000 }],
    // From here on, it is as dsh wrote it before results had `ended`.
    [DAY, "turn.start", {}],
    [DAY, "model.request", route],
    [DAY + 1000, "model.reply", reply("forbidden", "halted"), 8],
    [DAY + 1000, "tool.result", error("forbidden", "Denied: no", { denied: true }), 9],
    [DAY + 1000, "tool.result", error("halted", "Not run: the turn was cancelled."), 9],
    [DAY + 1000, "turn.end", { outcome: "cancelled", reason: "the turn was cancelled", duration_ms: 1000 }],
    [2 * DAY, "turn.start", {}],
    [2 * DAY, "model.request", route],
    [2 * DAY + 2000, "model.reply", reply("lost"), 14],
    [5 * DAY, "tool.result", error("lost", "Not run: the process ended."), 15],
    [5 * DAY, "turn.end", { outcome: "failed", reason: "the process ended", duration_ms: 3 * DAY }],
  ]);
  await step(page, "the process ended").waitFor();
  assert.deepEqual(await statuses(rowsOf(page, "tool")), ["done", "refused", "stopped", "unfinished"]);
  assert.deepEqual(await rowsOf(page, "turn").locator(".trajectory-time").allTextContents(), [
    "4.0 s",
    "1.0 s",
    "2.0 s",
  ]);
  const totals = await totalsOf(page);
  assert.deepEqual([totals.Time, totals["Waited for you"], totals.Failed], ["7.0 s", "10 min 0 s", "1"]);

  // Of the seven seconds of work, the wait comes after two.
  const timeline = page.getByRole("img", { name: /^Timeline/ });
  const box = await timeline.boundingBox();
  const pointAt = async (lane, share) => {
    const { y, height } = await page.locator(`.trajectory-lanes [data-kind=${lane}]`).boundingBox();
    await page.mouse.move(box.x + box.width * share, y + height / 2);
    return page.locator(".trajectory-tip");
  };
  assert.match(await (await pointAt("wait", 0.28)).innerText(), /^build waited 10 min 0 s/);
  assert(await (await pointAt("tool", 0.28)).isHidden());
  assert(await (await pointAt("wait", 0.45)).isHidden());
  assert.match(await (await pointAt("tool", 0.45)).innerText(), /^build 3\.0 s/);

  await rowsOf(page, "model").first().click();
  await copiedRequest(page, "Rebuilt");
  await inspectorOf(page).getByText("the log has no checksum of what was sent").waitFor();
  await looksRight(page, "trajectory-rebuilt");
});

test("every request is the bytes that were sent, over a rewind, a crash and a restart", async (t) => {
  const image = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
  const script = [
    { status: 503, message: "overloaded" },
    [think("A subagent can look."), call("subagent", { description: "Look", prompt: "look" })],
    call("glob", { pattern: "*" }),
    "Nothing there.",
    "First.",
    "Second.",
    "Third.",
    "A summary.",
    gate(),
  ];
  const config = "plugins.retry.config.first_wait_ms = 1\n";
  const view = { viewport: { width: 1280, height: 1400 } };
  const { page, api, model, origin, restart, home } = await start(t, { script, config, view });
  const { id } = await api("POST", "sessions", {});
  const run = (text, more) => api("POST", `sessions/${id}/messages`, { text, wait: true, ...more });
  const command = (name, args) => api("POST", `commands/${name}`, { session: id, args });
  await page.goto(`${origin}/sessions/${id}/trajectory`);
  await command("model", "first-model");
  await run(`the "海象" ${"walrus ".repeat(500)}`, { images: [image] });
  await command("effort", "high");
  await run("a mistake");
  await command("rewind", "2 conversation");
  await command("model", "second-model");
  await run("better");
  await command("compact", "");
  await command("effort", "low");

  await step(page, "Compaction").first().waitFor();
  assert.deepEqual(await rowsOf(page, "turn").locator(".badge").allTextContents(), ["rewound"]);
  const rewound = page.locator("[data-rewound] .trajectory-title");
  assert.deepEqual(await rewound.allTextContents(), ["Turn 2", "User", "first-model"]);
  assert.equal((await totalsOf(page)).Rewound, "1");

  await run("crash", { wait: false });
  await rowsOf(page, "model").getByText("running").waitFor();
  await restart();
  await page.reload();
  await step(page, "the process ended").waitFor();
  await step(page, "Nothing there.").waitFor();
  assert.equal((await statuses(rowsOf(page, "model"))).at(-1), "unfinished");
  await rowsOf(page, "turn").last().click();
  for (const summary of await inspectorOf(page).locator("summary").all()) await summary.click();
  await inspectorOf(page).getByText('"duration_ms"').waitFor();
  const [began, ended] = (await inspectorOf(page).locator("details pre").allTextContents()).map(JSON.parse);
  await rowsOf(page, "model").last().click();
  await inspectorOf(page).locator("summary").click();
  const last = JSON.parse(await inspectorOf(page).locator("details pre").textContent());
  assert.equal(ended.data.duration_ms, last.time - began.time);

  assert(model.received[0].bytes.includes(image));
  for (let at = 0; at < script.length - 1; at++) {
    await rowsOf(page, "model").nth(at).click();
    assert.deepEqual(await copiedRequest(page, "Exact"), model.received[at].bytes, `request ${at}`);
  }
  await rowsOf(page, "model").last().click();
  await inspectorOf(page).getByText("only logged once its reply is whole").waitFor();

  await step(page, "Second.").click();
  await page.waitForURL(`**?event=${(await selected(page).getAttribute("id")).split("-").at(-1)}`);
  fs.appendFileSync(`${home}/config.toml`, "plugins.llm.config.temperature = 0.5\n");
  await restart();
  await page.reload();
  assert.notDeepEqual(await copiedRequest(page, "Rebuilt"), model.received[5].bytes);
  await inspectorOf(page).getByText("This differs from what was sent.").waitFor();
  await looksRight(page, "trajectory-rewound");
});

test("the trajectory takes the same messages for rewound as dsh does", () => {
  const cases = JSON.parse(fs.readFileSync(new URL("../data/live-events.json", import.meta.url), "utf8"));
  for (const { about, log, live } of cases.filter(({ log }) => !log.includes("clear"))) {
    const events = log.map((step, seq) => ({ seq, step, data: { before: step.rewind } }));
    const isRewound = rewoundBy(events.filter(({ step }) => step !== "say"));
    const kept = events.filter(({ seq, step }) => step === "say" && !isRewound(seq));
    assert.deepEqual(
      kept.map(({ seq }) => seq),
      live,
      about,
    );
  }
});

test("a subagent's total has that of its own subagent, once", async (t) => {
  const delegate = (description) => call("subagent", { description, prompt: "go on" });
  const script = [delegate("outer"), delegate("inner"), "Inner done.", "Outer done.", "All done."];
  const view = { viewport: { width: 1280, height: 1400 } };
  const config = "plugins.subagents.config.max_depth = 2";
  const { page, api, origin } = await start(t, { script, config, view });
  const { id } = await api("POST", "sessions", {});
  await api("POST", `sessions/${id}/messages`, { text: "go", wait: true });
  await page.goto(`${origin}/sessions/${id}/trajectory`);
  await step(page, /inner.*12k → 80/)
    .and(rowsOf(page, "agent"))
    .waitFor();
  assert.match(await rowsOf(page, "agent").first().innerText(), /outer[^]*36k → 240/);
  assert.equal((await totalsOf(page)).Requests, "5");
});

test("the provenance says what ran the session, and what has changed", async (t) => {
  const dsh = await start(t, { script: [] });
  const { page } = dsh;
  const tools = { id: "tools", plugin: "tools", version: "1.0.0" };
  const loop = { id: "loop", plugin: "loop-default", version: "1.0.0" };
  const mine = { id: "mine", plugin: "script", version: "1.0.0", digest: "0123456789abcdef" };
  const rows = [tools, { ...loop, config: { max_steps: 9 } }, { ...mine, config: { note: HOSTILE } }];
  await showLog(dsh, "made", [
    [1, "session.provenance", { version: "1.0.0", rows: [tools, loop, { id: "goal", plugin: "goal" }] }],
    [2, "turn.start", {}],
    [3, "session.provenance", { version: "1.1.0", rows }],
    [4, "turn.end", { outcome: "done" }],
    [5, "context.rewind", { before: 2 }],
    [6, "loop.choice", { name: "loop-reflect" }],
  ]);
  await step(page, /Loop\s*loop-reflect/).waitFor();
  assert.match(await step(page, "Provenance").first().innerText(), /dsh 1\.0\.0 · 3 plugins/);
  await step(page, "Provenance").last().click();
  const inspector = inspectorOf(page);
  const changes = await inspector
    .getByRole("region", { name: "What has changed" })
    .locator("pre")
    .innerText();
  assert.deepEqual(changes.split("\n"), [
    "dsh 1.0.0 → 1.1.0",
    "loop.max_steps: its default → 9",
    "mine added: script 1.0.0 #01234567",
    "goal removed",
  ]);
  assert.match(await inspector.innerText(), /note = "<img/);
  assert.doesNotMatch(await inspector.innerText(), /rewound/i);
  await looksRight(page, "trajectory-provenance");
});
