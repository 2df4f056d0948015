// The chat, with a scripted model.

import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { call, gate, start, think } from "./harness.js";
import { attach, box, button, drafted, ended, pick, saidIn, say, sees } from "./steps.js";

test("an approval outlives a reload, shows all of its command, and no key in the composer answers it", async (t) => {
  const command = "echo approved > made.txt; cat made.txt # \u202eevil";
  const { page, work } = await start(t, {
    script: [
      [think("A plain command will do."), call("bash", { command, description: "Harmless" })],
      "It is **made**.",
    ],
  });
  await pick(page, /^Permissions/, "careful");
  await say(page, "make a file");
  const approval = page.getByRole("region", { name: "Approval" });
  await approval.waitFor();
  await page.reload();
  assert.equal(await approval.locator("pre").innerText(), command.replace("\u202e", "U+202E"));
  await button(approval, "Yes, once").click({ trial: true });
  for (const key of ["Enter", "1", "y", "Space"]) await page.keyboard.press(key);
  await drafted(page, "1y ");

  await page.getByRole("link", { name: "New chat" }).click();
  await page.getByRole("link", { name: "make a file Needs you" }).click();
  await drafted(page, "1y ");
  assert(!fs.existsSync(`${work}/made.txt`));
  await button(approval, "Yes, once").click({ trial: true });
  await page.keyboard.press("Control+.");
  await page.keyboard.press("1");
  await ended(page, 1);
  assert.equal(await page.locator(".markdown strong").innerText(), "made");
  assert.match(await page.locator(".tool summary").innerText(), /echo approved.*U\+202Eevil/);
  await page.locator(".tool summary").click();
  assert.equal((await page.locator(".tool-output").innerText()).trim(), "approved");
  await page.getByText("Reasoning").first().click();
  await sees(page, "A plain command will do.");
});

test("a reply that is streaming is whole after a reload, and only pulls a reader who is at its end", async (t) => {
  const [second, third] = [gate(), gate()];
  const lines = (name) => Array.from({ length: 60 }, (_, at) => `${name} ${at}.\n\n`).join("");
  const reply = [lines("First"), second, lines("Second"), third, "Last.", call("bash", { command: "true" })];
  const { page } = await start(t, { script: [reply, gate()] });
  await say(page, "go");
  await sees(page, "First 59.");
  await page.reload();
  await sees(page, "First 59.");
  second.open();
  await sees(page, "Second 59.");
  const scroller = await page.locator(".scroller").elementHandle();
  await page.waitForFunction((it) => it.scrollHeight - it.scrollTop - it.clientHeight < 2, scroller);
  await scroller.evaluate((it) => (it.scrollTop = 100));
  await button(page, "Go to the end").waitFor();
  third.open();
  await page.getByRole("img", { name: "done" }).waitFor();
  assert.equal(await scroller.evaluate((it) => it.scrollTop), 100);
  assert.equal(await page.locator(".markdown p").count(), 121);
});

test("hostile markup in a reply and in a result makes no element and no request", async (t) => {
  const { page, model, context } = await start(t);
  const requested = [];
  context.on("request", (request) => request.url().includes("leak") && requested.push(request.url()));
  const markup = `<img src="/leak" onerror="window.ran=1"><script>window.ran=1</script><iframe src="/leak"></iframe>`;
  const links = `![secret](${model.url}/leak.png) [click](javascript:window.ran=1) [here](/leak) <javascript:1>`;
  model.script.push(
    call("bash", { command: `echo '${markup}'` }),
    `${markup}\n\n${links}\n\n| a |\n|---|\n| ${markup} |`,
  );
  await say(page, markup);
  await ended(page, 1);
  await page.locator(".tool summary").click();
  assert.equal((await page.locator(".tool-output").innerText()).trim(), markup);
  assert.equal(await page.locator(".markdown td").innerText(), markup);
  assert.equal(await page.locator(":is(main, .sidebar-sessions) :is(img, script, iframe)").count(), 0);
  const made = await page
    .locator(".markdown a")
    .evaluateAll((all) => all.map((it) => [it.text, it.href, it.rel]));
  assert.deepEqual(made, [["Image: secret", `${model.url}/leak.png`, "noopener noreferrer"]]);
  assert.equal(await page.evaluate(() => window.ran), undefined);
  assert.deepEqual(requested, []);
});

test("an input method's Enter sends nothing, and images go with a message", async (t) => {
  const { page, model, context } = await start(t, { script: ["好"] });
  await box(page).focus();
  const devtools = await context.newCDPSession(page);
  await devtools.send("Input.imeSetComposition", { text: "nihao", selectionStart: 5, selectionEnd: 5 });
  await devtools.send("Input.dispatchKeyEvent", {
    type: "rawKeyDown",
    key: "Enter",
    windowsVirtualKeyCode: 13,
  });
  await devtools.send("Input.insertText", { text: "你好" });
  // Safari's comes after the composition's end.
  await devtools.send("Input.dispatchKeyEvent", {
    type: "rawKeyDown",
    key: "Enter",
    windowsVirtualKeyCode: 229,
  });
  assert.equal(await box(page).inputValue(), "你好");

  const png = fs.readFileSync(new URL("../../plugins/front-ends/web/page/icon-192.png", import.meta.url));
  await attach(page, "chosen.png", png);
  await page.getByAltText("Image 1").waitFor();
  await box(page).evaluate(
    (input, bytes) => {
      const data = new DataTransfer();
      data.items.add(new File([new Uint8Array(bytes)], "more.png", { type: "image/png" }));
      input.dispatchEvent(new ClipboardEvent("paste", { bubbles: true, clipboardData: data }));
      input.dispatchEvent(new DragEvent("drop", { bubbles: true, dataTransfer: data }));
    },
    [...png],
  );
  await page.getByAltText("Image 3").waitFor();
  await button(page, "Send").click();
  await ended(page, 1);
  const sources = await page.getByAltText("Attached image").evaluateAll((all) => all.map((it) => it.src));
  assert.deepEqual(sources, Array(3).fill(`data:image/png;base64,${png.toString("base64")}`));
  assert.equal(model.requests.length, 1);
  assert.match(JSON.stringify(saidIn(model.requests[0])), /你好/);
});

