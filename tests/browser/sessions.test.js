// The sessions and the frame around the views, with a scripted model.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { test } from "node:test";
import { call, gate, start } from "./harness.js";
import { box, button, drafted, ended, pick, saidIn, say, sees, sessionOf } from "./steps.js";

test("a session is forked, rewound, renamed, found, exported and deleted", async (t) => {
  const script = ["A walrus.", call("write", { file_path: "b.txt", content: "b" }), "A narwhal.", "A seal."];
  const { page, model, work, api } = await start(t, { script });
  await say(page, "one");
  await ended(page, 1);
  await say(page, "two");
  await ended(page, 2);
  const original = sessionOf(page);

  await button(page, "Fork from here").first().click();
  await page.waitForURL((url) => !url.href.includes(original));
  await say(page, "three");
  await sees(page, "A seal.");
  assert.deepEqual(saidIn(model.requests.at(-1)).slice(-2), ["one", "three"]);
  await pick(page, "Session actions", "Rename");
  await page.keyboard.type("Arctic notes\n");
  await page.getByRole("heading", { name: "Arctic notes" }).waitFor();

  await page.keyboard.press("Control+k");
  await page.keyboard.type("narwh");
  await page.getByRole("link", { name: "A narwhal." }).click();
  assert.equal(sessionOf(page), original);
  assert.equal(await page.locator(".sidebar-row").count(), 1);
  assert.equal(await page.locator(".found").innerText(), "A narwhal.");
  await page.getByRole("searchbox").fill("");

  await button(page, "Rewind to here").last().click();
  await button(page, "Rewind").click();
  await sees(page, "goes on from before turn 2");
  await drafted(page, "two");
  assert.deepEqual(await page.locator(".bubble").allInnerTexts(), ["one"]);
  assert(!fs.existsSync(`${work}/b.txt`));

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    pick(page, "Session actions", "Export"),
  ]);
  assert.equal(JSON.parse(fs.readFileSync(await download.path(), "utf8").split("\n")[0]).data.id, original);
  await pick(page, "Session actions", "Delete");
  await button(page, "Delete").click();
  await page.getByText("What shall we work on?").waitFor();
  assert.deepEqual(
    (await api("GET", "sessions")).map(({ title }) => title),
    ["Arctic notes"],
  );
});

test("sessions run side by side, and one that another process has is read-only", async (t) => {
  const script = [
    ["Left", gate()],
    ["Right", gate()],
  ];
  const { page, api, model, binary, work, environment } = await start(t, {
    script,
    tolerate: /status of 409/,
  });
  await say(page, "first");
  await sees(page, "Left");
  const first = sessionOf(page);
  await page.keyboard.press("Control+Shift+O");
  await say(page, "second");
  await sees(page, "Right");
  await page.getByRole("img", { name: "Running" }).nth(1).waitFor();

  await api("POST", `sessions/${first}/close`);
  const [held, asked] = [gate(), once(model.server, "request")];
  model.script.push([held, "From elsewhere."]);
  const other = spawn(binary, ["run", "--resume", first, "more"], {
    cwd: work,
    env: environment,
    stdio: "ignore",
  });
  t.after(() => other.kill());
  await asked;
  await page.getByRole("link", { name: "first" }).click();
  await button(page, "Try again").waitFor();
  await sees(page, "more");
  assert(await box(page).isHidden());
  held.open();
  await once(other, "exit");
  await button(page, "Try again").click();
  await sees(page, "From elsewhere.");
  await box(page).waitFor();
});

/** Stores a session with these events after its start, and opens it. */
async function show({ page, origin, binary, work, environment }, events) {
  const all = [{ type: "session.start", data: { format: 1, id: "made", cwd: work } }, ...events];
  const input = all.map((event, seq) => `${JSON.stringify({ seq, time: 1, ...event })}\n`).join("");
  execFileSync(binary, ["session", "import"], { cwd: work, env: environment, input });
  await page.goto(`${origin}/sessions/made`);
}

