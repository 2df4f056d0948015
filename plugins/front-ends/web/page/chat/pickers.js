// The session's settings, and how full the model's window is.

import { h, svg } from "../core/dom.js";
import { cost, tokens } from "../core/format.js";
import { icon } from "../core/icons.js";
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
    const chosen = named ?? (await askForLine(`Name of a model of ${route}`, "", "Use it"));
    if (chosen) await session.change({ route, model: chosen });
  };
  return [
    ...usable.map((it) => ({
      label: it.model ?? `${it.name}…`,
      hint: it.name,
      checked: it.name === route && it.model === model,
      act: () => choose(it.name, it.model),
    })),
    { label: "Another model…", disabled: !route, act: () => choose(route) },
    { label: "Set up a provider…", act: () => navigate("/setup") },
  ];
}

/** @type {(session: Session, key: "mode" | "permissions", offers?: {name: string, description: string}[]) => MenuItem[]} */
const named = (session, key, offers = []) =>
  offers.map(({ name, description }) => ({
    label: name,
    hint: description,
    checked: session.settings[key] === name,
    act: () => session.change({ [key]: name }),
  }));

/** @param {Session} session */
function explainSize({ details: { size, window } }) {
  if (!size) return;
  const parts = {
    "System prompt": size.system,
    Tools: size.tools,
    Messages: size.messages,
    "Next request": size.tokens,
    "The model's window": window,
  };
  const rows = Object.entries(parts).flatMap(([name, count]) => [
    h("dt", {}, name),
    h("dd", {}, count ? `${tokens(count)} tokens` : "–"),
  ]);
  dialog("Context", [h("dl", {}, rows), h("p", {}, "The first three are estimates. /compact makes room.")]);
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function pickers(session, signal) {
  /** @type {(name: IconName, title: string, items: () => MenuItem[]) => (value?: string | null) => HTMLElement} */
  const picker = (name, title, items) => {
    const label = h("span", { class: "clip" });
    const button = h(
      "button",
      { type: "button", class: "button quiet picker", title, "aria-haspopup": "menu" },
      icon(name),
      label,
    );
    button.addEventListener("click", async () => {
      if (button.ariaExpanded === "true") return;
      await session.loadOptions();
      menu(button, items());
    });
    return (value) => {
      label.textContent = button.dataset.value = value ?? "";
      button.ariaLabel = `${title}: ${value}`;
      button.hidden = !value;
      return button;
    };
  };
  const mode = picker("layers", "Mode", () => named(session, "mode", session.options?.modes));
  const permissions = picker("shield", "Permissions", () =>
    named(session, "permissions", session.options?.permissions),
  );
  const model = picker("chip", "Model", () => models(session));
  const onclick = () => attempt(() => session.change({ plan: !session.settings.plan }));
  const plan = h(
    "button",
    {
      type: "button",
      class: "button quiet picker",
      "aria-label": "Plan",
      title: "Plan mode: change nothing until you accept a plan",
      onclick,
    },
    icon("list"),
    h("span", {}, "Plan"),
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

  const spent = h("small", { class: "muted spent", title: "What the session has cost. /cost has more." });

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
    gauge.title = `Context: ${tokens(size?.tokens ?? 0)}${window ? ` of ${tokens(window)}` : ""} tokens`;
    // The name has the visible text, so that a voice can ask for the button by what it shows.
    gauge.ariaLabel = window ? `${gauge.title}, ${share.textContent}` : gauge.title;
    gauge.classList.toggle("full", percent >= 80);
    gauge.hidden = !size;
    const total = session.details.cost?.total;
    spent.hidden = !total?.requests;
    spent.textContent = total ? cost(total) : "";
    const custom = settings.permissions === null && options?.permissions.length ? "custom" : null;
    return [
      mode(settings.mode),
      permissions(settings.permissions ?? custom),
      plan,
      h("span", { class: "gap" }),
      model(settings.model ?? settings.route),
      spent,
      gauge,
    ];
  }
  session.addEventListener("change", draw, { signal });
  return draw();
}