test("a turn is steered, queued behind and stopped, and no words are lost", async (t) => {
  const held = gate();
  const { page, model } = await start(t, {
    script: [["Looking.", held, call("bash", { command: "true" })], "Steered.", ["Endless", gate()]],
  });
  const waiting = (text) => page.locator(".slip", { hasText: text });
  await say(page, "begin");
  await sees(page, "Looking.");
  await button(page, "Stop").waitFor();
  await say(page, "go left");
  await waiting("go left").waitFor();
  await say(page, "afterwards", "Alt+Enter");
  await say(page, "never\nmind", "Alt+Enter");
  await button(waiting("never"), "Take back").click();
  await drafted(page, "never\nmind");
  held.open();
  await sees(page, "Endless");
  assert.deepEqual(
    model.requests.map((request) => saidIn(request).at(-1)),
    ["begin", "go left", "afterwards"],
  );
  assert.equal(await waiting("go left").count(), 0);

  await button(page, "Queue").click();
  await waiting("never").waitFor();
  await button(page, "Stop").click();
  await sees(page, "Stopped");
  await drafted(page, "never\nmind");
  assert.equal(model.requests.length, 3);
});

test("commands complete and take effect, and pickers change the session", async (t) => {
  const { page, model } = await start(t, { script: ["Hello.", "A plan."] });
  await say(page, "/nonsense now");
  await page.getByRole("alert").getByText("There is no command /nonsense").waitFor();
  await drafted(page, "/nonsense now");
  await say(page, "hello");
  await ended(page, 1);
  await button(page, /^Context: 12/).waitFor();

  await box(page).fill("/permis");
  await page.getByRole("option", { name: "/permissions" }).waitFor();
  await box(page).press("Tab");
  await page.getByRole("option", { name: /^read-only/ }).click();
  await box(page).press("Enter");
  await button(page, "Permissions: read-only").waitFor();
  await say(page, "/clear");
  await sees(page, "Cleared");
  await pick(page, /^Model/, "Another model…");
  await page.keyboard.type("other-model\n");
  await button(page, "Model: other-model").waitFor();
  await say(page, "/plan tidy up");
  await ended(page, 2);
  await page.getByRole("button", { name: "Plan", pressed: true }).waitFor();
  assert.equal(model.requests[1].model, "other-model");
  assert(saidIn(model.requests[1]).includes("tidy up") && !saidIn(model.requests[1]).includes("hello"));
});

test("diffs, the to-do list, questions, subagents, retries and failures are shown", async (t) => {
  const todos = [
    { content: "Edit it", status: "completed" },
    { content: "Test it", status: "in_progress" },
  ];
  const questions = [
    { question: "Which colours?", options: [{ label: "Red" }, { label: "Blue" }], multi_select: true },
  ];
  const script = [
    [call("read", { file_path: "a.txt" }), call("todo_write", { todos })],
    call("edit", { file_path: "a.txt", old_string: "old", new_string: "new" }),
    call("ask_user_question", { questions }),
    call("subagent", { description: "Look around", prompt: "look" }),
    "The subagent's answer.",
    { status: 503, message: "overloaded" },
    { status: 400, message: "no such luck" },
  ];
  const { page, model } = await start(t, { script, files: { "a.txt": "same\nold\n" } });
  await say(page, "go");
  await button(page, "Red").click();
  await button(page, "Blue").click();
  await button(page, "Answer").click();
  await ended(page, 1);
  assert.match(model.requests[3].messages.at(-1).content, /Red.*Blue/s);
  assert.deepEqual(await page.locator(".diff-removed, .diff-added").allTextContents(), ["-old\n", "+new\n"]);
  assert.match(await page.locator(".todos summary").innerText(), /1 of 2 done\s+Test it/);
  await sees(page, /Trying again.*overloaded/);
  await sees(page, "no such luck");
  await page.getByRole("link", { name: "Open subagent: Look around" }).click();
  await sees(page, "The subagent's answer.");
  await page.getByRole("link", { name: "Go to its parent" }).waitFor();
  assert(await box(page).isHidden());
  assert.deepEqual(await page.locator(".sidebar-nested a").allInnerTexts(), [
    await page.locator(".topbar h1").innerText(),
  ]);
});

test("a loop's own answer and the cost are shown once, also after a reload", async (t) => {
  const library = path.join(path.dirname(process.env.DSH_BIN ?? ""), "libdsh_fixture_agent.so");
  const config = `plugins.loop.use = ${JSON.stringify(`${library}#verdict`)}
    plugins.llm.config.adapter = "paid"
    plugins.llm.config.routes.paid = { adapter = "deepseek", model = "m", price = { input = 2, output = 10 } }`;
  const { page } = await start(t, { script: ["seals"], config });
  const check = async () => {
    await ended(page, 1);
    assert.deepEqual(await page.locator(".item:not(.stream) .markdown").allInnerTexts(), [
      "seals",
      "Verdict: SEALS",
    ]);
    assert.match(await page.locator(".ending small").innerText(), /· \$0\.0248$/);
    await page.locator(".spent", { hasText: "$0.0248" }).waitFor();
  };
  await say(page, "go");
  await check();
  await page.reload();
  await check();
  await say(page, "/cost");
  await page.getByText("Cost: $0.0248").waitFor();
});
