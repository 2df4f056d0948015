// The conversation, of which only the end is drawn until the user scrolls up.

import { fill, h } from "../core/dom.js";
import { iconButton } from "../core/icons.js";
import { t } from "../core/language.js";
import { allRendered } from "../markdown/requests.js";
import { onSlotsChanged } from "../slots/slots.js";
import { liveRowsOf } from "./branches.js";
import { drawItem } from "./rows.js";
import { Stream } from "./stream.js";

/** @import { Markdown } from "../markdown/render.js" */
/** @import { Session } from "../shell/session.js" */
/** @import { Item, Outline } from "./outline.js" */

/** How many items are drawn at a time. */
const PAGE = 60;
const NEAR_PX = 24;

export class Transcript {
  #list = h("div");
  #older = h(
    "button",
    { class: "button quiet older", onclick: () => this.#drawFrom(this.#from - PAGE) },
    t("Show earlier messages"),
  );
  #content = h("div", { class: "column" }, this.#older, this.#list);
  #scroller = h(
    "div",
    { class: "scroller", tabindex: 0, role: "region", "aria-label": t("Conversation") },
    this.#content,
  );
  #jump = iconButton("down", t("Go to the end"), () => this.stick());
  element = h("div", { class: "transcript" }, this.#scroller, this.#jump);
  /** @type {Item[]} Those from `#from` up to `#to` are drawn. */
  #items = [];
  #from = 0;
  #to = 0;
  /** @type {WeakMap<Item, {update: () => void}[]>} */
  #tools = new WeakMap();
  #stuck = true;
  #isDrawingEarlier = false;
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
    const isOpening = this.#from === this.#to && this.#to < items.length;
    const rows = items.slice(this.#to).flatMap((item) => this.#append(item));
    this.#to = items.length;
    this.#stream.draw();
    if (isOpening) this.#content.classList.add("opening");
    if (rows.length > 0) this.#showWhenRendered(rows);
  }

  /**
   * Adds an item's row, and gives it if it is hidden for now.
   * @param {Item} item
   */
  #append(item) {
    const isStreamed = item.event.type === "model.reply" && this.#stream.hasFinishedText;
    const restoreSelection = isStreamed ? rememberSelection() : null;
    const streamed = isStreamed ? this.#stream.takeText() : undefined;
    const row = this.#row(item, streamed);
    row.hidden = !streamed;
    this.#list.append(row);
    restoreSelection?.();
    return streamed ? [] : [row];
  }

  /**
   * Rows appear with their Markdown, so that nothing is seen empty and then moves.
   * @param {HTMLElement[]} rows
   */
  async #showWhenRendered(rows) {
    await allRendered();
    for (const row of rows) row.hidden = false;
    this.#older.hidden = this.#from === 0;
    if (this.#wanted && this.#wanted < (this.session.log?.events.length ?? 0))
      await this.#reveal(this.#wanted);
    this.#settle();
    this.#content.classList.remove("opening");
  }

  /** @param {Item} item */
  #updateTools(item) {
    this.#tools.get(item)?.forEach((row) => row.update());
  }

  /**
   * @param {Item} item
   * @param {Markdown} [streamed]
   */
  #row(item, streamed) {
    const tools = liveRowsOf(item, this.session);
    this.#tools.set(item, tools);
    return h(
      "div",
      { class: "item" },
      drawItem(item, this.session, streamed),
      tools.map((row) => row.element),
    );
  }

  /**
   * Adds earlier items, and leaves those that are in sight where they are.
   * @param {number} wanted
   */
  async #drawFrom(wanted) {
    const from = Math.max(0, wanted);
    if (this.#isDrawingEarlier || from >= this.#from) return;
    this.#isDrawingEarlier = true;
    const first = this.#list.firstChild;
    const rows = new DocumentFragment();
    for (const item of this.#items.slice(from, this.#from)) rows.append(this.#row(item));
    await allRendered();
    this.#isDrawingEarlier = false;
    // A rewind may have replaced the list meanwhile.
    if (first !== this.#list.firstChild) return;
    const below = this.#scroller.scrollHeight - this.#scroller.scrollTop;
    this.#list.prepend(rows);
    this.#from = from;
    this.#older.hidden = this.#from === 0;
    this.#scroller.scrollTop = this.#scroller.scrollHeight - below;
  }

  /** @param {number} seq */
  async #reveal(seq) {
    this.#wanted = null;
    const at = this.#items.findLastIndex(({ event }) => event.seq <= seq);
    if (at < 0) return;
    await this.#drawFrom(at - 5);
    const row = this.#list.children[at - this.#from];
    if (!row) return;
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
    let width = 0;
    this.#scroller.addEventListener("scroll", () => {
      // Growth also takes the end out of sight, but only the user or a new width scrolls up.
      const isResized = this.#scroller.offsetWidth !== width;
      if (this.#isAtEnd()) this.#stuck = true;
      else if (this.#scroller.scrollTop < top && !isResized) this.#stuck = false;
      top = this.#scroller.scrollTop;
      this.#jump.hidden = this.#stuck;
      if (!this.#stuck && top < this.#scroller.clientHeight && this.#from > 0)
        this.#drawFrom(this.#from - PAGE);
    });
    // What the user opens stays in sight.
    this.#list.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary")) this.#stuck = false;
    });
    const sizes = new ResizeObserver(() => {
      width = this.#scroller.offsetWidth;
      this.#settle();
    });
    sizes.observe(this.#content);
    sizes.observe(this.#scroller);
    signal.addEventListener("abort", () => sizes.disconnect());
  }
}

/** A browser drops the selection in an element that is moved. This gives a function that puts it back. */
function rememberSelection() {
  const selection = getSelection();
  if (!selection || selection.isCollapsed) return () => {};
  const { anchorNode, anchorOffset, focusNode, focusOffset } = selection;
  return () => {
    if (anchorNode?.isConnected && focusNode?.isConnected)
      selection.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  };
}
