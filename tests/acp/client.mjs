// An editor on the official SDK: `node client.mjs NODE_MODULES DSH`. It prints what it has seen, as JSON.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import process from "node:process";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const [modules, dsh] = process.argv.slice(2);
const sdk = createRequire(`${modules}/`).resolve("@agentclientprotocol/sdk");
const { client, methods, ndJsonStream, PROTOCOL_VERSION } = await import(pathToFileURL(sdk).href);

const place = { cwd: process.cwd(), mcpServers: [] };
const stops = [];
let sessionId;

/** Runs `work` against a dsh of its own, and gives the updates. */
async function withDsh(work) {
  const child = spawn(dsh, ["acp"], { stdio: ["pipe", "pipe", "inherit"], timeout: 120_000 });
  const exit = once(child, "exit");
  const updates = [];
  let decide;
  await client({ name: "test-editor" })
    .onNotification(methods.client.session.update, ({ params }) => void updates.push(params.update))
    .onRequest(methods.client.session.requestPermission, async ({ params }) => ({
      outcome: await decide(params),
    }))
    .connectWith(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
      await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION });
      await work(agent, async (text, onPermission) => {
        decide = onPermission;
        const request = { sessionId, prompt: [{ type: "text", text }] };
        stops.push((await agent.request(methods.agent.session.prompt, request)).stopReason);
      });
    });
  child.stdin.end();
  assert.deepEqual(await exit, [0, null]);
  return updates;
}

const live = await withDsh(async (agent, prompt) => {
  ({ sessionId } = await agent.request(methods.agent.session.new, place));
  await prompt("allow", ({ options }) => ({
    outcome: "selected",
    optionId: options.find(({ kind }) => kind === "allow_once").optionId,
  }));
  await prompt("cancel", async () => {
    await agent.notify(methods.agent.session.cancel, { sessionId });
    return { outcome: "cancelled" };
  });
});

const loaded = await withDsh(async (agent, prompt) => {
  await agent.request(methods.agent.session.load, { sessionId, ...place });
  await prompt("go on");
});

process.stdout.write(JSON.stringify({ stops, live, loaded }));
