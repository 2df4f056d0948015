// Line icons, each one path on a grid of 16.

import { h, svg } from "./dom.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2";
const SHEET = "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5";

const PATHS = {
  agent: "M3 5.5h10V13H3zM8 5.5v-3M6 8.5v1M10 8.5v1M1 9v1M15 9v1",
  alert: `${RING}M8 5v3.5M8 11v.01`,
  bell: "M3 11.5h10L11.8 9.5V6.5a3.8 3.8 0 0 0-7.6 0v3zM6.7 13.7h2.6",
  bulb: "M6 11.5v-1a4.2 4.2 0 1 1 4 0v1zM6.7 14h2.6",
  check: "m3.5 8.5 3 3 6-7",
  chip: "M4 4h8v8H4zM6.5 2v2M9.5 2v2M6.5 12v2M9.5 12v2M2 6.5h2M2 9.5h2M12 6.5h2M12 9.5h2",
  clip: "m13 7.5-5 5a3.2 3.2 0 0 1-4.5-4.5l5-5a2.1 2.1 0 0 1 3 3l-5 5a1 1 0 0 1-1.5-1.5L9.5 5",
  close: "m4 4 8 8M12 4l-8 8",
  copy: "M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1",
  done: `${RING}M5.5 8.2l1.8 1.8 3.2-3.8`,
  down: "M8 3v10M4 9l4 4 4-4",
  edit: "m3 13 .7-3L11 2.7 13.3 5 6 12.3zM9.5 4.2l2.3 2.3",
  export: "M8 2.5V10M5 7l3 3 3-3M3 11v2.5h10V11",
  file: SHEET,
  folder: "M2 3.5h4l1.5 2H14V13H2z",
  fork: "M8 14V9L3.5 4M8 9l4.5-5M3 7V3.5h3.5M13 7V3.5H9.5",
  globe: `${RING}M2 8h12M8 2c-3 3-3 9 0 12M8 2c3 3 3 9 0 12`,
  goal: `${RING}M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5`,
  image: "M2 3h12v10H2zM2 11l3.5-3.5L11 13M9.5 11l2-2L14 11.5M10.5 6v.01",
  keys: "M1.5 4h13v8h-13zM5 9.5h6M4.5 6.5v.01M8 6.5v.01M11.5 6.5v.01",
  layers: "m8 2.5 6 3-6 3-6-3zM2 8.2l6 3 6-3M2 11l6 3 6-3",
  list: "m2 4.5 1 1 2-2M2 10.5l1 1 2-2M8 4.5h6M8 10.5h6",
  more: "M3 7.6v.8M8 7.6v.8M13 7.6v.8M2.6 8h.8M7.6 8h.8M12.6 8h.8",
  next: "m6 4 4 4-4 4",
  pane: "M2 3h12v10H2zM10 3v10",
  plug: "M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14",
  plus: "M8 3v10M3 8h10",
  rewind: "M5.5 3 2.5 6l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7H6",
  ring: RING,
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.3 10.3 14 14",
  shield: "m8 2 5 2v4c0 3-2 5-5 6-3-1-5-3-5-6V4z",
  sidebar: "M2 3h12v10H2zM6 3v10",
  sliders: "M2 5h6.5M11.5 5H14M2 11h2.5M7.5 11H14M8.5 3.5h3v3h-3zM4.5 9.5h3v3h-3z",
  stop: "M4.5 4.5h7v7h-7z",
  terminal: "m3 4.5 3.5 3.5L3 11.5M8.5 12H13",
  theme: `${RING}M8 2v12M8 5.5h5.3M8 8h6M8 10.5h5.3`,
  tool: "m8 2 5.2 3v6L8 14l-5.2-3V5zM8 8v6M8 8l5.2-3M8 8 2.8 5",
  trash: "M3 4.5h10M6 4.5v-2h4v2M4.5 4.5l.5 9h6l.5-9",
  up: "M8 13V3M4 7l4-4 4 4",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return svg(
    "svg",
    { class: `glyph glyph-${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
}

/**
 * @param {IconName} name
 * @param {string} label
 * @param {(button: HTMLButtonElement) => unknown} act
 */
export function iconButton(name, label, act) {
  const button = h(
    "button",
    { type: "button", class: "button quiet square", title: label, "aria-label": label },
    icon(name),
  );
  button.addEventListener("click", () => act(button));
  return button;
}
