// Folders, their trust, and the list of sessions, with a scripted model.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { call, gate, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { attach, box, button, drafted, ended, pick, saved, say, sees, sessionOf } from "./steps.js";

const READ_ONLY = "[plugins.sandbox.config]\nlevel = 'read-only'\n";

const sidebar = (page) => page.getByRole("navigation", { name: "Sessions" });
const group = (page, name) => sidebar(page).getByRole("group", { name, exact: true });
const folderButton = (page) => page.getByTitle("The folder to work in");

/** Makes a folder beside the workspace. */
function project({ root }, name, files = {}) {
  const folder = path.join(root, name);
  fs.mkdirSync(folder, { recursive: true });
  for (const [file, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, file)), { recursive: true });
    fs.writeFileSync(path.join(folder, file), content);
  }
  return folder;
}

const trust = ({ binary, environment }, cwd) => execFileSync(binary, ["trust"], { cwd, env: environment });

async function chooseFolder(page, folder) {
  await folderButton(page).click();
  await page.getByLabel("Path", { exact: true }).fill(folder);
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

/** Makes the trusted, read-only folder `strict`. */
function strictProject(app) {
  const folder = project(app, "strict", { ".dsh/config.toml": READ_ONLY });
  trust(app, folder);
  return folder;
}

/** Clicks a button that leads to another dsh. */
async function leaveBy(page, name) {
  const { origin } = new URL(page.url());
  await button(page, name).click();
  await page.waitForURL((url) => url.origin !== origin);
  await box(page).waitFor();
}

/** Writes a session's log, in which the user has said `texts`. A higher `age` is listed later. */
function store({ home, work }, id, texts, { age = 0, ...start } = {}) {
  const events = [
    { type: "session.start", data: { format: 1, id, cwd: work, ...start } },
    ...texts.map((text) => ({ type: "user.message", data: { content: [{ type: "text", text }] } })),
  ];
  const file = path.join(home, "sessions", `${id}.jsonl`);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(
    file,
    events.map((event, seq) => `${JSON.stringify({ seq, time: 1, ...event })}\n`).join(""),
  );
  fs.utimesSync(file, 1e9 - age, 1e9 - age);
}

test("a folder whose trusted config says read-only gets a dsh of its own, with the draft", async (t) => {
  const script = [call("bash", { command: "touch made" }), "Tried."];
  const app = await start(t, { script, tolerate: /status of 409/ });
  const { page, origin } = app;
  const strict = strictProject(app);
  await pick(page, /^Mode:/, "minimal");
  await chooseFolder(page, "../strict");
  await say(page, "make a file");
  await page.getByText(/config\.toml would be ignored/).waitFor();
  await drafted(page, "make a file");
  await looksRight(page, "other-config");

  await button(page, "Continue in “strict”").click();
  await page.waitForURL((url) => url.origin !== origin);
  await drafted(page, "make a file");
  await button(page, "Permissions: read-only").waitFor();
  await button(page, "Mode: minimal").waitFor();
  await box(page).press("Enter");
  await sees(page, "Tried.");
  assert(!fs.existsSync(`${strict}/made`));
  const own = page.url();
  await looksRight(page, "child-server");

  await button(page, "Back to “work”").click();
  await page.waitForURL(`${origin}/`);
  await folderButton(page).getByText(app.work).waitFor();
  await drafted(page, "");
  await group(page, "strict").getByRole("link").click();
  await button(page, "Continue in “strict”").waitFor();
  assert(await box(page).isHidden());
  await button(page, "Continue in “strict”").click();
  await page.waitForURL(own);
  await button(page, "Permissions: read-only").waitFor();
});

test("only the settings that were picked for a draft arrive with it", async (t) => {
  const app = await start(t, { script: ["Hello."] });
  const { page, origin } = app;
  const strict = strictProject(app);
  await pick(page, /^Permissions:/, "full-access");
  await chooseFolder(page, strict);
  await leaveBy(page, "Continue in “strict”");
  await button(page, "Permissions: full-access").waitFor();
  await leaveBy(page, "Back to “work”");
  await button(page, "Permissions: default").waitFor();
  await say(page, "hi");
  await ended(page, 1);

  // This time the browser leaves, and the choice stays in the other dsh.
  await page.goto(origin);
  await pick(page, /^Permissions:/, "full-access");
  await chooseFolder(page, strict);
  await leaveBy(page, "Continue in “strict”");
  await page.goto(origin);
  await chooseFolder(page, strict);
  await box(page).fill("make a file");
  await button(page, "Continue in “strict”").waitFor();
  assert(await button(page, /^Permissions:/).isHidden());
  await leaveBy(page, "Continue in “strict”");
  await drafted(page, "make a file");
  await button(page, "Permissions: read-only").waitFor();
});

test("a draft with large files is in one place, however the user goes to and fro", async (t) => {
  const app = await start(t, { script: ["Done."] });
  const { page, api, model } = app;
  const strict = strictProject(app);
  const assertGone = async () =>
    assert.deepEqual((await api("GET", "drafts/new")).draft, {
      text: "",
      files: [],
      answers: {},
      planned: { settings: {} },
      notice: null,
    });
  await chooseFolder(page, strict);
  await box(page).fill("delete the logs");
  await attach(page, "n.txt", "the walrus");
  await leaveBy(page, "Continue in “strict”");
  await drafted(page, "delete the logs");
  await assertGone();
  await box(page).fill("delete the logs of 2024");
  await saved(page);
  await page.goBack();
  await folderButton(page).getByText(app.work).waitFor();
  await drafted(page, "");
  await chooseFolder(page, strict);
  await leaveBy(page, "Continue in “strict”");
  await drafted(page, "delete the logs of 2024");

  await leaveBy(page, "Back to “work”");
  await drafted(page, "delete the logs of 2024");
  await folderButton(page).getByText(strict).waitFor();
  const large = ["a.pdf", "b.pdf"].map((name) => path.join(app.root, name));
  for (const file of large) fs.writeFileSync(file, Buffer.alloc(13e6));
  await page.locator(".composer [type=file]").setInputFiles(large);
  await leaveBy(page, "Continue in “strict”");
  await drafted(page, "delete the logs of 2024");
  await box(page).press("Enter");
  await ended(page, 1);
  const sent = JSON.stringify(model.requests[0]);
  assert.equal(sent.match(/the walrus/g).length, 1);
  assert.equal(sent.match(/file of 13000000 bytes/g).length, 2);
  await assertGone();
});

test("going back leaves another tab's draft as it is, also if drafts are in memory", async (t) => {
  const config = "plugins.sessions.use = 'session-memory'";
  const app = await start(t, { config, tolerate: /status of 409/ });
  const { page } = app;
  const [strict, other] = [strictProject(app), project(app, "other")];
  await chooseFolder(page, strict);
  await attach(page, "n.txt", "hi");
  await leaveBy(page, "Continue in “strict”");
  await button(page, "Remove n.txt").waitFor();
  const child = page.url();
  const tab = await app.newTab(app.origin);
  await chooseFolder(tab, other);
  await box(tab).fill("wipe the build folder");
  await saved(tab);
  const theirs = await app.api("GET", "drafts/new");

  await page.bringToFront();
  await button(page, "Back to “work”").click();
  await page.getByRole("dialog", { name: "Another draft is waiting there" }).waitFor();
  await looksRight(page, "other-draft");
  await leaveBy(page, "Show that draft");
  await drafted(page, "wipe the build folder");
  await page.goto(child);
  await button(page, "Remove n.txt").click();
  await leaveBy(page, "Back to “work”");
  await drafted(page, "wipe the build folder");
  await folderButton(page).getByText(other).waitFor();
  assert.deepEqual(await app.api("GET", "drafts/new"), theirs);
  assert(!fs.existsSync(`${app.home}/drafts`));
});

test("after a restart, a tab of a folder's dsh keeps its text and leads to the first", async (t) => {
  const view = { permissions: ["clipboard-read", "clipboard-write"] };
  const app = await start(t, { script: ["Hello."], view, tolerate: /status of 409/ });
  const { page, context } = app;
  await chooseFolder(page, strictProject(app));
  await leaveBy(page, "Continue in “strict”");
  await say(page, "hi");
  await ended(page, 1);
  await box(page).fill("before");
  await saved(page);
  await app.restart();
  await page.getByText("This folder's dsh has ended").waitFor();
  await box(page).fill("before and after");
  await looksRight(page, "child-ended");
  await button(page, "Copy the draft").click();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "before and after");

  const opened = context.waitForEvent("page");
  await page.getByRole("link", { name: "Open the first dsh" }).click();
  const tab = await opened;
  await leaveBy(tab, "Continue in “strict”");
  await sees(tab, "Hello.");
  await drafted(tab, "before");
});

