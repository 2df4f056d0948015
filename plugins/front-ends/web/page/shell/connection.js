// What the page says when dsh is gone, or does not know this browser.

import { signIn } from "../core/api.js";
import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";

export function connectionBanner() {
  const banner = h(
    "div",
    { class: "strip", role: "status" },
    h("span", { class: "spin" }),
    t("dsh cannot be reached. Trying again…"),
  );
  const draw = () => (banner.hidden = live.connection !== "down");
  live.addEventListener("state", draw);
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
