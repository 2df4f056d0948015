// Draws Markdown while it grows. dsh settles its start, so each request has only the end, and the work is linear.

import { h } from "../core/dom.js";
import { render } from "./requests.js";

/** @import { Drawn, TreeNode } from "./elements.js" */

/** If more than this could not be settled, it is sent again only after it has grown by `GROWTH`. */
const LONG_CHARS = 4096;
const GROWTH = 1.25;
/** The least pause between two updates. It grows with the text, as the browser's time for a layout does. */
const PAUSE_MS = 30;
const CHARS_FOR_ONE_MS = 4000;

export class Preview {
  #document;
  /** How much of the text it has got. */
  #length = 0;
  /** What dsh wants to be sent again, and what has come since it was last asked. */
  #unsettled = "";
  #fresh = "";
  /** How long the last request's text was, less what it has settled. */
  #resent = 0;
  #settledBlocks = 0;
  /** How many children of the block after those are settled. */
  #settledChildren = 0;
  /** It shows the fresh text while that has to wait. */
  #plain = h("p", { class: "verbatim" });
  #plainLength = 0;
  /** @type {Promise<void> | null} */
  #drawing = null;
  #hasEnded = false;

  /** @param {Drawn} document */
  constructor(document) {
    this.#document = document;
  }

  /** @param {string} text All of it so far. */
  grow(text) {
    if (text.length === this.#length) return this.#drawing;
    this.#fresh += text.slice(this.#length);
    this.#length = text.length;
    this.#drawing ??= this.#catchUp().finally(() => (this.#drawing = null));
    return this.#drawing;
  }

  /** Draws no more. What is drawn stays until it is replaced. */
  end() {
    this.#hasEnded = true;
  }

  removePlainText() {
    this.#plain.remove();
    this.#plain.replaceChildren();
    this.#plainLength = 0;
  }

  async #catchUp() {
    for (let drawn = 0; drawn < this.#length && !this.#hasEnded;) {
      drawn = this.#length;
      await this.#update();
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS + this.#length / CHARS_FOR_ONE_MS));
    }
  }

  async #update() {
    const taken = this.#fresh.length;
    const text = this.#unsettled + this.#fresh;
    if (this.#resent > LONG_CHARS && text.length < this.#resent * GROWTH) return this.#showPlainText();
    const result = await render({ kind: "partial", text });
    if (this.#hasEnded) return;
    this.#resent = (result?.rest ?? text).length;
    if (!result) return this.#showPlainText();
    this.#unsettled = result.rest;
    this.#fresh = this.#fresh.slice(taken);
    this.removePlainText();
    this.#draw(result.nodes);
    if (result.settled_blocks > 0) this.#settledChildren = 0;
    this.#settledBlocks += result.settled_blocks;
    this.#settledChildren += result.settled_children;
  }

  /** @param {TreeNode[]} nodes */
  #draw(nodes) {
    const [first, ...others] = nodes;
    if (this.#settledChildren > 0 && typeof first === "object") {
      const block = this.#document.children[this.#settledBlocks];
      if (typeof block.node === "object" && block.node.type === first.type) {
        block.setChildren(first.children ?? [], this.#settledChildren);
        return this.#document.setChildren(others, this.#settledBlocks + 1);
      }
      // The rest has turned out to be another kind of block.
      this.#settledBlocks++;
      this.#settledChildren = 0;
    }
    this.#document.setChildren(nodes, this.#settledBlocks);
  }

  #showPlainText() {
    this.#plain.append(this.#fresh.slice(this.#plainLength));
    this.#plainLength = this.#fresh.length;
    if (!this.#plain.parentNode) this.#document.inner?.append(this.#plain);
  }
}
