// The MCP servers: how each fares, and changing or removing it.

import { oneAtATime, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { plural, t } from "../core/language.js";
import { live } from "../core/live.js";
import { dialog } from "../core/overlays.js";
import { restarting } from "../plugins/restarts.js";
import { fields, hasDraft } from "./form.js";
import { newServerForm } from "./new-server.js";
import { arrange, quietButton, redrawn, refusal } from "./parts.js";
import { shapeOf } from "./schema.js";
import { editing } from "./store.js";
import { keysOf, valueAt } from "./values.js";

/** @import { Part, Place } from "./form.js" */
/** @import { Source, Store } from "./store.js" */

/**
 * @typedef {{name: string, file: string | null, target: string, state: string, problem: string | null, tools: string[]}} Status
 * @typedef {{name: string, file: string, settings: Record<string, unknown>, needs_trust: boolean}} Shared One of a `.mcp.json`, as that is now.
 * @typedef {{servers: Status[], shared: Shared[], warnings: string[]}} Listing
 * @typedef {{name: string, file: string | null, status?: Status, shared?: Shared}} Server
 */

const SERVERS = ["plugins", "mcp", "config", "servers"];

/** @type {Record<string, {label: string, tone: string}>} */
const STATES = {
  ready: { label: t("Ready"), tone: "good" },
  starting: { label: t("Starting"), tone: "warn" },
  needs_sign_in: { label: t("Needs you to sign in"), tone: "warn" },
  down: { label: t("Down"), tone: "bad" },
  disabled: { label: t("Disabled"), tone: "" },
  not_started: { label: t("Not started"), tone: "" },
};

/**
 * @param {Store} store
 * @param {AbortSignal} signal
 */
export function serversSection(store, signal) {
  /** @type {Map<string, ReturnType<typeof card>>} */
  const cards = new Map();
  const notes = h("div", { class: "settings-notes" });
  const drawNotes = redrawn(notes, (/** @type {string[]} */ texts) =>
    texts.map((text) => h("p", { class: "settings-caveat" }, text)),
  );
  const none = h("li", { class: "muted" }, t("There are no MCP servers."));
  const list = h("ul", { class: "settings-card settings-servers" });

  /** @param {Listing} listing */
  function draw(listing) {
    const servers = new Map(serversOf(listing).map((it) => [JSON.stringify([it.name, it.file]), it]));
    for (const [key, old] of cards) if (!servers.has(key) && !hasDraft(old)) cards.delete(key);
    for (const [key, server] of servers) {
      if (!cards.has(key)) cards.set(key, card(store, server, load));
      cards.get(key)?.update(server);
    }
    arrange(list, cards.size ? [...cards.values()].map((it) => it.element) : [none]);
    drawNotes(listing.warnings);
  }

  let asked = 0;
  async function load() {
    const turn = ++asked;
    try {
      /** @type {Listing} */
      const listing = await request("GET", "x/settings/mcp", undefined, signal);
      if (turn === asked) draw(listing);
      if (listing.servers.some(({ state }) => state === "starting" || state === "not_started")) awaitStarts();
    } catch (error) {
      drawNotes([t("The servers cannot be read: {reason}", { reason: messageOf(error) })]);
    }
  }

  // The server answers once none is starting any more.
  const awaitStarts = oneAtATime(async () => {
    const settled = await request("GET", "x/settings/mcp/settled", undefined, signal).catch(() => null);
    if (!settled) return;
    asked++;
    draw(settled);
  });

  const element = h(
    "div",
    {},
    h("section", { "aria-label": t("MCP servers") }, h("h2", {}, t("MCP servers")), notes, list),
    h("h2", {}, t("Add a server")),
    h("p", { class: "muted" }, t("A server runs outside the sandbox, with all your rights.")),
    newServerForm(store, load),
  );
  const update = oneAtATime(load);
  const updateIfShown = () => element.hidden || update();
  live.addEventListener("state", updateIfShown, { signal });
  // Nothing watches a `.mcp.json` that has never been trusted.
  addEventListener("focus", updateIfShown, { signal });
  return { element, update };
}

/**
 * Those in force, and those that a `.mcp.json` has besides.
 * @param {Listing} listing
 * @returns {Server[]}
 */
function serversOf({ servers, shared }) {
  /** @type {(one: Status, other: Shared) => boolean} */
  const isSame = (one, other) => one.name === other.name && one.file === other.file;
  const unused = shared.filter((it) => !servers.some((status) => isSame(status, it)));
  return [
    ...servers.map((status) => ({ ...status, status, shared: shared.find((it) => isSame(status, it)) })),
    ...unused.map((it) => ({ ...it, shared: it })),
  ];
}

/**
 * @param {Store} store
 * @param {Server} server
 * @param {() => Promise<void>} reload
 */
function card(store, server, reload) {
  const { name, file } = server;
  const path = [...SERVERS, name];
  const origin = () => file ?? store.inForce(path).origin ?? "";
  const scope = () => (store.comesFrom("project", origin()) ? "project" : "user");
  /** @type {Part | null} Made when it is first shown. */
  let editor = null;

  const error = refusal();
  const about = h("div", { class: "settings-server" });
  const drawAbout = redrawn(about, describe);
  const edit = quietButton(t("Edit"), toggleEditor, t("Edit {name}", { name }));
  edit.ariaExpanded = "false";
  const restart = quietButton(
    t("Restart"),
    () => error.attempt(restartServer),
    t("Restart {name}", { name }),
  );
  const remove = quietButton(t("Remove"), () => error.attempt(removeServer), t("Remove {name}", { name }));
  const actions = h("div", { class: "settings-actions" }, edit, restart, remove);
  const element = h("li", { "aria-label": name }, about, actions, error.element);

  function toggleEditor() {
    if (editor) editor.element.hidden = !editor.element.hidden;
    else {
      editor = fields(file ? sharedPlace(name, () => server, reload) : configPlace());
      element.append(editor.element);
    }
    edit.ariaExpanded = String(!editor.element.hidden);
  }

  /** @returns {Place} */
  function configPlace() {
    const schema = store.inspection?.rows.find((row) => row.id === "mcp")?.manifest.config ?? {};
    const shape = shapeOf(schema).keys.get("servers")?.().others?.() ?? shapeOf({});
    return { source: store.source(scope), path, shape, name };
  }

  async function restartServer() {
    await restarting(() => request("POST", "commands/mcp", { args: `restart ${name}` }));
    await reload();
  }

  async function removeServer() {
    const text = h("p", {}, t("It is taken out of {file}, with all its settings.", { file: origin() }));
    if (!(await dialog(t("Remove {name}?", { name }), [text], t("Remove"), "danger"))) return;
    const from = file ? "project" : "user";
    if (!file && scope() === "project") await store.write("project", path, null);
    else await editing(from, () => request("POST", "x/settings/mcp/remove", { scope: from, name }));
    await reload();
  }

  /** @param {Server} latest */
  function update(latest) {
    server = latest;
    const { status, shared } = server;
    const caveat = file ? sharedCaveat(server) : store.read(scope(), path).caveat;
    drawAbout({ name, status, origin: origin(), caveat });
    edit.hidden = Boolean(file && !shared);
    remove.hidden = file ? !shared : store.written(scope(), path) === undefined;
    restart.hidden = !status || status.state === "disabled";
    editor?.update();
  }

  return { element, update };
}

/** @param {Server} server */
function sharedCaveat({ status, shared }) {
  if (!shared) return t("It is gone from the file, and stops once you trust the project.");
  if (shared.needs_trust) return t("The file's changes count once you trust the project.");
  return status ? null : t("Your config replaces this server, or turns .mcp.json off.");
}

/** @param {{name: string, status?: Status, origin: string, caveat: string | null}} server */
function describe({ name, status, origin, caveat }) {
  const { label, tone } = status
    ? (STATES[status.state] ?? STATES.not_started)
    : { label: t("Not in force"), tone: "" };
  const tools = status?.tools ?? [];
  return [
    h("h3", {}, name, " ", h("span", { class: `badge ${tone}` }, label)),
    status?.target && h("code", {}, status.target),
    h("p", { class: "muted" }, origin),
    caveat && h("p", { class: "settings-caveat" }, caveat),
    status?.problem && h("p", { class: "settings-error" }, status.problem),
    status?.state === "needs_sign_in" && h("p", {}, t("Send “/mcp login {name}” in a chat.", { name })),
    tools.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, plural(tools.length, "{count} tool", "{count} tools")),
        h(
          "div",
          { class: "settings-tools" },
          tools.map((tool) => h("code", {}, tool)),
        ),
      ),
  ];
}