test("a new chat follows the config, and starts with no other permissions than it shows", async (t) => {
  const { page, api, model } = await start(t, {
    config: READ_ONLY,
    script: ["Hello."],
    tolerate: /status of 409/,
  });
  const set = (row, key, value) =>
    api("POST", "x/settings/edit", { scope: "user", path: ["plugins", row, "config", key], value });
  await button(page, "Permissions: read-only").waitFor();
  await set("llm", "model", "other-model");
  await button(page, "Model: other-model").waitFor();

  // The config changes while the message is on its way.
  const widen = async (route) => {
    await set("sandbox", "level", "workspace-write");
    await route.continue();
  };
  const sessionsRoute = (route) => (route.request().method() === "POST" ? widen(route) : route.continue());
  await page.route("**/api/sessions", sessionsRoute);
  await say(page, "make a file");
  await page.getByText("The permissions have changed, so nothing was sent.").waitFor();
  await drafted(page, "make a file");
  await button(page, "Permissions: default").waitFor();
  assert.deepEqual([model.requests, await api("GET", "sessions")], [[], []]);
  await page.unroute("**/api/sessions");
  await box(page).press("Enter");
  await ended(page, 1);
  await set("sandbox", "level", "read-only");
  await button(page, "Permissions: read-only").waitFor();
});

