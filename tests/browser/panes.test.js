// The side panes: Changes, Files and Jobs.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { test } from "node:test";
import { call, gate, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { box, button, drafted, ended, pick, saidIn, say, sees, sessionOf } from "./steps.js";

const paneOf = (page) => page.getByRole("complementary", { name: "Side pane" });
const change = (page, path) => page.locator(`.change[data-path="${path}"]`);
const focused = (page) => page.evaluate(() => document.activeElement.textContent.trim());
const bash = (command, more) => call("bash", { command, ...more });

async function openPane(page, name) {
  await button(page, "Show or hide the side pane").click();
  await button(paneOf(page), name).click();
  return paneOf(page);
}

test("Changes follows a turn, and takes comments, which outlast a refresh and a reload", async (t) => {
  const [first, second] = [gate(), gate()];
  const long = "src/a/rather/long/way/down/through/the/project/to/notes.md";
  const { page, model, newTab } = await start(t, {
    files: { "main.rs": "fn main() {\n    let one = 1;\n}\n", "old.txt": "old\n" },
    script: [
      bash("sed -i 's/one = 1/two = 2/' main.rs"),
      [first, call("subagent", { description: "tidy", prompt: "tidy" })],
      bash(`rm old.txt; mkdir -p $(dirname ${long}); echo hi > ${long}; sed -i '1i // top' main.rs`),
      "Tidied.",
      [second, "Done."],
      call("write", { file_path: "later.txt", content: "later\n" }),
      "Done again.",
    ],
  });
  await say(page, "change things");
  await sees(page, "sed -i");
  const pane = await openPane(page, "Changes");
  await change(page, "main.rs").getByText("let two = 2;").click();
  assert(await button(pane, "Revert main.rs").isDisabled());
  // It is line 2 now, until the subagent adds one above.
  const comment = (tab) => tab.getByRole("textbox", { name: "Comment on main.rs, line 3" });
  await page.keyboard.type("Why tw");
  first.open();
  await change(page, "main.rs").getByText("// top").waitFor();
  await pane.getByText("3 files changed +3 −2").waitFor();
  await page.keyboard.type("o?");
  second.open();
  await ended(page, 1);
  await page.reload();
  assert.equal(await comment(page).inputValue(), "Why two?");
  await change(page, long).getByText("+hi").waitFor();
  await looksRight(page, "pane-changes");

  const other = await newTab();
  await button(other, /3 files changed/).click();
  await comment(other).waitFor();
  await page.bringToFront();
  await comment(page).press("Enter");
  await comment(other).waitFor({ state: "hidden" });
  await other.close();

  await pane.getByRole("group", { name: /diff of main.rs/ }).focus();
  for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await page.keyboard.type("Keep this.");
  await page.keyboard.press("Enter");
  assert.match(await focused(page), /let one = 1;/);
  const text =
    "On main.rs, line 3:\n```\n    let two = 2;\n```\nWhy two?\n\n" +
    "On main.rs, removed line 2:\n```\n    let one = 1;\n```\nKeep this.";
  await drafted(page, text);
  await box(page).press("Enter");
  await ended(page, 2);
  assert(saidIn(model.requests.at(-1)).includes(text));

  await pane.getByText("4 files changed").waitFor();
  await pane.getByRole("combobox").selectOption("2");
  await pane.getByText("1 file changed +1 −0").waitFor();
  assert.equal(await pane.locator(".change").getAttribute("data-path"), "later.txt");
});

test("a revert asks first, asks again on a conflict, and can be undone", async (t) => {
  const { page, work } = await start(t, {
    files: { "a.txt": "old\n", "b.txt": "old\n" },
    script: [bash("echo new | tee a.txt b.txt"), "Done."],
    tolerate: /409/,
  });
  const read = (name) => fs.readFileSync(`${work}/${name}`, "utf8");
  await say(page, "go");
  await button(page, /2 files changed \+2 −2/).click();
  await ended(page, 1);
  fs.writeFileSync(`${work}/b.txt`, "mine\n");

  await button(page, "Rewind to here").click();
  await page.getByRole("dialog").getByText("a.txt (overwrite)").waitFor();
  await looksRight(page, "rewind-preview");
  await button(page, "Cancel").click();

  await button(page, "Revert a.txt").click();
  await button(page, "Cancel").click();
  await button(page, "Revert b.txt").click();
  await button(page, "Revert").click();
  await page.getByRole("dialog", { name: "Somebody else has changed this file" }).waitFor();
  await looksRight(page, "pane-conflict");
  assert.deepEqual([read("a.txt"), read("b.txt")], ["new\n", "mine\n"]);
  await button(page, "Revert anyway").click();
  await change(page, "b.txt").waitFor({ state: "detached" });
  assert.equal(read("b.txt"), "old\n");
  await button(page, /1 file changed/).waitFor();

  await page.reload();
  await button(page, "Undo").click();
  await page.getByRole("dialog").getByText("Got back 1 file.").waitFor();
  assert.equal(read("b.txt"), "mine\n");
});

test("of 500 files only the diffs in sight are loaded, and a huge one comes in parts", async (t) => {
  const command = "for n in $(seq 100 598); do seq 20 > f$n; done; seq 200000 > huge";
  const { page } = await start(t, { script: [bash(command), "Done."] });
  const asked = new Set();
  page.on("request", (request) => request.url().includes("panes/diff") && asked.add(request.url()));
  await say(page, "go");
  await ended(page, 1);
  await button(page, /500 files changed/).click();
  await change(page, "f100").locator(".diff-added").first().waitFor();
  assert.equal(await page.locator(".changes-list[aria-busy=false] .change").count(), 500);

  const huge = change(page, "huge");
  await huge.scrollIntoViewIfNeeded();
  await huge.getByText("too large to show").waitFor();
  assert.equal(await huge.locator(".diff-added").count(), 399);
  await button(huge, /Show more/).click();
  assert.equal(await huge.locator(".diff-added").count(), 799);
  assert(asked.size < 20, `${asked.size} diffs were loaded`);
});

test("Files shows a tree and previews, by keyboard, before and after the session is made", async (t) => {
  const { page } = await start(t, {
    config: "[plugins.sandbox.config]\nhidden = ['**/vault']\n",
    files: {
      "src/main.rs": 'fn main() {\n    println!("hi");\n}\n',
      "vault/key": "walrus",
      "a note.md": "# Title\n\nSome *text*.",
      "big.txt": "x".repeat(2 << 20),
      "data.bin": Buffer.from([1, 0, 2]),
      "icon.png": fs.readFileSync(new URL("../../plugins/front-ends/web/page/icon-192.png", import.meta.url)),
    },
    script: [bash("touch made"), "Done."],
  });
  const pane = await openPane(page, "Files");
  const item = (name) => pane.getByRole("treeitem", { name });
  const preview = pane.getByRole("region", { name: "Preview" });
  await item("src").focus();
  assert.deepEqual(await pane.getByRole("treeitem").allInnerTexts(), [
    "src",
    "a note.md",
    "big.txt",
    "data.bin",
    "icon.png",
  ]);
  await page.keyboard.press("ArrowRight");
  await item("main.rs").waitFor();
  for (const key of ["ArrowRight", "Enter"]) await page.keyboard.press(key);
  await preview.locator("pre span", { hasText: /^fn$/ }).waitFor();
  assert.equal(await preview.locator(".files-numbers").innerText(), "1\n2\n3");
  for (const key of ["ArrowLeft", "ArrowLeft", "a"]) await page.keyboard.press(key);
  assert.equal(await item("main.rs").count(), 0);
  assert.equal(await focused(page), "a note.md");
  await item("src").click();
  await looksRight(page, "pane-files");

  await item("big.txt").click();
  await preview.getByText("too large").waitFor();
  await item("data.bin").click();
  await preview.getByText("is binary").waitFor();
  await item("icon.png").click();
  await page.waitForFunction(() => document.querySelector(".files-content img")?.naturalWidth === 192);
  await item("a note.md").click();
  await preview.getByRole("heading", { name: "Title" }).waitFor();
  await button(pane, "Mention").click();
  await drafted(page, '@"a note.md"');
  await box(page).press("Enter");
  await item("made").waitFor();
  assert.equal(await item("vault").count(), 0);
});

test("Jobs shows commands, jobs and subagents with their output, and stops them", async (t) => {
  const { page, work } = await start(t, {
    script: [
      bash("echo serving; until test -e more; do sleep 0.05; done; echo request; sleep 600", {
        run_in_background: true,
      }),
      call("subagent", { description: "count the seals", prompt: "count" }),
      ["Counting now.", bash("sleep 600")],
      bash("echo compiling; until test -e go; do sleep 0.05; done"),
      "Done.",
    ],
  });
  const pane = await openPane(page, "Jobs");
  const output = (name) => pane.getByRole("group", { name: `Output of ${name}` });
  await pane.getByText("Nothing is running.").waitFor();
  await say(page, "go");
  await output("job 1").getByText("serving").waitFor();
  await output("Subagent").getByText("Counting now.").waitFor();
  await looksRight(page, "pane-jobs");
  await button(pane, "Stop Subagent").click();
  await output("Command").getByText("compiling").waitFor();
  fs.writeFileSync(`${work}/go`, "");
  await output("Command").waitFor({ state: "detached" });
  await sees(page, "Turn 1 ·");

  fs.writeFileSync(`${work}/more`, "");
  await output("job 1").getByText("request").waitFor();
  await button(pane, "Stop job 1").click();
  await pane.getByText("Nothing is running.").waitFor();
  assert.match(await focused(page), /^Ended/);
});

test("the pane can be resized, keeps the focus, covers a narrow chat, and goes with its row", async (t) => {
  const asked = gate();
  const { page, api, restart } = await start(t, {
    files: { "a.txt": "a" },
    script: [[asked, bash("true", { escalate: "it must" })]],
  });
  await say(page, "go");
  await sees(page, "go");
  const toggle = button(page, "Show or hide the side pane");
  await toggle.press("Enter");
  assert.equal(await focused(page), "Changes");
  const pane = paneOf(page);
  const edge = pane.getByRole("separator");
  const { x, width } = await pane.boundingBox();
  await page.mouse.move(x, 300);
  await page.mouse.down();
  await page.mouse.move(x - 100, 300);
  await page.mouse.up();
  assert.equal(Math.round((await pane.boundingBox()).width - width), 100);
  await edge.press("Home");
  await edge.press("ArrowLeft");
  await page.reload();
  assert.equal(await edge.getAttribute("aria-valuenow"), "30");
  await button(pane, "Close the side pane").press("Enter");
  assert(await toggle.evaluate((element) => element === document.activeElement));

  await page.setViewportSize({ width: 320, height: 600 });
  await openPane(page, "Files");
  assert(!(await box(page).isVisible()));
  asked.open();
  await button(pane, "A question waits in the chat.").click();
  await box(page).waitFor();
  await toggle.click();

  // The next dsh may have other code, so each slot is mounted anew.
  const file = pane.getByRole("treeitem", { name: "a.txt" });
  const earlier = await file.elementHandle();
  await restart();
  await page.waitForFunction((element) => !element.isConnected, earlier);
  await file.waitFor();
  await page.locator("[data-slot=changes-summary] button").waitFor({ state: "attached" });
  await api("POST", "plugins/web-panes/disable");
  await toggle.waitFor({ state: "hidden" });
  await box(page).waitFor();
  assert.equal(await page.locator("[data-slot], link[href^='/slot-code']").count(), 0);
});

test("Changes tells of subagents, endings, odd names, rewound turns and a refused revert", async (t) => {
  const { page, work } = await start(t, {
    files: { "a.txt": "old\n", "eol.txt": "a\nb\n" },
    tolerate: /status of 4\d\d/,
    script: [
      call("subagent", { description: "tidy", prompt: "tidy" }),
      bash(String.raw`echo new > a.txt; printf 'a\r\nb\r\n' > eol.txt; echo x > $'bad\xff.txt'`),
      "Tidied.",
      "Done.",
      "Two.",
    ],
  });
  await say(page, "one");
  await ended(page, 1);
  await say(page, "two");
  await ended(page, 2);
  const pane = await openPane(page, "Changes");
  await change(page, "eol.txt").getByText("Line endings have changed from LF to CRLF.").waitFor();
  // Other systems refuse such a name.
  if (process.platform === "linux")
    await change(page, "bad%FF.txt").getByText("its name is not UTF-8").waitFor();

  await page
    .getByRole("link", { name: /Subagent/ })
    .first()
    .click();
  await pane.getByText("A subagent's changes are listed in the session that started it.").waitFor();
  assert.doesNotMatch(await pane.innerText(), /No file has changed|no checkpoint/);
  await pane.getByRole("link", { name: "Open that session" }).click();
  await change(page, "a.txt").getByText("+new").waitFor();

  await pick(page, /^Permissions:/, "read-only");
  await button(page, "Permissions: read-only").waitFor();
  await button(pane, "Revert a.txt").click();
  await button(page.getByRole("dialog"), "Revert").click();
  const refusal = await page.locator(".toast").innerText();
  assert.match(refusal, /read-only/);
  assert.doesNotMatch(refusal, /escalate/);
  assert.equal(fs.readFileSync(`${work}/a.txt`, "utf8"), "new\n");

  await button(page, "Rewind to here").last().click();
  await button(page.getByRole("dialog"), /^Rewind/)
    .first()
    .click();
  await pane.getByRole("option", { name: "(Rewound) Turn 2: two" }).waitFor({ state: "attached" });
  assert.equal(await pane.getByRole("option", { name: "Turn 1: one", exact: true }).count(), 1);
  assert(await pane.getByText("You have put files back.").isHidden());
});

test("a subfolder's session mentions any name, and sees nothing that dsh's own folder hides", async (t) => {
  const names = [`it's "q".txt`, "new\nline", "a`b", "c`d"];
  const { page, model } = await start(t, {
    config: "plugins.sandbox.config = { hidden = ['app/secrets', 'private'], readable = ['secrets/key'] }",
    files: {
      "app/secrets/key": "DUMMY",
      "private/key": "DUMMY",
      ...Object.fromEntries(names.map((name, at) => [`app/${name}`, `body ${at}`])),
    },
    script: [
      call("read", { file_path: "../private/key" }),
      call("read", { file_path: "secrets/key" }),
      bash("cat ../private/key secrets/key"),
      "Done.",
    ],
  });
  await page.getByTitle("The folder to work in").click();
  await page.getByLabel("Path", { exact: true }).fill("app");
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  const pane = await openPane(page, "Files");
  for (const [at, name] of names.entries()) {
    await pane.getByRole("treeitem", { name }).click();
    await pane.getByText(`body ${at}`).waitFor();
    await button(pane, "Mention").click();
  }
  await box(page).press("Enter");
  await ended(page, 1);
  const sent = JSON.stringify(model.requests.at(-1).messages);
  for (const at of names.keys()) assert(sent.includes(`body ${at}`), names[at]);
  assert(sent.match(/the sandbox hides it/g).length >= 2);
  assert.doesNotMatch(sent, /DUMMY/);
});

test("the panes work at once when another process has let go of the session", async (t) => {
  const app = await start(t, {
    files: { "a.txt": "old\n" },
    tolerate: /status of 409/,
    script: [bash("echo new > a.txt"), "Done."],
  });
  await say(app.page, "go");
  await ended(app.page, 1);
  const id = sessionOf(app.page);
  const second = spawn(app.binary, ["web", "--no-open", "--port", "0"], {
    cwd: app.work,
    env: app.environment,
    stdio: ["ignore", "pipe", "inherit"],
  });
  try {
    const page = await app.newTab(String((await once(second.stdout, "data"))[0]).trim());
    await page.getByRole("link", { name: "go", exact: true }).click();
    await button(page, "Try again").waitFor();
    // No timer runs, so the pane does not get there by its next try.
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 60_000);
    const pane = await openPane(page, "Changes");
    await pane.getByText(/in use by process/).waitFor();
    await app.page.goto(app.origin);
    await app.api("POST", `sessions/${id}/close`);
    await button(page, "Try again").click();
    await change(page, "a.txt").getByText("+new").waitFor();
    assert.doesNotMatch(await pane.innerText(), /in use by process/);
    await page.close();
  } finally {
    second.kill();
    await once(second, "exit");
  }
});
