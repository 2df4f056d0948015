// The sidebar: the sessions, and the links to the other views.

import { fill, h } from "../core/dom.js";
import { icon, iconButton } from "../core/icons.js";
import { fromServer, t } from "../core/language.js";
import { live } from "../core/live.js";
import { pickTheme } from "../slots/theme.js";
import { showKeys } from "./keys.js";
import { onNavigation } from "./router.js";
import { sessionList } from "./session-list.js";

/** @import { IconName } from "../core/icons.js" */

const root = document.documentElement;
const narrow = matchMedia("(max-width: 800px)");

/** @param {boolean} [open] */
export function toggleSidebar(open = root.dataset.sidebar !== "open") {
  root.dataset.sidebar = open ? "open" : "closed";
  // On a phone it covers the view.
  document.querySelector(".shell > main")?.toggleAttribute("inert", open && narrow.matches);
}

export function sidebar() {
  const links = h("nav", { class: "sidebar-links", "aria-label": t("Views") });
  let drawn = "";
  function drawLinks() {
    const wanted = JSON.stringify([live.state.panels, location.pathname]);
    if (wanted === drawn) return;
    drawn = wanted;
    /** @type {(name: IconName, label: string, href: string) => HTMLElement} */
    const link = (name, label, href) =>
      h("a", { href, "aria-current": href === location.pathname && "page" }, icon(name), label);
    const panels = live.state.panels.map(({ name, title }) =>
      link("layers", fromServer(title), `/panels/${encodeURIComponent(name)}`),
    );
    const setup = [
      link("sliders", t("Settings"), "/settings"),
      link("chip", t("Models"), "/setup"),
      link("plug", t("Plugins"), "/plugins"),
      link("tool", t("Packages"), "/packages"),
    ];
    fill(links, panels, h("div", { class: "sidebar-setup" }, setup));
  }
  const uncover = () => narrow.matches && toggleSidebar(false);
  live.addEventListener("state", drawLinks);
  onNavigation(drawLinks);
  onNavigation(uncover);
  narrow.addEventListener("change", () => toggleSidebar(!narrow.matches));
  addEventListener("keydown", (event) => event.key === "Escape" && uncover());
  toggleSidebar(!narrow.matches);
  drawLinks();

  const top = h(
    "div",
    { class: "sidebar-top" },
    h("img", { src: "/icon.svg", alt: "", width: 22, height: 22 }),
    h("strong", {}, "dsh"),
    iconButton("keys", t("Keyboard shortcuts"), showKeys),
    iconButton("theme", t("Theme"), pickTheme),
  );
  const fresh = h("a", { class: "button", href: "/" }, icon("plus"), t("New chat"));
  return [
    h("aside", { class: "sidebar" }, top, fresh, sessionList(), links),
    h("div", { class: "sidebar-shade", onclick: uncover }),
  ];
}
