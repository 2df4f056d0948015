// Markdown as elements. dsh parses it, so an element fills in a moment after it is made. HTML stays text.

import { live } from "../core/live.js";
import { Drawn } from "./elements.js";
import { Preview } from "./preview.js";
import { MAX_CHARS, render } from "./requests.js";

/** @type {Set<() => void>} What has failed, to be tried once more when dsh is heard from. */
const retries = new Set();
live.addEventListener("state", () => {
  if (live.connection !== "up") return;
  for (const retry of retries) retry();
  retries.clear();
});

export class Markdown {
  #document = new Drawn({ type: "document" });
  element = /** @type {HTMLElement} */ (this.#document.dom);
  /** @type {string | null} The whole text, once it is known. */
  #text = null;
  /** @type {Preview | null} */
  #preview = null;

  /**
   * Shows a text that is still streaming. Each call gives a longer one, and `show` gives the last.
   * It ends when the text is drawn.
   * @param {string} text
   */
  grow(text) {
    this.#preview ??= new Preview(this.#document);
    return this.#preview.grow(text);
  }

  /**
   * Shows a whole text. The parts that are drawn already and have not changed stay.
   * @param {string} text
   */
  show(text) {
    if (text === this.#text) return this;
    this.#text = text;
    this.#preview?.end();
    this.#render(text, true);
    return this;
  }

  /** @type {(text: string, mayRetry: boolean) => Promise<void>} */
  async #render(text, mayRetry) {
    const result = await render({ kind: "markdown", text });
    if (text !== this.#text) return;
    this.#preview?.removePlainText();
    this.#document.setChildren(result?.nodes ?? [{ type: "verbatim", children: [text] }]);
    if (!result && mayRetry && text.length <= MAX_CHARS) retries.add(() => this.#render(text, false));
  }
}
