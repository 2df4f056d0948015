// Starts the real `dsh web` in a scratch home, with a scripted model on loopback, and opens it in Chromium.
//
// `DSH_BIN` names the binary, and `DSH_TEST_NODE_MODULES` the folder that has playwright-core.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";

const PATIENCE_MS = 60_000;
/** These keep Chromium off the network. */
const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

const variable = (name) => process.env[name] ?? assert.fail(`${name} is not set; scripts/test-all sets it`);

let calls = 0;

/** A part of a reply that calls a tool. */
export function call(name, args) {
  return { tool_calls: [{ id: `c${++calls}`, function: { name, arguments: JSON.stringify(args) } }] };
}

/** A part of a reply that is reasoning. */
export function think(text) {
  return { reasoning_content: text };
}

/** A part of a reply that holds back the rest until the test calls its `open()`. */
export function gate() {
  let open;
  const promise = new Promise((resolve) => (open = resolve));
  return Object.assign(promise, { open });
}

async function answer(response, reply) {
  if (reply.status) {
    response.writeHead(reply.status, { "content-type": "application/json" });
    return response.end(JSON.stringify({ error: { message: reply.message } }));
  }
  response.writeHead(200, { "content-type": "text/event-stream" });
  const write = (data) => response.write(`data: ${JSON.stringify(data)}\n\n`);
  let made = 0;
  for (const part of [reply].flat()) {
    if (part instanceof Promise) {
      await part;
      continue;
    }
    const delta = typeof part === "string" ? { content: part } : { ...part };
    delta.tool_calls &&= delta.tool_calls.map((it) => ({ ...it, type: "function", index: made++ }));
    write({ choices: [{ index: 0, delta }] });
  }
  write({ choices: [{ index: 0, delta: {}, finish_reason: made ? "tool_calls" : "stop" }] });
  write({
    choices: [],
    usage: { prompt_tokens: 12_000, prompt_cache_hit_tokens: 9000, completion_tokens: 80 },
  });
  response.end("data: [DONE]\n\n");
}

/** It gives the replies of `script` in order, and then refuses. `requests` has the bodies that it got. */
async function scriptedModel(script) {
  const requests = [];
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    requests.push(await json(request));
    await answer(
      response,
      script.shift() ?? { status: 400, message: "the scripted model has no more replies" },
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, script, requests, url: `http://127.0.0.1:${server.address().port}` };
}

function launch() {
  const { chromium } = createRequire(path.join(variable("DSH_TEST_NODE_MODULES"), "any.js"))(
    "playwright-core",
  );
  const places = variable("PATH").split(path.delimiter);
  const executablePath = places.map((folder) => path.join(folder, "chromium")).find(fs.existsSync);
  assert(executablePath, "there is no chromium on PATH");
  return chromium.launch({ executablePath, args: FLAGS, timeout: 2 * PATIENCE_MS });
}

/**
 * Starts it all, and ends it with the test `t`, which fails at any console error, CSP violation or request
 * to another origin.
 *
 * A reply in `script` is `{status, message}`, a part, or a list of parts: text, `think`, `call` and `gate`.
 * `files` go into the workspace, and `config` into the user's config.toml. A variable that is `undefined` in
 * `env` is left out. `tolerate` matches the console errors that the test brings about on purpose.
 */
export async function start(t, { script = [], files = {}, config, env = {}, tolerate, view = {} } = {}) {
  const binary = path.resolve(variable("DSH_BIN"));
  const root = fs.realpathSync(fs.mkdtempSync(path.join(tmpdir(), "dsh-test-")));
  const [home, work, temp] = ["home", "work", "tmp"].map((name) => path.join(root, name));
  for (const folder of [home, work, temp]) fs.mkdirSync(folder);
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(work, name)), { recursive: true });
    fs.writeFileSync(path.join(work, name), content);
  }
  if (config) fs.writeFileSync(path.join(home, "config.toml"), config);

  const model = await scriptedModel([...script]);
  const environment = {
    PATH: process.env.PATH,
    LANG: "C.UTF-8",
    TMPDIR: temp,
    HOME: home,
    DSH_HOME: home,
    // Shared, so that each library is copied and indexed once for all tests.
    DSH_CACHE_DIR: path.join(path.dirname(binary), "test-cache"),
    DEEPSEEK_API_KEY: "scripted-key-0123456789",
    DEEPSEEK_BASE_URL: `${model.url}/deepseek`,
    DEEPSEEK_SEARCH_BASE_URL: `${model.url}/search`,
    OPENAI_BASE_URL: `${model.url}/v1`,
    ANTHROPIC_BASE_URL: `${model.url}/anthropic`,
    OLLAMA_BASE_URL: `${model.url}/ollama`,
    ...env,
  };
  const options = { cwd: work, env: environment, stdio: ["ignore", "pipe", "inherit"] };
  const dsh = spawn(binary, ["web", "--no-open", "--port", "0"], options);
  const [ended, launched, problems] = [once(dsh, "exit"), launch(), []];
  t.after(async () => {
    await launched.then((browser) => browser.close()).catch(() => {});
    dsh.kill();
    model.server.close().closeAllConnections();
    await ended;
    fs.rmSync(root, { recursive: true, force: true });
    assert.deepEqual(problems, []);
  });

  const printed = once(createInterface(dsh.stdout), "line");
  const [[link], browser] = await Promise.all([Promise.race([printed, ended]), launched]);
  assert.equal(typeof link, "string", "dsh web ended before it printed its address");
  const { origin, hash } = new URL(link);

  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...view });
  context.setDefaultTimeout(PATIENCE_MS);
  const complain = (text) => tolerate?.test(text) || problems.push(text);
  context.on("console", (it) => it.type() === "error" && complain(`${it.text()} at ${it.location().url}`));
  context.on("weberror", (it) => complain(it.error().stack));
  context.on("request", (it) => {
    if (new URL(it.url()).origin !== origin && !it.url().startsWith("data:")) problems.push(it.url());
  });
  await context.addInitScript(() => {
    addEventListener("securitypolicyviolation", (it) => console.error(`CSP: ${it.violatedDirective}`));
  });
  const page = await context.newPage();
  await page.goto(link);

  /** Calls the API as another client would. */
  async function api(method, route, body) {
    const headers = { authorization: `Bearer ${hash.split("=")[1]}`, "content-type": "application/json" };
    const response = await fetch(`${origin}/api/${route}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert(response.ok, `${method} ${route}: ${text}`);
    return text ? JSON.parse(text) : null;
  }
  return { page, context, api, model, origin, link, home, work, dsh, binary, environment };
}
