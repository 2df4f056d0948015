// Shows the characters that could hide in code, or reorder it.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";

const UNSEEN = /(?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/u;
export const REORDERING = /\p{Bidi_Control}/u;
/** Emoji, whose selectors and joiners are part of what is seen, or else any one character beyond visible ASCII. */
const PIECES = new RegExp(
  String.raw`\p{RGI_Emoji}|\p{Extended_Pictographic}[\ufe0e\ufe0f]|(?<single>[^ -~])`,
  "gv",
);
const WIDE_SPACE = "\u3000";

/**
 * Text with each control or invisible character replaced by its code.
 * @param {string} text
 * @returns {(HTMLElement | string)[]}
 */
export function revealed(text, which = UNSEEN) {
  if (!which.test(text)) return [text];
  const pieces = [];
  let done = 0;
  for (const { index, groups } of text.matchAll(PIECES)) {
    const character = groups?.single;
    if (!character || !which.test(character)) continue;
    pieces.push(text.slice(done, index), mark(character));
    done = index + character.length;
  }
  return [...pieces, text.slice(done)];
}

/** @param {string} character */
function mark(character) {
  // It is usual in Chinese. But a shell does not split words there, so it must not pass for a space.
  if (character === WIDE_SPACE) return h("span", { class: "wide-space" }, character);
  const code = character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  const title = t("An invisible character");
  return h("span", { class: "unseen", title, "data-character": character }, `U+${code}`);
}

/**
 * Gives what `read` finds while the true characters stand in the place of these badges' codes.
 * @param {Element[]} badges
 * @param {() => string} read
 */
function withTrueCharacters(badges, read) {
  const codes = badges.map((badge) => badge.textContent);
  for (const badge of badges) badge.textContent = badge.getAttribute("data-character");
  const text = read();
  badges.forEach((badge, at) => (badge.textContent = codes[at]));
  return text;
}

/**
 * An element's text as it was before it was revealed.
 * @param {Element} element
 */
export function trueText(element) {
  return withTrueCharacters([...element.querySelectorAll(".unseen")], () => element.textContent ?? "");
}

document.addEventListener("copy", (event) => {
  const selection = getSelection();
  const badges = [...document.querySelectorAll(".unseen")].filter((it) => selection?.containsNode(it, true));
  if (badges.length === 0) return;
  const text = withTrueCharacters(badges, () => String(selection));
  event.clipboardData?.setData("text/plain", text);
  event.preventDefault();
});
