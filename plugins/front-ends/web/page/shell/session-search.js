// The search in what the sessions have said.

import { oneAtATime, request } from "../core/api.js";
import { messageOf } from "../core/format.js";

/** @import { Hit } from "../core/types.js" */

const HITS = 100;
const TYPING_MS = 200;

/** It sends `change` when it has a result. */
export class SessionSearch extends EventTarget {
  /** What the result is for. */
  text = "";
  /** @type {Map<string, Hit[]>} By session. */
  hits = new Map();
  /** Whether older sessions have hits too. */
  hasMore = false;
  /** @type {string | null} */
  problem = null;
  #typed = "";
  #limit = HITS;
  #timer = 0;

  /** @param {string} text */
  type(text) {
    this.#typed = text.trim();
    this.#limit = HITS;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(this.#load, TYPING_MS);
  }

  findMore() {
    this.#limit *= 2;
    this.#load();
  }

  #load = oneAtATime(async () => {
    const text = this.#typed;
    const limit = this.#limit;
    /** @type {Hit[]} */
    let hits = [];
    let problem = null;
    try {
      // One more than is shown tells whether there are more.
      const query = new URLSearchParams({ text, limit: String(limit + 1) });
      if (text) hits = await request("GET", `search?${query}`);
    } catch (error) {
      problem = messageOf(error);
    }
    this.text = text;
    this.problem = problem;
    this.hasMore = hits.length > limit;
    this.hits = new Map();
    for (const hit of hits.slice(0, limit))
      this.hits.set(hit.session, [...(this.hits.get(hit.session) ?? []), hit]);
    this.dispatchEvent(new Event("change"));
  });
}
