// The config's notices, the settings, the MCP servers and the permission rules, in Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { call, start } from "./harness.js";
import { looksRight } from "./looks.js";
import { button } from "./steps.js";

/** The browser logs each refusal. */
const REFUSED = /status of 422/;

/** An MCP server with one tool for each of its arguments. */
const MCP_SERVER = `
require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const tools = process.argv.slice(2).map((name) => ({ name, inputSchema: { type: "object" } }));
  const serverInfo = { name: "own", version: "1" };
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo },
    "tools/list": { tools },
  }[method];
  const reply = result ? { result } : { error: { code: -32601, message: "no such method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
});`;

const notices = (page) => page.getByRole("region", { name: "Config notices" });
const setting = (within, name) => within.getByRole("form", { name, exact: true });
const controlOf = (form) => form.locator("input, textarea, select");
const configOf = ({ home }) => fs.readFileSync(path.join(home, "config.toml"), "utf8");
const configure = ({ home }, text) => fs.writeFileSync(path.join(home, "config.toml"), text);
const trust = ({ binary, work, environment }) =>
  execFileSync(binary, ["trust"], { cwd: work, env: environment, stdio: "pipe" });

/** Searches for a setting, and gives its form. */
async function find(page, name) {
  await page.getByRole("searchbox", { name: "Search settings" }).fill(name);
  return setting(page, name);
}

async function save(form, text) {
  await controlOf(form).fill(text);
  await button(form, "Save").click();
  await form.getByText("Saved.").waitFor();
}

/** Runs a turn in a new session, and gives the last request that the model got. */
async function ask({ api, model }, ...replies) {
  model.script.push(...replies, "Done.");
  const { id } = await api("POST", "sessions", {});
  await api("POST", `sessions/${id}/messages`, { text: "hello", wait: true });
  return model.requests.at(-1);
}

test("a mistake in config.toml shows in every tab until it is mended, and is never in force", async (t) => {
  const persona = (name) => `[plugins.prompt]\nconfig.persona = "You are ${name}."\n`;
  const dsh = await start(t, { config: persona("Early"), tolerate: REFUSED });
  const { page: chat, origin } = dsh;
  const plugins = await dsh.newTab(`${origin}/plugins`);
  const settings = await dsh.newTab(`${origin}/settings`);
  await button(plugins, "prompt, active").click();
  const form = setting(settings, "prompt.persona");
  await form.getByText("config.toml:2").waitFor();

  for (const [mistake, reason] of [
    ["enabled =", /config\.toml:3: this is not valid TOML/],
    ["config.personna = 'a'", /config\.toml:3: unknown key .*did you mean `persona`/],
    ["use = 'promt'", /config\.toml:3: .*promt/],
  ]) {
    configure(dsh, persona("Late") + mistake);
    for (const tab of [chat, plugins, settings]) {
      await notices(tab).getByText(reason).waitFor();
      assert.match(await notices(tab).innerText(), /earlier config is still in force/);
    }
    await button(plugins, "Reload").click();
    await plugins.getByRole("status").getByText(reason).waitFor();
    const details = await plugins.getByRole("region", { name: "Settings" }).innerText();
    assert.match(details, /You are Early/);
    await form.getByText(/In force: "You are Early."/).waitFor();
    await form.getByText(/not in force/).waitFor();
    assert.match(JSON.stringify((await ask(dsh)).messages[0]), /You are Early/);
    if (mistake.includes("promt")) await looksRight(plugins, "plugins-notice");

    configure(dsh, persona("Early"));
    for (const tab of [chat, plugins, settings]) await notices(tab).waitFor({ state: "hidden" });
    await plugins.getByText(reason).first().waitFor({ state: "detached" });
  }

  configure(dsh, "plugins.extra.use = 'none'\nplugins.web.config.idle_seconds = 61");
  await notices(chat).getByText("The row extra does not run.").waitFor();
  await notices(chat).getByText("changes at its next start").waitFor();
  await dsh.restart();
  await notices(chat).getByText("changes at its next start").waitFor({ state: "hidden" });
  await button(notices(chat), "Hide this notice").click();
  await notices(chat).waitFor({ state: "hidden" });

  configure(dsh, "plugins.web.config.idle_seconds = 61");
  fs.writeFileSync(path.join(dsh.work, ".env"), "DSH_MODEL=from-the-workspace");
  await notices(chat).getByText(".env has changed").waitFor();
  await button(notices(settings), "Apply").click();
  await notices(chat).waitFor({ state: "hidden" });
  assert.equal((await ask(dsh)).model, "from-the-workspace");
});

