// Sends a chat's draft, as a message or a command. It outlives the view, and whatever dsh does not take comes back
// into the draft.

import { ApiError, request } from "../core/api.js";
import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { currentRoute, navigate, sessionPath } from "../shell/router.js";
import { filesOfRewind, runCommand } from "./commands.js";
import { Draft } from "./draft.js";
import { newKey } from "./journal.js";
import { isSame, paragraphs } from "./merge.js";

/** @import { Blueprint, Session } from "../shell/session.js" */
/** @import { Effect } from "./commands.js" */
/** @import { Message } from "./draft.js" */

/** @typedef {{title?: string, text: string, failed?: boolean, busy?: boolean}} Note */

const COMMAND = /^\/([\w:.-]+)(?:\s|$)/;

/** @type {Map<string | null, Outbox>} */
const outboxes = new Map();
/** @type {WeakMap<Session, Outbox>} The outbox of the session that a new chat has become. */
const successors = new WeakMap();
/** @type {WeakMap<Message, Outbox>} The one whose draft holds each message that is being sent. */
const holders = new WeakMap();

/** @param {string | null} id */
export function outboxOf(id) {
  const outbox = outboxes.get(id) ?? new Outbox(id);
  outboxes.set(id, outbox);
  return outbox;
}

/** It sends `change`, also for its draft. */
export class Outbox extends EventTarget {
  /** @type {Note | null} What a command or a failure has to say. */
  note = null;
  /** @type {Set<Promise<void>>} The files that are on their way into the draft. */
  uploads = new Set();
  /** Whether the draft is on its way to another dsh. */
  isMoving = false;
  /** @type {string | undefined} The one that has been told. */
  #failure;
  #last = Promise.resolve();

  /** @param {string | null} id */
  constructor(id) {
    super();
    this.id = id;
    this.draft = new Draft(id, (error) =>
      this.complain(t("The draft is not saved: {reason}", { reason: messageOf(error) })),
    );
    this.draft.addEventListener("change", () => this.dispatchEvent(new Event("change")));
  }

  /**
   * Adds a paragraph to the end of the draft.
   * @param {string} text
   */
  append(text) {
    this.draft.set({ text: paragraphs(this.draft.content.text.trimEnd(), text) });
  }

  /** @param {Note | null} note */
  show(note) {
    this.note = note;
    this.dispatchEvent(new Event("change"));
  }

  /** @param {unknown} error */
  complain(error) {
    this.show({ text: messageOf(error), failed: true });
  }

  dismiss() {
    this.show(null);
    if (this.draft.content.notice) this.draft.set({ notice: null });
  }

  /**
   * Keeps the draft up to date while a view shows it.
   * @param {Session} session
   * @param {AbortSignal} signal
   */
  watch(session, signal) {
    let seen = "";
    const onState = () => {
      const { drafts_revision, questions, failures } = live.state;
      const now = JSON.stringify([live.connection, drafts_revision, questions.map(({ id }) => id)]);
      if (now !== seen && live.connection === "up") this.draft.sync();
      seen = now;
      const failure = failures[this.id ?? ""];
      if (failure && failure !== this.#failure) this.complain(failure);
      this.#failure = failure;
    };
    live.addEventListener("state", onState, { signal });
    // What another process stores is not announced.
    addEventListener("focus", () => live.connection === "up" && this.draft.sync(), { signal });
    if (!this.id) this.#shareChoices(session, signal);
    onState();
  }

  /**
   * Keeps a new chat's folder and settings the same in `session` and in the draft.
   * @param {Session} session
   * @param {AbortSignal} signal
   */
  #shareChoices(session, signal) {
    const picked = () => ({ cwd: session.planned.cwd, settings: { ...session.planned.settings } });
    let shared = picked();
    const toSession = () => {
      const { planned } = this.draft.content;
      if (isSame(planned, shared) || successors.has(session)) return;
      const hasMoved = planned.cwd !== shared.cwd;
      Object.assign(session.planned, { cwd: planned.cwd, settings: { ...planned.settings } });
      shared = picked();
      if (hasMoved && planned.cwd) session.moveTo(planned.cwd);
      else session.change({});
    };
    const toDraft = () => isSame(picked(), shared) || this.draft.set({ planned: (shared = picked()) });
    // A chat may have been opened for a folder.
    if (shared.cwd) this.draft.set({ planned: { ...this.draft.content.planned, cwd: shared.cwd } });
    this.draft.addEventListener("change", toSession, { signal });
    session.addEventListener("change", toDraft, { signal });
    toSession();
  }

  /**
   * Saves the draft, and keeps the user from changing or sending it while dsh moves it.
   * @param {() => Promise<void>} move
   */
  async handOver(move) {
    if (this.isMoving) return;
    this.isMoving = true;
    this.dispatchEvent(new Event("change"));
    try {
      while (this.uploads.size) await Promise.all(this.uploads);
      await this.draft.sync();
      if (!this.draft.isSaved) throw new Error(t("The draft is not saved yet, so it cannot come along."));
      await move();
    } finally {
      this.isMoving = false;
      this.dispatchEvent(new Event("change"));
    }
  }

