// The composer: mentions, files, effort, commands in a new chat, a refused rewind, and notifications.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { call, gate, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { attach, box, button, drafted, ended, pick, saidIn, saved, say, sees, sessionOf } from "./steps.js";

test("a message takes mentions, a command's output, any file and an effort", async (t) => {
  const { page, model } = await start(t, { script: ["Seen."], files: { "src/walrus.txt": "tusks" } });
  await pick(page, /^Effort/, "off");
  await say(page, "!echo $((6 * 7))");
  await page.locator(".output pre").getByText("42").waitFor();
  await attach(page, "kept.txt", "for later");
  await say(page, "!sleep 600");
  await button(page, "Stop").click();
  await page.locator(".output pre").getByText("cancelled").waitFor();
  await button(page, "Remove kept.txt").click();
  await button(page, "Effort: off").waitFor();
  await pick(page, /^Effort/, "max");
  await button(page, "Effort: max").waitFor();

  await box(page).fill("compare @walr");
  await page.getByRole("option", { name: "@src/walrus.txt" }).waitFor();
  await box(page).press("Tab");
  await drafted(page, "compare @src/walrus.txt ");
  await attach(page, "huge.zip", Buffer.alloc(24_000_001));
  await page.getByRole("alert").getByText("huge.zip is larger than 24 MB").waitFor();
  await attach(page, "笔记.txt", "chosen words");
  await box(page).evaluate((input) => {
    const dataOf = (name, content) => {
      const data = new DataTransfer();
      data.items.add(new File([content], name));
      return data;
    };
    input.dispatchEvent(
      new ClipboardEvent("paste", { bubbles: true, clipboardData: dataOf("paper.pdf", "%PDF-1.7 pages") }),
    );
    input.dispatchEvent(new DragEvent("drop", { bubbles: true, dataTransfer: dataOf("data.bin", "\0\0") }));
  });
  await button(page, "Remove data.bin").waitFor();
  await looksRight(page, "composer-files");
  await box(page).press("Enter");
  await ended(page, 1);
  assert.deepEqual(await page.locator(".bubble .attached-files button").allInnerTexts(), [
    "笔记.txt",
    "paper.pdf",
    "data.bin",
    "walrus.txt",
  ]);
  const said = saidIn(model.requests[0]).join("\n");
  for (const part of ["The user ran: echo", "tusks", "chosen words"]) assert(said.includes(part), said);
  assert.equal(fs.readFileSync(/from="(.*paper\.pdf)"/.exec(said)[1], "utf8"), "%PDF-1.7 pages");
  assert.equal(model.requests[0].reasoning_effort, "max");
  await page.locator(".spent").waitFor();
  await looksRight(page, "composer-sent");
});

test("a new chat has its folder's commands, and one that only looks leaves no session", async (t) => {
  const files = {
    "other/.agents/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies up\n---\nSweep the floor.",
    "other/.claude/commands/greet.md": "Greet $ARGUMENTS warmly.",
  };
  const { page, api, model, work } = await start(t, { script: ["Swept."], files });
  await say(page, "/help");
  await page.locator(".output pre").getByText("List the commands").waitFor();
  await say(page, "/tidy");
  await page.getByRole("alert").getByText("There is no command /tidy").waitFor();
  assert.equal(sessionOf(page), undefined);
  assert.deepEqual(await api("GET", "sessions"), []);

  await box(page).fill("");
  await saved(page);
  const { revision, draft } = await api("GET", "drafts/new");
  const planned = { cwd: `${work}/other`, settings: {} };
  await api("PUT", "drafts/new", { key: "elsewhere", revision, draft: { ...draft, planned } });
  await page.locator(".welcome").getByText("other").waitFor();
  await box(page).fill("/gre");
  await page.getByRole("option", { name: "/greet" }).waitFor();
  await say(page, "/tidy the hall");
  await ended(page, 1);
  assert.match(saidIn(model.requests[0]).at(-1), /the hall.*Sweep the floor/s);
  assert.equal((await api("GET", "sessions")).length, 1);
});

test("a refused rewind offers to skip or to force, and is reported once", async (t) => {
  const write = (name) => [call("write", { file_path: name, content: "the agent's" }), "Written."];
  const { page, work } = await start(t, { script: [...write("a.txt"), ...write("b.txt")], tolerate: /422/ });
  for (const [at, name] of ["a.txt", "b.txt"].entries()) {
    await say(page, `write ${name}`);
    await ended(page, at + 1);
  }
  for (const name of ["a.txt", "b.txt"]) fs.writeFileSync(`${work}/${name}`, "the user's");
  const refusal = page.getByRole("dialog", { name: "The rewind was refused" });
  await button(page, "Rewind to here").last().click();
  await button(page, "Rewind").click();
  await refusal.getByText("b.txt").waitFor();
  await looksRight(page, "rewind-refused");
  await button(refusal, /^Force/).click();
  await drafted(page, "write b.txt");
  assert(!fs.existsSync(`${work}/b.txt`));

  await say(page, "/rewind 1");
  await button(refusal, /^Skip/).click();
  await drafted(page, "write a.txt");
  assert.equal(fs.readFileSync(`${work}/a.txt`, "utf8"), "the user's");
  assert.equal(await page.getByText("back to before turn 1").count(), 1);
  assert.equal(await page.getByText("/rewind").count(), 1);
  await looksRight(page, "rewind-done");
});

test("one tab notifies of a session that nobody looks at, and a click leads there", async (t) => {
  const held = gate();
  const { page, context, newTab, origin } = await start(t, {
    script: ["Watched.", [held, call("bash", { command: "touch a" })], "Done."],
  });
  const shown = [];
  await context.exposeBinding("notified", ({ page }, body) => shown.push({ page, body }));
  // A headless browser shows no notifications, so this stands in for the system's part.
  await context.addInitScript(() => {
    window.Notification = class extends EventTarget {
      static get permission() {
        return localStorage.getItem("permission") ?? "default";
      }
      static async requestPermission() {
        if (navigator.userActivation.isActive) localStorage.setItem("permission", "granted");
        return this.permission;
      }
      constructor(title, { body }) {
        super();
        window.lastNotification = this;
        window.notified(`${title}: ${body}`).then(() => console.debug("notified"));
      }
      close() {}
    };
  });
  const notified = () => context.waitForEvent("console", (message) => message.text() === "notified");
  await page.reload();
  await button(page, /^Notify me/).click();
  await button(page, /^Notify me/).waitFor({ state: "hidden" });
  const other = await newTab(origin);
  await pick(page, /^Permissions/, "careful");
  await say(page, "walrus");
  await ended(page, 1);
  await say(page, "more");
  await sees(page, "more");
  const id = sessionOf(page);
  await page.getByRole("link", { name: "New chat" }).first().click();
  await Promise.all([notified(), held.open()]);

  const [{ page: teller }] = shown;
  await teller.evaluate(() => window.lastNotification.dispatchEvent(new Event("click")));
  assert.equal(sessionOf(teller), id);
  const reply = gate();
  await teller.route("**/questions/*", (route) => reply.open(route));
  await button(teller, "Yes, once").click();
  await teller.getByRole("link", { name: "New chat" }).first().click();
  await Promise.all([notified(), (await reply).continue()]);
  assert.deepEqual(
    shown.map(({ body }) => body),
    ["walrus: It waits for your approval.", "walrus: The turn has ended."],
  );
  await other.close();
});