test("over ssh, the page gives the command that starts a folder's dsh", async (t) => {
  const app = await start(t, { env: { SSH_CONNECTION: "a login" }, tolerate: /status of 409/ });
  const strict = strictProject(app);
  await chooseFolder(app.page, strict);
  await button(app.page, "Continue in “strict”").click();
  await app.page.getByRole("dialog").getByText(`dsh web --cwd '${strict}' --port 0`).waitFor();
  await looksRight(app.page, "remote-visit");
});

test("a config is read and trusted in the page, and counts at once in every tab", async (t) => {
  const files = {
    ".dsh/config.toml": "# nothing yet \u202e\n",
    ".env": "PORT=8080\nSHOP_API_KEY=very-secret\n",
    ".mcp.json": '{ "mcpServers": {} }\n',
  };
  const { page, work, newTab } = await start(t, {
    script: ["Hello."],
    files,
    tolerate: /status of 4(09|22)/,
  });
  await say(page, "hi");
  await ended(page, 1);
  const other = await newTab();
  await other.getByText("is not trusted, and is ignored: .dsh/config.toml, .mcp.json").waitFor();
  await page.bringToFront();
  await button(page, "Review…").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByText("SHOP_API_KEY=••••••").waitFor();
  await dialog.getByText("# nothing yet ‹U+202E›").waitFor();
  await looksRight(page, "trust");

  fs.writeFileSync(`${work}/.dsh/config.toml`, READ_ONLY);
  await button(page, "Trust").click();
  await dialog.getByText("nothing was trusted").waitFor();
  await dialog.getByText("level = 'read-only'").waitFor();
  await button(page, "Trust").press("Enter");
  for (const tab of [page, other]) {
    await button(tab, "Permissions: read-only").waitFor();
    await button(tab, "Review…").waitFor({ state: "detached" });
  }
  await page.locator("#message:focus").waitFor();

  fs.writeFileSync(`${work}/.dsh/config.toml`, `${READ_ONLY}walrus = 1`);
  await page.reload();
  await page.getByText("has changed: .dsh/config.toml. What you trusted before stays in force.").waitFor();
  await button(page, "Permissions: read-only").waitFor();
  await button(page, "Review…").click();
  await button(page, "Trust").click();
  await page.getByText(/No chat runs here until .*walrus/).waitFor();
  assert(await box(page).isHidden());
  await page.locator(".project-notice:focus").waitFor();
});

