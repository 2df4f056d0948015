// The theme: the system's, light, dark, or a plugin's.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { menu } from "../core/overlays.js";
import { onSlotsChanged, slotsOf, titleOf } from "./slots.js";

const KEY = "dsh.theme";
const root = document.documentElement;

/** @type {(slot: {name: string}) => string} */
const themeOf = ({ name }) => `plugin:${name}`;

/** The choice of a plugin's theme is kept while that plugin is away, and the system's is shown meanwhile. */
function inForce() {
  const chosen = localStorage.getItem(KEY) ?? "system";
  const slot = slotsOf("theme").find((slot) => themeOf(slot) === chosen);
  return { slot, theme: chosen.startsWith("plugin:") && !slot ? "system" : chosen };
}

function apply() {
  const { slot, theme } = inForce();
  root.dataset.theme = theme;
  const earlier = document.querySelectorAll("link.plugin-theme");
  const removeEarlier = () => earlier.forEach((link) => link.remove());
  if (!slot) return removeEarlier();
  // The earlier sheet stays until this one is there, so that no other colours show in between.
  const href = `/slot-code/${slot.id}/style.css`;
  document.head.append(
    h("link", {
      rel: "stylesheet",
      class: "plugin-theme",
      href,
      onload: removeEarlier,
      onerror: removeEarlier,
    }),
  );
}

/** @param {HTMLElement} button */
export function pickTheme(button) {
  /** @type {(theme: string, label: string) => import("../core/overlays.js").MenuItem} */
  const item = (theme, label) => ({
    label,
    checked: inForce().theme === theme,
    act() {
      localStorage.setItem(KEY, theme);
      apply();
    },
  });
  menu(button, [
    item("system", t("System")),
    item("light", t("Light")),
    item("dark", t("Dark")),
    ...slotsOf("theme").map((slot) => item(themeOf(slot), titleOf(slot))),
  ]);
}

onSlotsChanged(apply);
addEventListener("storage", ({ key }) => key === KEY && apply());
