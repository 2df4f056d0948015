// What the user has written for a session, from the draft until the log has it. It outlives the view, and
// whatever is not taken comes back into the draft.

import { request } from "../core/api.js";
import { messageOf, textOf } from "../core/format.js";
import { live } from "../core/live.js";
import { currentRoute, navigate, sessionPath } from "../shell/router.js";

/** @import { LogEvent } from "../core/types.js" */
/** @import { Session } from "../shell/session.js" */

/**
 * @typedef {object} Message
 * @property {string} text
 * @property {string[]} images As `data:` addresses.
 *
 * @typedef {Message & {how: "queue" | "steer", after: number, id?: number, logged?: string}} Sent
 * `after` is the log's length at the time, and `id` its place in the queue. `logged` is its text in the log,
 * if hooks have changed that.
 */

const COMMAND = /^\/([\w:.-]+)(?:\s|$)/;

/** @type {Map<string | null, Outbox>} */
const outboxes = new Map();

/** @param {string | null} id */
export function outboxOf(id) {
  const outbox = outboxes.get(id) ?? new Outbox(id);
  outboxes.set(id, outbox);
  return outbox;
}

/** It sends `change`. */
export class Outbox extends EventTarget {
  text = "";
  /** @type {string[]} */
  images = [];
  /** @type {Sent[]} */
  sent = [];
  /** @type {{title?: string, text: string, failed?: boolean, busy?: boolean} | null} What a command or a failure has to say. */
  note = null;
  /** @type {Set<Message>} Those that dsh has yet to accept. */
  #leaving = new Set();
  /** @type {string | undefined} The one that has been told. */
  #failure;
  #last = Promise.resolve();

  /** @param {string | null} id */
  constructor(id) {
    super();
    this.id = id;
    this.text = localStorage.getItem(this.#key) ?? "";
    this.sent = JSON.parse(sessionStorage.getItem(`${this.#key}.sent`) ?? "[]");
  }

  get #key() {
    return `dsh.draft.${this.id ?? "new"}`;
  }

