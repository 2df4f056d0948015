// The keys that work everywhere, and the list of all keys.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { dialog } from "../core/overlays.js";
import { navigate } from "./router.js";
import { toggleSidebar } from "./sidebar.js";

const MOD = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";
const KEYS = [
  ["Enter", t("Send; during a turn, steer it")],
  ["Alt Enter", t("Queue for after the turn")],
  ["Shift Enter", t("New line")],
  ["Esc", t("Stop the turn, from the message box")],
  ["↑", t("Your last message, in an empty box")],
  ["/", t("Commands; Tab completes")],
  [`${MOD} .`, t("Go to the question; 1–9 choose")],
  [`${MOD} K`, t("Search sessions")],
  [`${MOD} Shift O`, t("New chat")],
  [`${MOD} B`, t("Show or hide the sidebar")],
  [`${MOD} /`, t("This list")],
];

export function showKeys() {
  const rows = KEYS.flatMap(([keys, what]) => [
    h("dt", {}, what),
    h(
      "dd",
      {},
      keys.split(" ").map((key) => h("kbd", {}, key)),
    ),
  ]);
  dialog(t("Keyboard shortcuts"), [h("dl", {}, rows)]);
}

/** @param {string} selector */
const focus = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus();

/** @type {Record<string, () => void>} */
const ACTIONS = {
  k() {
    toggleSidebar(true);
    focus("#session-search");
  },
  O: () => navigate("/"),
  b: () => toggleSidebar(),
  ".": () => focus(".question"),
  "/": showKeys,
};

export function listenForKeys() {
  addEventListener("keydown", (event) => {
    if (
      !(MOD === "⌘" ? event.metaKey : event.ctrlKey) ||
      event.altKey ||
      document.querySelector("dialog[open]")
    )
      return;
    const act = ACTIONS[event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase()];
    if (!act) return;
    event.preventDefault();
    act();
  });
}
