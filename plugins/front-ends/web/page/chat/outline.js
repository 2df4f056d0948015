// What a log holds for the chat to show, kept up as the log grows.
//
// It applies clears and rewinds itself, as `dsh_services::live` does. tests/data/live-events.json holds both to one rule.

/** @import { BranchEnd, LogEvent } from "../core/types.js" */

/**
 * @typedef {object} Call
 * @property {string} name
 * @property {any} args
 * @property {Item} item The reply that it is part of.
 * @property {Call[]} nested
 * @property {{session: string, description: string}[]} subagents
 * @property {LogEvent} [start]
 * @property {LogEvent} [result]
 *
 * @typedef {object} Branch
 * @property {string} session
 * @property {string} description
 * @property {LogEvent[]} copies The messages that its adoption has brought.
 * @property {BranchEnd} [end]
 * @property {string} [answer] What the end of the turn that adopted it shows.
 *
 * @typedef {object} Item
 * @property {LogEvent} event
 * @property {Item | undefined} previous What comes before it in the conversation.
 * @property {Call[]} calls
 * @property {boolean} [opensTurn]
 * @property {Branch} [branch]
 * @property {LogEvent[]} [inherited] The messages that the session began with.
 */

const SHOWN = new Set([
  "user.message",
  "model.reply",
  "model.failure",
  "turn.end",
  "context.clear",
  "context.rewind",
  "context.summary",
  "plan.choice",
  "goal.choice",
  "todo.list",
  "subagent.start",
]);

/** @param {string} text A model's arguments, which may be cut. */
function argumentsOf(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/**
 * A `context.message` as the event that it stands for.
 * @param {LogEvent} copy
 * @returns {LogEvent}
 */
export function unfolded(copy) {
  const { source, message } = copy.data;
  /** @type {Record<string, string>} */
  const types = { user: "user.message", assistant: "model.reply", tool: "tool.result" };
  return { ...copy, type: types[message.role] ?? "", data: { ...message, source, isCopy: true } };
}

export class Outline {
  /** @type {Item[]} The conversation as it stands. A rewind makes it another array. */
  items = [];
  /** @type {Set<Item>} Those whose calls have changed, until the reader clears it. */
  changed = new Set();
  /** @type {Item[]} Also those that were rewound, since a later rewind may go back to them. */
  #all = [];
  /** @type {Map<string, Call>} By their parent and id. */
  #calls = new Map();
  /** @type {Map<number | undefined, Call>} By the `seq` of their `tool.call`. */
  #started = new Map();
  /** @type {Map<string, Item>} By their sessions. */
  #branches = new Map();
  /** @type {Item | undefined} The last that the running turn has adopted. */
  #adopted;
  #seen = 0;
  #turnIsNew = false;

  /** @param {LogEvent[]} events */
  catchUp(events) {
    while (this.#seen < events.length) this.#take(events[this.#seen++]);
  }

  /** @param {number} seq That of a `tool.call` which has more to show. */
  touch(seq) {
    const call = this.#started.get(seq);
    if (call && !call.result) this.changed.add(call.item);
  }

  /**
   * The data of the last event of a type that no clear or rewind has taken away.
   * @param {string} wanted
   */
  latest(wanted) {
    const event = this.items.findLast(
      ({ event: { type } }) => type === wanted || type === "context.clear",
    )?.event;
    return event?.type === wanted ? event.data : undefined;
  }

  /** @param {LogEvent} event */
  #take(event) {
    const { type, data } = event;
    const outer = this.#started.get(event.parent);
    if (type === "turn.start") this.#turnIsNew = true;
    else if (type === "tool.call" || type === "tool.result") this.#advance(event, outer);
    else if (type === "subagent.start" && data.branch) this.#beginBranch(event);
    else if (type === "branch.end") this.#endBranch(event);
    else if (type === "context.message") this.#addCopy(event);
    else if (type === "subagent.start" && outer) {
      outer.subagents.push(data);
      this.changed.add(outer.item);
    } else if (SHOWN.has(type) || typeof data?.notice === "string") {
      if (type === "context.rewind") this.#rewind(data.before);
      const item = this.#add(event);
      if (type === "user.message" && !data.source) {
        item.opensTurn = this.#turnIsNew;
        this.#turnIsNew = false;
      }
      if (type === "turn.end") this.#endTurn(data);
      for (const block of type === "model.reply" ? (data.content ?? []) : []) {
        if (block.type === "tool_call")
          item.calls.push(this.#call(event.seq, block, argumentsOf(block.arguments), item));
      }
    }
  }

  /** @param {{answer?: string, answer_is_new?: boolean}} end */
  #endTurn({ answer, answer_is_new }) {
    this.#turnIsNew = false;
    const branch = this.#adopted?.branch;
    if (this.#adopted && branch && answer_is_new) {
      branch.answer = answer;
      this.changed.add(this.#adopted);
    }
    this.#adopted = undefined;
  }

  /** @param {LogEvent} event */
  #beginBranch(event) {
    const { session, description } = event.data;
    const item = this.#add(event);
    item.branch = { session, description, copies: [] };
    this.#branches.set(session, item);
  }

  /** @param {LogEvent} event */
  #endBranch(event) {
    const item = this.#branches.get(event.data.session);
    if (!item?.branch) return;
    item.branch.end = event.data;
    this.changed.add(item);
    if (!event.data.adopted) return;
    this.#adopted = item;
    // A turn that only adopts has no message, so this stands at its start.
    if (item.event.turn !== event.turn) this.#add(event).opensTurn = this.#turnIsNew;
    this.#turnIsNew = false;
  }

  /** @param {LogEvent} event */
  #addCopy(event) {
    const branch = this.#branches.get(event.data.session)?.branch;
    if (branch) return void branch.copies.push(event);
    const last = this.items.at(-1);
    const item = last?.inherited ? last : this.#add(event);
    (item.inherited ??= []).push(event);
    this.changed.add(item);
  }

  /** @param {LogEvent} event */
  #add(event) {
    /** @type {Item} */
    const item = { event, previous: this.items.at(-1), calls: [] };
    this.items.push(item);
    this.#all.push(item);
    return item;
  }

  /** @type {(parent: number | undefined, named: {id: string, name: string}, args: unknown, item: Item) => Call} */
  #call = (parent, { id, name }, args, item) => {
    const call = { name, args, item, nested: [], subagents: [] };
    this.#calls.set(`${parent}:${id}`, call);
    return call;
  };

  /**
   * @param {LogEvent} event
   * @param {Call | undefined} outer
   */
  #advance(event, outer) {
    let call = this.#calls.get(`${event.parent}:${event.data.id}`);
    if (!call) {
      call = this.#call(event.parent, event.data, {}, outer?.item ?? this.#add(event));
      (outer?.nested ?? call.item.calls).push(call);
    }
    if (event.type === "tool.result") call.result = event;
    else this.#started.set(event.seq, Object.assign(call, { start: event, args: event.data.arguments }));
    this.changed.add(call.item);
  }

  /** @param {number} before */
  #rewind(before) {
    this.items = [];
    for (let item = this.#all.findLast(({ event }) => event.seq < before); item; item = item.previous)
      this.items.push(item);
    this.items.reverse();
  }
}
