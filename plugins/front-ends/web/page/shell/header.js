// The bar above a view, and the window's title.

import { fill, h } from "../core/dom.js";
import { baseName } from "../core/format.js";
import { iconButton } from "../core/icons.js";
import { fromServer, t } from "../core/language.js";
import { live } from "../core/live.js";
import { menu } from "../core/overlays.js";
import { sidePaneToggle } from "../slots/side-pane.js";
import { sessionPath } from "./router.js";
import { actionsOf } from "./sessions.js";
import { toggleSidebar } from "./sidebar.js";

/** @import { Route } from "./router.js" */
/** @import { Session } from "./session.js" */

/** @type {Partial<Record<Route["view"], string>>} */
const TITLES = {
  settings: t("Settings"),
  plugins: t("Plugins"),
  packages: t("Packages"),
  setup: t("Models"),
  missing: t("Not found"),
};

/**
 * @param {HTMLElement} header
 * @param {Route} route
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function drawHeader(header, { view, id, panel }, session, signal) {
  const title = h("h1");
  const folder = h("span", { class: "topbar-folder" });
  const toggle = iconButton("sidebar", t("Show or hide the sidebar"), () => toggleSidebar());
  /** @type {(name: string, label: string, href: string) => HTMLElement} */
  const tab = (name, label, href) => h("a", { href, "aria-current": view === name && "page" }, label);
  const tabs = id
    ? [
        tab("chat", t("Chat"), sessionPath(id)),
        tab("trajectory", t("Trajectory"), `${sessionPath(id)}/trajectory`),
      ]
    : [];
  fill(
    header,
    toggle,
    title,
    folder,
    id && h("nav", { class: "topbar-tabs", "aria-label": t("Views of the session") }, tabs),
    sidePaneToggle,
    id && iconButton("more", t("Session actions"), (button) => menu(button, actionsOf(id))),
  );

  function draw() {
    const { panels, questions } = live.state;
    const name =
      view === "panel"
        ? fromServer(panels.find((it) => it.name === panel)?.title ?? panel)
        : (TITLES[view] ?? session.title);
    title.textContent = name;
    folder.title = (id && session.cwd) ?? "";
    folder.textContent = baseName(folder.title);
    toggle.classList.toggle(
      "calls",
      questions.some(({ root }) => root && root !== id),
    );
    tabs[0]?.classList.toggle("calls", view !== "chat" && questions.some(({ root }) => root === id));
    // A tab that has lost its token shows nothing of the session.
    const isLocked = live.connection === "unauthorized";
    document.title = isLocked ? "dsh" : `${questions.length ? "● " : ""}${name} · dsh`;
  }
  session.addEventListener("change", draw, { signal });
  draw();
}
