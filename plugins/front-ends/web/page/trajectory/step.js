// One step of a trajectory. It joins an event with the one that ends it.

import { lengthOf } from "./spans.js";

/** @import { Delta, LogEvent } from "../core/types.js" */
/** @import { Branch } from "./branches.js" */
/** @import { Provenance } from "./provenance.js" */
/** @import { Span } from "./spans.js" */
/** @import { Spending } from "./spending.js" */
/** @typedef {"turn" | "input" | "model" | "tool" | "agent" | "approval" | "context" | "other"} Kind */
/** @typedef {"done" | "open" | "failed" | "refused" | "stopped" | "unfinished"} Status */

const SUMMARY_LENGTH = 240;

export class Step {
  /** @type {Step[]} */
  children = [];
  /** @type {Step | null} */
  parent = null;
  /** @type {LogEvent | null} The reply, the failure, the result or the turn's end. */
  outcome = null;
  /** @type {LogEvent | null} What a side request shows. */
  view = null;
  /** @type {Provenance | null} What ran its session up to it. */
  provenance = null;
  /** @type {unknown} A call's arguments. */
  input = undefined;
  /** @type {Delta[]} The reply in progress. */
  deltas = [];
  /** @type {Status} */
  status = "done";
  /** @type {number | null} How long it worked, without its waits. It is null if it has not ended, or never ran. */
  duration = null;
  /** @type {Span[]} When it waited for the user. */
  waits = [];
  /** @type {Spending | null} What it has spent, with all the steps under it. */
  spent = null;
  /** Whether a rewind of its own session has taken it out. */
  rewound = false;
  collapsed = false;
  /** @type {Branch | null} */
  branch = null;
  /** Whether its words are also those of another step, where a search finds them. */
  isRepeat = false;
  /** Grows at each change, so that only what has changed is drawn again. */
  version = 0;
  #words = "";
  #wordsVersion = -1;

  /**
   * @param {string} session
   * @param {LogEvent} event
   * @param {Kind} kind
   * @param {string} title
   * @param {string} summary
   */
  constructor(session, event, kind, title, summary) {
    this.session = session;
    this.event = event;
    this.kind = kind;
    this.title = title;
    this.summary = oneLine(summary);
    this.start = this.end = event.time;
  }

  get waited() {
    return lengthOf(this.waits);
  }

  /** @returns {boolean} Whether it, or a step that it is nested in, was rewound. */
  get isRewound() {
    if (this.event.type === "session.provenance") return false;
    return this.rewound || Boolean(this.parent?.isRewound);
  }

  /**
   * @param {Partial<Pick<Step, "status" | "outcome" | "start" | "end" | "duration" | "waits" | "summary" | "deltas">>} changes
   */
  change(changes) {
    Object.assign(this, changes);
    if (changes.summary) this.summary = oneLine(changes.summary);
    this.end = Math.max(this.start, this.end);
    this.version++;
  }

  /** @param {string[]} words In lower case. */
  has(words) {
    if (this.isRepeat) return false;
    if (this.#wordsVersion !== this.version) {
      const parts = [this.title, this.summary, this.event.type, this.input, this.event.data];
      this.#words = stringsOf([parts, this.outcome?.data, this.view?.data]).toLowerCase();
      this.#wordsVersion = this.version;
    }
    return words.every((word) => this.#words.includes(word));
  }
}

/**
 * The one test behind the count of failures and their filter. What was refused or stopped has not failed.
 * @param {Step} step
 */
export function hasFailed(step) {
  return step.status === "failed";
}

/** @param {string} text */
export function oneLine(text) {
  return text.slice(0, SUMMARY_LENGTH).replace(/\s+/g, " ").trim();
}

/**
 * The value of a JSON text, or else the text: a model's arguments may be cut.
 * @param {any} text
 */
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/**
 * What a search covers: the strings, without the types of blocks or the bytes of images.
 * @param {any} value
 * @returns {string}
 */
function stringsOf(value) {
  if (typeof value === "string") return value;
  if (typeof value !== "object" || value === null || value.type === "image") return "";
  const fields = Object.entries(value).filter(([key]) => key !== "type" && key !== "opaque");
  return fields.map(([, inner]) => stringsOf(inner)).join("\n");
}
