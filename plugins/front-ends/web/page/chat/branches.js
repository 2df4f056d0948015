// The row of a branch, which opens to its work, and the history that a session has inherited.

import { fill, h } from "../core/dom.js";
import { messageOf, textOf } from "../core/format.js";
import { icon } from "../core/icons.js";
import { plural, t } from "../core/language.js";
import { live, ownEvents, snapshot } from "../core/live.js";
import { sessionPath } from "../shell/router.js";
import { Outline, unfolded } from "./outline.js";
import { fold } from "./parts.js";
import { drawItem } from "./rows.js";
import { ToolRow } from "./tools.js";

/** @import { LogEvent } from "../core/types.js" */
/** @import { Session } from "../shell/session.js" */
/** @import { Branch, Item } from "./outline.js" */

const REFRESH_MS = 500;

/**
 * The rows below an item that change as the log grows.
 * @param {Item} item
 * @param {Session} session
 * @returns {{element: HTMLElement, update: () => void}[]}
 */
export function liveRowsOf(item, session) {
  if (item.branch) return [new BranchRow(item.branch, session)];
  if (item.inherited) return [inheritedRow(item.inherited, session)];
  return item.calls.map((call) => new ToolRow(call, session));
}

/** @type {(copies: LogEvent[], session: Session) => {element: HTMLElement, update: () => void}} */
function inheritedRow(copies, session) {
  const label = h("span");
  const element = fold([icon("layers"), label], () => new Excerpt(session).show(copies.map(unfolded)));
  const update = () =>
    fill(label, plural(copies.length, "{count} inherited message", "{count} inherited messages"));
  update();
  return { element, update };
}

/** Messages and calls that are only to be read, without the buttons of a turn. */
class Excerpt {
  element = h("div", { class: "excerpt" });
  #outline = new Outline();
  /** @type {Map<Item, {element: HTMLElement, rows: {update: () => void}[]}>} */
  #drawn = new Map();

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
  }

  /**
   * @param {LogEvent[]} events All so far.
   * @param {boolean} withoutAnswer Whether to leave out the last reply, which is shown elsewhere.
   */
  show(events, withoutAnswer = false) {
    this.#outline.catchUp(events);
    const { items, changed } = this.#outline;
    for (const item of changed) this.#drawn.get(item)?.rows.forEach((row) => row.update());
    changed.clear();
    for (const item of items.filter((item) => !this.#drawn.has(item) && !item.inherited)) this.#add(item);
    const last = items.findLast(({ event }) => event.type === "model.reply");
    const answer = last && last.calls.length === 0 && this.#drawn.get(last);
    if (answer) answer.element.hidden = withoutAnswer;
    return this.element;
  }

  /** @param {Item} item */
  #add(item) {
    const { type, data } = item.event;
    const rows = liveRowsOf(item, this.session);
    const content =
      type === "turn.end"
        ? data.reason && h("p", { class: "notice warn" }, icon("alert"), h("span", {}, data.reason))
        : drawItem({ ...item, opensTurn: false }, this.session);
    const element = h(
      "div",
      { class: "item" },
      content,
      rows.map((row) => row.element),
    );
    this.#drawn.set(item, { element, rows });
    this.element.append(element);
  }
}

class BranchRow {
  #state = h("span", { class: "tool-mark" });
  #reason = h("p", { class: "branch-reason", dir: "auto", hidden: true });
  #work = h("div");
  /** @type {Excerpt | undefined} */
  #excerpt;
  #isReading = false;
  /** Whether it may have more to show than was last read. */
  #isStale = true;
  #drawnState = "";

  /**
   * @param {Branch} branch
   * @param {Session} session
   */
  constructor(branch, session) {
    this.branch = branch;
    this.session = session;
    const summary = h(
      "summary",
      {},
      icon("fork"),
      h("strong", {}, t("Branch")),
      h("span", { class: "clip branch-name" }, branch.description),
      this.#state,
    );
    const link = h("a", { href: `${sessionPath(branch.session)}/trajectory` }, t("Open its trajectory"));
    this.details = h(
      "details",
      { ontoggle: () => this.#read() },
      summary,
      h("div", { class: "branch-body" }, this.#work, link),
    );
    this.element = h("div", { class: "tool branch" }, this.details, this.#reason);
    if (!branch.end) live.addEventListener("state", () => this.#drawState(), { signal: session.signal });
    this.update();
  }

  update() {
    const reason = this.branch.end?.reason;
    this.#reason.hidden = !reason;
    fill(this.#reason, reason);
    this.#drawState();
    this.#isStale = true;
    this.#read();
  }

  get #isOpenHere() {
    return !this.branch.end && this.branch.session in live.state.open;
  }

  /** Whether its last reply stands below as the answer of its parent's turn. */
  get #isAnswerShown() {
    const { copies, answer } = this.branch;
    const reply = copies.findLast(({ data }) => data.message.role === "assistant");
    return textOf(reply?.data.message.content).trim() === answer?.trim();
  }

  #drawState() {
    const { session, end } = this.branch;
    let state = this.#isOpenHere ? "idle" : "unfinished";
    if (live.state.running.includes(session)) state = "running";
    if (end) state = end.adopted ? "adopted" : "discarded";
    if (state === this.#drawnState) return;
    this.#drawnState = state;
    fill(this.#state, stateMark(state));
  }

  /** Its own log has more than the copies in its parent's, such as the diffs. */
  async #read() {
    const { signal } = this.session;
    if (this.#isReading) return;
    this.#isReading = true;
    while (this.details.open && (this.#isStale || this.#isOpenHere) && !signal.aborted) {
      this.#isStale = false;
      try {
        this.#show(ownEvents(await snapshot(this.branch.session, signal)));
      } catch (error) {
        this.#showCopies(error);
      }
      if (this.#isOpenHere) await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    }
    this.#isReading = false;
  }

  /** @param {LogEvent[]} events */
  #show(events) {
    const { signal } = this.session;
    // A call's row needs no more of a session than this.
    const own = /** @type {Session} */ ({ id: this.branch.session, cwd: events[0]?.data.cwd, signal });
    this.#excerpt ??= new Excerpt(own);
    const work = this.#excerpt.show(events, this.#isAnswerShown);
    if (!work.isConnected) fill(this.#work, work);
  }

  /**
   * Its log may have been deleted, or left out of an export.
   * @param {unknown} error
   */
  #showCopies(error) {
    const problem = t("Its log cannot be read: {reason}", { reason: messageOf(error) });
    const work = new Excerpt(this.session).show(this.branch.copies.map(unfolded), this.#isAnswerShown);
    fill(this.#work, h("p", { class: "notice warn" }, icon("alert"), h("span", {}, problem)), work);
  }
}

/** @param {string} state */
function stateMark(state) {
  switch (state) {
    case "running":
      return h("span", { class: "spin", role: "img", "aria-label": t("running") });
    case "idle":
      return h("span", { role: "img", "aria-label": t("waiting") }, icon("ring"));
    case "adopted":
      return h("span", { class: "badge good" }, t("adopted"));
    case "discarded":
      return h("span", { class: "badge" }, t("discarded"));
    default:
      return h("span", { class: "badge" }, t("unfinished"));
  }
}
