// The parts of a form that the Models and Packages views share.

import { fill, h } from "../core/dom.js";
import { toast } from "../core/overlays.js";
import { Declined } from "../plugins/restarts.js";

/** @import { Child } from "../core/dom.js" */

let fields = 0;

/**
 * A labelled input, with buttons beside it and a line of help below.
 * @param {string} label
 * @param {Record<string, string | boolean>} [attributes]
 * @param {...Child} beside
 */
export function field(label, attributes = {}, ...beside) {
  const id = `form-field-${++fields}`;
  const quiet = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  const input = h("input", { ...quiet, class: "field", id, "aria-describedby": `${id}-help`, ...attributes });
  const help = h("small", { class: "muted", id: `${id}-help` });
  const row = h("div", { class: "form-row" }, input, beside);
  return {
    input,
    help,
    element: h("div", { class: "form-field" }, h("label", { for: id }, label), row, help),
  };
}

/**
 * @param {string} label
 * @param {(button: HTMLButtonElement) => unknown} act
 * @param {string} [tone]
 */
export function button(label, act, tone = "") {
  const element = h("button", { type: "button", class: `button ${tone}` }, label);
  element.addEventListener("click", () => act(element));
  return element;
}

/** Tells how the last action went, and lets only one run at a time. */
export class Outcome {
  #status = h("div", { class: "form-status", role: "status" });
  #alert = h("div", { class: "form-error", role: "alert" });
  #isBusy = false;
  element = h("div", { class: "form-outcome" }, this.#status, this.#alert);

  /** @param {...(Child | Child[])} children */
  say(...children) {
    fill(this.#alert);
    fill(this.#status, ...children);
  }

  /** @param {string} text */
  progress(text) {
    this.say(h("progress", { "aria-hidden": "true" }), text);
  }

  /**
   * @param {string} text
   * @param {string} [detail]
   */
  fail(text, detail) {
    fill(this.#status);
    fill(this.#alert, text, detail && h("small", {}, detail));
    // The user may have left the view meanwhile.
    if (!this.element.isConnected) toast([text, detail].join(" "));
  }

  /**
   * @param {() => Promise<unknown>} act
   * @param {(error: unknown) => [string, string?]} explain
   */
  async run(act, explain) {
    if (this.#isBusy) return;
    this.#setBusy(true);
    try {
      await act();
    } catch (error) {
      if (error instanceof Declined) this.say(error.message);
      else this.fail(...explain(error));
    } finally {
      this.#setBusy(false);
    }
  }

  /** @param {boolean} isBusy */
  #setBusy(isBusy) {
    this.#isBusy = isBusy;
    const form = this.element.closest("form");
    form?.toggleAttribute("data-sending", isBusy);
    // Not `disabled`, which would take the focus away.
    for (const button of form?.querySelectorAll("button") ?? []) button.ariaDisabled = isBusy ? "true" : null;
  }
}
