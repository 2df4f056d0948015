// The page's one stream: the server's state, and the log of the session that is shown.

import { ApiError, send } from "./api.js";

/** @import { Delta, LogEvent, State, StatusItem } from "./types.js" */

const RETRY_MS = [250, 1000, 3000];
/**
 * Limit: Hidden tabs that stay connected. Any others check for news every few seconds.
 *
 * A browser has six connections for all of a site's tabs, so only this many hidden tabs keep their stream.
 */
const HIDDEN_STREAMS = 2;
/** Any other hidden tab polls: it listens this long, and then rests. */
const LISTEN_MS = 500;
const REST_MS = 3000;
/** How much of a running command's output is kept. */
const OUTPUT_CHARS = 16000;

/** A session's log. It sends `change` when there is more of it. */
export class Log extends EventTarget {
  /** @type {LogEvent[]} Each at the place of its `seq`. */
  events = [];
  /** @type {Delta[]} The reply in progress. */
  deltas = [];
  /** @type {Map<number, string>} The end of each running command's output, by the `seq` of its call. */
  outputs = new Map();
  /** @type {string | null} Why the rest cannot be read. */
  problem = null;
  /** @type {Map<string, string>} The kind of each of the session's present tools, by name. */
  toolKinds = new Map();
  /** @type {LogEvent[][]} The parts of a long log that have come. They are held back until its end has. */
  #backlog = [];

  /** @param {string} id */
  constructor(id) {
    super();
    this.id = id;
  }

  /** The `seq` of the first event that has not come. */
  get next() {
    return this.#backlog.reduce((count, events) => count + events.length, this.events.length);
  }

  /**
   * @param {object} update
   * @param {LogEvent[]} update.events
   * @param {Delta[]} update.deltas
   * @param {{call: number, text: string}[]} [update.outputs]
   * @param {Record<string, string>} [update.tool_kinds]
   * @param {boolean} [update.more] Whether more of the log follows at once.
   */
  take({ events, deltas, outputs = [], tool_kinds, more = false }) {
    if (tool_kinds) this.toolKinds = new Map(Object.entries(tool_kinds));
    this.#backlog.push(events);
    if (more) return;
    for (const event of this.#backlog.splice(0).flat()) {
      this.events.push(event);
      if (event.type.startsWith("model.") || event.type === "turn.end") this.deltas = [];
      if (event.type === "model.request" || event.type === "turn.end") this.outputs.clear();
    }
    for (const { call, text } of outputs)
      this.outputs.set(call, extended(this.outputs.get(call) ?? "", text));
    for (const delta of deltas) {
      const last = this.deltas.at(-1);
      if (last && "text" in last && "text" in delta && last.type === delta.type) last.text += delta.text;
      else this.deltas.push(delta);
    }
    this.dispatchEvent(new Event("change"));
  }

  /** @param {string} problem */
  fail(problem) {
    this.problem = problem;
    this.take({ events: [], deltas: [] });
  }
}

/**
 * The end of a command's output, with more lines. After a carriage return, the first replaces the last so far.
 * @type {(output: string, lines: string) => string}
 */
function extended(output, lines) {
  if (!lines.startsWith("\r")) return (output + lines).slice(-OUTPUT_CHARS);
  const lastLine = output.slice(0, -1).lastIndexOf("\n") + 1;
  return extended(output.slice(0, lastLine), lines.slice(1));
}

/** It sends `state` when `state` or `connection` has changed, and `status` when that has. */
class Live extends EventTarget {
  /** @type {State} */
  state = {
    open: {},
    running: [],
    queued: [],
    steering: [],
    endings: [],
    drafts_revision: 0,
    questions: [],
    panels: [],
    slots: [],
    failures: {},
    revision: 0,
    rows_revision: 0,
    notices: [],
  };
  /** @type {"connecting" | "up" | "down" | "unauthorized"} */
  connection = "connecting";
  /** @type {StatusItem[]} Those for all sessions, and for the one that is followed. */
  status = [];
  /** @type {Log | null} */
  #log = null;
  /** @type {AbortController | null} */
  #stream = null;