test("each kind of setting is saved from its form, and reaches the agent", async (t) => {
  const config = "# Mine.\n[plugins.loop.config]\nmax_steps = 7 # few\n";
  const dsh = await start(t, { config, env: { DSH_MODEL: "scripted" }, tolerate: REFUSED });
  const { page, home, model } = dsh;
  fs.chmodSync(path.join(home, "config.toml"), 0o600);
  await page.getByRole("link", { name: "Settings" }).click();
  const steps = setting(page, "loop.max_steps");
  await steps.getByText(/From .*config\.toml:3/).waitFor();
  assert.match(await steps.innerText(), /Default: \d+/);
  await controlOf(steps).fill("many");
  await page.keyboard.press("Enter");
  await steps.getByRole("alert").getByText("must be a whole number").waitFor();
  assert.equal(await controlOf(steps).inputValue(), "many");
  assert.equal(configOf(dsh), config);
  await looksRight(page, "settings");
  await save(steps, "9");
  assert.equal(configOf(dsh), config.replace("7", "9"));
  await button(steps, "Reset").click();
  await steps.getByText("Taken out of the file.").waitFor();
  assert.doesNotMatch(configOf(dsh), /max_steps/);

  await save(setting(page, "prompt.persona"), '"Quoted" and\non two lines');
  await save(setting(page, "sandbox.writable"), "~/notes\n~/more");
  await controlOf(setting(page, "approval.policy")).selectOption("never");
  await button(setting(page, "approval.policy"), "Save").click();
  await setting(page, "approval.policy").getByText("Saved.").waitFor();
  await controlOf(setting(page, "sandbox.network")).uncheck();
  await button(setting(page, "sandbox.network"), "Save").click();
  await setting(page, "sandbox.network").getByText("Saved.").waitFor();
  await save(await find(page, "llm.temperature"), "0.25");
  await save(await find(page, "llm.extra_body"), '{ tag = { a = [1, "b"] } }');
  const overridden = await find(page, "llm.model");
  await save(overridden, "outranked");
  await overridden.getByText("$DSH_MODEL overrides this file.").waitFor();

  await find(page, "deepseek.headers");
  await page.getByRole("textbox", { name: "New name in deepseek.headers" }).fill("X-Team");
  await page.keyboard.press("Enter");
  const header = setting(page, "deepseek.headers.X-Team");
  await save(header, "walrus-0123456789");
  assert.equal(await controlOf(header).inputValue(), "");
  assert.equal(await controlOf(header).getAttribute("placeholder"), "Set, and hidden");
  await looksRight(page, "settings-search");

  const request = await ask(dsh);
  assert.match(request.messages[0].content, /"Quoted" and\non two lines/);
  assert.deepEqual([request.model, request.temperature, request.tag], ["scripted", 0.25, { a: [1, "b"] }]);
  assert.equal(model.received.at(-1).headers["x-team"], "walrus-0123456789");
  for (const line of ["# Mine.", 'writable = ["~/notes", "~/more"]', 'policy = "never"', "network = false"])
    assert(configOf(dsh).includes(line), line);

  // The page has only a mask of this address's password, and must not save that.
  await save(await find(page, "openai.base_url"), "http://me:hunter2@127.0.0.1/v1");
  const address = setting(page, "openai.base_url");
  assert.equal(await controlOf(address).inputValue(), "http://********@127.0.0.1/v1");
  await controlOf(address).fill("http://********@127.0.0.1/v2");
  await page.keyboard.press("Enter");
  await address.getByText("Type the real one").waitFor();
  assert.match(configOf(dsh), /hunter2@127.0.0.1\/v1/);
});

