// The session that is shown, or the one that the first message will make.

import { ApiError, oneAtATime, request } from "../core/api.js";
import { messageOf, wordsOf } from "../core/format.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { navigate } from "./router.js";
import { sessions } from "./sessions.js";

/** @import { Options, Settings } from "../core/types.js" */

/**
 * @typedef {object} Details
 * @property {Settings} [settings]
 * @property {{tokens: number, system: number, tools: number, messages: number}} [size]
 * @property {number | null} [window]
 * @property {{total: {requests: number, cost_usd: number | null, priced_usd: number}}} [cost]
 */

/**
 * @typedef {{folder: string, files: string[], was_trusted: boolean}} UntrustedFolder
 *
 * @typedef {object} Project How a folder's config stands.
 * @property {string} cwd
 * @property {boolean | null} exists
 * @property {{here: string[], there: string[]} | null} other_config Set if this dsh cannot run its sessions.
 * @property {string | null} not_applied Why what is trusted is not in force. Its sessions are refused meanwhile.
 * @property {UntrustedFolder[]} untrusted
 */

/**
 * @typedef {object} Blueprint What `POST /sessions` takes.
 * @property {string} [cwd]
 * @property {Settings} settings
 * @property {{permissions?: string | null}} [shown]
 */

/** @param {Project} project */
const canRun = (project) => !project.other_config && !project.not_applied;

/** @type {string | null} The folder of the new chat that is about to be shown. */
let nextFolder = null;

/** @param {string} folder */
export function newChatIn(folder) {
  nextFolder = folder;
  navigate("/");
}

/** Gives the folder of {@link newChatIn}, once. */
export function takeNextFolder() {
  const folder = nextFolder;
  nextFolder = null;
  return folder;
}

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
  /** @type {{cwd: string, project: Project} | null} */
  #known = null;
  /** @type {string | undefined} The folder that has last been asked about. */
  #asked;
  #leaving = new AbortController();
  #resumed = false;
  #revision = -1;
  #rowsRevision = -1;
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
    // `dsh trust` in a terminal is not announced.
    addEventListener("focus", () => live.connection === "up" && this.loadProject(), { signal });
    this.#onState();
    this.#onLog();
  }

  /** @returns {Settings} */
  get settings() {
    if (this.id) return this.details.settings ?? {};
    // Another dsh will run it, with defaults of its own.
    const defaults = this.project?.other_config ? {} : this.options?.settings;
    return { ...defaults, ...this.planned.settings };
  }

  /** @returns {Blueprint} A new chat's session, as the page shows it now. */
  get blueprint() {
    const shown = this.options ? { permissions: this.options.settings.permissions } : undefined;
    return { cwd: this.planned.cwd, settings: { ...this.planned.settings }, shown };
  }

  /** @returns {string | undefined} */
  get cwd() {
    return this.id ? this.log?.events[0]?.data.cwd : (this.planned.cwd ?? this.options?.cwd);
  }

  /** @returns {Project | null} */
  get project() {
    return this.#known && this.#known.cwd === this.cwd ? this.#known.project : null;
  }

  /** @returns {string | undefined} The session that this one is nested in. */
  get parent() {
    return this.log?.events[0]?.data.parent?.session;
  }

  /** @returns {string | undefined} Its description, if it is a branch. */
  get branch() {
    return this.log?.events[0]?.data.branch;
  }

  get title() {
    if (this.branch !== undefined) return this.branch || t("Branch");
    const first = () => this.log?.events.find(({ type, data }) => type === "user.message" && !data.source);
    return (
      sessions.find(this.id)?.title ||
      wordsOf(first()?.data.content).slice(0, 80) ||
      (this.log?.problem ? t("Session") : t("New chat"))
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
    const lacksConfig = this.id && this.project && !canRun(this.project);
    return Boolean(this.parent || this.refusal || this.log?.problem || lacksConfig);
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
      const code = error instanceof ApiError && error.code;
      this.elsewhere = code === "elsewhere";
      if (code === "other_config" || code === "not_applied") {
        // The project's notice says so, and has the way on.
        this.refusal = null;
        this.loadProject();
      } else if (code !== "offline") this.refusal = messageOf(error);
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

  loadProject = oneAtATime(async () => {
    const { cwd } = this;
    this.#asked = cwd;
    // A branch's folder is a copy, which is gone once the branch has ended.
    if (cwd === undefined || this.branch !== undefined || this.signal.aborted) return;
    const before = this.project;
    /** @type {Project} */
    const project = await request("GET", `project?${new URLSearchParams({ cwd })}`);
    this.#known = { cwd, project };
    this.#announce();
    if (!before || JSON.stringify(before) === JSON.stringify(project)) return;
    // Trust has changed, and with it what a session has or would get.
    this.loadOptions();
    if (this.id && !this.parent && !canRun(before) && canRun(project)) this.resume(true);
  });

  #onState() {
    const { revision, rows_revision } = live.state;
    if (live.connection !== "up") {
      // It may be another dsh that comes back.
      this.#resumed = false;
      this.#revision = this.#rowsRevision = -1;
    } else if (this.#revision !== revision || this.#rowsRevision !== rows_revision) {
      // The config gives the settings that the user has not picked.
      if (this.#rowsRevision !== rows_revision) this.loadOptions();
      this.#revision = revision;
      this.#rowsRevision = rows_revision;
      this.#refresh();
      this.loadProject();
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
    if (this.cwd !== this.#asked) this.loadProject();
    this.dispatchEvent(new Event("change"));
  }
}
