// The session's settings, and how full the model's window is.

import { request } from "../core/api.js";
import { h, svg } from "../core/dom.js";
import { cost, tokens } from "../core/format.js";
import { icon } from "../core/icons.js";
import { fromServer, t } from "../core/language.js";
import { askForLine, attempt, dialog, menu } from "../core/overlays.js";
import { navigate } from "../shell/router.js";

/** @import { IconName } from "../core/icons.js" */
/** @import { MenuItem } from "../core/overlays.js" */
/** @import { Session } from "../shell/session.js" */

/**
 * @param {Session} session
 * @returns {MenuItem[]}
 */
function models(session) {
  const { route, model } = session.settings;
  const usable = (session.options?.models ?? []).filter((offer) => !offer.lacks).map((offer) => offer.route);
  if (route && model && !usable.some((it) => it.name === route && it.model === model))
    usable.unshift({ name: route, model });
  /** @type {(route: string | null | undefined, model?: string | null) => Promise<void>} */
  const choose = async (route, named) => {
    const chosen =
      named ?? (await askForLine(t("Name of a model of {route}", { route: route ?? "" }), "", t("Use it")));
    if (chosen) await session.change({ route, model: chosen });
  };
  return [
    ...usable.map((it) => ({
      label: it.model ?? `${it.name}…`,
      hint: it.name,
      checked: it.name === route && it.model === model,
      act: () => choose(it.name, it.model),
    })),
    { label: t("Another model…"), disabled: !route, act: () => choose(route) },
    { label: t("Set up a provider…"), act: () => navigate("/setup") },
  ];
}

/** @type {(session: Session, key: "mode" | "permissions", offers?: {name: string, description: string}[]) => MenuItem[]} */
const named = (session, key, offers = []) =>
  offers.map(({ name, description }) => ({
    label: name,
    hint: fromServer(description),
    checked: session.settings[key] === name,
    act: () => session.change({ [key]: name }),
  }));

/**
 * The efforts that the session's model takes, if the catalogue tells.
 * @param {Session} session
 */
function knownEfforts({ options, settings }) {
  const isPresent = (/** @type {{name: string, model: string | null}} */ { name, model }) =>
    name === settings.route && model === settings.model;
  return options?.models.find(({ route }) => isPresent(route))?.route.efforts;
}

/**
 * @param {Session} session
 * @returns {Promise<MenuItem[]>}
 */
async function efforts(session) {
  const known = knownEfforts(session);
  /** @type {{value: string}[]} */
  const offered = known
    ? [...known, "default"].map((value) => ({ value }))
    : await request("GET", `commands/effort${session.id ? `?session=${session.id}` : ""}`);
  return offered.map(({ value }) => ({
    label: value === "default" ? t("Default") : value,
    checked: value === (session.settings.effort ?? "default"),
    act: () => session.change({ effort: value }),
  }));
}

/** @param {Session} session */
function explainSize({ details: { size, window } }) {
  if (!size) return;
  /** @type {[string, number | null | undefined][]} */
  const parts = [
    [t("System prompt"), size.system],
    [t("Tools"), size.tools],
    [t("Messages"), size.messages],
    [t("Next request"), size.tokens],
    [t("The model's window"), window],
  ];
  const rows = parts.flatMap(([name, count]) => [
    h("dt", {}, name),
    h("dd", {}, count ? t("{count} tokens", { count: tokens(count) }) : "–"),
  ]);
  dialog(t("Context"), [
    h("dl", {}, rows),
    h("p", {}, t("The first three are estimates. /compact makes room.")),
  ]);
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function pickers(session, signal) {
  /** @type {(name: IconName, title: string, items: () => MenuItem[] | Promise<MenuItem[]>) => (value?: string | null) => HTMLElement} */
  const picker = (name, title, items) => {
    const label = h("span", { class: "clip" });
    const button = h(
      "button",
      { type: "button", class: `button quiet picker picker-${name}`, title, "aria-haspopup": "menu" },
      icon(name),
      label,
    );
    button.addEventListener("click", async () => {
      if (button.ariaExpanded === "true") return;
      await session.loadOptions();
      await attempt(async () => menu(button, await items()));
    });
    return (value) => {
      label.textContent = button.dataset.value = value ?? "";
      button.ariaLabel = t("{setting}: {value}", { setting: title, value: value ?? "" });
      button.hidden = !value;
      return button;
    };
  };
  const mode = picker("layers", t("Mode"), () => named(session, "mode", session.options?.modes));
  const permissions = picker("shield", t("Permissions"), () =>
    named(session, "permissions", session.options?.permissions),
  );
  const model = picker("chip", t("Model"), () => models(session));
  const effort = picker("bulb", t("Effort"), () => efforts(session));
  const onclick = () => attempt(() => session.change({ plan: !session.settings.plan }));
  const plan = h(
    "button",
    {
      type: "button",
      class: "button quiet picker",
      "aria-label": t("Plan"),
      title: t("Plan mode: change nothing until you accept a plan"),
      onclick,
    },
    icon("list"),
    h("span", {}, t("Plan")),
  );

  const circle = { cx: 8, cy: 8, r: 6, pathLength: 100 };
  const arc = svg("circle", circle);
  const share = h("span");
  const gauge = h(
    "button",
    { type: "button", class: "button quiet gauge", onclick: () => explainSize(session) },
    svg("svg", { class: "glyph", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("circle", circle), arc),
    share,
  );

  const spent = h("small", { class: "muted spent", title: t("What the session has cost. /cost has more.") });

  function draw() {
    const {
      settings,
      options,
      details: { size, window },
    } = session;
    plan.hidden = typeof settings.plan !== "boolean";
    plan.ariaPressed = String(settings.plan);
    const percent = size && window ? Math.min(100, Math.round((100 * size.tokens) / window)) : 0;
    arc.setAttribute("stroke-dasharray", `${percent} 100`);
    share.textContent = window ? `${percent}%` : tokens(size?.tokens ?? 0);
    const used = tokens(size?.tokens ?? 0);
    // The name has the visible text, so that a voice can ask for the button by what it shows.
    gauge.title = gauge.ariaLabel = window
      ? t("Context: {used} of {window} tokens, {percent}%", { used, window: tokens(window), percent })
      : t("Context: {used} tokens", { used });
    gauge.classList.toggle("full", percent >= 80);
    gauge.hidden = !size;
    const total = session.details.cost?.total;
    spent.hidden = !total?.requests;
    spent.textContent = total ? cost(total) : "";
    const takesEffort = settings.route && knownEfforts(session)?.length !== 0;
    const custom = settings.permissions === null && options?.permissions.length ? t("custom") : null;
    return [
      mode(settings.mode),
      permissions(settings.permissions ?? custom),
      plan,
      h("span", { class: "gap" }),
      model(settings.model ?? settings.route),
      effort(takesEffort ? (settings.effort ?? t("default")) : null),
      spent,
      gauge,
    ];
  }
  session.addEventListener("change", draw, { signal });
  return draw();
}
