// What a package may do, and the user's yes to it. It says what `dsh plugin install` says on a terminal.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { dialog } from "../core/overlays.js";

/**
 * @typedef {{text: string, full_control: boolean}} Right
 * @typedef {{confinement: "no_code" | "sandbox" | "waived" | "none", rights: Right[]}} Access
 *
 * @typedef {object} Terms
 * @property {string} name
 * @property {string | null} version
 * @property {{location: string}} source
 * @property {string} sha256
 * @property {string | null} installed_version
 * @property {boolean} is_downgrade
 * @property {Right[]} more The rights that the installed version lacks.
 * @property {string | null} unconfined_because
 * @property {string} digest Stands for all of this, so that a yes is to nothing else.
 *
 * @typedef {Access & Terms} Proposal
 */

/**
 * @param {Access} access
 * @param {Right[]} [added] Those to mark as new.
 */
export function grants({ confinement, rights }, added = []) {
  /** @param {Right} right */
  const item = ({ text, full_control }) =>
    h(
      "li",
      {},
      h("span", {}, text),
      full_control && h("span", { class: "badge bad" }, t("Full control")),
      added.some((it) => it.text === text) && h("span", { class: "badge warn" }, t("New")),
    );
  const list = rights.length > 0 && h("ul", {}, rights.map(item));
  return h("div", { class: "grants" }, h("p", {}, headingOf(confinement, rights.length === 0)), list);
}

/**
 * @param {Access["confinement"]} confinement
 * @param {boolean} hasNone
 */
function headingOf(confinement, hasNone) {
  if (confinement !== "sandbox") return hasNone ? t("It has no code.") : t("It may:");
  if (hasNone) return t("It runs in the sandbox, with only a data folder of its own.");
  return t("It runs in the sandbox, with a data folder of its own, and may:");
}

/** @param {Proposal} proposal */
export function askForConsent(proposal) {
  const {
    name,
    version,
    source,
    sha256,
    installed_version: installed,
    more,
    unconfined_because: cause,
  } = proposal;
  const values = { package: [name, version].join(" ").trim(), version: installed ?? "" };
  const replaces = proposal.is_downgrade
    ? t("This is a downgrade from {version}.", values)
    : t("Version {version} is installed.", values);
  const body = [
    h("p", {}, t("From {source}", { source: source.location })),
    installed && h("p", {}, replaces),
    cause &&
      h("p", { class: "grants-warning" }, t("It cannot run in the sandbox, because {cause}.", { cause })),
    grants(proposal, installed ? more : []),
    installed &&
      more.length > 0 &&
      h("p", { class: "grants-warning" }, t("It wants more than the installed version.")),
    h("p", { class: "grants-checksum" }, "SHA-256 ", h("code", {}, sha256)),
  ];
  const hasFullControl = proposal.rights.some((right) => right.full_control);
  const action = hasFullControl ? t("Install with full control") : t("Install");
  return dialog(t("Install {package}?", values), body, action, hasFullControl ? "danger" : "primary");
}
