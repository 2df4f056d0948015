// The Changes pane: the files that a turn or the whole session has changed.

import { ChangedFileView } from "./changed-file.js";
import { Comments } from "./comments.js";
import { undoStrip } from "./revert.js";
import { get, keepFresh, mayChangeFiles, note, problem, summary } from "./shared.js";

/** @import { ChangedFile, Context, LogEvent } from "./shared.js" */

const MESSAGE_CHARS = 60;

/**
 * @param {HTMLElement} element
 * @param {Context} context
 */
export function mount(element, context) {
  const { session, signal } = context;
  const { h, fill, t } = context.ui;
  if (!session.id) return fill(element, note(context, t("No file has changed.")));

  const picker = turnPicker(context);
  const total = h("span", { class: "changes-total", role: "status" });
  const notes = h("div");
  const list = h("div", { class: "changes-list", "aria-busy": "true" });
  const comments = new Comments(context);
  const bar = h("div", { class: "pane-bar" }, picker, total);
  fill(element, h("div", { class: "pane changes" }, bar, undoStrip(context), notes, list, comments.element));

  /** @type {Map<string, ChangedFileView>} By path. */
  const views = new Map();
  /** @type {WeakMap<Element, ChangedFileView>} */
  const viewOf = new WeakMap();
  const sight = new IntersectionObserver(
    (entries) =>
      entries.forEach(({ target, isIntersecting }) => viewOf.get(target)?.setInSight(isIntersecting)),
    { root: list, rootMargin: "300px" },
  );
  signal.addEventListener("abort", () => sight.disconnect());

  /**
   * A file that was there before keeps its element, and so its focus and its place on the screen.
   * @param {ChangedFile[]} files
   * @param {number | null} turn
   */
  function showFiles(files, turn) {
    const paths = new Set(files.map(({ path }) => path));
    for (const [path, view] of views) {
      if (paths.has(path)) continue;
      if (view.element.contains(document.activeElement)) picker.focus();
      view.setInSight(false);
      sight.unobserve(view.element);
      view.element.remove();
      views.delete(path);
    }
    let next = list.firstChild;
    for (const file of files) {
      let view = views.get(file.path);
      if (!view) {
        view = new ChangedFileView(context, file, turn, comments);
        views.set(file.path, view);
        viewOf.set(view.element, view);
        list.insertBefore(view.element, next);
        sight.observe(view.element);
      }
      view.update(file);
      next = view.element.nextSibling;
    }
  }

  let shownNotes = "";
  const refresh = keepFresh(context, {
    isDueAfter: (event) => event.seq === 0 || mayChangeFiles(event),
    // Commands and subagents change files without an event in this log.
    isMoving: () => session.running || session.hasRunningSubagents,
    async load() {
      const chosen = picker.value;
      const turn = chosen ? Number(chosen) : null;
      /** @type {{files: ChangedFile[], incomplete: string | null}} */
      const { files, incomplete } = await get(context, "changes", { turn });
      if (chosen !== picker.value) return;
      showFiles(files, turn);
      const words = h("span", {}, files.length > 0 && summary(context, files));
      if (words.textContent !== total.textContent) fill(total, words);
      const parent = session.events[0]?.data.parent?.session;
      const noted = JSON.stringify([parent, incomplete, files.length === 0]);
      // Drawing the link anew would take the focus from it.
      if (noted !== shownNotes) fill(notes, remarkOn(context, { parent, incomplete, files }));
      shownNotes = noted;
      list.ariaBusy = "false";
    },
    fail(error) {
      shownNotes = "";
      fill(notes, problem(context, error));
    },
  });

  picker.addEventListener("change", () => {
    showFiles([], null);
    fill(total);
    fill(notes);
    shownNotes = "";
    list.ariaBusy = "true";
    refresh();
  });
}

/**
 * Says what the list lacks, or else that it is empty.
 * @param {Context} context
 * @param {{parent?: string, incomplete: string | null, files: ChangedFile[]}} listing
 */
function remarkOn(context, { parent, incomplete, files }) {
  const { h, t } = context.ui;
  if (parent) {
    const link = h("a", { href: `/sessions/${encodeURIComponent(parent)}` }, t("Open that session"));
    const text = t("A subagent's changes are listed in the session that started it.");
    return h("p", { class: "pane-note" }, text, " ", link);
  }
  if (incomplete)
    return note(
      context,
      t("The changes of commands and subagents are missing: {reason}", { reason: incomplete }),
    );
  return files.length === 0 && note(context, t("No file has changed."));
}

/**
 * Its value is a turn's number, or empty for the whole session. The latest turn comes first.
 * @param {Context} context
 */
function turnPicker({ session, ui: { h, t, wordsOf, rewoundBy } }) {
  const whole = h("option", { value: "" }, t("Whole session"));
  const picker = h("select", { class: "field", "aria-label": t("Show the changes of") }, whole);
  /** @type {{seq: number, turn: number, option: HTMLOptionElement, message?: string}[]} */
  const turns = [];
  /** @type {LogEvent[]} */
  const rewinds = [];
  let seen = 0;

  function drawNames() {
    const isRewound = rewoundBy(rewinds);
    for (const { seq, turn, option, message } of turns) {
      const name = message ? t("Turn {turn}: {message}", { turn, message }) : t("Turn {turn}", { turn });
      const text = isRewound(seq) ? t("(Rewound) {name}", { name }) : name;
      if (option.textContent !== text) option.textContent = text;
    }
  }

  function catchUp() {
    let hasNews = false;
    for (const event of session.events.slice(seen)) {
      const { type, seq, turn = 0, data } = event;
      const latest = turns.at(-1);
      if (type === "turn.start") {
        const option = h("option", { value: turn });
        whole.after(option);
        turns.push({ seq, turn, option });
      } else if (type === "user.message" && !data.source && latest) {
        latest.message ??= wordsOf(data.content).slice(0, MESSAGE_CHARS);
      } else if (type === "context.rewind") {
        rewinds.push(event);
      } else {
        continue;
      }
      hasNews = true;
    }
    seen = session.events.length;
    if (hasNews) drawNames();
  }
  session.onChange(catchUp);
  catchUp();
  return picker;
}
