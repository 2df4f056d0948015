// Comments on lines, until they go into the draft. They lie below the diffs, where no refresh touches them, and the
// browser stores each as it is typed.

/** @import { Line } from "./diff.js" */
/** @import { Context } from "./shared.js" */

/**
 * What the agent reads. The code is fenced, so that an `@` in it is no mention.
 * @param {Line} line
 * @param {string} text
 */
function message({ path, number, isRemoved, code }, text) {
  const longestRun = Math.max(2, ...(code.match(/`+/g) ?? []).map((run) => run.length));
  const fence = "`".repeat(longestRun + 1);
  const place = isRemoved ? `removed line ${number}` : `line ${number}`;
  return `On ${path}, ${place}:\n${fence}\n${code}\n${fence}\n${text.trim()}`;
}

/**
 * @param {Line} a
 * @param {Line} b
 */
const hasSameCode = (a, b) => a.path === b.path && a.isRemoved === b.isRemoved && a.code === b.code;

/** @typedef {{line: Line, title: HTMLElement, field: HTMLTextAreaElement}} Comment */

export class Comments {
  #context;
  #prefix;
  /** @type {Map<string, Comment>} By their keys in the storage. */
  #open = new Map();

  /** @param {Context} context */
  constructor(context) {
    this.#context = context;
    this.#prefix = `dsh.comment.${context.session.id}.`;
    this.element = context.ui.h("div", { class: "comments" });
    for (const key of Object.keys(localStorage).sort()) this.#takeStored(key);
    // Another tab may go on with a comment, or send it.
    addEventListener("storage", ({ key }) => key && this.#takeStored(key), { signal: context.signal });
  }

  /** @param {Line} line */
  open(line) {
    const key = this.#prefix + JSON.stringify(line);
    for (const [other, { field }] of this.#open) if (!field.value) this.#remove(other);
    const isOnLine = (/** @type {Comment} */ it) =>
      hasSameCode(it.line, line) && it.line.number === line.number;
    const begun = [...this.#open.values()].find(isOnLine) ?? this.#open.get(key);
    (begun ?? this.#add(key, document.activeElement)).field.focus();
  }

  /**
   * Gives a comment the new number of a line that has moved, if its code leaves no doubt.
   * @param {Line[]} lines A file's, as they are shown now.
   */
  follow(lines) {
    for (const comment of this.#open.values()) {
      const matches = lines.filter((line) => hasSameCode(line, comment.line));
      if (matches.length === 1) this.#place(comment, matches[0]);
    }
  }

  /**
   * @param {Comment} comment
   * @param {Line} line
   */
  #place(comment, line) {
    const { t } = this.#context.ui;
    const place = { path: line.path, line: line.number };
    const title = line.isRemoved
      ? t("Comment on {path}, removed line {line}", place)
      : t("Comment on {path}, line {line}", place);
    comment.line = line;
    comment.title.textContent = title;
    comment.field.ariaLabel = title;
  }

  /** @param {string} key */
  #takeStored(key) {
    if (!key.startsWith(this.#prefix)) return;
    const text = localStorage.getItem(key);
    if (text === null) this.#remove(key);
    else (this.#open.get(key) ?? this.#add(key, null)).field.value = text;
  }

  /** @param {string} key */
  #remove(key) {
    this.#open.get(key)?.field.form?.remove();
    this.#open.delete(key);
  }

  /**
   * @param {string} key
   * @param {Element | null} opener It gets the focus back.
   */
  #add(key, opener) {
    const { session, ui } = this.#context;
    const { h, t } = ui;
    /** @type {Line} */
    const line = JSON.parse(key.slice(this.#prefix.length));
    const field = h("textarea", { class: "field", rows: 2, required: true });
    const comment = { line, title: h("strong"), field };
    this.#place(comment, line);
    const close = () => {
      const fallback = this.element.parentElement?.querySelector("select");
      localStorage.removeItem(key);
      this.#remove(key);
      (opener instanceof HTMLElement && opener.isConnected ? opener : fallback)?.focus();
    };
    const form = h(
      "form",
      { class: "comment" },
      comment.title,
      h("code", { class: "clip" }, line.code.trim()),
      field,
      h(
        "div",
        { class: "comment-actions" },
        h("button", { type: "button", class: "button quiet", onclick: close }, t("Discard")),
        h("button", { class: "button primary" }, t("Add to message")),
      ),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      session.addToDraft(message(comment.line, field.value));
      close();
    });
    field.addEventListener("input", () => {
      if (field.value) localStorage.setItem(key, field.value);
      else localStorage.removeItem(key);
    });
    field.addEventListener("keydown", (event) => {
      if (ui.isComposing(event)) return;
      if (event.key === "Escape" && !field.value) close();
      if (event.key !== "Enter" || event.shiftKey) return;
      event.preventDefault();
      form.requestSubmit();
    });
    this.element.append(form);
    this.#open.set(key, comment);
    return comment;
  }
}
