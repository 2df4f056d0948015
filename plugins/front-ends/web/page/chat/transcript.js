// The conversation, of which only the end is drawn until the user scrolls up.

import { fill, h } from "../core/dom.js";
import { icon, iconButton } from "../core/icons.js";
import { live } from "../core/live.js";
import { Markdown } from "../markdown/render.js";
import { onSlotsChanged } from "../slots/slots.js";
import { drawItem } from "./rows.js";
import { ToolRow } from "./tools.js";

/** @import { Session } from "../shell/session.js" */
/** @import { Item, Outline } from "./outline.js" */

/** How many items are drawn at a time. */
const PAGE = 60;
const NEAR_PX = 24;

/** The reply in progress. */
class Stream {
  #thought = new Markdown();
  #text = new Markdown();
  #gist = h("em", { class: "clip" });
  #reasoning = h(
    "details",
    { class: "fold" },
    h("summary", {}, h("span", {}, "Reasoning"), this.#gist, icon("next")),
    h("div", { class: "fold-body" }, this.#thought.element),
  );
  #doing = h("span");
  #status = h("p", { class: "notice", role: "status" }, h("span", { class: "spin" }), this.#doing);
  element = h("div", { class: "item stream" }, this.#reasoning, this.#text.element, this.#status);

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.#reasoning.addEventListener("toggle", () => this.draw());
  }

  draw() {
    const { id, log, running } = this.session;
    const deltas = log?.deltas ?? [];
    const all = (/** @type {string} */ type) =>
      deltas.map((it) => (it.type === type && "text" in it ? it.text : "")).join("");
    const thought = all("reasoning");
    const last = deltas.at(-1);
    this.element.hidden = !running && !last;
    this.#reasoning.hidden = !thought;
    this.#gist.textContent =
      last?.type === "reasoning" ? (thought.slice(-2000).trim().split("\n").at(-1) ?? "") : "";
    this.#thought.show(this.#reasoning.open ? thought : "");
    this.#text.show(all("text"));
    const waits = live.state.questions.some(({ root }) => root === id);
    const doing = waits
      ? "Waiting for you"
      : last?.type === "tool_call"
        ? `Preparing ${last.name}`
        : last?.type === "reasoning"
          ? "Thinking"
          : "Working";
    if (this.#doing.textContent !== doing) this.#doing.textContent = doing;
  }
}

export class Transcript {
  #list = h("div");
  #older = h(
    "button",
    { class: "button quiet older", onclick: () => this.#drawFrom(this.#from - PAGE) },
    "Show earlier messages",
  );
  #content = h("div", { class: "column" }, this.#older, this.#list);
  #scroller = h(
    "div",
    { class: "scroller", tabindex: 0, role: "region", "aria-label": "Conversation" },
    this.#content,
  );
  #jump = iconButton("down", "Go to the end", () => this.stick());
  element = h("div", { class: "transcript" }, this.#scroller, this.#jump);
  /** @type {Item[]} Those from `#from` up to `#to` are drawn. */
  #items = [];
  #from = 0;
  #to = 0;
  /** @type {WeakMap<Item, ToolRow[]>} */
  #tools = new WeakMap();
  #stuck = true;
  #stream;
  /** @type {number | null} The event that the address names, until it has come. */
  #wanted = Number(new URLSearchParams(location.search).get("event")) || null;

  /**
   * @param {Session} session
   * @param {Outline} outline
   * @param {AbortSignal} signal
   */
  constructor(session, outline, signal) {
    this.session = session;
    this.outline = outline;
    this.#stream = new Stream(session);
    this.#content.append(this.#stream.element);
    this.#older.hidden = true;
    this.#followScrolling(signal);
    onSlotsChanged(() => this.#items.forEach((item) => this.#updateTools(item)), signal);
  }

  /** Goes to the end, and stays there as it grows. */
  stick() {
    this.#stuck = true;
    this.#settle();
  }

  draw() {
    const { items, changed } = this.outline;
    if (items !== this.#items || (this.#stuck && items.length - this.#to > PAGE)) {
      this.#items = items;
      this.#from = this.#to = Math.max(0, items.length - PAGE);
      fill(this.#list);
    }
    for (const call of this.session.log?.outputs.keys() ?? []) this.outline.touch(call);
    for (const item of changed) this.#updateTools(item);
    changed.clear();
    while (this.#to < items.length) this.#list.append(this.#row(items[this.#to++]));
    this.#older.hidden = this.#from === 0;
    this.#stream.draw();
    if (this.#wanted && this.#wanted < (this.session.log?.events.length ?? 0)) this.#reveal(this.#wanted);
  }

  /** @param {Item} item */
  #updateTools(item) {
    this.#tools.get(item)?.forEach((row) => row.update());
  }

  /** @param {Item} item */
  #row(item) {
    const tools = item.calls.map((call) => new ToolRow(call, this.session));
    this.#tools.set(item, tools);
    return h(
      "div",
      { class: "item" },
      drawItem(item, this.session),
      tools.map((row) => row.element),
    );
  }

  /**
   * Adds earlier items, and leaves those that are in sight where they are.
   * @param {number} wanted
   */
  #drawFrom(wanted) {
    const below = this.#scroller.scrollHeight - this.#scroller.scrollTop;
    while (this.#from > Math.max(0, wanted)) this.#list.prepend(this.#row(this.#items[--this.#from]));
    this.#older.hidden = this.#from === 0;
    this.#scroller.scrollTop = this.#scroller.scrollHeight - below;
  }

  /** @param {number} seq */
  #reveal(seq) {
    this.#wanted = null;
    const at = this.#items.findLastIndex(({ event }) => event.seq <= seq);
    if (at < 0) return;
    this.#drawFrom(at - 5);
    const row = this.#list.children[at - this.#from];
    row.classList.add("found");
    row.scrollIntoView({ block: "center" });
    this.#stuck = this.#isAtEnd();
  }

  #isAtEnd() {
    return this.#scroller.scrollHeight - this.#scroller.scrollTop - this.#scroller.clientHeight < NEAR_PX;
  }

  #settle() {
    this.#stuck ||= this.#isAtEnd();
    if (this.#stuck) this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#jump.hidden = this.#stuck;
  }

  /** @param {AbortSignal} signal */
  #followScrolling(signal) {
    let top = 0;
    this.#scroller.addEventListener("scroll", () => {
      // Growth also takes the end out of sight, but only the user scrolls up.
      if (this.#isAtEnd()) this.#stuck = true;
      else if (this.#scroller.scrollTop < top) this.#stuck = false;
      top = this.#scroller.scrollTop;
      this.#jump.hidden = this.#stuck;
      if (!this.#stuck && top < this.#scroller.clientHeight && this.#from > 0)
        this.#drawFrom(this.#from - PAGE);
    });
    // What the user opens stays in sight.
    this.#list.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary")) this.#stuck = false;
    });
    const sizes = new ResizeObserver(() => this.#settle());
    sizes.observe(this.#content);
    sizes.observe(this.#scroller);
    signal.addEventListener("abort", () => sizes.disconnect());
  }
}
