// Nothing that the user has written is lost: not to another tab, a reload, a restart or a failure.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { mergeText } from "../../plugins/front-ends/web/page/chat/merge.js";
import { call, gate, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { attach, box, button, drafted, ended, pick, saidIn, saved, say, sees, sessionOf } from "./steps.js";

const png = fs.readFileSync(new URL("../../plugins/front-ends/web/page/icon-192.png", import.meta.url));
const slip = (page, text) => page.locator(".slip", { hasText: text });
const alerted = (page, text) => page.getByRole("alert").getByText(text).waitFor();
const showsImage = (page) =>
  page.waitForFunction(() => document.querySelector(".tray img")?.naturalWidth === 192);

test("two edits of one text keep the words of both", () => {
  for (const [base, mine, theirs, merged] of [
    ["one two", "zero one two", "one two three", "zero one two three"],
    ["", "mine", "theirs", "theirs\n\nmine"],
    ["sent", "sent and more", "", " and more"],
    ["one two three", "one 2 three", "", "one 2 three"],
    ["one two three", "", "one 2 three", "one 2 three"],
    ["one two three", "one 2 3", "1 II three", "1 II three\n\none 2 3"],
    ["😀", "😁", "😂", "😂\n\n😁"],
  ]) {
    assert.equal(mergeText(base, mine, theirs), merged);
  }
});

test("a queued or steering message comes back whole in any tab, also after a kill", async (t) => {
  const working = (text) => [text, gate()];
  const { page, newTab, restart, model } = await start(t, {
    script: [working("First."), working("Second.")],
  });
  await say(page, "begin");
  await sees(page, "First.");
  const long = `for later\n${"word ".repeat(100)}end`;
  await attach(page, "picture.png", png);
  await attach(page, "notes.txt", "words");
  await say(page, long, "Alt+Enter");
  await slip(page, "for later").waitFor();
  const url = page.url();
  await page.close();

  const one = await newTab(url);
  await button(one, "Take back").click();
  await drafted(one, long);
  await showsImage(one);
  await button(one, "Remove notes.txt").waitFor();
  await button(one, "Queue").dblclick();
  await slip(one, "for later").waitFor();
  const two = await newTab(url);
  await button(two, "Stop").click();
  for (const tab of [one, two]) {
    await drafted(tab, long);
    await showsImage(tab);
  }

  // A double click must not stop the turn, nor send twice.
  await box(one).fill("again");
  await button(one, "Send").dblclick({ delay: 150 });
  await sees(one, "Second.");
  await box(one).fill("go left");
  await attach(one, "picture.png", png);
  await showsImage(one);
  await button(one, "Steer").dblclick({ delay: 150 });
  await slip(two, "go left").waitFor();
  await say(one, "and then", "Alt+Enter");
  await slip(two, "and then").waitFor();
  await box(one).fill("typed");
  await saved(one);
  await looksRight(one, "composer-running");
  assert(await button(one, "Stop").isVisible());

  await restart();
  for (const tab of [one, two]) {
    await drafted(tab, "go left\n\nand then\n\ntyped");
    await showsImage(tab);
    await alerted(tab, "dsh stopped before it delivered your message");
    assert.equal(await slip(tab, /Steering|Queued/).count(), 0);
  }
  assert.equal(model.requests.length, 2);
});

test("tabs share a draft, with its choices, and keep what is typed while dsh is out of reach", async (t) => {
  const { page, context, newTab, restart, api, work } = await start(t, {
    script: ["Hello.", "Again."],
    files: { "other/a.txt": "" },
    tolerate: /net::ERR_/,
  });
  await box(page).waitFor();
  await page.evaluate(() => localStorage.setItem("dsh.draft.new", "from an earlier version"));
  await page.reload();
  await drafted(page, "from an earlier version");
  await saved(page);
  const { revision, draft } = await api("GET", "drafts/new");
  const planned = { cwd: `${work}/other`, settings: {} };
  await api("PUT", "drafts/new", { key: "elsewhere", revision, draft: { ...draft, planned } });
  await page.locator(".welcome").getByText("other").waitFor();
  await pick(page, /^Permissions/, "read-only");
  await attach(page, "picture.png", png);
  await showsImage(page);
  await page.reload();
  await showsImage(page);
  await restart();
  await page.reload();
  await button(page, "Permissions: read-only").waitFor();
  await box(page).press("Enter");
  await ended(page, 1);
  const { cwd, settings } = await api("GET", `sessions/${sessionOf(page)}`);
  assert.deepEqual([cwd, settings.permissions], [`${work}/other`, "read-only"]);
  await saved(page);
  assert.deepEqual((await api("GET", "drafts/new")).draft.planned, { settings: {} });

  await button(page, "Rewind to here").click();
  await button(page, "Rewind").click();
  await drafted(page, "from an earlier version");
  await showsImage(page);
  await button(page, "Remove image 1").click();
  await box(page).fill("");
  await saved(page);

  // What the first tab types cannot reach dsh, while the second sends.
  const other = await newTab();
  await page.route("**/api/drafts/**", (route) => route.abort());
  await box(page).fill("still thinking");
  await say(other, "from the other tab");
  await sees(page, "Again.");
  const isSave = (response) => response.request().postData()?.includes("more there");
  await Promise.all([other.waitForResponse(isSave), box(other).fill("more there")]);
  await page.unrouteAll();
  await page.reload();
  for (const tab of [page, other]) await drafted(tab, "more there\n\nstill thinking");

  await context.route("**/api/**", (route) => route.abort());
  await restart();
  await page.getByText("Trying again…").waitFor();
  await say(page, "while it is down");
  await alerted(page, "dsh cannot be reached");
  await drafted(page, "while it is down");
  const url = page.url();
  await Promise.all([page.close(), other.close()]);
  await context.unrouteAll();
  const last = await newTab(url);
  await drafted(last, "while it is down");
  await saved(last);
  assert.equal(await box(last).inputValue(), "while it is down");
});

test("a reload during a send neither doubles the message nor loses it", async (t) => {
  const { page, model } = await start(t, { script: ["One.", "Two."], tolerate: /net::ERR_/ });
  await say(page, "one");
  await ended(page, 1);
  /** Sends, and reloads before any answer. The request gets to dsh only if it `arrives`. */
  async function reloadDuringSend(text, arrives) {
    const sent = gate();
    await page.route("**/messages", async (route) => sent.open(arrives && (await route.fetch())), {
      times: 1,
    });
    await say(page, text);
    await sent;
    await page.reload();
    await box(page).waitFor();
    await saved(page);
  }
  await reloadDuringSend("two", true);
  await ended(page, 2);
  assert.equal(await box(page).inputValue(), "");
  await reloadDuringSend("three", false);
  assert.equal(await box(page).inputValue(), "three");
  assert.deepEqual(
    model.requests.map((request) => saidIn(request).at(-1)),
    ["one", "two"],
  );
});

test("a store that refuses a message says so, and gives it back", async (t) => {
  const { page, home, restart, model } = await start(t, { script: ["One."], tolerate: /status of 4/ });
  const library = path.resolve(path.dirname(process.env.DSH_BIN), "libdsh_fixture_agent.so");
  const store = { use: `${library}#store`, "config.path": `${home}/store.json` };
  const lines = Object.entries(store).map(
    ([key, value]) => `plugins.sessions.${key} = ${JSON.stringify(value)}`,
  );
  fs.writeFileSync(`${home}/config.toml`, lines.join("\n"));
  await restart();
  await page.reload();
  await say(page, "one");
  await ended(page, 1);
  // The store writes each change to this path first.
  fs.mkdirSync(`${home}/store.draft`);
  await say(page, "precious");
  await alerted(page, /was not sent.*cannot store the session/);
  await drafted(page, "precious");
  await page.reload();
  await drafted(page, "precious");
  assert.equal(model.requests.length, 1);
});

test("a half-typed refusal outlives a reload and its question, and a long approval shows its buttons", async (t) => {
  const command = Array.from({ length: 200 }, (_, at) => `echo ${at} > made.txt`).join("\n");
  const { page, newTab, restart, model } = await start(t, {
    script: [call("bash", { command }), call("bash", { command: "touch other.txt" })],
  });
  const note = (tab) => tab.getByRole("textbox", { name: "Refuse, and say what to do instead" });
  const noted = (tab, text) =>
    tab.waitForFunction((text) => document.querySelector(".question input")?.value === text, text);
  await pick(page, /^Permissions/, "careful");
  await say(page, "go");
  await note(page).fill("not that");
  await page.reload();
  await noted(page, "not that");
  await button(page, "Refuse").click({ trial: true });
  await looksRight(page, "long-approval");
  for (const width of [320, 1280]) {
    await page.setViewportSize({ width, height: 640 });
    const isInSight = (control) => {
      control.closest(".dock-parts").scrollTop = 0;
      return (
        control.getBoundingClientRect().bottom <=
        control.closest(".dock-parts").getBoundingClientRect().bottom
      );
    };
    assert(await button(page, "Refuse").evaluate(isInSight), `at ${width} px`);
  }

  const other = await newTab();
  await noted(other, "not that");
  await button(other, "Refuse").click();
  await page.getByRole("region", { name: "Approval" }).getByText("other.txt").waitFor();
  assert.match(model.requests[1].messages.at(-1).content, /not that/);
  await note(page).fill("nor this");
  await saved(page);
  await restart();
  await drafted(page, "nor this");
  await alerted(page, "The question has gone");
});