test("a turn that was rewound comes back with its nested calls and its goal", async (t) => {
  const app = await start(t);
  const said = (text) => ({ content: [{ type: "text", text }] });
  const outer = { id: "c", name: "outer", arguments: "{}" };
  const inner = { id: "c", name: "inner", arguments: { query: "deep" } };
  await show(app, [
    { type: "turn.start", turn: 1, data: {} },
    { type: "user.message", turn: 1, data: said("kept") },
    { type: "model.reply", turn: 1, data: { content: [{ type: "tool_call", ...outer }] } },
    { type: "tool.call", turn: 1, parent: 3, data: outer },
    { type: "tool.call", turn: 1, parent: 4, data: inner },
    { type: "tool.result", turn: 1, parent: 4, data: { ...inner, is_error: true } },
    { type: "tool.result", turn: 1, parent: 3, data: outer },
    { type: "goal.choice", turn: 1, data: { objective: "Ship it", status: "blocked" } },
    { type: "turn.end", turn: 1, data: { outcome: "done" } },
    { type: "context.rewind", data: { before: 1 } },
    { type: "user.message", data: said("dropped") },
    { type: "context.rewind", data: { before: 10 } },
    { type: "other.thing", data: { notice: "A plugin's notice" } },
  ]);
  const { page } = app;
  await sees(page, "A plugin's notice");
  assert.deepEqual(await page.locator(".bubble").allInnerTexts(), ["kept"]);
  assert.match(await page.locator("[data-status=done] [data-status=failed]").innerText(), /inner\s+deep/);
  assert.match(await page.locator(".slip").innerText(), /Ship it\s+blocked/);
});

test("of 10,000 events only the end is drawn, until the user goes back", async (t) => {
  const app = await start(t);
  const { page } = app;
  const events = [];
  for (let turn = 1; turn <= 2000; turn++) {
    const content = (text) => ({ content: [{ type: "text", text: `${text} ${turn}.` }] });
    events.push(
      { type: "turn.start", turn, data: {} },
      { type: "user.message", turn, data: content("Question") },
      { type: "model.request", turn, data: {} },
      { type: "model.reply", turn, parent: events.length + 3, data: content("Answer") },
      { type: "turn.end", turn, data: { outcome: "done" } },
    );
  }
  await show(app, events);
  await sees(page, "Answer 2000.");
  assert((await page.locator(".bubble").count()) <= 40);
  await page.locator(".scroller").evaluate((it) => (it.scrollTop = 0));
  await sees(page, "Answer 1970.");
});

test("the page asks for its token, keeps its theme, fits a phone, and keeps a draft when dsh is gone", async (t) => {
  const view = { viewport: { width: 390, height: 800 } };
  const { page, link, dsh, context } = await start(t, { view, tolerate: /status of 401|net::ERR/ });
  await box(page).waitFor();
  const { errors } = await (await context.newCDPSession(page)).send("Page.getAppManifest");
  assert.deepEqual(errors, []);
  await page.evaluate(() => localStorage.clear());
  await page.reload();
  await page.getByLabel("Address or token").fill("wrong");
  await button(page, "Connect").click();
  await page.getByText("dsh does not take that token.").waitFor();
  await page.getByLabel("Address or token").fill(link);
  await button(page, "Connect").click();

  await button(page, "Show or hide the sidebar").click();
  await pick(page, "Theme", "Dark");
  await page.reload();
  await button(page, /^Model/).waitFor();
  assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), "dark");
  const { x, width } = await button(page, "Send").boundingBox();
  assert(x + width <= 390);

  dsh.kill();
  await page.getByText("Trying again…").waitFor();
  await say(page, "precious words");
  await page.getByRole("alert").getByText("dsh cannot be reached").waitFor();
  await drafted(page, "precious words");
});
