// Installs, updates and removals, with their progress. They go on if the view is left.

import { ApiError, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";
import { dialog } from "../core/overlays.js";
import { restarting } from "../plugins/restarts.js";
import { askForConsent } from "./consent.js";

/** @import { Outcome } from "../setup/forms.js" */
/** @import { Proposal } from "./consent.js" */

/** @typedef {{source: string, index?: string, sha256?: string, config?: string[]}} Source */

/**
 * @param {Outcome} outcome Where the progress and the result are shown.
 * @param {() => Promise<unknown>} refresh
 */
export function packageChanges(outcome, refresh) {
  /**
   * The server installs only what was agreed to. If the package has changed meanwhile, it proposes anew.
   * @param {"install" | "update"} action
   * @param {object} wanted
   * @param {string} name
   */
  async function agreeAndApply(action, wanted, name) {
    /** @type {string[]} */
    const agreed = [];
    outcome.progress(t("Fetching {package}…", { package: name }));
    for (;;) {
      const send = () => request("POST", `x/packages/${action}`, { ...wanted, agreed });
      /** @type {{proposal: Proposal} | {installed: Proposal}} Until something is agreed to, nothing changes. */
      const answer = await (agreed.length > 0 ? restarting(send) : send());
      if ("installed" in answer) {
        await refresh();
        const installed = [answer.installed.name, answer.installed.version].join(" ").trim();
        return outcome.say(t("{package} is installed.", { package: installed }));
      }
      outcome.say();
      if (!(await askForConsent(answer.proposal))) return;
      agreed.push(answer.proposal.digest);
      outcome.progress(t("Trying {package} with your other plugins…", { package: answer.proposal.name }));
    }
  }

  /** @param {string} name */
  async function confirmAndRemove(name) {
    const values = { package: name };
    const effect = h(
      "p",
      {},
      t("Its plugins stop, and what they replaced comes back. Its data folder stays."),
    );
    if (!(await dialog(t("Remove {package}?", values), [effect], t("Remove"), "danger"))) return;
    outcome.progress(t("Removing {package}…", values));
    const { saved } = await restarting(() => request("POST", "x/packages/remove", { name }));
    await refresh();
    if (saved)
      outcome.say(t("{package} is removed. Its settings are kept in {file}.", { ...values, file: saved }));
    else outcome.say(t("{package} is removed.", values));
  }

  /**
   * @param {string} text
   * @returns {(error: unknown) => [string, string?]}
   */
  const failure = (text) => (error) => {
    const needsChecksum = error instanceof ApiError && error.code === "needs_checksum";
    return needsChecksum
      ? [t("Enter the checksum that the publisher gives for this URL.")]
      : [text, messageOf(error)];
  };

  return {
    /** @param {Source} wanted */
    install: (wanted) =>
      outcome.run(
        () => agreeAndApply("install", wanted, wanted.source),
        failure(t("The install has failed.")),
      ),
    /** @param {string} name */
    update: (name) =>
      outcome.run(() => agreeAndApply("update", { name }, name), failure(t("The update has failed."))),
    /** @param {string} name */
    remove: (name) => outcome.run(() => confirmAndRemove(name), failure(t("The removal has failed."))),
  };
}
