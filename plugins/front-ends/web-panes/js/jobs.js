// The Jobs pane: the commands, the background jobs and the subagents that are at work for the session.

import { get, keepFresh, note, problem } from "./shared.js";

/** @import { Context, LogEvent } from "./shared.js" */

/**
 * @typedef {object} Work What the server says.
 * @property {{name: string, description: string, started: number, call?: number, output: string | null}[]} jobs
 * @property {{session: string, call: number | null, output: string}[]} subagents
 *
 * @typedef {object} Job One card.
 * @property {string} key
 * @property {string} label
 * @property {string} description
 * @property {number} started
 * @property {string | null} output None if it may not be shown.
 * @property {{job: string} | {subagent: string}} [stop] The body of the request that stops it.
 * @property {string} [session] A subagent's.
 */

/** How far from its end an output may be scrolled, and still follow it. */
const FOLLOW_PX = 24;

/**
 * @param {HTMLElement} element
 * @param {Context} context
 */
export function mount(element, context) {
  const { session } = context;
  const { h, fill, t } = context.ui;
  const idle = note(context, t("Nothing is running."));
  const notes = h("div");
  const list = h("div", { class: "jobs" });
  fill(element, notes, idle, list);
  if (!session.id) return;

  const calls = new Calls();
  /** @type {Map<string, Card>} */
  const cards = new Map();
  /** @type {Work} */
  let work = { jobs: [], subagents: [] };

  function draw() {
    calls.catchUp(session.events);
    const jobs = [...commandsOf(context, calls), ...backgroundOf(context, calls, work)];
    for (const [key, card] of cards) {
      if (jobs.some((job) => job.key === key)) continue;
      card.end();
      cards.delete(key);
    }
    for (const job of jobs) {
      const card = cards.get(job.key) ?? new Card(context, job, refresh);
      if (!cards.has(job.key)) list.append(card.element);
      cards.set(job.key, card);
      card.update(job);
    }
    idle.hidden = jobs.length > 0;
  }

  const refresh = keepFresh(context, {
    isDueAfter: ({ type }) => ["tool.result", "subagent.start"].includes(type),
    isMoving: () => session.running || cards.size > 0,
    async load() {
      work = await get(context, "jobs");
      fill(notes);
      draw();
    },
    fail: (error) => fill(notes, problem(context, error)),
  });
  session.onChange(draw);
}

/** What the log says of the running commands, and of the subagents. */
class Calls {
  /** @type {Map<string, LogEvent>} Each one's `tool.call`, by its parent and id. */
  commands = new Map();
  /** @type {Map<string, LogEvent>} Each one's latest `subagent.start`, by its session. */
  subagents = new Map();
  #seen = 0;

  /** @param {LogEvent[]} events */
  catchUp(events) {
    for (const event of events.slice(this.#seen)) {
      const { type, parent, data } = event;
      if (type === "tool.call" && data.kind === "command") this.commands.set(`${parent} ${data.id}`, event);
      else if (type === "tool.result") this.commands.delete(`${parent} ${data.id}`);
      else if (type === "subagent.start") this.subagents.set(data.session, event);
    }
    this.#seen = events.length;
  }
}

/**
 * @param {Context} context
 * @param {Calls} calls
 * @returns {Job[]}
 */
function commandsOf({ session, ui: { t } }, calls) {
  return [...calls.commands.values()].map(({ seq, time, data }) => ({
    key: `call ${seq}`,
    label: t("Command"),
    description: String(data.arguments?.command ?? data.name),
    started: time,
    output: session.outputs.get(seq) ?? "",
  }));
}

/**
 * A subagent in the background is a job too, and gets one card for both.
 * @param {Context} context
 * @param {Calls} calls
 * @param {Work} work
 * @returns {Job[]}
 */
function backgroundOf({ ui: { t } }, calls, { jobs, subagents }) {
  const background = jobs.map(({ name, description, started, call, output }) => {
    const subagent = subagents.find((subagent) => subagent.call === call);
    return {
      key: `${name} ${started}`,
      label: name,
      description,
      started,
      output: subagent?.output ?? output,
      stop: { job: name },
      session: subagent?.session,
    };
  });
  const awaited = subagents.flatMap(({ session, output }) => {
    const start = calls.subagents.get(session);
    if (!start || background.some((job) => job.session === session)) return [];
    const { description } = start.data;
    const stop = { subagent: session };
    return { key: session, label: t("Subagent"), description, started: start.time, output, stop, session };
  });
  return [...background, ...awaited];
}

class Card {
  #context;
  #state;
  #link;
  #stop;
  #output;

  /**
   * @param {Context} context
   * @param {Job} job
   * @param {() => void} refresh
   */
  constructor(context, { label, description, stop }, refresh) {
    const { session, ui } = context;
    const { h, t } = ui;
    const askToStop = () => ui.attempt(() => session.request("POST", "panes/stop", stop).finally(refresh));
    const stopLabel = t("Stop {name}", { name: label });
    this.#context = context;
    this.#state = h("span", { class: "muted" });
    this.#link = h("a", { hidden: true }, t("Open"));
    this.#stop =
      stop && h("button", { class: "button", "aria-label": stopLabel, onclick: askToStop }, t("Stop"));
    this.#output = h("pre", {
      tabindex: 0,
      role: "group",
      "aria-label": t("Output of {name}", { name: label }),
    });
    const head = h("div", { class: "job-head" }, h("strong", {}, label), this.#state, this.#link, this.#stop);
    this.element = h("div", { class: "job" }, head, h("code", {}, description), this.#output);
  }

  /** @param {Job} job */
  update({ started, output, session }) {
    const { language, ui } = this.#context;
    const { t } = ui;
    this.#state.textContent = t("since {time}", {
      time: new Date(started).toLocaleTimeString(language, { timeStyle: "short" }),
    });
    if (session) Object.assign(this.#link, { href: `/sessions/${session}`, hidden: false });
    const text = output ?? t("Its output cannot be shown while it runs.");
    const pre = this.#output;
    pre.hidden = !text;
    if (text === pre.textContent) return;
    const follows = pre.scrollHeight - pre.scrollTop - pre.clientHeight < FOLLOW_PX;
    pre.textContent = text;
    if (follows) pre.scrollTop = pre.scrollHeight;
  }

  /** A command's result is in the chat. Any other card stays, since the user may be reading it. */
  end() {
    if (!this.#stop) return this.element.remove();
    this.#state.textContent = this.#context.ui.t("Ended. Its last lines may be missing.");
    this.#state.tabIndex = -1;
    if (this.#stop === document.activeElement) this.#state.focus();
    this.#stop.remove();
  }
}
