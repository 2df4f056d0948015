// Turns one session's log into a tree of steps.

import { subjectOf, troubleOf } from "../core/format.js";
import { plural, t } from "../core/language.js";
import { Branches } from "./branches.js";
import { changesOf, provenanceSummary } from "./provenance.js";
import { rewoundBy } from "./rewinds.js";
import { lengthOf, merged } from "./spans.js";
import { Spending } from "./spending.js";
import { Step, parsed } from "./step.js";
import { describe, gist } from "./words.js";

/** @import { Delta, LogEvent } from "../core/types.js" */
/** @import { Provenance } from "./provenance.js" */
/** @import { Span } from "./spans.js" */
/** @import { Bill } from "./spending.js" */
/** @import { Kind, Status } from "./step.js" */

/** The types that only repeat what a subagent's own steps show. */
const REPEATED = new Set(["subagent.usage", "subagent.denial"]);
/** The reason with which dsh ends a turn that it finds open, perhaps days after a crash. */
const CRASHED = "the process ended";
/** The adapter that answers from a recording, and so costs nothing. */
const REPLAY = "replay";

export class Trace {
  /** @type {LogEvent[]} */
  #events = [];
  /** How many of them it has taken. */
  length = 0;
  /** @type {Map<number, Step>} By the `seq` of each of their events. */
  bySeq = new Map();
  /** @type {Map<string, Step>} Those that have not ended. */
  #open = new Map();
  /** @type {Map<number, LogEvent>} */
  #views = new Map();
  /** @type {LogEvent[]} */
  #rewinds = [];
  /** @type {Step | null} */
  #turn = null;
  /** @type {Span[]} The turns that make up that step: one, or all of a subagent's. */
  #turnSpans = [];
  /** @type {Provenance | null} The latest, or until then that of the session around this one. */
  #provenance;
  #branches = new Branches();
  /** @type {{step: Step, count: number}[]} Each stands for a run of copied messages. */
  #copies = [];

  /**
   * @param {string} session
   * @param {(step: Step) => void} added
   * @param {Spending} total Every request is added to it.
   * @param {Step | null} owner For a subagent, the step that its own go under.
   */
  constructor(session, added, total, owner = null) {
    this.session = session;
    this.added = added;
    this.total = total;
    this.owner = owner;
    this.#provenance = owner?.provenance ?? null;
  }