  /**
   * Sends the draft, as a message or a command.
   * @param {Session} session
   * @param {"queue" | "steer"} how
   */
  async submit(session, how) {
    while (this.uploads.size) await Promise.all(this.uploads);
    if (this.draft.isBlank || this.isMoving) return;
    const { text, files } = this.draft.content;
    // It is taken now, since another tab may change the choices before the session is made.
    const { blueprint } = session;
    const [opening, name] = COMMAND.exec(text) ?? [];
    const message = { key: newKey(), text, files: opening ? [] : files };
    this.#hold(message);
    this.draft.set({ text: "", files: opening ? files : [] });
    this.dismiss();
    const deliver = async () => {
      // dsh may give the message back at once, and must not find it still in the draft then.
      await this.draft.sync();
      const outbox = successors.get(session) ?? this;
      if (opening) return outbox.#command(session, blueprint, name, text.slice(opening.length), message);
      const target = outbox.id ? outbox : this.#become(session, await this.#create(session, blueprint));
      await target.#post(message, { text, files, how, origin: "typed" });
    };
    const finish = async () => {
      try {
        await deliver();
        holders.get(message)?.draft.release(message);
      } catch (error) {
        const shown = successors.get(session) ?? holders.get(message) ?? this;
        shown.#hold(message);
        await shown.draft.reclaim(message);
        shown.complain(error);
      }
    };
    // In order, and so that two quick messages make one session.
    this.#last = this.#last.then(finish);
  }

  /**
   * Runs a slash command that the user has not typed, and carries out its effect.
   * @param {Session} session
   * @param {string} name
   * @param {string} args
   */
  async command(session, name, args) {
    await this.#command(session, session.blueprint, name, args, null).catch((error) => this.complain(error));
  }

  /**
   * Takes a queued message back.
   * @param {number} id
   */
  async withdraw(id) {
    await request("DELETE", `queue/${id}`);
  }

  /** Stops the turn, which moves the queued messages back into the draft. */
  async stop() {
    await request("POST", `sessions/${this.id}/cancel`);
  }

  /** @type {(session: Session, blueprint: Blueprint, name: string, args: string, typed: Message | null) => Promise<void>} */
  #command = async (session, blueprint, name, args, typed) => {
    // Even in a new chat a command runs in a session, which has the chosen folder and settings.
    const id = this.id ?? (await this.#create(session, blueprint));
    /** @type {Outbox} */
    let outbox = this;
    const keepSession = () => {
      if (!outbox.id) outbox = this.#become(session, id);
      if (typed) outbox.#hold(typed);
    };
    try {
      /** @type {{name: string, only_looks?: boolean, looks_without_args?: boolean}[]} */
      const known = await request("GET", `commands?session=${id}`);
      const command = known.find((command) => command.name === name);
      if (!command) {
        throw new Error(
          t("There is no command /{name}. To send this as a message, begin with a space.", { name }),
        );
      }
      if (!command.only_looks && !(command.looks_without_args && !args.trim())) keepSession();
      outbox.show({ title: `/${name}`, text: "", busy: true });
      const effect = await runCommand(id, name, args).finally(() => outbox.show(null));
      if (effect?.prompt) keepSession();
      if (effect) await outbox.#carryOut(effect, name, args, typed);
    } finally {
      if (!outbox.id) await request("DELETE", `sessions/${id}`).catch((error) => this.complain(error));
    }
  };

  /** @type {(effect: Effect, name: string, args: string, typed: Message | null) => Promise<void>} */
  #carryOut = async ({ text, session, prompt, draft }, name, args, typed) => {
    const next = session ? outboxOf(session) : this;
    next.show(text ? { title: `/${name}`, text } : null);
    if (session && next !== this && currentRoute().id === this.id) navigate(sessionPath(session));
    if (prompt) await next.#post(typed, { text: prompt, how: "queue", origin: "command" });
    if (draft) next.draft.prepend({ text: draft, files: [] });
    const files = name === "rewind" ? await filesOfRewind(next.draft, args) : [];
    if (files.length) next.draft.prepend({ text: "", files });
  };

  /** @type {(message: Message | null, body: {text: string} & Record<string, unknown>) => Promise<void>} */
  #post = async (message, body) => {
    if (message) this.#hold(message);
    const key = message?.key ?? newKey();
    const { consumed } = await request("POST", `sessions/${this.id}/messages`, { ...body, key });
    if (consumed) this.show({ title: body.text, text: consumed });
  };

  /**
   * Has this draft, and no other, answer for a message.
   * @param {Message} message
   */
  #hold(message) {
    const holder = holders.get(message);
    if (holder === this) return;
    holders.set(message, this);
    this.draft.hold(message);
    holder?.draft.release(message);
  }

  /**
   * @param {Session} session A new chat.
   * @param {Blueprint} blueprint
   * @returns {Promise<string>}
   */
  async #create(session, blueprint) {
    try {
      return (await request("POST", "sessions", blueprint)).id;
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "permissions_changed")) throw error;
      await session.loadOptions();
      throw new Error(t("The permissions have changed, so nothing was sent. Check them, and send again."), {
        cause: error,
      });
    }
  }

  /**
   * Goes from the new chat to its session, with all that has been written meanwhile.
   * @param {Session} session
   * @param {string} id
   */
  #become(session, id) {
    const next = outboxOf(id);
    successors.set(session, next);
    next.#last = this.#last;
    if (session.signal.aborted) {
      // The user has left. The choices stay only if they have begun another message with them.
      if (!this.draft.content.text) this.draft.set({ planned: { settings: {} } });
      return next;
    }
    next.draft.prepend(this.draft.content);
    this.draft.set({ text: "", files: [], planned: { settings: {} } });
    navigate(sessionPath(id));
    return next;
  }
}
