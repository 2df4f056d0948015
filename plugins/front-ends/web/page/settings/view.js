// The settings: forms for every row, the MCP servers and the permission rules.

import { fill, h } from "../core/dom.js";
import { t } from "../core/language.js";
import { guardLeaving, replaceAddress } from "../shell/router.js";
import { hasDraft } from "./form.js";
import { generalSection } from "./general.js";
import { rulesSection } from "./rules.js";
import { serversSection } from "./servers.js";
import { Store } from "./store.js";

/** @import { Scope } from "./store.js" */

/**
 * @param {HTMLElement} element
 * @param {{signal: AbortSignal}} context
 */
export function mount(element, { signal }) {
  const store = new Store(signal);
  // All stay in the page, so that what is typed in one outlasts a look at another.
  const sections = [
    { name: "general", label: t("General"), ...generalSection(store, signal) },
    { name: "mcp", label: t("MCP servers"), ...serversSection(store, signal) },
    { name: "permissions", label: t("Permissions"), ...rulesSection(store, signal) },
  ];
  const wanted = new URLSearchParams(location.search).get("section");
  let shown = sections.find(({ name }) => name === wanted) ?? sections[0];

  const tabs = sections.map((section) => {
    const onclick = () => {
      shown = section;
      replaceAddress(`/settings?section=${section.name}`);
      draw();
    };
    return h("button", { onclick }, section.label);
  });
  const project = h("option", { value: "project" }, t("This project"));
  /** @type {HTMLSelectElement} */
  const scope = h(
    "select",
    { class: "field", onchange: () => store.choose(/** @type {Scope} */ (scope.value)) },
    h("option", { value: "user" }, t("Your config")),
    project,
  );
  const file = h("p", { class: "muted" });
  const problem = h("p", { class: "settings-error", role: "alert", hidden: true });

  function draw() {
    const chosen = store.files[store.scope];
    const text = store.outage
      ? t("The settings cannot be read: {reason}", { reason: store.outage })
      : chosen?.problem &&
        t("Nothing can be saved until the file is mended: {reason}", { reason: chosen.problem });
    problem.hidden = !text;
    if (problem.textContent !== (text ?? "")) fill(problem, text);
    project.disabled = !store.files.project;
    fill(file, shown.name === "mcp" && store.scope === "project" ? ".mcp.json" : chosen?.path);
    sections.forEach((section, at) => {
      tabs[at].ariaPressed = String(section === shown);
      section.element.hidden = section !== shown || !store.inspection;
    });
    if (store.inspection) shown.update();
  }

  const bar = h(
    "div",
    { class: "settings-bar" },
    h("div", { class: "plugins-switch" }, tabs),
    h("div", { class: "settings-scope" }, h("label", {}, t("Save to"), scope), file),
  );
  const sheet = h(
    "div",
    { class: "settings-sheet" },
    problem,
    sections.map((section) => section.element),
  );
  fill(element, h("div", { class: "settings" }, bar, h("div", { class: "settings-scroller" }, sheet)));
  store.addEventListener("change", draw);
  guardLeaving(() => [...element.querySelectorAll("form")].some(isUnsaved), signal);
  draw();
}

/**
 * A form whose text is on its way, or waits for the turns to end, loses nothing.
 * @param {HTMLFormElement} form
 */
function isUnsaved(form) {
  if (form.hasAttribute("data-sending")) return false;
  if (form.matches(".settings-field")) return hasDraft({ element: form });
  return [...form.querySelectorAll("input"), ...form.querySelectorAll("textarea")].some(({ value }) =>
    value.trim(),
  );
}