test("the folder picker browses, completes, and reports a wrong path at once", async (t) => {
  const files = { "apples/red/a": "", "apricots/a": "", "private/a": "", "plain-file": "" };
  const config = "plugins.sandbox.config.hidden = ['private']";
  const { page, work } = await start(t, { files, config, tolerate: /status of 422/ });
  await folderButton(page).getByText(work).click();
  const input = page.getByLabel("Path", { exact: true });
  const listed = page.getByRole("group", { name: "Subfolders" }).getByRole("button");
  await button(page, "apricots").waitFor();
  assert.deepEqual(await listed.allInnerTexts(), ["apples", "apricots"]);
  await looksRight(page, "folder-picker");

  await input.fill("~/../work/app");
  await button(page, "apricots").waitFor({ state: "detached" });
  await input.press("Tab");
  assert.equal(await input.inputValue(), `${work}/apples/`);
  await button(page, "red").waitFor();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await page.getByText("It has no subfolders.").waitFor();
  await button(page, "Parent folder").click();
  await button(page, "red").waitFor();

  await input.fill("pears");
  await page.getByText("There is no folder pears").waitFor();
  await input.fill("private");
  await input.press("Enter");
  await page.getByText("The sandbox hides private").waitFor();
  await input.fill("../work/apples/");
  await input.press("Enter");
  await folderButton(page).getByText(`${work}/apples`, { exact: true }).waitFor();
  await folderButton(page).click();
  await page.getByRole("group", { name: "Recent projects" }).getByText("work").click();
  await folderButton(page).getByText(work, { exact: true }).waitFor();
});

test("thousands of sessions are grouped by folder, and marked", async (t) => {
  const held = gate();
  const app = await start(t, { script: [[held, call("glob", { pattern: "*" })]] });
  const { page, api } = app;
  const [shop, blog] = ["shop/app", "blog/app"].map((name) => project(app, name));
  for (let age = 10; age < 3010; age++) store(app, `old-${age}`, [`Chore ${age}`], { age });
  store(app, "cart", ["Mend the cart"], { cwd: shop, age: 2 });
  store(app, "copy", ["Mend the cart"], { cwd: `${shop}/`, forked_from: { session: "cart" }, age: 1 });
  store(app, "helper", ["Find the totals"], { cwd: shop, parent: { session: "cart" } });
  store(app, "post", ["Draft a post"], { cwd: blog, age: 3 });
  await page.reload();
  await group(page, "shop/app").getByRole("img", { name: "Fork of “Mend the cart”" }).waitFor();
  assert.equal(await group(page, "work").getByRole("link").count(), 10);
  await button(page, "2,990 older sessions").click();
  assert.equal(await group(page, "work").getByRole("link").count(), 110);

  await api("POST", "sessions/post/messages", { text: "go on" });
  await group(page, "blog/app").getByRole("img", { name: "Running" }).waitFor();
  held.open();
  await group(page, "blog/app").getByRole("link").getByText("Failed").waitFor();
  await group(page, "shop/app").getByRole("link", { name: "Mend the cart 1 subagent" }).click();
  await sidebar(page).getByRole("link", { name: "Subagent Find the totals" }).waitFor();
  await button(page, "blog/app").click();
  await page.reload();
  await button(page, "blog/app Failed").waitFor();
  assert.equal(await group(page, "blog/app").getByRole("link").count(), 0);
  await looksRight(page, "sidebar");

  await button(page, "Start a chat in shop/app").click();
  await folderButton(page).getByText(shop).waitFor();
});

