// One file of the Changes pane. Its diff is loaded only while it is in sight.

import { DiffView } from "./diff.js";
import { revert } from "./revert.js";
import { get, lineCounts, note, pathLabel, problem } from "./shared.js";

/** @import { Comments } from "./comments.js" */
/** @import { ChangedFile, Context } from "./shared.js" */

/** A diff's hunk head and context, and the most lines for which room is left before it is loaded. */
const EXTRA_LINES = 4;
const MAX_RESERVED_LINES = 400;

/**
 * Sentences on the lines that look the same on both sides.
 * @param {Context} context
 * @param {string} hunks
 */
function unseenChanges({ ui: { t } }, hunks) {
  const lines = hunks.split("\n");
  /** @param {string} sign */
  const side = (sign) => new Set(lines.filter((line) => line.startsWith(sign)).map((line) => line.slice(1)));
  const removed = side("-");
  const added = side("+");
  /** @type {(from: Set<string>, to: Set<string>, edit: (line: string) => string) => boolean} */
  const becomes = (from, to, edit) => [...from].some((line) => to.has(edit(line)));
  const withReturn = (/** @type {string} */ line) => `${line}\r`;
  const withMark = (/** @type {string} */ line) => `\ufeff${line}`;
  /** @type {(from: string, to: string) => string} */
  const endings = (from, to) => t("Line endings have changed from {from} to {to}.", { from, to });
  return [
    becomes(removed, added, withReturn) && endings("LF", "CRLF"),
    becomes(added, removed, withReturn) && endings("CRLF", "LF"),
    becomes(removed, added, withMark) && t("A byte order mark was added."),
    becomes(added, removed, withMark) && t("A byte order mark was removed."),
  ].filter((words) => words !== false);
}

export class ChangedFileView {
  #context;
  #file;
  #turn;
  #comments;
  #toggle;
  #revert;
  #body;
  /** @type {DiffView | undefined} */
  #diff;
  /** @type {string | null} */
  #shownText = null;
  /** Whether the diff was drawn without a way to comment. */
  #wasReadOnly = false;
  #shownHead = "";
  #isInSight = false;
  /** Whether the diff may have changed since it was asked for. */
  #isStale = true;
  #isLoading = false;
  #leavingSight = new AbortController();

  /**
   * @param {Context} context
   * @param {ChangedFile} file
   * @param {number | null} turn
   * @param {Comments} comments
   */
  constructor(context, file, turn, comments) {
    const { h, iconButton, attempt, t } = context.ui;
    this.#context = context;
    this.#file = file;
    this.#turn = turn;
    this.#comments = comments;
    this.#toggle = h("button", {
      class: "change-toggle",
      "aria-expanded": "true",
      onclick: () => this.#fold(),
    });
    this.#revert = iconButton("rewind", t("Revert {path}", { path: file.path }), () =>
      attempt(() => revert(context, this.#file, turn)),
    );
    this.#body = h("div", { class: "change-body" });
    // Without the room, hundreds of files would be in sight at first.
    const lines = Math.min(file.added + file.removed + EXTRA_LINES, MAX_RESERVED_LINES);
    this.#body.style.minHeight = `${lines}lh`;
    const head = h("div", { class: "change-head" }, this.#toggle, this.#revert);
    this.element = h("div", { class: "change", "data-path": file.path }, head, this.#body);
  }

  /** @param {ChangedFile} file */
  update(file) {
    const { session } = this.#context;
    this.#file = file;
    this.#revert.hidden = session.readOnly;
    this.#revert.disabled = session.running;
    this.#drawHead();
    // The same counts do not mean the same lines.
    this.#isStale = true;
    this.#load();
  }

  /** @param {boolean} isInSight */
  setInSight(isInSight) {
    this.#isInSight = isInSight;
    if (isInSight) this.#load();
    else this.#leavingSight.abort();
  }

  #fold() {
    this.#body.hidden = !this.#body.hidden;
    this.#toggle.ariaExpanded = String(!this.#body.hidden);
    this.#load();
  }

  #drawHead() {
    const { h, fill, icon, t } = this.#context.ui;
    const { path, kind, added, removed } = this.#file;
    const head = `${kind} ${added} ${removed}`;
    if (head === this.#shownHead) return;
    this.#shownHead = head;
    fill(
      this.#toggle,
      icon("next"),
      pathLabel(this.#context, path),
      kind === "added" && h("span", { class: "change-kind" }, t("new")),
      kind === "deleted" && h("span", { class: "change-kind" }, t("deleted")),
      added + removed > 0 && lineCounts(this.#context, [this.#file]),
    );
  }

  async #load() {
    if (!this.#isStale || !this.#isInSight || this.#isLoading || this.#body.hidden) return;
    this.#isStale = false;
    this.#isLoading = true;
    this.#leavingSight = new AbortController();
    const signal = AbortSignal.any([this.#leavingSight.signal, this.#context.signal]);
    try {
      this.#show(await get(this.#context, "diff", { turn: this.#turn, path: this.#file.path }, signal));
    } catch (error) {
      if (this.#context.signal.aborted) return;
      if (signal.aborted) {
        this.#isStale = true;
      } else {
        this.#shownText = null;
        this.#context.ui.fill(this.#body, problem(this.#context, error));
      }
    }
    this.#isLoading = false;
    this.#load();
  }

  /** @param {{file: ChangedFile, text: string, cut: boolean}} diff */
  #show({ file, text, cut }) {
    const { readOnly } = this.#context.session;
    if (text === this.#shownText && readOnly === this.#wasReadOnly) return;
    this.#wasReadOnly = readOnly;
    this.#shownText = text;
    const context = this.#context;
    const { fill, t } = context.ui;
    const start = text.indexOf("\n@@ ") + 1;
    const modes = /^old mode 100(\d+)\nnew mode 100(\d+)$/m.exec(start ? text.slice(0, start) : text);
    const hadFocus = this.#body.contains(document.activeElement);
    this.#diff ??= new DiffView(context, file.path, this.#comments);
    this.#diff.show(start ? text.slice(start) : "");
    fill(
      this.#body,
      modes &&
        note(context, t("Its mode has changed from {from} to {to}.", { from: modes[1], to: modes[2] })),
      file.note && note(context, t("It has no diff: {reason}", { reason: file.note })),
      !start && !modes && !file.note && note(context, t("No line has changed.")),
      unseenChanges(context, text.slice(start)).map((words) => note(context, words)),
      start > 0 && this.#diff.element,
      cut && note(context, t("The rest of this diff is too large to show.")),
    );
    this.#body.style.minHeight = "";
    if (hadFocus) this.#diff.focus();
  }
}