test("edits from elsewhere show beside a half-typed field, and the project's wait for trust", async (t) => {
  const dsh = await start(t);
  const { page, origin, work } = dsh;
  await page.goto(`${origin}/settings`);
  const other = await dsh.newTab();
  const [persona, steps] = ["prompt.persona", "loop.max_steps"].map((name) => setting(page, name));
  await controlOf(persona).fill("Half a th");
  await save(setting(other, "loop.max_steps"), "11");
  await steps.getByText("config.toml:2").waitFor();
  assert.equal(await controlOf(steps).inputValue(), "11");
  configure(dsh, `${configOf(dsh)}[plugins.prompt.config]\npersona = "From an editor"\n`);
  await persona.getByText('In force: "From an editor"').waitFor();
  await page.keyboard.type("ought");
  assert.equal(await controlOf(persona).inputValue(), "Half a thought");
  await button(persona, "Discard").click();
  assert.equal(await controlOf(persona).inputValue(), "From an editor");

  await page.getByLabel("Save to").selectOption("project");
  await save(persona, "Of the project");
  await persona.getByText("counts once you trust the project").waitFor();
  assert.match(fs.readFileSync(path.join(work, ".dsh/config.toml"), "utf8"), /persona = "Of the project"/);
  assert.match((await ask(dsh)).messages[0].content, /From an editor/);
  trust(dsh);
  await persona.getByText(/From .*\.dsh\/config\.toml:2/).waitFor();
  assert.match((await ask(dsh)).messages[0].content, /Of the project/);
  const outranked = setting(other, "prompt.persona");
  await outranked.getByText(/\.dsh\/config\.toml:2 overrides this file/).waitFor();
  assert.equal(await controlOf(outranked).inputValue(), "From an editor");
  assert(await notices(page).isHidden());
});

test("MCP servers are added, edited and removed", async (t) => {
  const dsh = await start(t, { files: { "server.cjs": MCP_SERVER }, tolerate: REFUSED });
  const { page, origin, work } = dsh;
  const script = path.join(work, "server.cjs");
  const offered = async () =>
    (await ask(dsh)).tools.map((it) => it.function.name).filter((it) => /^mcp__/.test(it));
  const server = (name, tab = page) => tab.getByRole("listitem", { name, exact: true });
  async function add(name, program, args, variables = "") {
    const form = page.getByRole("form", { name: "Add a server" });
    await form.getByLabel("Name").fill(name);
    await form.getByLabel("Program or address").fill(program);
    await form.getByLabel("Arguments").fill(args.join("\n"));
    await form.getByLabel("Variables").fill(variables);
    await button(form, "Add server").click();
  }
  await page.goto(`${origin}/settings?section=mcp`);
  const other = await dsh.newTab();
  await add("own", process.execPath, [script, "first"], "API_TOKEN=walrus-0123456789");
  await server("own", other).getByText("Ready").waitFor();
  await server("own").getByText("1 tool").click();
  await server("own").getByText("mcp__own__first").waitFor();
  assert.deepEqual(await offered(), ["mcp__own__first"]);
  await add("broken", "no-such-program", []);
  await server("broken").getByText("Down").waitFor();
  await server("broken").locator(".settings-error", { hasText: "no-such-program" }).waitFor();

  fs.writeFileSync(script, MCP_SERVER.replace("argv.slice(2)", 'argv.slice(2).concat("added")'));
  await button(page, "Restart own").click();
  await server("own").getByText("2 tools").waitFor();
  fs.writeFileSync(script, MCP_SERVER);

  await button(page, "Edit own").click();
  await save(setting(page, "own.args"), `${script}\nfirst\nsecond`);
  await server("own").getByText("mcp__own__second").waitFor({ state: "attached" });
  assert.deepEqual(await offered(), ["mcp__own__first", "mcp__own__second"]);
  assert.match(configOf(dsh), /API_TOKEN = "walrus-0123456789"/);
  await looksRight(page, "settings-mcp-edit");
  await button(page, "Edit own").click();

  await page.getByLabel("Save to").selectOption("project");
  await add("shared", process.execPath, [script, "third"], "API_TOKEN=walrus-0123456789");
  await page.getByRole("alert").getByText("looks like a secret").waitFor();
  await add("shared", process.execPath, [script, "third"]);
  await server("shared", other).getByText("count once you trust the project").waitFor();
  await button(page, "Edit shared").click();
  await save(setting(page, "shared.args"), `${script}\nfourth`);
  await button(page, "Edit shared").click();
  await looksRight(page, "settings-mcp");
  trust(dsh);
  await server("shared").getByText("Ready").waitFor();

  await button(page, "Remove own").click();
  await button(page.getByRole("dialog"), "Remove").click();
  await server("own", other).waitFor({ state: "detached" });
  await server("shared").getByText("Ready").waitFor();
  assert.doesNotMatch(configOf(dsh), /walrus/);
  assert.deepEqual(await offered(), ["mcp__shared__fourth"]);
});

