// The slots that plugins fill.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { call, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { button, drafted, ended, pick, say } from "./steps.js";

const EXAMPLE = fileURLToPath(new URL("../../examples/plugins/notes/notes.ts", import.meta.url));
const PAPER = "rgb(253, 250, 243)";
const WHITE = "rgb(255, 255, 255)";

const scriptRow = (id, config) => `[plugins.${id}]\nuse = "script"\nconfig.${config}\n`;
const slot = (page, name) => page.locator(`[data-slot="${name}"]`);
const hasBackground = (page, colour) =>
  page.waitForFunction((colour) => getComputedStyle(document.body).backgroundColor === colour, colour);

test("the example fills each slot, and each goes and comes with its plugin", async (t) => {
  const { page, api, context } = await start(t, {
    config: scriptRow("notes", `file = ${JSON.stringify(EXAMPLE)}`),
    script: [call("note", { text: "Feed the walrus" }), call("note", { text: "Count the seals" }), "Done."],
  });
  await say(page, "remember");
  await ended(page, 1);
  await button(page, "2 notes").click();
  await pick(page, "Theme", "Paper");
  await hasBackground(page, PAPER);
  await slot(page, "notes").getByText("Count the seals").waitFor();
  await looksRight(page, "slots");
  await button(page, "Remove the note").last().click();

  async function allAreThere() {
    await slot(page, "note").getByText("Feed the walrus").waitFor();
    await slot(page, "notes").getByText("Feed the walrus").waitFor();
    await button(page, "1 note").waitFor();
    await button(page, "Add the notes to the message").waitFor();
    await hasBackground(page, PAPER);
  }
  await allAreThere();
  await button(page, "Add the notes to the message").click();
  await drafted(page, "- Feed the walrus");

  await api("POST", "plugins/notes/disable");
  await hasBackground(page, WHITE);
  for (const name of ["note", "notes", "note-count", "quote-notes"])
    await slot(page, name).first().waitFor({ state: "detached" });
  await page.getByText("Noted.").first().waitFor();
  await api("POST", "plugins/notes/enable");
  await allAreThere();

  const earlier = await page.locator("[data-slot*=note]").elementHandles();
  await api("POST", "plugins/notes/restart");
  for (const element of earlier) await page.waitForFunction((element) => !element.isConnected, element);
  await allAreThere();
  assert.equal(await page.locator("[data-slot*=note]").count(), earlier.length);

  // With the page's own script held back, only what comes before the first paint can have set the colour.
  const tab = await context.newPage();
  await tab.route("**/app.js", (route) => route.fulfill({ contentType: "text/javascript", body: "" }));
  await tab.goto(page.url());
  await hasBackground(tab, PAPER);
});

test("a fault in a slot's code shows in its place, ends that slot, and leaves the rest", async (t) => {
  const scripts = {
    syntax: "export function mount( {",
    empty: "export {};",
    throws: "export async function mount() { throw new Error('no walrus'); }",
    later: `export function mount(element, { session, signal }) {
      signal.addEventListener("abort", () => (element.dataset.ended = "yes"));
      session.onChange(() => session.events.some(({ type }) => type === "turn.end") && seal());
    }`,
  };
  const source = Object.entries(scripts)
    .map(([name, script]) => `host.slot("${name}", ${JSON.stringify({ kind: "status", script })});`)
    .join("");
  const { page } = await start(t, {
    config: scriptRow("broken", `source = ${JSON.stringify(source)}`),
    script: ["One.", "Two."],
  });
  await say(page, "one");
  await ended(page, 1);
  await say(page, "two");
  await ended(page, 2);
  for (const name of Object.keys(scripts)) await slot(page, name).getByText(`${name} has failed`).waitFor();
  assert.match(await slot(page, "throws").innerText(), /no walrus/);
  assert.equal(await slot(page, "later").getAttribute("data-ended"), "yes");
});