/**
 * The form of a server in a `.mcp.json`.
 * @param {string} name
 * @param {() => Server} server
 * @param {() => Promise<void>} reload
 * @returns {Place}
 */
function sharedPlace(name, server, reload) {
  /** @param {string[]} path */
  const own = (path) => valueAt(server().shared?.settings, path);
  /** @type {Source} */
  const source = {
    read: (path) => ({ value: own(path), isOwn: own(path) !== undefined, caveat: null }),
    keys: (path) => keysOf(own(path)),
    async write(path, input) {
      if (input && "toml" in input) throw new Error(t("Edit this value in the file itself."));
      await request("POST", "x/settings/mcp/edit", { name, path, value: input && input.value });
      await reload();
    },
  };
  const text = { type: "string" };
  const table = { type: "object", additionalProperties: text };
  const ofAddress = {
    url: { ...text, description: t("Its address.") },
    headers: { ...table, description: t("Headers for each request.") },
  };
  const ofCommand = {
    command: { ...text, description: t("Its program.") },
    args: { type: "array", items: text, description: t("Its arguments.") },
    cwd: { ...text, description: t("Its folder.") },
    env: { ...table, description: t("Variables to set for it.") },
  };
  const disabled = { type: "boolean", default: false, description: t("Whether it is turned off.") };
  const properties = { disabled, ...(own(["url"]) ? ofAddress : ofCommand) };
  return { source, path: [], shape: shapeOf({ type: "object", properties }), name };
}
