// The tokens and the dollars of some requests, added up as `dsh_services::cost` does.

/** @typedef {{usage?: Record<string, number | undefined>, cost_usd?: number | null}} Bill */

export class Spending {
  requests = 0;
  usage = { input: 0, output: 0, cache_read: 0, cache_write: 0, reasoning: 0 };
  /** The dollars for the requests whose cost is known. */
  priced_usd = 0;
  #isAllPriced = true;

  /** It is null if the cost of any request is unknown. */
  get cost_usd() {
    return this.#isAllPriced ? this.priced_usd : null;
  }

  get hasTokens() {
    return this.usage.input + this.usage.output > 0;
  }

  /** @param {Bill} bill */
  add({ usage, cost_usd }) {
    this.requests++;
    for (const name of /** @type {(keyof Spending["usage"])[]} */ (Object.keys(this.usage))) {
      this.usage[name] += usage?.[name] ?? 0;
    }
    if (typeof cost_usd === "number") this.priced_usd += cost_usd;
    else this.#isAllPriced = false;
  }
}
