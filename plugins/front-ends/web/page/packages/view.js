// The Packages view: the plugins that are installed, and those that the user's indexes have.

import { oneAtATime, request } from "../core/api.js";
import { fill, focusOnSlash, h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { field, Outcome } from "../setup/forms.js";
import { packageChanges } from "./changes.js";
import { foundItem, installedItem } from "./items.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Changes, Hit, Package } from "./items.js" */

/** @typedef {{plugins: Hit[], errors: string[], total?: number}} Results */

/**
 * @param {HTMLElement} element
 * @param {{signal: AbortSignal}} context
 */
export async function mount(element, { signal }) {
  /** @type {{packages: Package[], indexes: {name: string}[]}} */
  let present = await request("GET", "x/packages", undefined, signal);
  /** @type {Hit[]} */
  let updates = [];
  const outcome = new Outcome();
  const changes = packageChanges(outcome, () =>
    Promise.all([loadInstalled(), loadUpdates(), finder.search()]),
  );
  const finder = searchSection(changes, signal);
  const installed = h("div", { class: "sheet-list" });

  let drawn = "";
  function draw() {
    // Drawing anew would close what the user has opened.
    const wanted = JSON.stringify([present, updates]);
    if (wanted === drawn) return;
    drawn = wanted;
    /** @param {Package} it */
    const updateOf = (it) =>
      updates.find(({ name, installed }) => name === it.name && installed === it.version);
    const items = present.packages.map((it) => installedItem(it, updateOf(it), changes));
    fill(
      installed,
      items.length > 0 ? items : h("p", { class: "muted" }, t("You have installed nothing yet.")),
    );
    finder.showIndexes(present.indexes.length > 0);
  }

  const loadInstalled = oneAtATime(async () => {
    present = await request("GET", "x/packages");
    draw();
  });
  // The search names the indexes that cannot be read.
  const loadUpdates = oneAtATime(async () => {
    updates = (await request("GET", "x/packages/updates")).plugins;
    draw();
  });
  let seen = live.state.rows_revision;
  function followRows() {
    if (seen !== live.state.rows_revision) loadInstalled();
    seen = live.state.rows_revision;
  }
  live.addEventListener("state", followRows, { signal });

  draw();
  const parts = [
    h("h2", {}, t("Packages of plugins")),
    h(
      "p",
      { class: "sheet-lead" },
      t("You see what a package may do before any of it runs with those rights."),
    ),
    h("div", { class: "packages-outcome" }, outcome.element),
    section(t("Installed"), installed),
    finder.element,
    section(t("Install by name, path or URL"), sourceForm(changes)),
  ];
  fill(element, h("div", { class: "sheet" }, h("div", { class: "sheet-body" }, parts)));
  loadUpdates();
  finder.search();
}

/**
 * @param {string} title
 * @param {...Child} children
 */
function section(title, ...children) {
  return h("section", { "aria-label": title }, h("h3", {}, title), children);
}

/**
 * @param {Changes} changes
 * @param {AbortSignal} signal
 */
function searchSection(changes, signal) {
  const label = t("Search packages");
  const input = h("input", { class: "field", type: "search", "aria-label": label, placeholder: label });
  const form = h("form", { class: "form-row" }, input, h("button", { class: "button" }, t("Search")));
  const outcome = new Outcome();
  const list = h("div", { class: "sheet-list" });
  const found = h("div", { class: "packages-found" }, form, outcome.element, list);
  const noIndex = h(
    "p",
    { class: "muted" },
    t("You have no index of packages. Add one in a terminal:"),
    h("code", { class: "packages-command" }, "dsh plugin indexes add NAME URL"),
  );

  const search = oneAtATime(async () => {
    outcome.progress(t("Searching…"));
    try {
      /** @type {Results} */
      const {
        plugins,
        total = 0,
        errors,
      } = await request("GET", `x/packages/search?text=${encodeURIComponent(input.value)}`);
      fill(
        list,
        plugins.map((hit) => foundItem(hit, changes)),
      );
      const counts = { count: plugins.length, total };
      if (errors.length > 0)
        outcome.fail(
          t("An index cannot be read, so packages and updates may be missing."),
          errors.join("\n"),
        );
      else if (total > plugins.length) outcome.say(t("These are the first {count} of {total}.", counts));
      else outcome.say(total === 0 && t("Nothing was found."));
    } catch (error) {
      fill(list);
      outcome.fail(t("The search has failed."), messageOf(error));
    }
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
  focusOnSlash(input, signal);

  /** @param {boolean} hasAny */
  function showIndexes(hasAny) {
    found.hidden = !hasAny;
    noIndex.hidden = hasAny;
  }
  return { element: section(t("In your indexes"), noIndex, found), search, showIndexes };
}

/** @param {Changes} changes */
function sourceForm(changes) {
  const source = field(t("Source"), { required: true, placeholder: "notes@1.2, ./notes, https://…" });
  fill(source.help, t("A path starts in the folder where dsh runs."));
  const checksum = field(t("SHA-256 checksum"), { pattern: "\\s*(sha256:)?[0-9a-fA-F]{64}\\s*" });
  fill(checksum.help, t("A URL needs the one that its publisher gives."));
  const settings = h("textarea", { class: "field", rows: 2, spellcheck: "false", placeholder: "KEY=VALUE" });
  const form = h(
    "form",
    { class: "packages-source" },
    source.element,
    checksum.element,
    h("label", { class: "form-field" }, t("Settings that it needs, one on each line"), settings),
    h("div", { class: "form-row" }, h("button", { class: "button primary" }, t("Review and install"))),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    changes.install({
      source: source.input.value.trim(),
      sha256: checksum.input.value.trim() || undefined,
      config: settings.value.split("\n").filter((line) => line.trim()),
    });
  });
  return form;
}
