// Offers what plugins can complete, such as slash commands, as it is typed.

import { oneAtATime, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { fromServer, t } from "../core/language.js";

/** @import { Session } from "../shell/session.js" */
/** @import { Outbox } from "./outbox.js" */

/**
 * `line` is the text before the cursor once the offer is taken.
 * @typedef {{line: string, label: string, usage: string, description: string}} Offer
 */

/** dsh completes no longer text. */
const MAX_CHARS = 65_536;
/** A trigger is punctuation, at the start of the input or of its last word. */
const TRIGGER = /^[^\p{L}\p{N}\s]/u;

/**
 * @param {string} text The input up to the cursor.
 * @param {{session: string | null, cwd: string | undefined}} place
 * @returns {Promise<Offer[]>}
 */
async function offersFor(text, place) {
  if (text.length > MAX_CHARS) return [];
  if (!TRIGGER.test(text) && !TRIGGER.test(text.split(/\s/).at(-1) ?? "")) return [];
  /** @type {{replaces: string, choices: {value: string, usage: string, description: string, partial: boolean}[]}} */
  const { replaces, choices } = await request("POST", "completions", { text, ...place });
  const stem = text.slice(0, text.length - replaces.length);
  return choices.map(({ value, usage, description, partial }) => ({
    line: stem + value + (partial ? "" : " "),
    label: value,
    usage,
    // Only those of commands are fixed. Other offers may be described in a user's words.
    description: stem === "" && value.startsWith("/") ? fromServer(description) : description,
  }));
}

export class Completion {
  element = h("div", {
    class: "offers",
    id: "offers",
    role: "listbox",
    "aria-label": t("Completions"),
    hidden: true,
  });
  /** @type {Offer[]} */
  #offers = [];
  /** The one that Enter takes; none if it is -1. */
  #at = -1;
  /** The text before the cursor that the offers are for. */
  #text = "";

  /**
   * @param {HTMLTextAreaElement} input
   * @param {Outbox} outbox
   * @param {Session} session
   */
  constructor(input, outbox, session) {
    this.session = session;
    this.input = input;
    this.outbox = outbox;
    input.addEventListener("input", this.#load);
    input.addEventListener("blur", () => this.close());
    // The focus stays in the input.
    this.element.addEventListener("mousedown", (event) => event.preventDefault());
  }

  /**
   * Tells whether the key was for the list.
   * @param {KeyboardEvent} event
   */
  press({ key, shiftKey }) {
    const count = this.#offers.length;
    if (!count || shiftKey || this.#text !== this.#beforeCursor) return false;
    if (key === "ArrowDown") this.#at = (this.#at + 1) % count;
    else if (key === "ArrowUp") this.#at = (this.#at < 1 ? count : this.#at) - 1;
    else if (key === "Escape") this.#offers = [];
    else if (key === "Tab") this.#take(this.#offers[Math.max(0, this.#at)]);
    else if (key === "Enter" && this.#at >= 0 && this.#offers[this.#at].line.trim() !== this.#text)
      this.#take(this.#offers[this.#at]);
    else return false;
    this.#draw();
    return true;
  }

  close() {
    this.#offers = [];
    this.#draw();
  }

  get #beforeCursor() {
    return this.input.value.slice(0, this.input.selectionStart);
  }

  #load = oneAtATime(async () => {
    const text = this.#beforeCursor;
    const offers = await offersFor(text, { session: this.outbox.id, cwd: this.session.cwd });
    if (text !== this.#beforeCursor || document.activeElement !== this.input) return;
    this.#offers = offers;
    this.#text = text;
    this.#at = text.includes(" ") ? -1 : 0;
    this.#draw();
  });

  /** @param {Offer} offer */
  #take({ line }) {
    this.outbox.draft.set({ text: line + this.input.value.slice(this.#text.length) });
    this.input.setSelectionRange(line.length, line.length);
    this.close();
    this.#load();
  }

  #draw() {
    const rows = this.#offers.map((offer, at) =>
      h(
        "div",
        {
          role: "option",
          id: `offer-${at}`,
          "aria-selected": String(at === this.#at),
          onclick: () => this.#take(offer),
        },
        h("code", {}, offer.label, offer.usage && h("span", { class: "muted" }, ` ${offer.usage}`)),
        h("span", { class: "clip muted" }, offer.description),
      ),
    );
    fill(this.element, rows);
    this.element.hidden = !rows.length;
    this.input.setAttribute("aria-activedescendant", rows[this.#at]?.id ?? "");
    rows[this.#at]?.scrollIntoView({ block: "nearest" });
  }
}
