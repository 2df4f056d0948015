// A chat's draft. dsh keeps it, and all tabs share it: each saves its changes, and merges those of the others.

import { ApiError, request } from "../core/api.js";
import { live } from "../core/live.js";
import { inheritJournals, newKey, writeJournal } from "./journal.js";
import { isSame, merge, paragraphs } from "./merge.js";

/** @import { Settings } from "../core/types.js" */

/**
 * @typedef {{id: number, name: string, size: number, image: boolean}} Attachment
 *
 * @typedef {object} Content
 * @property {string} text
 * @property {Attachment[]} files
 * @property {Record<string, string>} answers The half-written ones, by the id of their question.
 * @property {{cwd?: string, settings: Settings}} planned The choices of a new chat.
 * @property {{code: "interrupted" | "failed" | "unanswered", reason?: string} | null} notice Why text has come back.
 *
 * @typedef {object} Message One that has left the box, and that dsh has yet to accept.
 * @property {string} key
 * @property {string} text
 * @property {Attachment[]} files
 * @property {boolean} [isInDoubt] Whether no answer will come, so that dsh must be asked if it has the message.
 * @property {boolean} [isInBox] Whether it has been put back meanwhile.
 *
 * @typedef {object} Changes
 * @property {Content} base What dsh had when they began.
 * @property {Content} content
 * @property {{key: string, revision: number, draft: Content} | null} saving A save that has had no answer.
 */

/** @type {Content} */
const EMPTY = { text: "", files: [], answers: {}, planned: { settings: {} }, notice: null };
const SAVE_DELAY_MS = 200;

/** @param {unknown} error */
const isOffline = (error) => error instanceof ApiError && error.code === "offline";

/** It sends `change`. */
export class Draft extends EventTarget {
  content = EMPTY;
  #base = EMPTY;
  #revision = 0;
  /** @type {Changes["saving"]} */
  #saving = null;
  /** @type {Message[]} */
  #leaving = [];
  /** @type {Changes[]} Those of pages that have gone. */
  #inherited = [];
  #isSaveDue = false;
  #lastSync = Promise.resolve();
  #isSyncDue = false;
  #onerror;

