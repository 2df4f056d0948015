// Permission rules: the patterns of the config, and the rules that "always" has saved.

import { oneAtATime, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { form, quietButton, redrawn, refusal } from "./parts.js";

/** @import { Scope, Store } from "./store.js" */

/**
 * @typedef {"deny" | "ask" | "allow"} Effect
 * @typedef {{effect: Effect, pattern: string, origin: string, scope: Scope | null, caveat: string | null}} Pattern
 *
 * @typedef {object} SavedRule
 * @property {string} id
 * @property {string} workspace
 * @property {string | null} folder
 * @property {string} level
 * @property {string} action
 * @property {string} subject
 * @property {boolean} beyond
 */

/** The strongest first. */
const EFFECTS = {
  deny: { label: t("Deny"), tone: "bad" },
  ask: { label: t("Ask"), tone: "warn" },
  allow: { label: t("Allow"), tone: "good" },
};

/** @param {Effect} effect */
const pathOf = (effect) => ["plugins", "approval", "config", effect];

/**
 * @param {Store} store
 * @param {AbortSignal} signal
 */
export function rulesSection(store, signal) {
  const patterns = patternsSection(store);
  const saved = savedSection();
  const element = h("div", {}, patterns.element, saved.element);
  // Each answer to a question, and each removal, changes the state.
  live.addEventListener("state", () => element.hidden || saved.refresh(), { signal });
  return {
    element,
    update() {
      patterns.update();
      saved.refresh();
    },
  };
}

/** @param {Store} store */
function patternsSection(store) {
  const error = refusal();
  const options = Object.entries(EFFECTS).map(([value, { label }]) => h("option", { value }, label));
  const effect = h("select", { class: "field", "aria-label": t("Effect") }, options);
  const pattern = h("input", {
    class: "field",
    required: true,
    spellcheck: "false",
    autocapitalize: "off",
    placeholder: "git push *",
    "aria-label": t("Command or tool"),
    oninput: error.clear,
  });

  /**
   * @param {Scope} scope
   * @param {Effect} effect
   * @param {(patterns: string[]) => string[]} change
   */
  const edit = (scope, effect, change) =>
    error.attempt(() =>
      store.update(scope, pathOf(effect), (value) => change(/** @type {string[]} */ ([value ?? []].flat()))),
    );

  async function add() {
    const typed = pattern.value;
    const chosen = /** @type {Effect} */ (effect.value);
    const isAdded = await edit(store.scope, chosen, (old) => [...new Set([...old, typed.trim()])]);
    if (isAdded && pattern.value === typed) pattern.value = "";
  }

  /** @param {Pattern} rule */
  function item({ effect, pattern: text, origin, scope, caveat }) {
    const { label, tone } = EFFECTS[effect];
    const remove = async () => {
      if (scope && (await edit(scope, effect, (old) => old.filter((it) => it !== text)))) pattern.focus();
    };
    return h(
      "li",
      {},
      h("span", { class: `badge ${tone}` }, label),
      h(
        "div",
        {},
        h("code", {}, text),
        h("p", { class: "muted" }, origin),
        caveat && h("p", { class: "settings-caveat" }, caveat),
      ),
      scope && quietButton(t("Remove"), remove, t("Remove {name}", { name: text })),
    );
  }

  const list = h("ul", { class: "settings-card settings-list" });
  const draw = redrawn(list, (/** @type {Pattern[]} */ rules) =>
    rules.length ? rules.map(item) : [h("li", { class: "muted" }, t("There are no rules."))],
  );
  const element = h(
    "section",
    { "aria-label": t("Rules") },
    h("h2", {}, t("Rules")),
    h(
      "p",
      { class: "muted" },
      t(
        "A rule names a command or a tool, and * stands for any further words. Deny beats Ask, and Ask beats Allow. An allowed command may leave the sandbox unasked.",
      ),
    ),
    form(
      { class: "settings-adder" },
      add,
      effect,
      pattern,
      h("button", { class: "button primary" }, t("Add rule")),
    ),
    error.element,
    list,
  );
  const effects = /** @type {Effect[]} */ (Object.keys(EFFECTS));
  return { element, update: () => draw(effects.flatMap((effect) => patternsOf(store, effect))) };
}

/**
 * Those of both files, and any others that are in force.
 * @param {Store} store
 * @param {Effect} effect
 */
function patternsOf(store, effect) {
  const path = pathOf(effect);
  const { value, origin = "" } = store.inForce(path);
  /** @type {string[]} */
  const inForce = Array.isArray(value) ? value : [];
  /** @type {Pattern[]} */
  const rules = [];
  for (const scope of /** @type {const} */ (["user", "project"])) {
    const own = store.written(scope, path);
    for (const pattern of Array.isArray(own) ? own : []) {
      const caveat = inForce.includes(pattern) ? null : store.read(scope, path).caveat;
      rules.push({ effect, pattern, origin: store.files[scope]?.path ?? "", scope, caveat });
    }
  }
  const others = inForce.filter((pattern) => !rules.some((rule) => rule.pattern === pattern));
  return [...rules, ...others.map((pattern) => ({ effect, pattern, origin, scope: null, caveat: null }))];
}

function savedSection() {
  const error = refusal();
  const heading = h("h2", { tabindex: -1 }, t("Saved by answering “always”"));

  /** @param {SavedRule} rule */
  function item({ id, workspace, folder, level, action, subject, beyond }) {
    const values = { folder: folder ?? workspace, level };
    const reach = beyond
      ? t("In {folder}, past the sandbox {level}", values)
      : t("In {folder}, within the sandbox {level}", values);
    const remove = async () => {
      await error.attempt(() => request("DELETE", `x/saved-rules/${id}`));
      await refresh();
      heading.focus();
    };
    return h(
      "li",
      {},
      h("span", { class: "badge good" }, action),
      h("div", {}, h("code", {}, subject), h("p", { class: "muted" }, reach)),
      quietButton(t("Remove"), remove, t("Remove {name}", { name: subject })),
    );
  }

  const list = h("ul", { class: "settings-card settings-list" });
  const draw = redrawn(list, (/** @type {SavedRule[] | string} */ rules) => {
    if (typeof rules === "string") return [h("li", { class: "settings-error" }, rules)];
    return rules.length ? rules.map(item) : [h("li", { class: "muted" }, t("There are no saved rules."))];
  });
  const refresh = oneAtATime(async () => {
    const explain = (/** @type {unknown} */ error) =>
      t("The saved rules cannot be read: {reason}", { reason: messageOf(error) });
    draw(await request("GET", "x/saved-rules").catch(explain));
  });
  return { element: h("section", { "aria-label": t("Saved rules") }, heading, error.element, list), refresh };
}