test("permission rules are added and removed, also those that always has saved", async (t) => {
  const dsh = await start(t, { config: "[plugins.approval.config]\ndeny = ['sudo']\n", tolerate: REFUSED });
  const { page, origin, api, model, work } = dsh;
  const touch = () => ask(dsh, call("bash", { command: "touch made" }));
  const pattern = page.getByRole("textbox", { name: "Command or tool" });
  await page.goto(`${origin}/settings?section=permissions`);
  const other = await dsh.newTab();
  await pattern.fill("a | b");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("does not start with that").waitFor();
  assert.equal(await pattern.inputValue(), "a | b");
  await pattern.fill("touch *");
  await page.keyboard.press("Enter");
  await other
    .getByRole("listitem")
    .filter({ hasText: /Deny.*touch \*.*config\.toml/ })
    .waitFor();
  assert.match(configOf(dsh), /deny = \["sudo", "touch \*"\]/);
  await touch();
  assert(!fs.existsSync(path.join(work, "made")));

  model.script.push(call("bash", { command: "echo outside", escalate: "it must" }), "Done.");
  const { id } = await api("POST", "sessions", {});
  const chat = await dsh.newTab(`${origin}/sessions/${id}`);
  const turn = api("POST", `sessions/${id}/messages`, { text: "hello", wait: true });
  await button(chat, /always/).click();
  await turn;
  await chat.close();
  await other.getByRole("region", { name: "Saved rules" }).getByText(/^echo/).waitFor();
  await looksRight(page, "settings-permissions");
  await button(page, /^Remove echo/).click();
  await other.getByText("There are no saved rules.").waitFor();
  assert.deepEqual(await api("GET", "x/saved-rules"), []);

  await button(page, "Remove touch *").click();
  await button(page, "Remove touch *").waitFor({ state: "detached" });
  await touch();
  assert(fs.existsSync(path.join(work, "made")));
});

test("disabling the adapter in use asks first, and an outcome goes when it no longer holds", async (t) => {
  const dsh = await start(t);
  const { page, origin, api } = dsh;
  await ask(dsh);
  await page.goto(`${origin}/plugins`);
  const dialog = page.getByRole("dialog");
  await button(page, /^deepseek, /).click();
  await button(page, "Disable").click();
  assert.match(await dialog.innerText(), /New sessions reach their model[^]*1 open session uses it/);
  await looksRight(page, "plugins-disable");
  await button(dialog, "Cancel").click();
  assert.match((await ask(dsh)).model, /deepseek/);

  await button(page, /^ollama, /).click();
  await button(page, "Disable").click();
  await page.getByText("Disabled ollama.").waitFor();
  await api("POST", "plugins/ollama/enable");
  await button(page, "Disable").waitFor();
  assert.equal(await page.getByText("Disabled ollama.").count(), 0);

  await button(page, /^deepseek, /).click();
  await page.getByRole("link", { name: "Edit its settings" }).click();
  const enabled = setting(page, "deepseek.enabled");
  await controlOf(enabled).uncheck();
  await button(enabled, "Save").click();
  await button(dialog, "Disable").click();
  await enabled.getByText("Saved.").waitFor();
  assert.match(configOf(dsh), /\[plugins\.deepseek\]\nenabled = false/);
  assert.equal((await api("GET", "plugins")).rows.find((row) => row.id === "deepseek").state, "stopped");
});