  /** @param {Partial<Pick<Outbox, "text" | "images" | "sent" | "note">>} changes */
  set(changes) {
    Object.assign(this, changes);
    const unsent = [...this.#leaving, this]
      .map(({ text }) => text)
      .filter(Boolean)
      .join("\n\n");
    try {
      if (unsent) localStorage.setItem(this.#key, unsent);
      else localStorage.removeItem(this.#key);
      // Stored, so that a message that is taken back after a reload of the page still returns to the draft.
      if (changes.sent) this.#keepSent();
    } catch {
      // The browser's store is full. The draft still lasts as long as the page.
    }
    this.dispatchEvent(new Event("change"));
  }

  #keepSent() {
    const key = `${this.#key}.sent`;
    sessionStorage.removeItem(key);
    try {
      if (this.sent.length) sessionStorage.setItem(key, JSON.stringify(this.sent));
    } catch {
      // Its images are too large for the browser's store.
    }
  }

  /**
   * Adds a paragraph to the end of the draft.
   * @param {string} text
   */
  append(text) {
    this.set({ text: [this.text.trimEnd(), text].filter(Boolean).join("\n\n") });
  }

  /** @param {unknown} error */
  complain(error) {
    this.set({ note: { text: messageOf(error), failed: true } });
  }

  /**
   * Sends the draft, as a message or a command.
   * @param {Session} session
   * @param {Sent["how"]} how
   */
  submit(session, how) {
    const message = { text: this.text, images: this.images };
    if (!message.text.trim() && !message.images.length) return;
    const [opening, name] = COMMAND.exec(message.text) ?? [];
    if (opening) message.images = [];
    this.#leaving.add(message);
    this.set({ text: "", images: opening ? this.images : [], note: null });
    const deliver = async () => {
      try {
        if (opening) await this.command(session, name, message.text.slice(opening.length));
        else await this.#post(session, message, how, "typed");
        this.#leaving.delete(message);
        this.set({});
      } catch (error) {
        this.#leaving.delete(message);
        this.#restore([message]);
        this.complain(error);
      }
    };
    // In order, and so that two quick messages make one session.
    this.#last = this.#last.then(deliver);
  }

  /**
   * Runs a slash command, and carries out its effect.
   * @param {Session} session
   * @param {string} name
   * @param {string} args
   */
  async command(session, name, args) {
    /** @type {{name: string}[]} */
    const known = await request("GET", `commands${this.id ? `?session=${this.id}` : ""}`);
    if (!known.some((command) => command.name === name)) {
      throw new Error(`There is no command /${name}. To send this as a message, begin with a space.`);
    }
    await this.#open(session);
    const title = `/${name}`;
    this.set({ note: { title, text: "", busy: true } });
    const running = request("POST", `commands/${encodeURIComponent(name)}`, { args, session: this.id });
    const effect = await running.finally(() => this.set({ note: null }));
    const next = outboxOf(effect.session ?? this.id);
    next.set({ note: effect.text ? { title, text: effect.text } : null });
    if (next !== this && currentRoute().id === this.id) navigate(sessionPath(effect.session));
    if (effect.prompt) await next.#post(session, { text: effect.prompt, images: [] }, "queue", "command");
    if (effect.draft) next.#restore([{ text: effect.draft, images: [] }]);
  }

  /**
   * Takes a queued message back.
   * @param {number} id
   */
  async withdraw(id) {
    await request("DELETE", `queue/${id}`);
    this.#takeBack((sent) => sent.id === id);
  }

  /** Stops the turn, which empties the queue. */
  async stop() {
    const queued = live.state.queued.map(({ id }) => id);
    await request("POST", `sessions/${this.id}/cancel`);
    this.#takeBack(({ id }) => id !== undefined && queued.includes(id));
  }

  /**
   * Forgets the messages that the log now has, and takes back one that could not start its turn.
   * @param {LogEvent[]} events
   */
  reconcile(events) {
    const waits = (/** @type {Sent} */ sent) => live.state.queued.some(({ id }) => id === sent.id);
    for (const sent of this.sent.filter((sent) => !waits(sent))) {
      const said = events
        .slice(sent.after)
        .filter(({ type, data }) => type === "user.message" && !data.source);
      const found = said.find(
        ({ data }) => textOf(data.content).trim() === (sent.logged ?? sent.text).trim(),
      );
      if (!found) continue;
      this.sent = this.sent.filter((other) => other !== sent);
      this.#keepSent();
      for (const twin of this.sent)
        if (twin.text === sent.text) twin.after = Math.max(twin.after, found.seq + 1);
    }
    const failure = live.state.failures[this.id ?? ""];
    if (failure && failure !== this.#failure) {
      this.#takeBack((sent) => sent.how === "queue" && !waits(sent));
      this.complain(failure);
    }
    this.#failure = failure;
  }

  /** @type {(session: Session, message: Message, how: Sent["how"], origin: string) => Promise<void>} */
  #post = async (session, { text, images }, how, origin) => {
    await this.#open(session);
    /** @type {Sent} */
    const sent = { text, images, how, after: (session.id === this.id && session.log?.events.length) || 0 };
    const body = { text, how, origin, images: images.map((image) => image.slice(image.indexOf(",") + 1)) };
    const { id, logged, consumed } = await request("POST", `sessions/${this.id}/messages`, body);
    if (consumed !== undefined) return this.set({ note: consumed ? { title: text, text: consumed } : null });
    Object.assign(sent, { id, logged });
    // dsh has forgotten it too, and the same one may come again.
    if (how === "queue") this.#failure = undefined;
    this.set({ sent: [...this.sent, sent] });
  };

  /**
   * Makes the session, if this is a new chat's.
   * @param {Session} session
   */
  async #open(session) {
    if (this.id) return;
    const { id } = await request("POST", "sessions", session.planned);
    localStorage.removeItem(this.#key);
    outboxes.delete(null);
    outboxes.set((this.id = id), this);
    this.set({});
    if (location.pathname === "/") navigate(sessionPath(id));
  }

  /** @param {(sent: Sent) => boolean} which */
  #takeBack(which) {
    const messages = this.sent.filter(which);
    this.sent = this.sent.filter((sent) => !messages.includes(sent));
    this.#keepSent();
    this.#restore(messages);
  }

  /** @param {Message[]} messages */
  #restore(messages) {
    const all = [...messages, this];
    this.set({
      text: all
        .map(({ text }) => text)
        .filter(Boolean)
        .join("\n\n"),
      images: all.flatMap(({ images }) => images),
    });
  }
}
