// All that is known of one step.

import { fill, h } from "../core/dom.js";
import { cost, duration } from "../core/format.js";
import { language, t } from "../core/language.js";
import { sessionPath } from "../shell/router.js";
import { lookOf, rewoundBadge, stateBadge } from "./badges.js";
import { blocks, disclosure, facts, fields, number, percent, section, switcher, verbatim } from "./parts.js";
import { provenanceSections } from "./provenance.js";
import { requestOf, toolsOf } from "./request.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Step } from "./step.js" */
/** @import { Tree } from "./tree.js" */

const TABS = { reply: t("Reply"), request: t("Request"), raw: t("Raw request") };

export class Inspector {
  /** @type {Step | null} */
  #step = null;
  #look = "";
  /** @type {Step["outcome"]} */
  #outcome = null;
  #tab = "reply";
  #reading = new AbortController();
  #name = h("div", { class: "trajectory-name" });
  #facts = h("dl", { class: "trajectory-facts" });
  #body = h("div");
  #tabs = switcher(t("Part"), TABS, "reply", (tab) => {
    this.#tab = tab;
    this.#drawBody();
  });
  #scroller = h("div", { class: "trajectory-detail", tabindex: 0 }, this.#facts, this.#tabs, this.#body);

  /**
   * @param {Tree} tree
   * @param {() => void} close
   */
  constructor(tree, close) {
    this.tree = tree;
    const button = h(
      "button",
      { class: "button quiet", "aria-label": t("Close the inspector"), onclick: close },
      "✕",
    );
    this.element = h(
      "aside",
      { class: "trajectory-inspector", "aria-label": t("Inspector"), hidden: true },
      h("header", {}, this.#name, button),
      this.#scroller,
    );
  }

  focus() {
    this.#scroller.focus();
  }

  /** @param {Step | null} step */
  show(step) {
    const isNew = step !== this.#step;
    const look = step ? lookOf(this.tree, step) : "";
    if (!isNew && look === this.#look) return;
    this.#step = step;
    this.#look = look;
    this.element.hidden = !step;
    if (!step) return this.#reading.abort();
    const mark = h("span", { class: "trajectory-mark", "data-kind": step.kind });
    fill(
      this.#name,
      mark,
      h("h2", {}, step.title),
      step.isRewound && rewoundBadge(),
      stateBadge(this.tree, step),
    );
    fill(this.#facts, factsOf(step));
    // Only a session in the store can be opened to write a request again.
    this.#tabs.hidden = step.kind !== "model" || Boolean(this.tree.archive);
    if (isNew) this.#scroller.scrollTop = 0;
    // A request never changes, and its reader should not lose the place. But its reply brings its checksum.
    const hasEnded = step.outcome !== this.#outcome;
    this.#outcome = step.outcome;
    if (isNew || hasEnded || step.kind !== "model" || this.#tab === "reply") this.#drawBody();
  }

  #drawBody() {
    const step = this.#step;
    this.#reading.abort();
    this.#reading = new AbortController();
    if (!step) return;
    if (step.kind === "model" && this.#tab !== "reply") {
      return fill(this.#body, requestOf(step, this.#tab === "raw", this.#reading.signal));
    }
    const events = [...new Set([step.view, step.event, step.outcome])].filter((event) => event !== null);
    const logged = events.map((event) =>
      disclosure(event.type, t("event {seq}", { seq: event.seq }), () => verbatim(event)),
    );
    const href = step.branch && !this.tree.archive && `${sessionPath(step.event.data.session)}/trajectory`;
    const link = href && h("section", {}, h("a", { href }, t("Open its trajectory")));
    fill(this.#body, link, contentOf(step), section(t("In the log"), logged));
  }
}

/** @param {Step} step */
function factsOf(step) {
  const { kind, event, spent, waited, branch } = step;
  const { duration_ms, first_token_ms, stop, retry_in_ms, fallback, error, data } = step.outcome?.data ?? {};
  /** @param {unknown} ms */
  const time = (ms) => typeof ms === "number" && duration(ms);
  const start = new Date(step.start);
  const clock = start.toLocaleTimeString(language, { hourCycle: "h23" });
  const usage = spent?.hasTokens ? spent.usage : null;
  const writing = duration_ms - first_token_ms;
  const speed = usage && first_token_ms && writing > 100 ? Math.round((1000 * usage.output) / writing) : 0;
  const share = usage?.input ? ` (${percent(usage.cache_read / usage.input)})` : "";
  return facts([
    [t("Started"), h("time", { title: start.toLocaleString(language) }, clock)],
    [t("Loop"), branch && (branch.loop ?? t("its parent's"))],
    [t("Files adopted"), branch?.end?.adopted && number(branch.end.files)],
    [t("Duration"), time(step.duration)],
    [t("Waited for you"), waited > 0 && duration(waited)],
    [t("First token"), time(first_token_ms)],
    [t("Requests"), kind !== "model" && spent && number(spent.requests)],
    [t("Tokens in"), usage && number(usage.input)],
    [t("Cache hits"), usage && number(usage.cache_read) + share],
    [t("Cache writes"), usage?.cache_write && number(usage.cache_write)],
    [t("Tokens out"), usage && number(usage.output)],
    [t("Reasoning tokens"), usage?.reasoning && number(usage.reasoning)],
    [t("Cost"), spent && (spent.cost_usd === null && !spent.priced_usd ? t("unknown") : cost(spent))],
    [t("Speed"), speed && t("{count} tokens/s", { count: number(speed) })],
    [t("Route"), kind === "model" && event.data.route],
    [t("Effort"), kind === "model" && event.data.effort],
    [t("Stop reason"), typeof stop === "string" && stop],
    [t("HTTP status"), error?.status],
    [t("Retry in"), time(retry_in_ms)],
    [t("Falls back to"), fallback],
    [t("Exit code"), typeof data?.exit_code === "number" && String(data.exit_code)],
  ]);
}

/**
 * @param {Step} step
 * @returns {Child[]}
 */
function contentOf({ kind, status, event, outcome, input, deltas, children, provenance, branch }) {
  const given = event.data;
  const ended = outcome?.data;
  /** @param {any} content */
  const said = (content) => (content?.length ? blocks(content) : h("p", { class: "muted" }, t("Nothing.")));
  if (kind === "model") {
    return [
      ended?.error
        ? section(t("Failure"), verbatim(ended.error.message))
        : h("section", {}, said(ended?.content ?? deltas)),
    ];
  }
  if (kind === "tool") {
    return [
      input !== undefined && section(t("Arguments"), fields(input)),
      ended && section(status === "failed" && ended.is_error ? t("Error") : t("Result"), said(ended.content)),
    ];
  }
  if (kind === "turn" || kind === "agent") {
    const asked = children.find((step) => step.kind === "input");
    const answer = children.findLast((step) => step.event.type === "model.request")?.outcome?.data.content;
    return [
      branch?.end?.reason &&
        section(
          branch.end.adopted ? t("Why it was adopted") : t("Why it was discarded"),
          verbatim(branch.end.reason),
        ),
      asked && section(t("Task"), blocks(asked.event.data.content)),
      ended?.reason
        ? section(t("Why it ended"), verbatim(ended.reason))
        : ended && section(t("Answer"), said(ended.answer_is_new ? ended.answer : answer)),
      kind === "agent" && section(t("Session"), verbatim(given.session)),
    ];
  }
  if (kind === "input") return [section(t("Message"), said(given.content))];
  if (event.type === "context.message") {
    const origin = section(t("Copied from the session"), verbatim(given.session));
    return children.length ? [origin] : [section(t("Message"), said(given.message?.content)), origin];
  }
  if (event.type === "context.summary") return [section(t("Summary"), said(given.content))];
  if (event.type === "session.provenance") return provenanceSections(provenance, given);
  if (event.type === "context.setup") {
    return [
      section(t("Tools"), toolsOf(given.tools) ?? said([])),
      section(t("System prompt"), verbatim(given.system)),
    ];
  }
  return [section(t("Data"), fields(given))];
}
