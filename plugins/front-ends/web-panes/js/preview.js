// What a file holds: code, Markdown or an image.

import { LongText, get, languageOf, note, pathLabel, problem } from "./shared.js";

/** @import { Context } from "./shared.js" */

/**
 * @typedef {{kind: "text", text: string}
 *   | {kind: "image", media_type: string, data: string}
 *   | {kind: "binary" | "too_large"}} Content
 */

/** Longer Markdown is shown as code, which comes in parts. */
const MAX_MARKDOWN_CHARS = 100_000;

/**
 * How a path is written in a message, so that it is read back whole.
 * @param {string} path
 */
function mention(path) {
  if (/^[\w./-]+$/.test(path) && !path.endsWith(".")) return `@${path}`;
  // A bare `~` would stand for the home folder.
  const literal = path.startsWith("~") ? `./${path}` : path;
  return `@"${literal.replaceAll('"', '""')}"`;
}

export class Preview {
  #context;
  #onClose;
  #body;
  #mention;
  /** @type {string | null} As the tree has it, with `./` before it. */
  #path = null;
  /** @type {LongText | undefined} */
  #code;
  #shown = "";

  /**
   * @param {Context} context
   * @param {() => void} onClose
   */
  constructor(context, onClose) {
    const { h, t } = context.ui;
    this.#context = context;
    this.#onClose = onClose;
    this.#body = h("div", {
      class: "files-content",
      role: "region",
      "aria-label": t("Preview"),
      tabindex: 0,
    });
    this.#mention = h("button", { class: "button" }, t("Mention"));
    this.element = h("div", { class: "files-preview", hidden: true });
  }

  /** @param {string} path */
  show(path) {
    const { session, ui } = this.#context;
    const { h, fill, t } = ui;
    const name = path.replace(/^\.\//, "");
    this.#path = path;
    this.#shown = "";
    this.#code = new LongText(this.#context, (lines) => this.#numbered(lines, languageOf(path)));
    this.#mention.onclick = () => session.addToDraft(mention(name));
    const close = () => {
      this.close();
      this.#onClose();
    };
    const bar = h(
      "div",
      { class: "pane-bar" },
      pathLabel(this.#context, name),
      this.#mention,
      ui.iconButton("close", t("Close the preview"), close),
    );
    fill(this.#body);
    fill(this.element, bar, this.#body);
    this.element.hidden = false;
    this.reload();
  }

  close() {
    this.#path = null;
    this.element.hidden = true;
  }

  async reload() {
    const path = this.#path;
    if (path === null) return;
    const { fill } = this.#context.ui;
    this.#mention.hidden = this.#context.session.readOnly;
    try {
      /** @type {Content} */
      const content = await get(this.#context, "file", { path });
      const json = JSON.stringify(content);
      if (path !== this.#path || json === this.#shown) return;
      this.#shown = json;
      fill(this.#body, this.#draw(path, content));
    } catch (error) {
      if (path !== this.#path) return;
      this.#shown = "";
      fill(this.#body, problem(this.#context, error));
    }
  }

  /**
   * @param {string} path
   * @param {Content} content
   */
  #draw(path, content) {
    const context = this.#context;
    const { h, markdown, t } = context.ui;
    switch (content.kind) {
      case "binary":
        return note(context, t("This file is binary."));
      case "too_large":
        return note(context, t("This file is too large to show."));
      case "image":
        return h("img", { src: `data:${content.media_type};base64,${content.data}`, alt: path.slice(2) });
    }
    const { text } = content;
    if (!text) return note(context, t("This file is empty."));
    if (["md", "markdown"].includes(languageOf(path)) && text.length <= MAX_MARKDOWN_CHARS)
      return markdown(text);
    this.#code?.show(text.replace(/\r?\n$/, "").split(/\r?\n/));
    return this.#code?.element;
  }

  /**
   * @param {string[]} lines
   * @param {string} language
   */
  #numbered(lines, language) {
    const { h, code } = this.#context.ui;
    const numbers = lines.map((_, at) => at + 1).join("\n");
    const gutter = h("pre", { class: "files-numbers", "aria-hidden": "true" }, numbers);
    return h("div", { class: "files-code" }, gutter, code(lines.join("\n"), language));
  }
}