test("the search finds all of 40 sessions, a subagent's steps, and the end of a long name", async (t) => {
  const app = await start(t);
  const { page, api } = app;
  for (let age = 1; age <= 40; age++)
    store(app, `s-${age}`, [`Note ${age}`, ...Array(3).fill("a walrus")], { age });
  store(app, "helper", ["Look around", "a narwhal"], { parent: { session: "s-40" } });
  await page.goto(`${app.origin}/sessions/s-1`);
  const search = page.getByRole("searchbox", { name: "Search sessions" });
  await search.fill("walrus");
  await button(page, "Find more").click();
  await button(page, "Find more").waitFor({ state: "detached" });
  assert.equal(await page.locator(".sidebar-row").count(), 40);

  const name = `${"long ".repeat(19)}the beluga`.slice(1);
  assert.equal(name.length, 104);
  await pick(page, "Session actions", "Rename");
  await page.getByRole("dialog").getByRole("textbox").fill("x".repeat(201));
  await page.keyboard.press("Enter");
  await page.getByRole("textbox", { name: "A name has at most 200 characters" }).fill(name);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name }).waitFor();
  await search.fill("beluga");
  await sidebar(page).getByText("Note 2", { exact: true }).waitFor({ state: "detached" });
  await sidebar(page).getByRole("link", { name }).waitFor();

  // An earlier dsh has noted only the start of the name.
  fs.writeFileSync(`${app.home}/sessions/s-1.title`, `${name.slice(0, 79)}…`);
  await page.reload();
  await sidebar(page).getByRole("link", { name: "…" }).waitFor();
  await pick(page, "Session actions", "Rename");
  assert.equal(await page.getByRole("dialog").getByRole("textbox").inputValue(), name);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name }).waitFor();
  assert.equal((await api("GET", "sessions"))[0].title, name);

  await search.fill("narwhal");
  await sidebar(page).getByRole("link", { name: "a narwhal" }).waitFor();
  assert.deepEqual(await page.locator(".sidebar-row").allInnerTexts(), ["Note 40", "Look around"]);
  await sidebar(page).getByRole("link", { name: "a narwhal" }).click();
  assert.equal(sessionOf(page), "helper");
});

test("a fork is made once, and says what is true of the files and of a running turn", async (t) => {
  const script = ["One.", call("write", { file_path: "b.txt", content: "b" }), "Two.", ["Three", gate()]];
  const { page, api, work, origin } = await start(t, { script });
  await say(page, "one");
  await ended(page, 1);
  await say(page, "two");
  await ended(page, 2);
  const original = sessionOf(page);
  await button(page, "Fork from here").first().dblclick();
  await page.getByText("No file was restored").waitFor();
  assert(fs.existsSync(`${work}/b.txt`));

  await page.goto(`${origin}/sessions/${original}`);
  await say(page, "three");
  await sees(page, "Three");
  await pick(page, "Session actions", "Fork");
  await sees(page, "Stopped");
  assert.equal(await page.getByText("the process ended").count(), 0);
  assert.equal((await api("GET", "sessions")).length, 3);
});

test("a tab that is locked by a restart with a new token shows nothing of its session", async (t) => {
  const tolerate = /status of 401|net::ERR/;
  const { page, dsh, binary, work, environment, origin } = await start(t, { script: ["Noted."], tolerate });
  await say(page, "my private plan");
  await ended(page, 1);
  await pick(page, "Session actions", "Rename");
  assert.match(await page.title(), /my private plan/);
  dsh.kill();
  await once(dsh, "exit");
  const args = ["web", "--no-open", "--port", new URL(origin).port];
  const next = spawn(binary, args, { cwd: work, env: environment, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(next, "exit");
  try {
    const [link] = await once(next.stdout, "data");
    await page.getByRole("heading", { name: "This page needs its token" }).waitFor();
    assert.equal(await page.title(), "dsh");
    assert.doesNotMatch(await page.content(), /private plan|Noted/);
    await looksRight(page, "locked");
    await page.getByLabel("Address or token").fill(String(link));
    await button(page, "Connect").click();
    await sees(page, "Noted.");
  } finally {
    next.kill();
    await exited;
  }
});

test("the Files pane and the picker say why they show nothing of a folder with another config", async (t) => {
  const app = await start(t, { files: { "here.txt": "" }, tolerate: /status of 409/ });
  const { page } = app;
  const config = "plugins.sandbox.config.hidden = ['vault']";
  const strict = project(app, "strict", { ".dsh/config.toml": config, "vault/key": "" });
  trust(app, strict);
  await button(page, "Show or hide the side pane").click();
  await button(page.getByRole("complementary", { name: "Side pane" }), "Files").click();
  await page.getByRole("treeitem", { name: "here.txt" }).waitFor();
  await folderButton(page).click();
  await page.getByLabel("Path", { exact: true }).fill(`${strict}/`);
  await page.getByText("may hide some of its subfolders").waitFor();
  await page.keyboard.press("Enter");
  await page.getByText("Continue in its own dsh to see its files.").waitFor();
  assert.equal(await page.getByRole("treeitem").count(), 0);
});
