// The rows of tool calls, and what is attached to a message.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { call, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { box, button, ended, say, sessionOf } from "./steps.js";

test("a row has the true counts, the file's name, a coloured diff, and a command's output as it runs", async (t) => {
  const long = "a/very/long/path/through/many/folders/of/the/project/to/main.rs";
  const content = "let a_name_that_is_long_enough_for_a_cut = 1;\n".repeat(1000);
  const pause = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;
  const command = `printf '\\033[31mred\\033[0m\\n10%%\\r'; ${pause("more")}; printf '20%%\\r'; ${pause("end")}`;
  const { page, work } = await start(t, {
    files: { "a.py": "# one\n# two\nreturn 1\n" },
    script: [
      call("write", { file_path: long, content }),
      call("read", { file_path: "a.py" }),
      call("edit", { file_path: "a.py", old_string: "# two\nreturn 1", new_string: 'return "one"' }),
      call("bash", { command }),
      "Done.",
    ],
  });
  await say(page, "go");
  const live = page.locator(".tool-live:visible");
  await live.getByText("10%").waitFor();
  fs.writeFileSync(`${work}/more`, "");
  await live.getByText("20%").waitFor();
  assert.equal(await live.textContent(), "red\n20%");
  assert.deepEqual(await page.locator(".tool-counts").allTextContents(), ["+1000 −0", "+1 −2"]);

  await page.locator(".diff-added .code-string").waitFor();
  const numbers = await page
    .locator(".diff-lines > span")
    .evaluateAll((rows) =>
      rows.map(({ dataset }) => [dataset.oldLine, dataset.newLine, dataset.line].join()),
    );
  assert.deepEqual(numbers, ["1,1,1", "2,,", "3,,", ",2,2"]);
  await looksRight(page, "tool-rows");

  await page.setViewportSize({ width: 320, height: 800 });
  const name = page.locator(".tool summary").getByText("main.rs", { exact: true });
  assert(await name.evaluate((it) => it.scrollWidth <= it.clientWidth && it.clientWidth > 0));
  fs.writeFileSync(`${work}/end`, "");
  await ended(page, 1);
  assert.equal(await live.count(), 0);
});

test("a call that was refused or stopped is not said to have failed", async (t) => {
  const { page } = await start(t);
  await box(page).waitFor();
  const rows = await page.evaluate(async () => {
    const { ToolRow } = await import("/chat/tools.js");
    return ["refused", "stopped", undefined].map((ended) => {
      const result = { seq: 2, data: { is_error: true, ended, duration_ms: 5, waited_ms: 9000 } };
      const call = { name: "bash", args: {}, nested: [], subagents: [], start: { seq: 1, data: {} }, result };
      const { element } = new ToolRow(call, {});
      return [...element.querySelectorAll("small, .badge")].map((it) => it.textContent).join();
    });
  });
  assert.deepEqual(rows, ["refused", "5 ms,stopped", "5 ms,failed"]);
});

test("a tall image can be zoomed, and an attached file opens", async (t) => {
  const { page, api } = await start(t, {
    script: ["Read.", "Seen."],
    files: { "src/notes.py": "return 1\n" },
  });
  await say(page, "see @src/notes.py please");
  await ended(page, 1);
  await button(page, "notes.py").click();
  await page.getByRole("dialog", { name: "src/notes.py" }).locator(".code-keyword").waitFor();
  await looksRight(page, "attached-file");
  await button(page, "Close").click();

  const image = await page.evaluate(() => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 300, height: 1500 });
    const pen = canvas.getContext("2d");
    pen.fillStyle = "teal";
    for (let y = 0; y < 1500; y += 50) pen.fillRect(0, y, 300, 25);
    return canvas.toDataURL().split(",")[1];
  });
  await api("POST", `sessions/${sessionOf(page)}/messages`, {
    text: "and this",
    images: [image],
    wait: true,
  });
  await ended(page, 2);
  await looksRight(page, "attachments");
  await page.getByTitle("Enlarge").click();
  const shown = page.getByRole("dialog").getByRole("img");
  assert((await shown.boundingBox()).height < 800);
  await button(page, "Full size").click();
  assert.equal((await shown.boundingBox()).height, 1500);
  await looksRight(page, "zoomed-image");
});

test("a plugin's card takes the place of a row's body, and goes with its slot", async (t) => {
  const { page } = await start(t, { script: [call("bash", { command: "echo hello" }), "Done."] });
  const script =
    "export const mount = (element, { call, ui }) => element.append(ui.markdown(`**${call.name}**`));";
  await page.route("**/slot-code/7/script.js", (route) =>
    route.fulfill({ contentType: "text/javascript", body: script }),
  );
  await page.route("**/slot-code/7/style.css", (route) =>
    route.fulfill({ contentType: "text/css", body: "" }),
  );
  await say(page, "go");
  await ended(page, 1);
  const setSlots = (slots) =>
    page.evaluate(async (slots) => {
      const { live } = await import("/core/live.js");
      // Later states from dsh must not take the slot away.
      const state = { ...live.state, slots };
      Object.defineProperty(live, "state", { configurable: true, get: () => state, set() {} });
      live.dispatchEvent(new Event("state"));
    }, slots);
  await setSlots([{ id: 7, name: "card", kind: "card", title: "", titles: {}, tools: ["bash"] }]);
  assert.equal(await page.locator(".slot-card strong").textContent(), "bash");
  await setSlots([]);
  assert.equal((await page.locator(".tool-output").textContent()).trim(), "hello");
});
