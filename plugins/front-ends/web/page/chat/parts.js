// Small pieces that several kinds of row have.

import { h } from "../core/dom.js";
import { attachmentsOf, baseName } from "../core/format.js";
import { icon } from "../core/icons.js";
import { t } from "../core/language.js";
import { dialog } from "../core/overlays.js";
import { source } from "../markdown/code.js";

/** @import { Child } from "../core/dom.js" */

/**
 * A line that opens. What it hides is only built then.
 * @param {Child[]} summary
 * @param {() => Child} body
 */
export function fold(summary, body) {
  const element = h("details", { class: "fold" }, h("summary", {}, summary, icon("next")));
  element.addEventListener("toggle", () => element.append(h("div", { class: "fold-body" }, body())), {
    once: true,
  });
  return element;
}

/**
 * The pictures of a message or a result.
 * @param {{type: string, media_type?: string, data?: string}[] | undefined} content
 */
export function pictures(content = []) {
  const images = content.filter(
    ({ type, media_type = "" }) => type === "image" && /^image\/(png|jpeg|gif|webp)$/.test(media_type),
  );
  const buttons = images.map(({ media_type, data }) => {
    const image = () => h("img", { src: `data:${media_type};base64,${data}`, alt: t("Attached image") });
    return h("button", { title: t("Enlarge"), onclick: () => enlarge(image()) }, image());
  });
  return buttons.length > 0 && h("div", { class: "pictures" }, buttons);
}

/**
 * Shows a picture whole, and at a click in its full size.
 * @param {HTMLImageElement} image
 */
function enlarge(image) {
  const zoom = h("button", { type: "button", class: "button", "aria-pressed": "false" }, t("Full size"));
  const frame = h("div", { class: "zoom", tabindex: 0, role: "group", "aria-label": t("Image") }, image);
  const toggle = () => (zoom.ariaPressed = String(frame.classList.toggle("full")));
  zoom.addEventListener("click", toggle);
  image.addEventListener("click", toggle);
  return dialog(t("Image"), [frame, zoom]);
}

/**
 * The files that were attached to a message. Each opens to what the model got of it.
 * @param {{type: string, text?: string}[] | undefined} content
 */
export function attachedFiles(content) {
  const chips = attachmentsOf(content).map(({ from, text }) => {
    // A mention may name lines, as in `a.rs:10-20`.
    const extension = /\.(\w+)[^./]*$/.exec(from)?.[1] ?? "";
    // An upload's copy is in dsh's own folder, with a number before its name.
    const label = /[/\\]attached-\d+-([^/\\]+)$/.exec(from)?.[1] ?? from;
    const open = () => dialog(label, [h("pre", { class: "attached", tabindex: 0 }, source(text, extension))]);
    const name = h("span", { class: "clip" }, baseName(label));
    return h("button", { class: "button", title: from, onclick: open }, icon("file"), name);
  });
  return chips.length > 0 && h("div", { class: "attached-files" }, chips);
}
