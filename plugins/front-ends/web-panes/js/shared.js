// What the panes have in common.

/** @typedef {import("../../web/page/slots/context.js").SlotContext} Context */
/** @typedef {import("../../web/page/core/types.js").LogEvent} LogEvent */

/**
 * @typedef {object} ChangedFile
 * @property {string} path
 * @property {"added" | "deleted" | "modified"} kind
 * @property {number} added
 * @property {number} removed
 * @property {string | null} note
 */

const POLL_MS = 1000;
/** A slow load, as of a large workspace, is followed by a rest that is so many times as long. */
const REST_FACTOR = 4;
const RETRY_MS = 5000;

/**
 * Gets one of this plugin's routes for the slot's session.
 * @param {Context} context
 * @param {string} route
 * @param {Record<string, string | number | null>} [fields] Those that are null are left out.
 * @param {AbortSignal} [signal]
 */
export function get(context, route, fields = {}, signal = context.signal) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(fields)) if (value !== null) query.set(name, String(value));
  return context.session.request("GET", `panes/${route}?${query}`, undefined, signal);
}

/**
 * Runs `load` now, and again whenever what it shows may have changed, but never twice at once.
 * @param {Context} context
 * @param {object} how
 * @param {() => Promise<void>} how.load
 * @param {(error: unknown) => void} how.fail It is tried again after a while.
 * @param {(event: LogEvent) => boolean} how.isDueAfter
 * @param {() => boolean} [how.isMoving] Whether it can now change without an event.
 * @returns {() => void} Asks for another run.
 */
export function keepFresh({ session, signal, ui }, { load, fail, isDueAfter, isMoving = () => false }) {
  let timer = 0;
  const refresh = ui.oneAtATime(async () => {
    clearTimeout(timer);
    // A tab that nobody sees catches up when it is shown again.
    if (signal.aborted || document.hidden) return;
    try {
      const began = performance.now();
      await load();
      const rest = Math.max(POLL_MS, REST_FACTOR * (performance.now() - began));
      if (isMoving()) timer = setTimeout(refresh, rest);
    } catch (error) {
      if (signal.aborted) return;
      fail(error);
      timer = setTimeout(refresh, RETRY_MS);
    }
  });

  let seen = session.events.length;
  // A session that another process had is read-only until it has been opened here.
  const standing = () => `${session.running} ${session.readOnly}`;
  let stood = standing();
  session.onChange(() => {
    const isDue = stood !== standing() || session.events.slice(seen).some(isDueAfter);
    seen = session.events.length;
    stood = standing();
    if (isDue) refresh();
  });
  document.addEventListener("visibilitychange", refresh, { signal });
  refresh();
  return refresh;
}

/** @param {LogEvent} event */
export function mayChangeFiles({ type }) {
  return ["tool.result", "turn.end", "rewind.after", "rewind.compared"].includes(type);
}

/**
 * @param {Context} context
 * @param {string} text
 */
export function note({ ui }, text) {
  return ui.h("p", { class: "pane-note" }, text);
}

/**
 * @param {Context} context
 * @param {unknown} error
 */
export function problem({ ui }, error) {
  const { h, t, messageOf } = ui;
  if (error instanceof Error && "code" in error && error.code === "other_config") {
    const text = t("This folder has another config than this dsh. Continue in its own dsh to see its files.");
    return h("p", { class: "pane-note", role: "status" }, text);
  }
  return h("p", { class: "pane-note pane-problem", role: "alert" }, messageOf(error));
}

/**
 * How many lines these files gain and lose.
 * @param {Context} context
 * @param {ChangedFile[]} files
 */
export function lineCounts({ ui: { h }, language }, files) {
  /** @param {"added" | "removed"} field */
  const total = (field) => files.reduce((sum, file) => sum + file[field], 0).toLocaleString(language);
  return h(
    "span",
    { class: "pane-counts" },
    h("ins", {}, `+${total("added")}`),
    " ",
    h("del", {}, `−${total("removed")}`),
  );
}

/**
 * Such as "3 files changed +10 −2".
 * @param {Context} context
 * @param {ChangedFile[]} files
 */
export function summary(context, files) {
  const { plural } = context.ui;
  return [
    plural(files.length, "{count} file changed", "{count} files changed"),
    " ",
    lineCounts(context, files),
  ];
}

/**
 * A path whose folders are cut before its name is.
 * @param {Context} context
 * @param {string} path
 */
export function pathLabel({ ui: { h } }, path) {
  const start = path.lastIndexOf("/") + 1;
  return h(
    "span",
    { class: "pane-path", title: path },
    h("span", { class: "clip muted" }, path.slice(0, start)),
    h("span", { class: "clip" }, path.slice(start)),
  );
}

/**
 * A file's extension, or else its name, by which the highlighter knows its language.
 * @param {string} path
 */
export function languageOf(path) {
  return (
    path
      .split(/[./\\]/)
      .at(-1)
      ?.toLowerCase() ?? ""
  );
}

const FIRST_LINES = 400;
const MAX_LINE_CHARS = 1000;

/** @param {string} line */
export function shortened(line) {
  return line.length > MAX_LINE_CHARS ? `${line.slice(0, MAX_LINE_CHARS)}…` : line;
}

/** The start of a long text, with a button for more. Drawing all of a huge file would freeze the page. */
export class LongText {
  #limit = FIRST_LINES;

  /**
   * @param {Context} context
   * @param {(lines: string[]) => HTMLElement} draw
   */
  constructor(context, draw) {
    this.context = context;
    this.draw = draw;
    this.element = context.ui.h("div", { tabindex: -1 });
  }

  /** @param {string[]} lines */
  show(lines) {
    const { h, fill, plural } = this.context.ui;
    const rest = lines.length - this.#limit;
    const showMore = () => {
      this.#limit += FIRST_LINES;
      this.show(lines);
      (this.element.querySelector("button") ?? this.element).focus({ preventScroll: true });
    };
    const label = plural(rest, "Show the last {count} line", "Show more of the other {count} lines");
    fill(
      this.element,
      this.draw(lines.slice(0, this.#limit).map(shortened)),
      rest > 0 && h("button", { class: "button pane-more", onclick: showMore }, label),
    );
  }
}
