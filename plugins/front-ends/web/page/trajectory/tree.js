// A session's steps together with those of its subagents, kept up to date.

import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";
import { live, ownEvents, snapshot } from "../core/live.js";
import { Spending } from "./spending.js";
import { hasFailed } from "./step.js";
import { Trace } from "./trace.js";

/** @import { Log } from "../core/live.js" */
/** @import { LogEvent } from "../core/types.js" */
/** @import { Step } from "./step.js" */
/** @typedef {{step: Step, depth: number, matches: boolean, expanded: boolean | null}} Row */
/** @typedef {(session: string) => Promise<LogEvent[]>} Archive Reads finished logs that are not in the store. */

const REFRESH_MS = 500;

export class Tree {
  /** @type {Step[]} Every step, in the order in which they were read. */
  steps = [];
  /** @type {Step[]} */
  #roots = [];
  /** @type {Map<string, {trace: Trace, stale: boolean, hasEnded?: boolean}>} */
  #subagents = new Map();
  #reading = false;
  /** That of every request, with those of the subagents. */
  spent = new Spending();

  /**
   * @param {Log} log
   * @param {AbortSignal} signal
   * @param {() => void} changed
   * @param {() => void} streamed Called instead when only the reply in progress has grown.
   * @param {Archive} [archive] Where the nested sessions' logs are, if not in the store.
   */
  constructor(log, signal, changed, streamed, archive) {
    this.archive = archive;
    this.signal = signal;
    this.changed = changed;
    this.trace = new Trace(log.id, (step) => this.#add(step), this.spent);
    const read = () => {
      const isSame = this.trace.length === log.events.length && !log.problem;
      this.trace.extend(log.events);
      this.trace.stream(log.deltas);
      if (isSame) return streamed();
      this.#readSubagents();
      changed();
    };
    const tick = () => {
      for (const subagent of this.#subagents.values()) subagent.stale ||= this.#isBusy(subagent.trace);
      this.#readSubagents();
    };
    const timer = setInterval(() => {
      tick();
      if (live.state.running.includes(log.id)) changed();
    }, REFRESH_MS);
    signal.addEventListener("abort", () => clearInterval(timer));
    log.addEventListener("change", read, { signal });
    live.addEventListener("state", tick, { signal });
    live.addEventListener("state", changed, { signal });
    read();
  }

  /**
   * A step that has not ended is not running if its process was killed.
   * @param {Step} step
   */
  isRunning(step) {
    if (this.archive) return false;
    const session = step.kind === "agent" ? step.event.data.session : step.session;
    return step.status === "open" && (session in live.state.open || live.state.running.includes(session));
  }

  /**
   * Whether a call that runs is held up by a question to the user.
   * @param {Step} step
   */
  isWaiting(step) {
    const isAsked = live.state.questions.some((question) => question.session === step.session);
    return isAsked && step.kind === "tool" && this.isRunning(step);
  }

  /**
   * The step that has this event, if its log has been read that far.
   * @param {{session: string, seq: number}} event
   */
  find({ session, seq }) {
    const trace = session === this.trace.session ? this.trace : this.#subagents.get(session)?.trace;
    return trace?.bySeq.get(seq);
  }

  /** @param {Step} step */
  endOf(step) {
    return this.isRunning(step) ? Math.max(step.start, Date.now()) : step.end;
  }

  /**
   * The rows of the list. Under a filter they are the matches and what these are nested in, folded or not.
   * @param {((step: Step) => boolean) | null} filter
   */
  rows(filter) {
    /** @type {Row[]} */
    const rows = [];
    /** @type {(step: Step, depth: number) => void} */
    const visit = (step, depth) => {
      const matches = filter?.(step) ?? true;
      const expanded = step.children.length && !filter ? !step.collapsed : null;
      const length = rows.push({ step, depth, matches, expanded });
      if (expanded !== false) for (const child of step.children) visit(child, depth + 1);
      if (!matches && rows.length === length) rows.pop();
    };
    for (const step of this.#roots) visit(step, 0);
    return rows;
  }

  totals() {
    const sum = { turns: 0, rewound: 0, requests: 0, calls: 0, failures: 0, worked: 0, waited: 0 };
    for (const step of this.steps) {
      if (hasFailed(step)) sum.failures++;
      if (step.kind === "model") sum.requests++;
      if (step.kind === "tool") sum.calls++;
      if (step.kind !== "turn") continue;
      sum.turns++;
      if (step.rewound) sum.rewound++;
      sum.worked += this.workOf(step);
      sum.waited += step.waited;
    }
    return sum;
  }

  /**
   * How long a step has worked so far.
   * @param {Step} step
   */
  workOf(step) {
    return step.duration ?? Math.max(0, this.endOf(step) - step.start - step.waited);
  }

  /** @param {Step} step */
  #add(step) {
    this.steps.push(step);
    if (!step.parent) this.#roots.push(step);
    const id = step.kind === "agent" && step.event.data.session;
    // An imported log may name itself.
    if (!id || id === this.trace.session || this.#subagents.has(id)) return;
    this.#subagents.set(id, {
      trace: new Trace(id, (inner) => this.#add(inner), this.spent, step),
      stale: true,
    });
  }

  /** @param {Trace} trace */
  #isBusy({ session, owner }) {
    return (
      live.state.running.includes(session) ||
      [owner, owner?.parent].some((step) => step?.kind !== "turn" && step && this.isRunning(step))
    );
  }

  /** One at a time, since a browser has few connections to one host. */
  async #readSubagents() {
    if (this.#reading) return;
    this.#reading = true;
    for (const subagent of this.#subagents.values()) {
      const { trace } = subagent;
      // A branch may have run between two looks, so it is read once more after its end.
      if (trace.owner?.branch?.end && !subagent.hasEnded) subagent.stale = subagent.hasEnded = true;
      if (!subagent.stale || this.signal.aborted) continue;
      const wasBusy = this.#isBusy(trace);
      try {
        const read = this.archive ?? snapshot;
        trace.extend(ownEvents(await read(trace.session, this.signal)));
        // It may have ended since it was read.
        subagent.stale = wasBusy;
      } catch (error) {
        subagent.stale = live.connection !== "up";
        const summary = t("{task}: its log cannot be read: {reason}", {
          task: trace.owner?.event.data.description,
          reason: messageOf(error),
        });
        if (!subagent.stale) trace.owner?.change({ summary });
      }
      this.changed();
    }
    this.#reading = false;
  }
}
