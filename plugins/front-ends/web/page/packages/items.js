// A package in a list: one that is installed, or one that an index has.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { button } from "../setup/forms.js";
import { grants } from "./consent.js";

/** @import { Child } from "../core/dom.js" */
/** @import { packageChanges } from "./changes.js" */
/** @import { Access } from "./consent.js" */

/**
 * @typedef {ReturnType<typeof packageChanges>} Changes
 * @typedef {{id: string, state: string, reason: string | null}} Row
 * @typedef {Access & {name: string, version: string | null, source: {location: string} | null, rows: Row[]}} Package
 *
 * @typedef {object} Hit
 * @property {string} name
 * @property {string} version
 * @property {string | null} [description]
 * @property {string} index
 * @property {string | null} installed
 * @property {string | null} problem
 */

/**
 * @param {Package} installed
 * @param {Hit | undefined} update
 * @param {Changes} changes
 */
export function installedItem(installed, update, changes) {
  const { name, version, source, rights, rows } = installed;
  const broken = rows.filter((row) => row.reason);
  const badges = [
    rights.some((right) => right.full_control) && h("span", { class: "badge bad" }, t("Full control")),
    broken.length > 0 && h("span", { class: "badge bad" }, t("Not running")),
    rows.length > 0 &&
      rows.every((row) => row.state === "disabled") &&
      h("span", { class: "badge" }, t("Disabled")),
  ];
  const actions = [
    update &&
      button(t("Update to {version}", { version: update.version }), () => changes.update(name), "primary"),
    button(t("Remove"), () => changes.remove(name), "danger"),
  ];
  return item(name, version, badges, actions, [
    source && h("small", { class: "muted" }, t("From {source}", { source: source.location })),
    ...broken.map(({ reason }) => h("small", { class: "package-problem" }, reason)),
    h("details", {}, h("summary", {}, t("What it may do")), grants(installed)),
  ]);
}

/**
 * @param {Hit} hit
 * @param {Changes} changes
 */
export function foundItem({ name, version, description, index, installed, problem }, changes) {
  const badges = [
    h("span", { class: "badge" }, index),
    installed && h("span", { class: "badge good" }, t("{version} is installed", { version: installed })),
  ];
  const install =
    !installed && !problem && button(t("Install"), () => changes.install({ source: name, index }));
  return item(
    name,
    version,
    badges,
    [install],
    [description && h("p", {}, description), problem && h("small", { class: "package-problem" }, problem)],
  );
}

/**
 * @param {string} name
 * @param {string | null} version
 * @param {Child[]} badges
 * @param {Child[]} actions
 * @param {Child[]} details
 */
function item(name, version, badges, actions, details) {
  const title = h(
    "div",
    { class: "package-title" },
    h("b", {}, name),
    h("span", { class: "muted" }, version),
    badges,
  );
  const head = h("header", {}, title, h("div", { class: "form-row" }, actions));
  return h("article", { class: "package", "aria-label": name }, head, details);
}
