// Puts the page together, and shows the view that the address names.

import * as chat from "./chat/view.js";
import { request, signIn } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { messageOf } from "./core/format.js";
import { t } from "./core/language.js";
import { live } from "./core/live.js";
import { waitingBanner } from "./plugins/restarts.js";
import { connectionBanner, signInScreen } from "./shell/connection.js";
import { drawHeader } from "./shell/header.js";
import { listenForKeys } from "./shell/keys.js";
import { noticesBanner } from "./shell/notices.js";
import { currentRoute, navigate, onNavigation } from "./shell/router.js";
import { Session } from "./shell/session.js";
import { sidebar } from "./shell/sidebar.js";
import { showSidePane, sidePane } from "./slots/side-pane.js";

/** @import { Route } from "./shell/router.js" */

const VIEWS = {
  trajectory: () => import("./trajectory/view.js"),
  settings: () => import("./settings/view.js"),
  plugins: () => import("./plugins/view.js"),
  packages: () => import("./packages/view.js"),
  setup: () => import("./setup/view.js"),
};

const header = h("header", { class: "topbar" });
const stage = h("div", { class: "stage" });
const workbench = h("div", { class: "workbench" }, stage, sidePane);
const shell = h("div", { class: "shell" });
const locked = signInScreen();
let leaving = new AbortController();
/** @type {Session | undefined} */
let session;

async function show() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const route = currentRoute();
  const element = h("div", { class: "stage-view" });
  if (route.id === null || session?.id !== route.id) {
    session?.leave();
    session = new Session(route.id);
  }
  fill(stage, element);
  drawHeader(header, route, session, signal);
  showSidePane(route.view === "chat" ? session : null);
  try {
    await mount(element, route, session, signal);
  } catch (error) {
    if (!signal.aborted) explain(element, t("This view cannot be shown"), messageOf(error));
  }
}

/**
 * @param {HTMLElement} element
 * @param {Route} route
 * @param {Session} session
 * @param {AbortSignal} signal
 */
async function mount(element, { view, panel }, session, signal) {
  if (view === "missing") return explain(element, t("There is no such page"), location.pathname);
  if (view === "panel") return mountPanel(element, panel, signal);
  if (view !== "chat") {
    const module = await VIEWS[view]();
    const context = { log: session.log, signal, navigate };
    return signal.aborted || module.mount(element, /** @type {any} */ (context));
  }
  chat.mount(element, session, signal);
  if (session.id !== null) return;
  const setup = await request("GET", "setup", undefined, signal).catch(() => null);
  if (setup?.ready === false && !signal.aborted) navigate("/setup", { replace: true });
}

/**
 * A panel is shown anew when its plugin is reloaded, and goes with it.
 * @param {HTMLElement} element
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function mountPanel(element, name, signal) {
  const find = () => live.state.panels.find((panel) => panel.name === name)?.id;
  const id = find();
  live.addEventListener("state", () => find() === id || show(), { signal });
  if (id === undefined)
    return explain(element, t("There is no such panel"), t("No running plugin provides it."));
  element.classList.add("stage-panel");
  const module = await import(`/panel-scripts/${encodeURIComponent(name)}?id=${id}`);
  if (!signal.aborted) await module.mount(element, { request, signal });
}

/**
 * @param {HTMLElement} element
 * @param {string} title
 * @param {string} text
 */
function explain(element, title, text) {
  fill(
    element,
    h(
      "div",
      { class: "blank" },
      h("h2", {}, title),
      h("p", {}, text),
      h("a", { class: "button", href: "/" }, t("New chat")),
    ),
  );
}

// Nothing else is asked of dsh until the stream has shown that the token is good.
live.addEventListener("state", () => {
  if (live.connection === "unauthorized") {
    if (!locked.isConnected) fill(document.body, locked);
  } else if (live.connection === "up" && !shell.isConnected) {
    if (!shell.hasChildNodes()) {
      fill(
        shell,
        sidebar(),
        h("main", {}, header, connectionBanner(), noticesBanner(), waitingBanner, workbench),
      );
      onNavigation(show);
      listenForKeys();
    }
    fill(document.body, shell);
    show();
  } else if (!document.body.contains(shell)) {
    fill(document.body, connectionBanner());
  }
});
// An address that is pasted over this one differs only in its fragment, and so loads nothing.
addEventListener("hashchange", () => signIn().catch(() => {}));
await signIn().catch(() => {});
live.follow(currentRoute().id);