  /**
   * @param {string | null} session
   * @param {(error: unknown) => void} onerror It is told if dsh refuses to keep the draft.
   */
  constructor(session, onerror) {
    super();
    this.chat = session ?? "new";
    this.path = `drafts/${this.chat}`;
    this.#onerror = onerror;
    this.#importFromBrowser();
    inheritJournals(this.chat, ({ changes, leaving }) => {
      this.#inherited.push(...changes);
      for (const message of leaving) this.#leaving.push({ ...message, isInDoubt: true });
      this.#record();
      this.sync();
    });
    let connection = live.connection;
    live.addEventListener("state", () => {
      if (connection !== "up" && live.connection === "up" && this.#hasUnsaved) this.sync();
      connection = live.connection;
    });
  }

  /** Whether there is nothing to send. */
  get isBlank() {
    return !this.content.text.trim() && !this.content.files.length;
  }

  /** Whether dsh has the draft as it is here. */
  get isSaved() {
    return isSame(this.content, this.#base);
  }

  /** @param {Partial<Content>} changes */
  set(changes) {
    this.content = { ...this.content, ...changes };
    this.#record();
    this.#saveSoon();
  }

  /**
   * Puts words back, before those that are there.
   * @param {Pick<Message, "text" | "files">} message
   */
  prepend({ text, files }) {
    const others = this.content.files.filter(({ id }) => !files.some((file) => file.id === id));
    this.set({ text: paragraphs(text, this.content.text), files: [...files, ...others] });
  }

  /**
   * Keeps a message safe until it is released, also if the page goes.
   * @param {Message} message
   */
  hold(message) {
    this.#leaving.push(message);
    this.#record();
  }

  /** @param {Message} message */
  release(message) {
    this.#leaving = this.#leaving.filter((other) => other !== message);
    this.#record();
  }

  /**
   * Brings back a message whose sending has failed, unless dsh has it after all.
   * @param {Message} message
   */
  async reclaim(message) {
    message.isInDoubt = true;
    await this.sync();
    if (!this.#leaving.includes(message)) return;
    message.isInBox = true;
    this.prepend(message);
  }

  /** Saves the changes, and fetches those of others. It never fails: what is not saved is tried again. */
  sync() {
    if (this.#isSyncDue) return this.#lastSync;
    this.#isSyncDue = true;
    const run = async () => {
      this.#isSyncDue = false;
      try {
        await this.#takeOverInherited();
        for (const message of this.#leaving.filter(({ isInDoubt }) => isInDoubt)) await this.#settle(message);
        while (!(await this.#exchange()));
        if (!this.isSaved) this.#saveSoon();
      } catch (error) {
        if (isOffline(error)) return;
        // dsh has refused this save, so the next one need not repeat it.
        this.#saving = null;
        // The session has been deleted, and its words go with it.
        if (error instanceof ApiError && error.status === 404) writeJournal(this.chat, null);
        this.#onerror(error);
      }
    };
    return (this.#lastSync = this.#lastSync.then(run));
  }

  /** One request. Gives false if another's change came first, so that the merged draft is still to be saved. */
  async #exchange() {
    if (!this.#saving && !this.isSaved) {
      this.#saving = { key: newKey(), revision: this.#revision, draft: this.content };
      this.#record();
    }
    const saving = this.#saving;
    const { saved, revision, draft } = await (saving
      ? request("PUT", this.path, saving)
      : request("GET", this.path));
    // A dsh that keeps its drafts in memory starts again with none.
    if (revision < this.#revision) this.#base = EMPTY;
    this.content = merge(saving && saved ? saving.draft : this.#base, this.content, draft);
    this.#base = draft;
    this.#revision = revision;
    this.#saving = null;
    this.#record();
    return saved !== false;
  }

  async #takeOverInherited() {
    while (this.#inherited.length) {
      const { base, content, saving } = this.#inherited[0];
      // Repeating its last save tells whether that was made, and keeps it from being made later.
      const wasSaved = saving && (await request("PUT", this.path, saving)).saved;
      await this.#exchange();
      this.#inherited.shift();
      this.set(merge(wasSaved ? saving.draft : base, content, this.content));
    }
  }

  /** @param {Message} message */
  async #settle(message) {
    const { received } = await request("POST", `${this.path}/abandon`, { key: message.key }).catch(
      (error) => {
        if (isOffline(error)) throw error;
        return { received: false };
      },
    );
    if (received && message.isInBox) this.#remove(message);
    if (!received && !message.isInBox) this.prepend(message);
    this.release(message);
  }

  /**
   * Takes a message out of the box again, unless the user has changed it there.
   * @param {Message} message
   */
  #remove({ text, files }) {
    const rest = `\n\n${this.content.text}\n\n`.replace(`\n\n${text}\n\n`, "\n\n");
    const others = this.content.files.filter(({ id }) => !files.some((file) => file.id === id));
    this.set({ text: rest.slice(2, -2), files: others });
  }

  /** Earlier versions kept the text in the browser alone. */
  #importFromBrowser() {
    const key = `dsh.draft.${this.chat}`;
    const text = localStorage.getItem(key);
    if (text) this.set({ text });
    localStorage.removeItem(key);
  }

  get #hasUnsaved() {
    const isBusy = this.#saving || this.#leaving.length || this.#inherited.length;
    return Boolean(isBusy) || !this.isSaved;
  }

  #saveSoon() {
    if (this.#isSaveDue) return;
    this.#isSaveDue = true;
    setTimeout(() => {
      this.#isSaveDue = false;
      if (this.#hasUnsaved && live.connection === "up") this.sync();
    }, SAVE_DELAY_MS);
  }

  #record() {
    const changes = [...this.#inherited, { base: this.#base, content: this.content, saving: this.#saving }];
    writeJournal(this.chat, this.#hasUnsaved ? { changes, leaving: this.#leaving } : null);
    this.dispatchEvent(new Event("change"));
  }
}
