// A diff in which a line can be picked for a comment, by a click or with the arrow keys and Enter.

import { LongText, languageOf, shortened } from "./shared.js";

/** @import { Comments } from "./comments.js" */
/** @import { Context } from "./shared.js" */

/**
 * @typedef {object} Line
 * @property {string} path
 * @property {number} number In the old file if the line is removed, and otherwise in the new one.
 * @property {boolean} isRemoved
 * @property {string} code
 */

const ROWS = ".diff-added, .diff-removed, .diff-same";

/**
 * The lines of code in these hunks.
 * @param {string} path
 * @param {string[]} hunks
 */
function codeLines(path, hunks) {
  /** @type {Line[]} */
  const lines = [];
  let oldNumber = 0;
  let newNumber = 0;
  for (const text of hunks) {
    const head = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (head) {
      oldNumber = Number(head[1]);
      newNumber = Number(head[2]);
    } else if (!text.startsWith("\\")) {
      const isRemoved = text.startsWith("-");
      const code = shortened(text.slice(1).replace(/\r$/, ""));
      lines.push({ path, number: isRemoved ? oldNumber : newNumber, isRemoved, code });
      if (!text.startsWith("+")) oldNumber++;
      if (!isRemoved) newNumber++;
    }
  }
  return lines;
}

export class DiffView {
  #text;
  /** @type {HTMLElement | undefined} */
  #rows;
  /** The place of the row that last had the focus. */
  #cursor = -1;

  /**
   * @param {Context} context
   * @param {string} path
   * @param {Comments} comments
   */
  constructor(context, path, comments) {
    const { h, diff, t } = context.ui;
    const label = t("The diff of {path}. The arrow keys choose a line, and Enter comments on it.", { path });
    this.#text = new LongText(context, (hunks) => {
      const lines = codeLines(path, hunks);
      const rows = diff(hunks.join("\n"), languageOf(path));
      if (context.session.readOnly) return rows;
      comments.follow(lines);
      const pickCurrent = () => comments.open(lines[this.#cursor]);
      this.#rows = h("div", { class: "change-diff", role: "group", "aria-label": label, tabindex: 0 }, rows);
      this.#rows.addEventListener("click", (event) => this.#onClick(event, pickCurrent));
      this.#rows.addEventListener("keydown", (event) => this.#onKey(event, pickCurrent));
      return this.#rows;
    });
    this.element = this.#text.element;
  }

  /** @param {string} hunks */
  show(hunks) {
    this.#text.show(hunks.replace(/\n$/, "").split("\n"));
  }

  focus() {
    (this.#moveTo(this.#cursor) ?? this.#rows)?.focus({ preventScroll: true });
  }

  #allRows() {
    return /** @type {HTMLElement[]} */ ([...(this.#rows?.querySelectorAll(ROWS) ?? [])]);
  }

  /**
   * Gives the row at that place, ready for the focus.
   * @param {number} place
   */
  #moveTo(place) {
    const row = this.#allRows()[place];
    if (!row) return undefined;
    this.#cursor = place;
    row.tabIndex = -1;
    return row;
  }

  /**
   * @param {MouseEvent} event
   * @param {() => void} pick
   */
  #onClick({ target }, pick) {
    // A drag that selects code ends in a click too.
    if (!getSelection()?.isCollapsed) return;
    const row = this.#moveTo(this.#allRows().findIndex((row) => row.contains(/** @type {Node} */ (target))));
    row?.focus();
    if (row) pick();
  }

  /**
   * @param {KeyboardEvent} event
   * @param {() => void} pick
   */
  #onKey(event, pick) {
    const isOnRow = event.target !== this.#rows;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step && event.key !== "Enter") return;
    event.preventDefault();
    if (!isOnRow) this.#moveTo(0)?.focus();
    else if (step) this.#moveTo(this.#cursor + step)?.focus();
    else pick();
  }
}
