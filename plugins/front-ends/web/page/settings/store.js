// The settings in force, and what the user's and the project's file say.

import { oneAtATime, request } from "../core/api.js";
import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { restarting } from "../plugins/restarts.js";
import { MASK, isSame, keysOf, toToml, valueAt } from "./values.js";

/** @import { Inspection } from "../plugins/model.js" */
/** @import { Config, Traced } from "../plugins/settings.js" */
/** @import { Schema } from "./schema.js" */

/**
 * @typedef {"user" | "project"} Scope
 * @typedef {{path: string, values?: object, trusted?: object, problem?: string}} File
 *
 * @typedef {object} Setting
 * @property {unknown} value What the chosen file makes of it. An edit starts from this.
 * @property {boolean} isOwn Whether that file sets it.
 * @property {unknown} [inForce]
 * @property {string} [origin] Of the value in force.
 * @property {string | null} caveat Why the file's value does not count.
 *
 * @typedef {{value: unknown} | {toml: string}} Input A value, or the text that the user has typed for one.
 *
 * @typedef {object} Source What a form shows, and saves to.
 * @property {(path: string[]) => Setting} read
 * @property {(path: string[]) => string[]} keys
 * @property {(path: string[], input: Input | null) => Promise<unknown>} write Null unsets the key.
 */

/** It sends `change` when it has been read again, or another file has been chosen. */
export class Store extends EventTarget {
  /** @type {Scope} The file that edits go to. */
  scope = "user";
  /** @type {Inspection | null} Null until all has been read once. */
  inspection = null;
  /** @type {Config} */
  config = { host: {}, plugins: {} };
  /** @type {{user: File, project: File | null}} */
  files = { user: { path: "" }, project: null };
  /** @type {Schema | null} */
  hostSchema = null;
  /** @type {string | null} Why it could not be read the last time. */
  outage = null;
  #asked = 0;
  #shown = 0;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    super();
    const refresh = oneAtATime(() => this.refresh());
    let seen = live.state.rows_revision;
    const onState = () => {
      // A dsh that has been restarted counts anew.
      const revision = live.connection === "up" ? live.state.rows_revision : -1;
      if (revision !== -1 && (revision !== seen || this.outage)) refresh();
      seen = revision;
    };
    live.addEventListener("state", onState, { signal });
    refresh();
  }

  async refresh() {
    const turn = ++this.#asked;
    /** @param {string} path */
    const get = (path) => request("GET", path);
    try {
      const [inspection, config, files, hostSchema] = await Promise.all([
        get("plugins"),
        get("config"),
        get("x/settings/files"),
        this.hostSchema ?? get("x/settings/host-schema"),
      ]);
      if (turn < this.#shown) return;
      this.#shown = turn;
      Object.assign(this, { inspection, config, files, hostSchema, outage: null });
    } catch (error) {
      this.outage = messageOf(error);
    }
    this.dispatchEvent(new Event("change"));
  }

  /** @param {Scope} scope */
  choose(scope) {
    this.scope = scope;
    this.dispatchEvent(new Event("change"));
  }

  /**
   * @param {() => Scope} scopeOf
   * @returns {Source}
   */
  source(scopeOf = () => this.scope) {
    return {
      read: (path) => this.read(scopeOf(), path),
      keys: (path) => [...keysOf(this.inForce(path).value), ...keysOf(this.written(scopeOf(), path))],
      write: (path, input) => this.write(scopeOf(), path, input),
    };
  }

  /**
   * @param {Scope} scope
   * @param {string[]} path
   */
  written(scope, path) {
    return valueAt(this.files[scope]?.values, path);
  }

  /**
   * @param {string[]} path
   * @returns {Partial<Traced>}
   */
  inForce(path) {
    const depth = path[0] === "host" ? 1 : path[2] === "config" ? 3 : 2;
    const [first, ...rest] = path.slice(depth);
    let traced = valueAt(this.config, [...path.slice(0, depth), first]);
    for (const key of rest) traced = valueAt(traced, ["fields", key]);
    return traced ?? {};
  }

  /**
   * @param {Scope} scope
   * @param {string | undefined} origin
   */
  comesFrom(scope, origin) {
    const file = this.files[scope];
    return Boolean(file && origin?.startsWith(`${file.path}:`));
  }

  /**
   * @param {Scope} scope
   * @param {string[]} path
   * @returns {Setting}
   */
  read(scope, path) {
    const own = this.written(scope, path);
    const { value: inForce, origin } = this.inForce(path);
    // An edit of a list must not carry a later layer's items into this file.
    const earlier = scope === "project" ? this.written("user", path) : undefined;
    const inherited = this.#isLater(scope, origin) ? earlier : inForce;
    return {
      value: own ?? inherited,
      isOwn: own !== undefined,
      inForce,
      origin,
      caveat: this.#caveat(scope, path),
    };
  }

  /**
   * Whether an origin outranks the file: a variable, a flag, a plugin's request, or the project's file.
   * @param {Scope} scope
   * @param {string | undefined} origin
   */
  #isLater(scope, origin) {
    if (!origin || origin === "default") return false;
    return !/\.toml:\d+$/.test(origin) || (scope === "user" && this.comesFrom("project", origin));
  }

  /**
   * @param {Scope} scope
   * @param {string[]} path
   */
  #caveat(scope, path) {
    const own = this.written(scope, path);
    const { value, origin } = this.inForce(path);
    if (scope === "project" && !isSame(own, valueAt(this.files.project?.trusted, path)))
      return t("This change counts once you trust the project.");

    const table = path[0] === "plugins" ? this.config.plugins[path[1]] : undefined;
    const isRefused = this.inspection?.unapplied.rejected || table?.rejected;
    const isOwnInForce = this.comesFrom(scope, origin);
    if (isRefused && (isOwnInForce ? !isSame(own, value) : own !== undefined))
      return own === MASK && value !== MASK
        ? t("The file's value is not valid, and is not in force.")
        : t("The file's latest edit is not in force.");

    if (!origin || origin === "default") {
      const by = own !== undefined && table?.dropped.find(({ key }) => key === path[3])?.by;
      return by ? t("{origin} overrides this file.", { origin: by }) : null;
    }
    const isOverridden = !isOwnInForce && (own !== undefined || this.#isLater(scope, origin));
    return isOverridden ? t("{origin} overrides this file.", { origin }) : null;
  }

  /**
   * @param {Scope} scope
   * @param {string[]} path
   * @param {Input | null} input
   */
  write(scope, path, input) {
    return editing(scope, () => this.#send(scope, path, input));
  }

  /**
   * Starts from the file as it is at the write, so that what was added elsewhere until then is not lost.
   * @param {Scope} scope
   * @param {string[]} path
   * @param {(value: unknown) => unknown} change
   */
  update(scope, path, change) {
    return editing(scope, async () => {
      await this.refresh();
      if (this.outage) throw new Error(this.outage);
      await this.#send(scope, path, { value: change(this.read(scope, path).value) });
    });
  }

  /**
   * @param {Scope} scope
   * @param {string[]} path
   * @param {Input | null} input
   */
  async #send(scope, path, input) {
    const value = input && ("toml" in input ? input.toml : toToml(input.value));
    await request("POST", "x/settings/edit", { scope, path, value });
    await this.refresh();
  }
}

/**
 * Makes an edit of a file. One of the project's restarts nothing until it is trusted.
 * @param {Scope} scope
 * @param {() => Promise<unknown>} edit
 */
export function editing(scope, edit) {
  return scope === "project" ? edit() : restarting(edit);
}
