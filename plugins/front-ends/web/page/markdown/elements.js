// Turns the tree that dsh makes of Markdown into elements.

import { h } from "../core/dom.js";
import { t } from "../core/language.js";
import { copyButton } from "../core/overlays.js";
import { colored, diffLines } from "./code.js";
import { REORDERING, revealed, trueText } from "./unseen.js";

/**
 * @typedef {{type: string, children?: TreeNode[], [field: string]: any}} TreeElement
 * @typedef {TreeElement | string} TreeNode
 * @typedef {{outer: HTMLElement, inner?: HTMLElement}} Frame The children go into `inner`, if there is one.
 */

/** The page's own title is the `h1`. */
const HEADINGS = /** @type {const} */ (["h2", "h3", "h4", "h5", "h6", "h6"]);

/** @type {Record<string, keyof HTMLElementTagNameMap>} */
const PLAIN_TAGS = {
  paragraph: "p",
  quote: "blockquote",
  rule: "hr",
  item: "li",
  row: "tr",
  emphasis: "em",
  strong: "strong",
  strikethrough: "del",
  break: "br",
};

/** A node as it is drawn. An update keeps all that has not changed, and so a selection in it. */
export class Drawn {
  /** @type {Drawn[]} */
  children = [];

  /**
   * @param {TreeNode} node
   * @param {TreeNode} [parent]
   */
  constructor(node, parent) {
    this.node = node;
    if (typeof node === "string") {
      this.dom = new Text(node);
      return;
    }
    const { outer, inner = outer } = frameOf(node, parent);
    this.dom = outer;
    this.inner = inner;
    this.setChildren(node.children ?? []);
  }

  /**
   * Puts `nodes` in the place of all children but the first `kept`.
   * @param {TreeNode[]} nodes
   */
  setChildren(nodes, kept = 0) {
    nodes.forEach((node, at) => {
      const old = this.children[kept + at];
      if (old && old.#update(node)) return;
      const drawn = new Drawn(node, this.node);
      this.children[kept + at] = drawn;
      if (old) old.dom.replaceWith(drawn.dom);
      else this.inner?.append(drawn.dom);
    });
    for (const stale of this.children.splice(kept + nodes.length)) stale.dom.remove();
  }

  /**
   * Tells whether it could become `node`.
   * @param {TreeNode} node
   */
  #update(node) {
    if (typeof node !== "string") {
      if (typeof this.node === "string" || fieldsOf(this.node) !== fieldsOf(node)) return false;
      this.setChildren(node.children ?? []);
    } else if (this.dom instanceof Text && node.startsWith(this.dom.data)) {
      if (node.length > this.dom.length) this.dom.appendData(node.slice(this.dom.length));
    } else {
      return false;
    }
    this.node = node;
    return true;
  }
}

/** @param {TreeElement} node */
function fieldsOf(node) {
  return JSON.stringify({ ...node, children: undefined });
}

/** @type {(node: TreeElement, parent: TreeNode | undefined) => Frame} */
function frameOf(node, parent) {
  switch (node.type) {
    case "document":
      return { outer: h("div", { class: "markdown" }) };
    case "verbatim":
      return { outer: h("p", { class: "verbatim" }) };
    case "heading":
      return { outer: h(HEADINGS[node.level - 1], { "data-level": node.level }) };
    case "list":
      return { outer: h(node.start === null ? "ul" : "ol", { start: node.start }) };
    case "checkbox": {
      const state = { checked: node.checked, disabled: true };
      return { outer: h("input", { type: "checkbox", ...state, "aria-label": t("Done") }) };
    }
    case "table": {
      const inner = h("tbody");
      const head = h("thead", {}, new Drawn({ type: "row", children: node.head }).dom);
      return { outer: h("div", { class: "wide", tabindex: 0 }, h("table", {}, head, inner)), inner };
    }
    case "cell":
      return { outer: h(node.head ? "th" : "td", { scope: node.head && "col", "data-align": node.align }) };
    case "code":
      return { outer: h("code", {}, revealed(node.text, REORDERING)) };
    case "code_block":
      return codeBlock(node.language);
    case "line": {
      const isDiff = typeof parent === "object" && ["diff", "patch"].includes(parent.language);
      const kind = isDiff && `diff-${diffLines(node.text)[0].kind}`;
      return { outer: h("span", { class: kind }, colored(node.text, node.colors), "\n") };
    }
    case "link":
      return { outer: link(node) };
    case "image":
      return image(node);
    default:
      return { outer: h(PLAIN_TAGS[node.type] ?? "span") };
  }
}

/** @param {string} language */
function codeBlock(language) {
  const inner = h("code");
  const copy = copyButton(t("Copy the code"), () => trueText(inner).replace(/\n$/, ""));
  const caption = h("figcaption", {}, h("span", { class: "clip" }, language), copy);
  return { outer: h("figure", {}, caption, h("pre", { tabindex: 0 }, inner)), inner };
}

/**
 * An address that may not be followed is only named. A title cannot hide where a link leads.
 * @param {TreeElement} node
 */
function link({ address, title, allowed }) {
  const tip = title ? `${title}\n${address}` : address;
  if (!allowed) return h("span", { title: tip });
  return h("a", { href: address, title: tip, target: "_blank", rel: "noopener noreferrer" });
}

/**
 * An image is never loaded: its address alone could carry the user's data away.
 * @param {TreeElement} node
 */
function image(node) {
  const inner = h("span", { class: "alt" });
  const outer = link(node);
  outer.append(t("Image:"), " ", inner);
  return { outer, inner };
}