  /** @param {LogEvent[]} events The whole log, of which only the new part is read. */
  extend(events) {
    const rewindsBefore = this.#rewinds.length;
    this.#events = events;
    for (; this.length < events.length; this.length++) this.#take(events[this.length]);
    if (this.#rewinds.length > rewindsBefore) this.#markRewound();
    // A turn whose process was killed has no end until its session is opened again.
    if (this.#turn) this.#turn.end = events[this.length - 1].time;
  }

  /** @param {Delta[]} deltas */
  stream(deltas) {
    const step = [...this.#open.values()].findLast((step) => step.event.type === "model.request");
    if (step && deltas.length) step.change({ deltas, summary: gist(deltas) });
  }

  /** @param {LogEvent} event */
  #take(event) {
    const { type, seq } = event;
    const outer = this.bySeq.get(event.parent ?? -1);
    const isAnswer = outer?.kind === "model" && /^(model|side)\.(reply|failure)$/.test(type);
    if (type === "turn.start") this.#beginTurn(event);
    else if (type === "turn.end") this.#endTurn(event);
    else if (type === "side.view") this.#views.set(seq, event);
    else if (type === "model.request" || type === "side.request") this.#beginRequest(event);
    else if (isAnswer) this.#endRequest(outer, event);
    else if (type === "session.provenance") this.#addProvenance(event);
    else if (type === "tool.call") this.#beginCall(event);
    else if (type === "tool.result") this.#endCall(event);
    else if (type === "context.message") this.#addCopy(event);
    else if (type === "branch.end") this.#endBranch(event);
    else if (!REPEATED.has(type) && !(type === "session.start" && this.owner)) this.#addSingle(event);
  }

  /** @param {LogEvent} event */
  #addSingle(event) {
    const step = this.#add(event, ...describe(event));
    if (step.kind === "approval" && !event.data?.allowed) step.status = "refused";
    if (event.type === "side.usage") this.#bill(step, event.data);
    if (event.type === "context.rewind") this.#rewinds.push(event);
    if (step.kind === "agent" && event.data.branch) this.#branches.begin(step);
    if (event.type === "loop.choice" && this.owner?.branch) this.owner.branch.loop = event.data?.name;
  }

  /**
   * Copied messages are folded into one step.
   * @param {LogEvent} event
   */
  #addCopy(event) {
    const before = this.#events[event.seq - 1];
    if (before?.type !== event.type || before.data.session !== event.data.session) {
      const step = this.#add(
        event,
        "context",
        event.turn ? t("Adopted messages") : t("Inherited history"),
        "",
      );
      this.#copies.push({ step: Object.assign(step, { collapsed: true, isRepeat: true }), count: 0 });
    }
    const group = this.#copies[this.#copies.length - 1];
    group.step.change({ summary: plural(++group.count, "{count} message", "{count} messages") });
    const step = new Step(this.session, event, ...describe(event));
    // The tree has the originals too, unless they are those of a session around it.
    step.isRepeat = Boolean(this.owner || event.turn);
    this.#attach(step, group.step);
  }

  /** @param {LogEvent} event */
  #endBranch(event) {
    const step = this.#branches.end(event.data);
    // An adoption is a step of its own if it comes in a later turn.
    if (step && (!event.data.adopted || step.event.turn === event.turn)) this.bySeq.set(event.seq, step);
    else this.#addSingle(event);
  }

  /**
   * A subagent's is shown only where it differs from its parent's.
   * @param {LogEvent} event
   */
  #addProvenance(event) {
    const before = this.#provenance;
    const isRepeated = this.owner && before && !changesOf(before, event.data).length;
    if (!isRepeated) this.#add(event, "other", t("Provenance"), provenanceSummary(before, event.data));
    this.#provenance = event.data;
  }

  /** @param {LogEvent} event */
  #beginTurn(event) {
    this.#turn = null;
    const title = t("Turn {number}", { number: event.turn ?? "" });
    this.#turn = this.#begin("turn", this.owner ?? this.#add(event, "turn", title, ""));
    if (!this.owner) this.#turnSpans = [];
    this.#turnSpans.push({ start: event.time, end: event.time });
  }

  /** @param {LogEvent} event */
  #endTurn(event) {
    const { outcome, reason } = event.data;
    const wasStopped = outcome === "cancelled" || outcome === "limit";
    const cutShort = this.#cutShortBy(event);
    const lastOwnEvent = this.#events[event.seq - cutShort.length - 1];
    const end = reason === CRASHED ? lastOwnEvent.time : event.time;
    for (const call of cutShort) {
      call.change({
        status: wasStopped ? "stopped" : "unfinished",
        start: Math.min(call.start, end),
        end: Math.min(call.end, end),
      });
      // Nobody knows how long a call ran before a crash, or how much of that it waited.
      if (reason === CRASHED) call.change({ duration: null });
    }
    const turn = this.#turn;
    if (turn) {
      this.#end("turn", turn, event, outcome === "done" ? "done" : wasStopped ? "stopped" : "failed");
      this.#turnSpans[this.#turnSpans.length - 1].end = end;
      turn.change({ end, duration: Math.max(0, lengthOf(this.#turnSpans) - turn.waited) });
      if (outcome !== "done" && !this.owner) turn.change({ summary: reason ?? outcome });
    }
    for (const step of this.#open.values()) {
      step.change({ status: wasStopped ? "stopped" : "unfinished", end });
      // A provider bills a request that was cut off, but never says for how much.
      if (step.kind === "model") this.#bill(step, {});
    }
    this.#open.clear();
    this.#turn = null;
  }

  /**
   * The calls whose results dsh wrote as it ended the turn. They come last, and name the turn's reason.
   * @param {LogEvent} turnEnd
   */
  #cutShortBy(turnEnd) {
    /** @type {Step[]} */
    const calls = [];
    for (let seq = turnEnd.seq - 1; this.#events[seq]?.type === "tool.result"; seq--) {
      const note = this.#events[seq].data.content?.at(-1)?.text;
      const call = this.bySeq.get(seq);
      if (!call || !note?.endsWith(` ${turnEnd.data.reason}.`)) break;
      calls.push(call);
    }
    return calls;
  }

  /** @param {LogEvent} event */
  #beginRequest(event) {
    const view = this.#views.get(event.parent ?? -1) ?? null;
    const title = view ? t("Side request ({source})", { source: view.data.source }) : event.data.model;
    const step = this.#add(event, "model", title || t("Model"), "", view?.parent ?? event.parent);
    step.view = view;
    this.#begin(`${event.seq}`, step);
  }

  /**
   * @param {Step} step
   * @param {LogEvent} event
   */
  #endRequest(step, event) {
    const { data } = event;
    const failed = event.type.endsWith("failure");
    const status = failed ? "failed" : data.stop === "interrupted" ? "stopped" : "done";
    this.#end(`${event.parent}`, step, event, status);
    const summary = failed ? (data.error?.message ?? "") : gist(data.content ?? []);
    step.change({ summary, deltas: [], duration: data.duration_ms ?? 0 });
    if (!failed || data.usage) this.#bill(step, data);
  }

  /** @param {LogEvent} event */
  #beginCall(event) {
    const { id, name, arguments: input } = event.data;
    const step = this.#add(event, "tool", name, subjectOf(input));
    step.input = input;
    this.#begin(`${event.parent} ${id}`, step);
  }

  /** @param {LogEvent} event */
  #endCall(event) {
    const { data } = event;
    const key = `${event.parent} ${data.id}`;
    const begun = this.#open.get(key);
    const step = begun ?? this.#addCallThatNeverRan(event);
    this.#end(key, step, event, statusOfResult(data));
    /** @type {{time: number, duration_ms: number}[]} */
    const logged = data.waits ?? [];
    const waits = logged.map(({ time, duration_ms }) => ({ start: time, end: time + duration_ms }));
    // Results are logged in the model's order, which may be long after a call has ended.
    const began = begun ? step.event.time : (waits.at(-1)?.end ?? event.time);
    const duration = begun ? (data.duration_ms ?? 0) : null;
    const end = began + (duration ?? 0) + lengthOf(waits.filter((wait) => wait.end > began));
    // A guard asks before the call begins.
    step.change({ start: Math.min(began, waits[0]?.start ?? began), end, duration, waits });
    const turn = this.#turn;
    if (waits.length && step.parent === turn) turn?.change({ waits: merged([...turn.waits, ...waits]) });
  }

  /**
   * Such a call has only a result, so its arguments come from the reply that made it.
   * @param {LogEvent} result
   */
  #addCallThatNeverRan(result) {
    /** @type {any[]} */
    const blocks = this.bySeq.get(result.parent ?? -1)?.outcome?.data.content ?? [];
    const input = parsed(blocks.find((block) => block.id === result.data.id)?.arguments);
    const step = this.#add(result, "tool", result.data.name, input === undefined ? "" : subjectOf(input));
    return Object.assign(step, { input });
  }

  /**
   * Counts a request for its step, and for all that this is nested in.
   * @param {Step} step
   * @param {Bill} bill
   */
  #bill(step, bill) {
    if (step.event.data.adapter === REPLAY) return;
    this.total.add(bill);
    for (let outer = /** @type {Step | null} */ (step); outer; outer = outer.parent) {
      outer.spent ??= new Spending();
      outer.spent.add(bill);
      outer.change({});
    }
  }

  #markRewound() {
    const isRewound = rewoundBy(this.#rewinds);
    for (const step of [...this.bySeq.values(), ...this.#copies.map((group) => group.step)]) {
      // What was set between turns, such as the model, outlasts a rewind.
      const isSetting = step.kind === "other" && (!step.parent || step.event.type === "session.provenance");
      if (step !== this.owner && !isSetting) step.rewound = isRewound(step.event.seq);
    }
  }

  /**
   * @param {LogEvent} event
   * @param {Kind} kind
   * @param {string} title
   * @param {string} summary
   */
  #add(event, kind, title, summary, under = event.parent ?? -1) {
    const step = new Step(this.session, event, kind, title, summary);
    step.provenance = this.#provenance;
    const outer = this.bySeq.get(under);
    // A reply's calls stand beside it, since they run after it has ended.
    return this.#attach(step, outer && outer.kind !== "model" ? outer : (this.#turn ?? this.owner));
  }

  /**
   * @param {Step} step
   * @param {Step | null} parent
   */
  #attach(step, parent) {
    step.parent = parent;
    parent?.children.push(step);
    parent?.change({});
    this.bySeq.set(step.event.seq, step);
    this.added(step);
    return step;
  }

  /**
   * @param {string} key
   * @param {Step} step
   */
  #begin(key, step) {
    this.#open.set(key, step);
    step.change({ status: "open", outcome: null, duration: null });
    return step;
  }

  /**
   * @param {string} key
   * @param {Step} step
   * @param {LogEvent} outcome
   * @param {Status} status
   */
  #end(key, step, outcome, status) {
    this.#open.delete(key);
    this.bySeq.set(outcome.seq, step);
    step.change({ outcome, end: outcome.time, status });
  }
}

/**
 * @param {any} result
 * @returns {Status}
 */
function statusOfResult(result) {
  if (result.ended === "refused" || result.denied) return "refused";
  if (result.ended) return "stopped";
  return troubleOf(result) ? "failed" : "done";
}
