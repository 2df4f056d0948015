// The Packages view, with an index that the test serves itself.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import path from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { start } from "./harness.js";
import { looksRight } from "./looks.js";
import { button } from "./steps.js";

/** Starts dsh at the Packages view, and a server for the folder `site`. */
async function startWithSite(t) {
  const dsh = await start(t, { tolerate: /status of 422/ });
  const { binary, work, environment, api, model } = dsh;
  const plugin = (...args) =>
    promisify(execFile)(binary, ["plugin", ...args], { cwd: work, env: environment });
  const server = createServer((request, response) => {
    const file = path.join(work, "site", path.basename(request.url));
    if (fs.existsSync(file)) response.end(fs.readFileSync(file));
    else response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());

  /** Writes a plugin's folder. Its tool has the plugin's name, and its version as the description. */
  function write(name, version, needs = "") {
    fs.mkdirSync(path.join(work, name), { recursive: true });
    const about = `name = "${name}"\nversion = "${version}"\ndescription = "Keeps ${name} <b>safe</b>"`;
    const manifest = `${about}\nscript = "main.ts"\nneeds.points = ["tool"]\n${needs}`;
    fs.writeFileSync(path.join(work, name, "plugin.toml"), manifest);
    const source = `host.tool({ name: "${name}", description: "${version}" }, () => "");`;
    fs.writeFileSync(path.join(work, name, "main.ts"), source);
  }

  async function publish(name, version, needs) {
    write(name, version, needs);
    await plugin("pack", "-o", "site/", `./${name}`);
    await plugin("index", "site");
    fs.rmSync(path.join(work, name), { recursive: true });
  }

  /** The version of a plugin whose tool the model is offered now. */
  async function running(name) {
    model.script.push("Done.");
    const { id } = await api("POST", "sessions", {});
    await api("POST", `sessions/${id}/messages`, { text: "hello", wait: true });
    return model.requests.at(-1).tools.find((tool) => tool.function.name === name)?.function.description;
  }

  await dsh.page.getByRole("link", { name: "Packages" }).click();
  return { ...dsh, plugin, write, publish, running, site: `http://127.0.0.1:${server.address().port}` };
}

const itemOf = (page, section, name) =>
  page.getByRole("region", { name: section, exact: true }).getByRole("article", { name });
const says = (page, text) => page.getByRole("status").getByText(text).waitFor();
const rightsIn = async (dialog) => {
  await dialog.waitFor();
  return dialog.getByRole("listitem").allTextContents();
};

test("a package is found, installed, updated and removed, each time with its grants shown", async (t) => {
  const { page, plugin, publish, running, site, work, newTab } = await startWithSite(t);
  await page.getByText("You have no index").waitFor();
  await publish("notes", "1.0.0");
  await publish("clock", "0.3.0");
  await plugin("indexes", "add", "team", site);
  await page.reload();
  await itemOf(page, "In your indexes", "clock").getByText("Keeps clock <b>safe</b>").waitFor();
  await page.getByRole("searchbox", { name: "Search packages" }).fill("notes");
  await page.keyboard.press("Enter");
  await itemOf(page, "In your indexes", "clock").waitFor({ state: "detached" });

  const dialog = page.getByRole("dialog");
  await button(itemOf(page, "In your indexes", "notes"), "Install").click();
  assert.deepEqual(await rightsIn(dialog), ["add entries to `tool`"]);
  await button(dialog, "Cancel").click();
  assert.equal(await running("notes"), undefined);
  const other = await newTab();
  await other.getByText("You have installed nothing yet").waitFor();
  await page.bringToFront();
  await button(itemOf(page, "In your indexes", "notes"), "Install").click();
  await button(dialog, "Install").click();
  await says(page, "notes 1.0.0 is installed.");
  assert.equal(await running("notes"), "1.0.0");
  await itemOf(other, "Installed", "notes").waitFor();

  await publish("notes", "1.1.0", 'needs.services = ["agents"]');
  await page.reload();
  const installed = itemOf(page, "Installed", "notes");
  await installed.getByText("What it may do").click();
  await button(installed, "Update to 1.1.0").waitFor();
  await looksRight(page, "packages");
  await button(installed, "Update to 1.1.0").click();
  assert.deepEqual(await rightsIn(dialog), ["call `agents`Full controlNew", "add entries to `tool`"]);
  await looksRight(page, "packages-consent");
  assert.equal(await running("notes"), "1.0.0");
  await button(dialog, "Install with full control").click();
  await says(page, "notes 1.1.0 is installed.");
  assert.equal(await running("notes"), "1.1.0");

  await button(installed, "Remove").click();
  await button(dialog, "Remove").click();
  await says(page, "notes is removed.");
  await installed.waitFor({ state: "detached" });
  assert.equal(await running("notes"), undefined);

  fs.rmSync(path.join(work, "site/index.json"));
  await button(page, "Search").click();
  await page.getByRole("alert").getByText("the server answered 404").waitFor();
});

test("what a path or a URL installs is what was shown, and a failure is told", async (t) => {
  const { page, write, publish, running, site, work } = await startWithSite(t);
  const dialog = page.getByRole("dialog");
  async function review(source, checksum = "") {
    await page.getByLabel("Source").fill(source);
    await page.getByLabel("SHA-256 checksum").fill(checksum);
    await button(page, "Review and install").click();
  }

  write("notes", "1.0.0");
  await review("./notes");
  await dialog.waitFor();
  write("notes", "1.0.0", "needs.network = true");
  await button(dialog, "Install").click();
  await dialog.getByText("connect to any address").waitFor();
  assert.equal(await running("notes"), undefined);
  await button(dialog, "Install").click();
  await says(page, "notes 1.0.0 is installed.");

  await publish("clock", "0.3.0");
  const url = `${site}/clock-0.3.0.tar.gz`;
  await review(url);
  await page.getByRole("alert").getByText("Enter the checksum").waitFor();
  await review(url, "0".repeat(64));
  await page.getByRole("alert").getByText("its SHA-256 is").waitFor();
  await looksRight(page, "packages-failure");
  const bundle = fs.readFileSync(path.join(work, "site/clock-0.3.0.tar.gz"));
  await review(url, createHash("sha256").update(bundle).digest("hex"));
  await button(dialog, "Install").click();
  await says(page, "clock 0.3.0 is installed.");
  assert.equal(await running("clock"), "0.3.0");
});
