// The theme: the system's, light, dark, or a plugin's.

import { t } from "../core/language.js";
import { menu } from "../core/overlays.js";
import { addStyle, onSlotsChanged, removeStyle, slotsOf, titleOf } from "./slots.js";

const KEY = "dsh.theme";
const root = document.documentElement;

/** @type {(slot: {name: string}) => string} */
const themeOf = ({ name }) => `plugin:${name}`;

/** The choice of a plugin's theme is kept while that plugin is away, and the system's is shown meanwhile. */
function apply() {
  const chosen = localStorage.getItem(KEY) ?? "system";
  const slots = slotsOf("theme");
  const isAway = chosen.startsWith("plugin:") && !slots.some((slot) => themeOf(slot) === chosen);
  root.dataset.theme = isAway ? "system" : chosen;
  for (const slot of slots) {
    if (themeOf(slot) === chosen) addStyle(slot);
    else removeStyle(slot.id);
  }
}

/** @param {HTMLElement} button */
export function pickTheme(button) {
  /** @type {(theme: string, label: string) => import("../core/overlays.js").MenuItem} */
  const item = (theme, label) => ({
    label,
    checked: root.dataset.theme === theme,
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
