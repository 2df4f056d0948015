// The reply in progress.

import { fill, h } from "../core/dom.js";
import { icon } from "../core/icons.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { Markdown } from "../markdown/render.js";

/** @import { Delta } from "../core/types.js" */
/** @import { Session } from "../shell/session.js" */

/** The last line of the reasoning is looked for in this much of its end. */
const GIST_CHARS = 2000;

export class Stream {
  /** @type {Delta[]} Those that are drawn. The log has another array for each reply. */
  #deltas = [];
  #thought = new Markdown();
  #text = new Markdown();
  #gist = h("em", { class: "clip" });
  #thoughtBody = h("div", { class: "fold-body" }, this.#thought.element);
  #reasoning = h(
    "details",
    { class: "fold" },
    h("summary", {}, h("span", {}, t("Reasoning")), this.#gist, icon("next")),
    this.#thoughtBody,
  );
  #doing = h("span");
  #status = h("p", { class: "notice", role: "status" }, h("span", { class: "spin" }), this.#doing);
  element = h("div", { class: "item stream" }, this.#reasoning, this.#text.element, this.#status);

  /** @param {Session} session */
  constructor(session) {
    this.session = session;
    this.#reasoning.addEventListener("toggle", () => this.draw());
  }

  /** Whether it still shows the text of a reply that has ended. */
  get hasFinishedText() {
    return this.#text.element.hasChildNodes() && this.#deltas !== this.session.log?.deltas;
  }

  /** Hands the text over, so that a reply's row need not draw it anew, and begins an empty one. */
  takeText() {
    const old = this.#text;
    this.#text = new Markdown();
    old.element.replaceWith(this.#text.element);
    return old;
  }

  draw() {
    const { log, running } = this.session;
    const deltas = log?.deltas ?? [];
    if (deltas !== this.#deltas) {
      this.#deltas = deltas;
      this.takeText();
      this.#thought = new Markdown();
      fill(this.#thoughtBody, this.#thought.element);
    }
    const thought = joined(deltas, "reasoning");
    const last = deltas.at(-1);
    this.element.hidden = !running && !last;
    this.#reasoning.hidden = !thought;
    const gist = last?.type === "reasoning" ? thought.slice(-GIST_CHARS).trim() : "";
    this.#gist.textContent = gist.slice(gist.lastIndexOf("\n") + 1);
    if (this.#reasoning.open) this.#thought.grow(thought);
    this.#text.grow(joined(deltas, "text"));
    const doing = this.#activity(last);
    if (this.#doing.textContent !== doing) this.#doing.textContent = doing;
  }

  /** @param {Delta | undefined} last */
  #activity(last) {
    if (live.state.questions.some(({ root }) => root === this.session.id)) return t("Waiting for you");
    if (last?.type === "tool_call") return t("Preparing {tool}", { tool: last.name });
    return last?.type === "reasoning" ? t("Thinking") : t("Working");
  }
}

/** @type {(deltas: Delta[], type: string) => string} */
function joined(deltas, type) {
  return deltas.reduce(
    (text, delta) => (delta.type === type && "text" in delta ? text + delta.text : text),
    "",
  );
}
