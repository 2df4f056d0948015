// The host's plugins, kept fresh while they are in sight.

import { oneAtATime, request } from "../core/api.js";
import { focusOnSlash, fill, h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { attempt, toast } from "../core/overlays.js";
import { detail } from "./detail.js";
import { mayDisable } from "./disabling.js";
import { picture, steer } from "./graph.js";
import { STATES, stateOf } from "./model.js";
import { restarting } from "./restarts.js";

/** @import { Action } from "./detail.js" */
/** @import { Inspection, Row } from "./model.js" */
/** @import { Config } from "./settings.js" */

/** How long a success is shown. */
const SUCCESS_MS = 8000;

/**
 * @param {HTMLElement} element
 * @param {{signal: AbortSignal}} context
 */
export function mount(element, { signal }) {
  /** @type {{inspection: Inspection, config: Config} | null} */
  let host = null;
  /** @type {string | null} */
  let selected = null;
  let seen = "";
  let asked = 0;
  let shown = 0;
  let busy = false;
  let fading = 0;

  const summary = h("div", { class: "plugins-legend" });
  const drawing = h("div", { class: "plugins-drawing" });
  const others = h("div", { class: "plugins-loose" });
  const side = h("aside", { class: "plugins-detail", "aria-label": t("Details") });
  const rowsPane = h(
    "div",
    { class: "plugins-panes" },
    h(
      "div",
      { class: "plugins-picture", onkeydown: steer },
      summary,
      drawing,
      h("h2", {}, t("Other rows")),
      others,
    ),
    side,
  );
  const outcome = h("p", { class: "plugins-outcome", role: "status" });
  const outage = h("p", { class: "plugins-outcome bad", role: "alert" });
  const search = h("input", {
    class: "field",
    type: "search",
    placeholder: t("Search"),
    "aria-label": t("Search plugins"),
    oninput: draw,
  });
  const onclick = () => change("reload", t("Reloaded the profile and the libraries."));
  const reload = h(
    "button",
    { class: "button", title: t("Read the config and the libraries again"), onclick },
    t("Reload"),
  );
  const bar = h("div", { class: "plugins-bar" }, search, reload);
  const root = h("div", { class: "plugins" }, bar, rowsPane, outage, outcome);

  /** @returns {void} */
  function draw() {
    if (!host) return;
    const { inspection, config } = host;
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const focused = document.activeElement?.getAttribute("data-key");
    const row = inspection.rows.find(({ id }) => id === selected);
    const filter = words.length ? (/** @type {Row} */ it) => matches(it, inspection, words) : null;
    const { graph, loose } = picture(inspection.rows, row?.id ?? null, filter, select);
    fill(summary, legend(inspection.rows));
    fill(drawing, graph);
    fill(others, loose);
    side.classList.toggle("plugins-vacant", !row);
    fill(side, row ? detail(row, inspection, config.plugins[row.id], { select, act, busy }) : guide());
    if (focused && !find(focused)) find(`row ${selected}`)?.focus();
    else if (focused) find(focused)?.focus({ preventScroll: true });
  }

  /** @param {string} key */
  function find(key) {
    return /** @type {HTMLElement | null} */ (root.querySelector(`[data-key="${CSS.escape(key)}"]`));
  }

  /** @param {string | null} id */
  function select(id) {
    const key = `row ${id ?? selected}`;
    selected = id;
    if (!busy) fill(outcome);
    draw();
    side.scrollTop = 0;
    find(key)?.focus({ preventScroll: true });
    find(key)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /**
   * @param {Row} row
   * @param {Action} action
   */
  async function act({ id }, action) {
    const lasts = t("It stays disabled until you enable it, or dsh ends.");
    const done = {
      enable: t("Enabled {id}.", { id }),
      disable: t("Disabled {id}.", { id }),
      restart: t("Restarted {id}.", { id }),
    };
    await attempt(async () => {
      if (busy || (action === "disable" && !(await mayDisable(id, lasts)))) return;
      await change(`plugins/${encodeURIComponent(id)}/${action}`, done[action]);
    });
  }

  /**
   * @param {string} path
   * @param {string} done
   */
  async function change(path, done) {
    if (busy) return;
    /** @type {(text: string, tone?: string) => void} */
    const tell = (text, tone = "") => {
      outcome.className = `plugins-outcome ${tone}`;
      fill(outcome, text);
      reload.ariaDisabled = String(busy);
      draw();
    };
    busy = true;
    clearTimeout(fading);
    tell(t("Applying…"));
    const failure = await restarting(() => request("POST", path)).catch((error) => error);
    if (failure && signal.aborted) toast(messageOf(failure));
    await refresh();
    busy = false;
    tell(failure?.message ?? done, failure ? "bad" : "good");
    if (!failure) fading = setTimeout(() => fill(outcome), SUCCESS_MS);
  }

  async function refresh() {
    const turn = ++asked;
    try {
      const reading = ["plugins", "config"].map((path) => request("GET", path, undefined, signal));
      /** @type {[Inspection, Config]} */
      const [inspection, config] = await Promise.all([reading[0], reading[1]]);
      if (turn < shown) return;
      shown = turn;
      fill(outage);
      if (!busy && host && situation(host.inspection) !== situation(inspection)) fill(outcome);
      host = { inspection, config };
      const text = JSON.stringify([inspection.rows, inspection.entries, config]);
      if (text !== seen) draw();
      seen = text;
    } catch (error) {
      const text = t("The plugins cannot be read: {reason}", { reason: messageOf(error) });
      if (outage.textContent !== text) fill(outage, text);
    }
  }

  function keepFresh() {
    const refreshIfShown = oneAtATime(async () => {
      if (!document.hidden) await refresh();
    });
    // The server sends its state at each change of a row or of the config.
    live.addEventListener("state", refreshIfShown, { signal });
    document.addEventListener("visibilitychange", refreshIfShown, { signal });
    refreshIfShown();
  }

  rowsPane.onkeydown = (event) => {
    if (event.key === "Escape" && selected) select(null);
  };
  focusOnSlash(search, signal);
  fill(element, root);
  keepFresh();
}

/**
 * @param {Row} row
 * @param {Inspection} inspection
 * @param {string[]} words
 */
function matches(row, { entries }, words) {
  const names = entries.filter((entry) => entry.row === row.id).map((entry) => entry.name);
  const text = [row.id, stateOf(row).label, row.manifest.name, row.manifest.description, ...names].join(" ");
  return words.every((word) => text.toLowerCase().includes(word));
}

/** @param {Row[]} rows */
function legend(rows) {
  const states = Object.entries(STATES).map(([name, { label, glyph, tone }]) => {
    const count = rows.filter((row) => stateOf(row).name === name).length;
    const mark = h("span", { class: "plugins-glyph", "aria-hidden": "true" }, glyph);
    return count > 0 && h("span", { "data-tone": tone }, mark, `${count} ${label}`);
  });
  return [
    ...states,
    h("span", { class: "plugins-key", "data-kind": "injects" }, t("injects")),
    h("span", { class: "plugins-key", "data-kind": "follows" }, t("follows")),
  ];
}

function guide() {
  const sentences = [
    t("Select a row to see what it adds and discloses, or to disable or restart it."),
    t("An arrow leads from the provider of a service to a row that needs it."),
    t(
      "A row that injects a service stops when its provider does. One that follows it stays up, and waits for the next.",
    ),
    t("An idle row is healthy, and starts when it is first used."),
    t("A ready row belongs to another command."),
  ];
  return [
    h("header", {}, h("h2", {}, t("Everything is a plugin"))),
    ...sentences.map((text) => h("p", {}, text)),
  ];
}

/**
 * What the outcome of an action speaks of: which rows are disabled or in trouble, and which edits are refused.
 * @param {Inspection} inspection
 */
function situation({ rows, unapplied }) {
  return JSON.stringify([unapplied, rows.map(({ id, state, reason }) => [id, state === "stopped", reason])]);
}
