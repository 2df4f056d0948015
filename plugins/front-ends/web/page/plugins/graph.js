// The picture of the rows: those that need each other as a graph, and the others beneath it.

import { h, svg } from "../core/dom.js";
import { t } from "../core/language.js";
import { layOut } from "./layout.js";
import { needsOf, stateOf } from "./model.js";

/** @import { Cell } from "./layout.js" */
/** @import { Row } from "./model.js" */

const WIDTH = 124;
const GAP = 38;
const HEIGHT = 28;
const PROVIDER_HEIGHT = 42;
const MARGIN = 4;
const NAME_LENGTH = 14;
const SERVICES_LENGTH = 19;
/** Below this scale the names are hard to read, so the picture scrolls instead. */
const LEAST_SCALE = 0.8;

/**
 * @param {Row[]} rows
 * @param {string | null} selected
 * @param {((row: Row) => boolean) | null} filter
 * @param {(id: string) => void} select
 */
export function picture(rows, selected, filter, select) {
  const needs = needsOf(rows);
  const provides = (/** @type {string} */ id) => rows.find((row) => row.id === id)?.manifest.provides ?? [];
  const layout = layOut(needs, (id) => (provides(id).length ? PROVIDER_HEIGHT : HEIGHT));
  const lit = needs.filter(({ from, to }) => from === selected || to === selected);
  /** @param {Row} row */
  const attributes = (row) => {
    const state = stateOf(row);
    const near = lit.some(({ from, to }) => from === row.id || to === row.id);
    const faint = filter ? !filter(row) : lit.length > 0 && !near;
    return {
      class: `plugins-node${near ? " plugins-near" : ""}${faint ? " plugins-faint" : ""}`,
      "data-key": `row ${row.id}`,
      "data-state": state.name,
      "data-tone": state.tone,
      "aria-pressed": String(row.id === selected),
      tabindex: row.id === (selected ?? rows[0].id) ? 0 : -1,
      onclick: () => select(row.id),
    };
  };

  const lines = layout.routes.map(({ need, way }) => {
    const emphasis = lit.includes(need) ? "plugins-near" : lit.length || filter ? "plugins-faint" : "";
    const end = way[way.length - 1];
    return svg(
      "g",
      { class: `plugins-line ${emphasis}`, "data-kind": need.kind },
      svg("title", {}, describeNeed(need)),
      svg("path", { d: pathOf(way) }),
      svg("path", { class: "plugins-arrow", d: `M${xOf(end)},${end.y} l-6,-3.5 v7 z` }),
    );
  });
  lines.sort((a, b) => Number(a.matches(".plugins-near")) - Number(b.matches(".plugins-near")));
  const nodes = rows.flatMap((row) => {
    const cell = layout.rows.get(row.id);
    return cell ? [node(row, cell, attributes(row))] : [];
  });
  const width = layout.columns * (WIDTH + GAP) - GAP + 2 * MARGIN;
  const viewBox = `${-MARGIN} ${-MARGIN} ${width} ${Math.max(0, layout.height) + 2 * MARGIN}`;
  const graph = svg("svg", { viewBox, role: "group", "aria-label": t("Service graph") }, lines, nodes);
  graph.style.maxWidth = `${width}px`;
  graph.style.minWidth = `${width * LEAST_SCALE}px`;

  const loose = rows
    .filter((row) => !layout.rows.has(row.id))
    .map((row) =>
      h(
        "button",
        { ...attributes(row), "aria-label": nameOf(row), title: row.manifest.description || row.id },
        h("span", { class: "plugins-glyph" }, stateOf(row).glyph),
        h("span", { class: "plugins-id" }, row.id),
      ),
    );
  return { graph, loose };
}

/**
 * @param {Row} row
 * @param {Cell} cell
 * @param {Parameters<typeof h>[1]} attributes
 */
function node(row, cell, attributes) {
  const services = row.manifest.provides?.join(", ");
  const transform = `translate(${xOf(cell)} ${cell.y - cell.height / 2})`;
  return svg(
    "g",
    { ...attributes, role: "button", transform },
    svg("title", {}, nameOf(row)),
    svg("desc", {}, row.manifest.description),
    svg("rect", { width: WIDTH, height: cell.height, rx: 7 }, svg("title", {}, row.manifest.description)),
    svg("text", { class: "plugins-glyph", x: 14, y: 18, "text-anchor": "middle" }, stateOf(row).glyph),
    svg("text", { class: "plugins-id", x: 24, y: 18.5 }, clip(row.id, NAME_LENGTH)),
    services && svg("text", { class: "plugins-services", x: 9, y: 34 }, clip(services, SERVICES_LENGTH)),
  );
}

/** @param {Row} row */
function nameOf(row) {
  return `${row.id}, ${stateOf(row).label}`;
}

/**
 * @param {string} text
 * @param {number} length
 */
function clip(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** @param {Cell} cell */
function xOf({ column }) {
  return column * (WIDTH + GAP);
}

/** @param {Cell[]} way */
function pathOf(way) {
  const legs = way.slice(1).map((to, at) => {
    const from = way[at];
    const end = xOf(to) - 5;
    const start = xOf(from) + WIDTH;
    const bend = GAP / 2;
    return `${at ? "L" : "M"}${start},${from.y} C${start + bend},${from.y} ${end - bend},${to.y} ${end},${to.y}`;
  });
  return legs.join(" ");
}

/** @type {Record<string, [number, number] | undefined>} */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * The rows are one stop of the Tab key, and an arrow moves to the nearest one that way.
 * @param {KeyboardEvent & {target: HTMLElement, currentTarget: HTMLElement}} event
 */
export function steer(event) {
  const { target, currentTarget } = event;
  const direction = DIRECTIONS[event.key];
  if (!target.matches(".plugins-node") || event.altKey || event.metaKey) return;
  if (event.key === "Enter" || event.key === " ") target.dispatchEvent(new MouseEvent("click"));
  else if (direction) {
    const here = target.getBoundingClientRect();
    const ahead = [...currentTarget.querySelectorAll(".plugins-node")].flatMap((other) => {
      const there = other.getBoundingClientRect();
      const x = there.x - here.x;
      const y = there.y - here.y;
      const along = x * direction[0] + y * direction[1];
      const aside = Math.abs(direction[0] ? y : x);
      return along > HEIGHT / 2 ? [{ other, distance: along + 2 * aside }] : [];
    });
    /** @type {HTMLElement | undefined} */ (ahead.sort((a, b) => a.distance - b.distance)[0]?.other)?.focus();
  } else return;
  event.preventDefault();
}

/** @param {import("./model.js").Need} need */
function describeNeed({ to, kind, services }) {
  const values = { row: to, services: services.join(", ") };
  return kind === "injects" ? t("{row} injects {services}", values) : t("{row} follows {services}", values);
}
