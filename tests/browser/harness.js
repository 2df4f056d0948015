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
import { buffer } from "node:stream/consumers";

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

/** Loads one of the packages of tests/node. */
export const required = (name) => createRequire(path.join(variable("DSH_TEST_NODE_MODULES"), "any.js"))(name);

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

/**
 * It gives the replies of `script` in order, and then refuses. `requests` has the JSON that it got, and
 * `received` the `url`, `headers` and `bytes` of each.
 */
async function scriptedModel(script) {
  const requests = [];
  const received = [];
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    const bytes = await buffer(request);
    received.push({ url: request.url, headers: request.headers, bytes });
    requests.push(JSON.parse(bytes));
    const reply = script.shift() ?? { status: 400, message: "the scripted model has no more replies" };
    await answer(response, typeof reply === "function" ? reply(requests.at(-1)) : reply);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, script, requests, received, url: `http://127.0.0.1:${server.address().port}` };
}

export function launch() {
  const { chromium } = required("playwright-core");
  const places = variable("PATH").split(path.delimiter);
  const executablePath = places.map((folder) => path.join(folder, "chromium")).find(fs.existsSync);
  assert(executablePath, "there is no chromium on PATH");
  return chromium.launch({ executablePath, args: FLAGS, timeout: 2 * PATIENCE_MS });
}

function serve(binary, port, options) {
  const child = spawn(binary, ["web", "--no-open", "--port", String(port)], options);
  const ended = once(child, "exit");
  const link = Promise.race([once(createInterface(child.stdout), "line"), ended]).then(([line]) => {
    assert.equal(typeof line, "string", "dsh web ended before it printed its address");
    return line;
  });
  return { child, ended, link };
}

/**
 * Starts it all, and ends it with the test `t`, which fails at any console error, CSP violation or request
 * to another origin.
 *
 * A reply in `script` is `{status, message}`, a part, or a list of parts: text, `think`, `call` and `gate`.
 * A function there is given the request, and gives such a reply.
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
  let server = serve(binary, 0, options);
  const launched = launch();
  const problems = [];
  t.after(async () => {
    await launched.then((browser) => browser.close()).catch(() => {});
    server.child.kill();
    model.server.close().closeAllConnections();
    await server.ended;
    fs.rmSync(root, { recursive: true, force: true });
    assert.deepEqual(problems, []);
  });

  const [link, browser] = await Promise.all([server.link, launched]);
  const { origin, hash, port } = new URL(link);
  const token = hash.split("=")[1];
  let hasRestarted = false;

  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...view });
  context.setDefaultTimeout(PATIENCE_MS);
  const isExpected = (text) => tolerate?.test(text) || (hasRestarted && /net::ERR_/.test(text));
  const complain = (text) => isExpected(text) || problems.push(text);
  context.on("console", (it) => it.type() === "error" && complain(`${it.text()} at ${it.location().url}`));
  context.on("weberror", (it) => complain(it.error().stack));
  const origins = new Set([origin]);
  context.on("request", (it) => {
    // The page may go to the dsh of another folder.
    const url = new URL(it.url());
    if (it.isNavigationRequest() && url.hostname === "127.0.0.1") origins.add(url.origin);
    if (!origins.has(url.origin) && !/^(data|blob):/.test(it.url())) problems.push(it.url());
  });
  await context.addInitScript(() => {
    addEventListener("securitypolicyviolation", (it) => console.error(`CSP: ${it.violatedDirective}`));
  });
  const page = await context.newPage();
  await page.goto(link);
  // A test may go to another address at once, which would cut the sign-in short.
  await page.waitForFunction(() => localStorage.getItem("dsh.token"));

  /** Calls the API as another client would. */
  async function api(method, route, body) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(`${origin}/api/${route}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert(response.ok, `${method} ${route}: ${text}`);
    return text ? JSON.parse(text) : null;
  }

  /** Opens another tab of the same browser, by default at the first tab's address. */
  async function newTab(url = page.url()) {
    const tab = await context.newPage();
    await tab.goto(url);
    return tab;
  }

  /** Kills dsh, and starts another with the same port and token. */
  async function restart(signal = "SIGKILL") {
    hasRestarted = true;
    server.child.kill(signal);
    await server.ended;
    server = serve(binary, port, { ...options, env: { ...environment, DSH_WEB_TOKEN: token } });
    await server.link;
  }

  const dsh = server.child;
  return {
    page,
    context,
    api,
    newTab,
    restart,
    model,
    origin,
    link,
    token,
    root,
    home,
    work,
    dsh,
    binary,
    environment,
  };
}
