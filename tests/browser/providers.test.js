// The Models view, and the first run.

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import path from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { start } from "./harness.js";
import { looksRight } from "./looks.js";
import { button, ended, pick, say, sessionOf } from "./steps.js";

const CATALOG = new URL("../../plugins/models/llm-http/catalog/providers.json", import.meta.url);
const OWN_ROWS = ["deepseek", "openai", "anthropic", "ollama"];
const REFUSAL = /status of 422/;

/**
 * One server for every provider, each below a path of its own. It takes the keys that begin with `good`, unless they
 * are `revoked`. OpenRouter gives its list to anybody, and no local server is running.
 */
async function providers(t) {
  const seen = [];
  const revoked = new Set();
  const server = createServer(async (request, response) => {
    const place = request.url.split("/")[1];
    const key = request.headers["x-api-key"] ?? request.headers.authorization?.replace("Bearer ", "");
    const body = request.method === "POST" ? await json(request) : null;
    seen.push({ place, key, model: body?.model });
    const reply = (status, value) => response.writeHead(status).end(JSON.stringify(value));
    if (place === "ollama") return reply(404, {});
    const isPublic = place === "openrouter" && !body;
    if (!isPublic && (!key?.startsWith("good") || revoked.has(key)))
      return reply(401, { error: "wrong key" });
    if (!body) return reply(200, { data: [{ id: `${place}-large` }, { id: `${place}-small` }] });
    const chunk = { choices: [{ index: 0, delta: { content: "Done." }, finish_reason: "stop" }] };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen, revoked };
}

/** Starts dsh with `saved` as the user's `.env`. The profile leads every provider to the test's server. */
async function startWith(t, saved, tolerate) {
  const server = await providers(t);
  const addresses = JSON.parse(fs.readFileSync(CATALOG)).providers.map(({ name }) => {
    const table = OWN_ROWS.includes(name) ? `${name}.config` : `providers.config.${name}`;
    return `plugins.${table}.base_url = "${server.url}/${name}"`;
  });
  const files = { "../home/profiles/default.toml": ['include = ["default"]', ...addresses].join("\n") };
  if (saved) files["../home/.env"] = saved;
  const unset = ["DEEPSEEK_API_KEY", ...OWN_ROWS.map((name) => `${name.toUpperCase()}_BASE_URL`)];
  const env = Object.fromEntries(unset.map((name) => [name, undefined]));
  const dsh = await start(t, { files, env, tolerate });
  const read = (name) => fs.readFileSync(path.join(dsh.home, name), "utf8");

  /** Runs a turn, by default in a new session, and gives the place, the key and the model that it went to. */
  async function turn(id) {
    id ??= (await dsh.api("POST", "sessions", {})).id;
    await dsh.api("POST", `sessions/${id}/messages`, { text: "hello", wait: true });
    return Object.values(server.seen.findLast((it) => it.model));
  }
  return { ...dsh, ...server, read, turn };
}

const cardOf = (page, title) =>
  page.locator("details").filter({ has: page.locator("summary").getByText(title, { exact: true }) });
const input = (card, label) => card.getByLabel(label, { exact: true });
const badge = (card, text) => card.locator("summary").getByText(text, { exact: true }).waitFor();
const says = (card, text) => card.getByRole("status").getByText(text).waitFor();
const complains = (card, text) => card.getByRole("alert").getByText(text).waitFor();

async function open(page, title) {
  const card = cardOf(page, title);
  if (!(await card.evaluate((element) => element.open))) await card.locator("summary").click();
  return card;
}

async function save(card, values) {
  for (const [label, value] of Object.entries(values)) await input(card, label).fill(value);
  await card.getByRole("button", { name: /^(Save|Add)/ }).click();
}

test("the first run says what is lacking, refuses a wrong key, and saves the right one privately", async (t) => {
  const { page, origin, home, api, read, turn, url } = await startWith(t, null, REFUSAL);
  await page.getByRole("heading", { name: "Welcome to dsh" }).waitFor();
  await looksRight(page, "first-run");
  await page.getByRole("searchbox", { name: "Search providers" }).fill("olla");
  await cardOf(page, "DeepSeek").waitFor({ state: "hidden" });
  const local = await open(page, "Ollama");
  await save(local, {});
  await complains(local, `No model was found at ${url}/ollama`);
  await page.getByRole("searchbox", { name: "Search providers" }).fill("");

  const card = await open(page, "DeepSeek");
  await card.getByText(path.join(home, ".env")).waitFor();
  await save(card, {});
  await complains(card, "Enter a key first.");
  await save(card, { "API key": "good key" });
  await complains(card, "odd character");
  await save(card, { "API key": "wrong-0123456789", Address: "localhost" });
  await complains(card, "begins with http://");
  assert.deepEqual(
    [".env", "config.toml"].filter((name) => fs.existsSync(path.join(home, name))),
    [],
  );

  await save(card, { Address: `${url}/deepseek` });
  await complains(card, "DeepSeek has refused this key");
  await badge(card, "Key refused");
  assert.equal(await page.locator(".badge.good").count(), 0);
  assert.doesNotMatch((await page.getByRole("alert").allInnerTexts()).join(), /--|_KEY|DSH_/);

  await input(card, "API key").fill(" good-0123456789 ");
  await page.keyboard.press("Enter");
  await page.waitForURL(`${origin}/`);
  assert.equal(read(".env"), "DEEPSEEK_API_KEY='good-0123456789'\n");
  assert.equal(fs.statSync(path.join(home, ".env")).mode & 0o777, 0o600);
  assert.deepEqual(await turn(), ["deepseek", "good-0123456789", "deepseek-flash"]);
  const told = await Promise.all(["setup", "providers", "config"].map((route) => api("GET", route)));
  assert(!JSON.stringify(told).includes("good-0123456789"));
});

test("a key goes to its own provider alone, and is green only while that takes it", async (t) => {
  const dsh = await startWith(t, "DEEPSEEK_API_KEY=good-deepseek\n", /status of 422|net::ERR_/);
  const { page, origin, read, seen, revoked, turn } = dsh;
  await page.goto(`${origin}/setup`);
  const other = await dsh.newTab();
  await badge(cardOf(page, "DeepSeek"), "Not tried yet");
  await input(await open(page, "DeepSeek"), "API key").fill("typed-and-left");
  await save(await open(page, "Anthropic"), { "API key": "wrong-anthropic" });
  await badge(cardOf(other, "Anthropic"), "Key refused");
  assert.equal(await input(cardOf(page, "DeepSeek"), "API key").inputValue(), "typed-and-left");

  // Coming back to correct it, the user finds no form open that could take the key by mistake.
  await page.reload();
  await badge(cardOf(page, "Anthropic"), "Key refused");
  assert.equal(await page.locator("details[open]").count(), 0);
  const first = await page.getByRole("region", { name: "Set up" }).locator("summary b").allInnerTexts();
  assert(first.includes("Anthropic") && !first.includes("Groq"), first.join());
  await save(await open(page, "Anthropic"), { "API key": "good-anthropic" });
  await badge(cardOf(page, "Anthropic"), "Works");
  assert.equal(read(".env"), "DEEPSEEK_API_KEY=good-deepseek\nANTHROPIC_API_KEY='good-anthropic'\n");
  assert.deepEqual(await turn(), ["deepseek", "good-deepseek", "deepseek-flash"]);
  assert.deepEqual(
    seen.filter(({ place, key }) => key && !key.endsWith(place)),
    [],
  );

  // A list that anybody gets proves nothing.
  await save(await open(page, "OpenRouter"), { "API key": "wrong-openrouter" });
  await says(cardOf(page, "OpenRouter"), "Your first message will try the key");
  await badge(cardOf(page, "OpenRouter"), "Not tried yet");

  await badge(cardOf(page, "DeepSeek"), "Works");
  revoked.add("good-deepseek");
  await turn();
  await badge(cardOf(page, "DeepSeek"), "Key refused");
  await looksRight(page, "models");
  await dsh.restart();
  await page.reload();
  await badge(cardOf(page, "DeepSeek"), "Key refused");
  revoked.clear();
  await turn();
  await badge(cardOf(page, "DeepSeek"), "Works");
});

test("a provider for new sessions moves no conversation, and config.toml can still choose another", async (t) => {
  // As an earlier version of the page has saved it.
  const saved = "DEEPSEEK_API_KEY='good-deepseek'\nDSH_ADAPTER='deepseek'\nDSH_MODEL='older'\n";
  const dsh = await startWith(t, saved);
  const { page, origin, home, api, read, turn } = dsh;
  await say(page, "hello");
  await ended(page, 1);
  const untouched = sessionOf(page);
  const { id: picked } = await api("POST", "sessions", { settings: { route: "deepseek", model: "by-hand" } });
  await turn(picked);

  await page.getByRole("link", { name: "Models" }).click();
  await page.getByText("New sessions use older from DeepSeek").waitFor();
  const groq = await open(page, "Groq");
  await save(groq, { "API key": "good-groq" });
  await says(groq, "Groq works");
  await pick(page, "Pick…", "groq-small");
  await button(groq, "Use for new sessions").click();
  await page.getByText("New sessions use groq-small from Groq").waitFor();
  assert.doesNotMatch(read(".env"), /DSH_/);
  assert.equal(await input(cardOf(page, "DeepSeek"), "Model").inputValue(), "older");

  for (const isRestarted of [false, true]) {
    if (isRestarted) await dsh.restart();
    assert.deepEqual(await turn(), ["groq", "good-groq", "groq-small"]);
    assert.deepEqual(await turn(untouched), ["deepseek", "good-deepseek", "older"]);
    assert.deepEqual(await turn(picked), ["deepseek", "good-deepseek", "by-hand"]);
  }

  await page.goto(`${origin}/setup`);
  const config = read("config.toml").replace('adapter = "groq"', 'adapter = "deepseek"');
  fs.writeFileSync(path.join(home, "config.toml"), config);
  await page.getByText("New sessions use older from DeepSeek").waitFor();
  assert.deepEqual(await turn(), ["deepseek", "good-deepseek", "older"]);
});

test("saved values show their origins and can be cleared, and a new address asks about the key", async (t) => {
  const { page, origin, home, api, read, seen, turn, url } = await startWith(
    t,
    "DEEPSEEK_API_KEY=good-one\n",
    REFUSAL,
  );
  await page.goto(`${origin}/setup`);
  const card = await open(page, "DeepSeek");
  const question = page.getByRole("dialog", { name: "Change the address?" });
  await save(card, { Address: `${url}/gateway`, Model: "typed" });
  await question.getByText(`would be sent to ${url}/gateway`).waitFor();
  await looksRight(page, "models-address");
  await button(question, "Cancel").click();
  assert.equal(read(".env"), "DEEPSEEK_API_KEY=good-one\n");
  await save(card, {});
  await button(question, "Change address").click();
  await badge(card, "Needs a key");
  await save(card, { "API key": "good-two" });
  await says(card, "DeepSeek works");
  assert.deepEqual(await turn(), ["gateway", "good-two", "typed"]);
  assert(!seen.some(({ key }) => key === "good-one"));

  await page.reload();
  await page.getByRole("searchbox", { name: "Search providers" }).fill("deeps");
  await open(page, "DeepSeek");
  assert.equal(await input(card, "Address").inputValue(), `${url}/gateway`);
  assert.equal(await input(card, "Model").inputValue(), "typed");
  for (const file of [".env:1", ".env:2", "config.toml:"])
    await card.getByText(`Saved in ${path.join(home, file)}`).waitFor();
  await button(card, "Clear model").click();
  await says(card, "Saved.");
  await button(card, "Clear address").click();
  await question.getByLabel("Send the key there").check();
  await button(question, "Change address").click();
  await says(card, "DeepSeek works");
  assert.deepEqual(await turn(), ["deepseek", "good-two", "deepseek-flash"]);

  const adding = await open(page, "Add a provider");
  await save(adding, { Name: "groq", Address: `${url}/acme`, "API key": "good-acme", Model: "anvil" });
  await complains(adding, "has that name already");
  await looksRight(page, "models-add");
  await save(adding, { Name: "acme" });
  const acme = cardOf(page, "acme");
  await badge(acme, "Works");
  const { id } = await api("POST", "sessions", { settings: { route: "acme" } });
  assert.deepEqual(await turn(id), ["acme", "good-acme", "anvil"]);
  await button(acme, "Remove").click();
  await button(page.getByRole("dialog"), "Remove").click();
  await acme.waitFor({ state: "detached" });

  // Its session says so, and does not go elsewhere.
  const before = seen.length;
  await page.goto(`${origin}/sessions/${id}`);
  await say(page, "again");
  await page.getByText("This session keeps its model until you change it").first().waitFor();
  assert.equal(seen.slice(before).filter((it) => it.model).length, 0);

  await page.goto(`${origin}/setup`);
  await button(await open(page, "DeepSeek"), "Clear key").click();
  await button(page.getByRole("dialog"), "Clear key").click();
  await says(card, "Saved.");
  assert.equal(read(".env"), "");
});