  /**
   * Follows this session in the place of the last one, or none.
   * @param {string | null} id
   * @returns {Log | null}
   */
  follow(id) {
    if (this.#stream && (this.#log?.id ?? null) === id) return this.#log;
    this.#stream?.abort();
    this.#showStatus([]);
    this.#stream = new AbortController();
    this.#log = id === null ? null : new Log(id);
    this.#keepReading(this.#log, this.#stream.signal);
    return this.#log;
  }

  /**
   * @param {Log | null} log
   * @param {AbortSignal} signal
   */
  async #keepReading(log, signal) {
    for (let failures = 0; !signal.aborted; failures++) {
      const hidden = new AbortController();
      const ended = new AbortController();
      limitWhileHidden(() => hidden.abort(), ended.signal);
      try {
        const path = log ? `sessions/${encodeURIComponent(log.id)}/events?from=${log.next}` : "events";
        const response = await send("GET", path, undefined, AbortSignal.any([signal, hidden.signal]));
        failures = 0;
        if (log) log.deltas = [];
        log?.outputs.clear();
        this.#showStatus([]);
        for await (const { name, data } of frames(response)) {
          if (signal.aborted) return;
          if (name === "state") this.#announce("up", data);
          else if (name === "status") this.#showStatus(data);
          else if (name === "update") log?.take(data);
          else if (name === "problem") log?.fail(data.message);
        }
      } catch (error) {
        if (signal.aborted) return;
        if (hidden.signal.aborted) {
          await rest();
          continue;
        }
        if (log && error instanceof ApiError && [404, 422].includes(error.status)) {
          log.fail(error.message);
          log = null;
          continue;
        }
        this.#announce(
          error instanceof ApiError && error.status === 401 ? "unauthorized" : "down",
          this.state,
        );
      } finally {
        ended.abort();
      }
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS[Math.min(failures, RETRY_MS.length - 1)]));
    }
  }

  /** @param {StatusItem[]} items */
  #showStatus(items) {
    this.status = items;
    this.dispatchEvent(new Event("status"));
  }

  /**
   * @param {Live["connection"]} connection
   * @param {State} state
   */
  #announce(connection, state) {
    this.connection = connection;
    this.state = state;
    this.dispatchEvent(new Event("state"));
  }
}

/**
 * Calls `close` soon after the tab is hidden, unless it gets one of the streams that hidden tabs may keep.
 * @param {() => void} close
 * @param {AbortSignal} ended
 */
function limitWhileHidden(close, ended) {
  let shown = new AbortController();
  const onChange = async () => {
    shown.abort();
    if (!document.hidden) return;
    shown = new AbortController();
    const until = AbortSignal.any([shown.signal, ended]);
    if (!(await holdHiddenStream(until))) setTimeout(() => until.aborted || close(), LISTEN_MS);
  };
  document.addEventListener("visibilitychange", onChange, { signal: ended });
  onChange();
}

/**
 * Holds one of the locks that the site's tabs share, and gives whether one was free.
 * @param {AbortSignal} until
 */
async function holdHiddenStream(until) {
  const hold = async (/** @type {Lock | null} */ lock) => {
    if (lock && !until.aborted) await new Promise((resolve) => until.addEventListener("abort", resolve));
    return lock !== null;
  };
  for (let number = 0; number < HIDDEN_STREAMS; number++) {
    // Over plain HTTP, only a page on loopback has locks.
    const holding = navigator.locks?.request(`hidden-stream-${number}`, { ifAvailable: true }, hold);
    if (await holding?.catch(() => false)) return true;
  }
  return false;
}

/** Ends when the tab is shown again, or after a while. */
function rest() {
  const signal = AbortSignal.timeout(document.hidden ? REST_MS : 0);
  return new Promise((resolve) => {
    signal.addEventListener("abort", resolve);
    document.addEventListener("visibilitychange", resolve, { signal });
  });
}

/**
 * The server-sent events of a response. `EventSource` cannot send the token.
 * @param {Response} response
 * @returns {AsyncGenerator<{name: string, data: any}>}
 */
async function* frames(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let line = "";
  let name = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const [first, ...others] = read.value.split("\n");
    line += first;
    for (const next of others) {
      if (line.startsWith("event:")) name = line.slice(6).trim();
      else if (line.startsWith("data:")) yield { name, data: JSON.parse(line.slice(5)) };
      line = next;
    }
  }
}

export const live = new Live();

/**
 * Another session's log as it is now, such as a subagent's. It holds no connection.
 * @param {string} id
 * @param {AbortSignal} [signal]
 * @returns {Promise<LogEvent[]>}
 */
export async function snapshot(id, signal) {
  const text = await (
    await send("GET", `sessions/${encodeURIComponent(id)}/export`, undefined, signal)
  ).text();
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/**
 * In an export, the logs of a session's subagents follow its own.
 * @param {LogEvent[]} exported
 */
export function ownEvents(exported) {
  const next = exported.findIndex((event, at) => at > 0 && event.type === "session.start");
  return next < 0 ? exported : exported.slice(0, next);
}
