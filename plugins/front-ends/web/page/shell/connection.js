// What the page says when dsh is gone, or does not know this browser.

import { outboxOf } from "../chat/outbox.js";
import { signIn } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { copyButton } from "../core/overlays.js";
import { urlOfOther } from "../projects/visit.js";
import { currentRoute, onNavigation } from "./router.js";
import { sessions } from "./sessions.js";

/**
 * A dsh that another has started never comes back at the same address, so there is no use in waiting.
 * @param {string} parentUrl
 */
function wayOn(parentUrl) {
  const url = urlOfOther(parentUrl);
  url.pathname = location.pathname;
  const advice = t(
    "This folder's dsh has ended, and what you type here is no longer saved. Copy it, and continue in this folder from the first dsh.",
  );
  // In a new tab, so that this one keeps the text.
  const link = h("a", { href: url.href, target: "_blank" }, t("Open the first dsh"));
  return [
    h("span", {}, advice, " ", link),
    copyButton(t("Copy the draft"), () => outboxOf(currentRoute().id).draft.content.text),
  ];
}

export function connectionBanner() {
  const banner = h("div", { class: "strip", role: "status" });
  let drawn = "";
  function draw() {
    const { parentUrl } = sessions;
    banner.hidden = live.connection !== "down";
    const wanted = JSON.stringify([parentUrl, location.pathname]);
    if (wanted === drawn) return;
    drawn = wanted;
    if (parentUrl) fill(banner, wayOn(parentUrl));
    else fill(banner, h("span", { class: "spin" }), t("dsh cannot be reached. Trying again…"));
  }
  live.addEventListener("state", draw);
  onNavigation(draw);
  draw();
  return banner;
}

export function signInScreen() {
  const input = h("input", {
    class: "field",
    type: "password",
    required: true,
    autocomplete: "off",
    "aria-label": t("Address or token"),
    placeholder: t("Address or token"),
  });
  const verdict = h("p", { role: "alert" });
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    history.replaceState(
      null,
      "",
      `#token=${encodeURIComponent(input.value.trim().split("token=").at(-1) ?? "")}`,
    );
    if (await signIn().catch(() => false)) location.reload();
    else verdict.textContent = t("dsh does not take that token.");
  }
  return h(
    "main",
    { class: "blank whole" },
    h("img", { src: "/icon.svg", alt: "", width: 48, height: 48 }),
    h("h1", {}, t("This page needs its token")),
    h(
      "p",
      {},
      t(
        "Open the address that “dsh web” printed in your terminal, or paste it here. Each start of dsh makes a new one.",
      ),
    ),
    h("form", { onsubmit }, input, h("button", { class: "button primary" }, t("Connect"))),
    verdict,
  );
}
