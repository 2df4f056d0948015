// What the chat says of its folder: that it is gone, that its config is not trusted, or that it needs another dsh.

import { fill, h } from "../core/dom.js";
import { baseName } from "../core/format.js";
import { icon } from "../core/icons.js";
import { t } from "../core/language.js";
import { attempt } from "../core/overlays.js";
import { reviewAndTrust } from "./trust.js";
import { visit } from "./visit.js";

/** @import { IconName } from "../core/icons.js" */
/** @import { Project, Session, UntrustedFolder } from "../shell/session.js" */

/**
 * @param {IconName} symbol
 * @param {string} text
 * @param {HTMLElement} [action]
 */
function notice(symbol, text, action) {
  return h(
    "div",
    { class: "project-notice", role: "status", tabindex: -1 },
    icon(symbol),
    h("span", {}, text),
    action,
  );
}

/**
 * A button that takes no second click while it works. It is not disabled, which would lose the focus.
 * @param {string} label
 * @param {() => Promise<unknown>} act
 */
function actionButton(label, act) {
  const button = h("button", { class: "button" }, label);
  button.addEventListener("click", async () => {
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = "true";
    await attempt(act);
    button.ariaDisabled = "false";
  });
  return button;
}

/** @type {(session: Session, untrusted: UntrustedFolder, ondone: () => void) => HTMLElement} */
function trustNotice(session, { folder, files, was_trusted }, ondone) {
  const values = { folder: baseName(folder), files: files.join(", ") };
  const text = was_trusted
    ? t("The config of “{folder}” has changed: {files}. What you trusted before stays in force.", values)
    : t("The config of “{folder}” is not trusted, and is ignored: {files}", values);
  const review = () => reviewAndTrust(folder).finally(session.loadProject).finally(ondone);
  return notice("shield", text, actionButton(t("Review…"), review));
}

/** @type {(session: Session, project: Project) => HTMLElement | null} */
function otherConfigNotice(session, { cwd, other_config }) {
  if (!other_config) return null;
  const folder = baseName(cwd);
  const text = other_config.there.length
    ? t("“{folder}” has a config of its own, so its chats run in a dsh of their own.", { folder })
    : t("This dsh has the config of another project, which must not apply to “{folder}”.", { folder });
  const action = actionButton(t("Continue in “{folder}”", { folder }), () => visit(session));
  action.classList.add("primary");
  return notice("folder", text, action);
}

/**
 * @param {Session} session
 * @param {() => void} focusComposer
 */
export function projectNotices(session, focusComposer) {
  const element = h("div", { class: "dock-part" });

  /** If the button that had the focus has gone, gives it to the first of these that can take it. */
  function rescueFocus() {
    const isLost = () => document.activeElement === document.body;
    if (isLost()) element.querySelector("button")?.focus();
    if (isLost()) focusComposer();
    if (isLost()) element.querySelector("div")?.focus();
  }

  let drawn = "";
  function draw() {
    const { project } = session;
    const wanted = JSON.stringify(project);
    if (wanted === drawn) return;
    drawn = wanted;
    // By then the view has shown or hidden the composer.
    if (element.contains(document.activeElement)) queueMicrotask(rescueFocus);
    if (!project) return fill(element);
    if (project.exists === false)
      return fill(element, notice("alert", t("There is no folder {path}", { path: project.cwd })));
    fill(
      element,
      project.untrusted.map((untrusted) => trustNotice(session, untrusted, rescueFocus)),
      project.not_applied &&
        notice(
          "alert",
          t("No chat runs here until you mend the config and trust it again: {reason}", {
            reason: project.not_applied,
          }),
        ),
      otherConfigNotice(session, project),
    );
  }
  return { element, draw };
}
