// The session that is shown, or the one that the first message will make.

import { ApiError, oneAtATime, request } from "../core/api.js";
import { messageOf, wordsOf } from "../core/format.js";
import { live } from "../core/live.js";
import { sessions } from "./sessions.js";

/** @import { Options, Settings } from "../core/types.js" */

/**
 * @typedef {object} Details
 * @property {Settings} [settings]
 * @property {{tokens: number, system: number, tools: number, messages: number}} [size]
 * @property {number | null} [window]
 * @property {{total: {requests: number, cost_usd: number | null, priced_usd: number}}} [cost]
 */

/** The types of the events that change the size, the cost or a setting. */
const CHANGES_DETAILS = /^(context\.|turn\.end)|\.(reply|usage|choice)$/;

/** It sends `change` when anything but its log has changed. */
export class Session extends EventTarget {
  /** @type {Options | null} */
  options = null;
  /** @type {Details} */
  details = {};
  /** @type {{cwd?: string, settings: Settings}} What the user has picked for a new session. */
  planned = { settings: {} };
  /** @type {string | null} Why it could not be opened. */
  refusal = null;
  /** Whether that is only because opening it would move it to or from a shared store. */
  elsewhere = false;
  #leaving = new AbortController();
  #resumed = false;
  #revision = -1;
  #seen = 0;

  /** @param {string | null} id */
  constructor(id) {
    super();
    this.id = id;
    this.log = live.follow(id);
    const { signal } = this.#leaving;
    live.addEventListener("state", () => this.#onState(), { signal });
    sessions.addEventListener("change", () => this.#announce(), { signal });
    this.log?.addEventListener("change", () => this.#onLog(), { signal });
    this.#onState();
    this.#onLog();
  }

  /** @returns {Settings} */
  get settings() {
    return this.id ? (this.details.settings ?? {}) : { ...this.options?.settings, ...this.planned.settings };
  }

  /** @returns {string | undefined} */
  get cwd() {
    return this.id ? this.log?.events[0]?.data.cwd : (this.planned.cwd ?? this.options?.cwd);
  }

  /** @returns {string | undefined} The session that this one is nested in. */
  get parent() {
    return this.log?.events[0]?.data.parent?.session;
  }

  get title() {
    const first = () => this.log?.events.find(({ type, data }) => type === "user.message" && !data.source);
    return (
      sessions.find(this.id)?.title ||
      wordsOf(first()?.data.content).slice(0, 80) ||
      (this.log?.problem ? "Session" : "New chat")
    );
  }

  /** It aborts when the user leaves the session. */
  get signal() {
    return this.#leaving.signal;
  }

  get running() {
    return live.state.running.some((id) => id === this.id);
  }

  get readOnly() {
    return Boolean(this.parent || this.refusal || this.log?.problem);
  }

  /** @param {Settings} settings */
  async change(settings) {
    if (this.id) this.details = await request("PATCH", `sessions/${this.id}`, settings);
    else Object.assign(this.planned.settings, settings);
    this.#announce();
  }

  /** @param {string} cwd */
  moveTo(cwd) {
    this.planned.cwd = cwd;
    this.#announce();
  }

  /** @param {boolean} look Whether the user has only opened the page, and not asked to go on. */
  async resume(look = false) {
    this.#resumed = true;
    try {
      this.details = await request("POST", `sessions/${this.id}/resume${look ? "?look=true" : ""}`);
      this.refusal = null;
    } catch (error) {
      this.elsewhere = error instanceof ApiError && error.code === "elsewhere";
      if (!(error instanceof ApiError && error.code === "offline")) this.refusal = messageOf(error);
    }
    this.#announce();
  }

  leave() {
    this.#leaving.abort();
  }

  #refresh = oneAtATime(async () => {
    if (!this.id || !(this.id in live.state.open)) return;
    const details = await request("GET", `sessions/${this.id}`);
    if (details.open) this.details = details;
    this.#announce();
  });

  loadOptions = oneAtATime(async () => {
    this.options = await request("GET", "options");
    this.#announce();
  });

  #onState() {
    if (live.connection !== "up") {
      // It may be another dsh that comes back.
      this.#resumed = false;
      this.#revision = -1;
    } else if (this.#revision !== live.state.revision) {
      if (this.#revision < 0) this.loadOptions();
      this.#revision = live.state.revision;
      this.#refresh();
      this.#onLog();
    }
    this.#announce();
  }

  #onLog() {
    const events = this.log?.events ?? [];
    if (events.length && !this.#resumed && !this.parent && live.connection === "up") this.resume(true);
    const fresh = events.slice(this.#seen);
    this.#seen = events.length;
    if (fresh.some(({ type }) => CHANGES_DETAILS.test(type))) this.#refresh();
    if (fresh.some(({ type }) => type === "user.message") && !sessions.find(this.id)?.title)
      sessions.refresh();
    if (fresh[0]?.seq === 0 || this.log?.problem) this.#announce();
  }

  #announce() {
    this.dispatchEvent(new Event("change"));
  }
}
