// The row of a tool call.

import { fill, h } from "../core/dom.js";
import { textOf } from "../core/format.js";
import { icon } from "../core/icons.js";
import { t } from "../core/language.js";
import { copyButton } from "../core/overlays.js";
import { diff, diffLines, revealed, source } from "../markdown/code.js";
import { Markdown } from "../markdown/render.js";
import { REORDERING } from "../markdown/unseen.js";
import { sessionPath } from "../shell/router.js";
import { card, cardSlotOf } from "../slots/card.js";
import { pictures } from "./parts.js";
import { diffOf, drawSummary, kindOf, statusOf } from "./tool-summary.js";
import { callView, resultView } from "./tool-view.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Session } from "../shell/session.js" */
/** @import { Call } from "./outline.js" */

/** A diff of up to so many lines is open from the start. */
const SHORT_DIFF = 40;
/** More nested calls than this are folded, but for the first that have not ended well. */
const FEW_CALLS = 5;
/** How many of a running command's last lines are shown. */
const LIVE_LINES = 12;
// eslint-disable-next-line no-control-regex -- a terminal's colours
const COLOURS = /\x1b\[[\d;]{0,40}m/g;

/** @type {(call: Call, kind: string) => HTMLElement} */
function input({ args }, kind) {
  if (kind === "command" && typeof args?.command === "string")
    return h("pre", { class: "command" }, source(args.command, "bash"));
  if (kind === "plan" && typeof args?.plan === "string") return new Markdown().show(args.plan).element;
  const code = args?.code ?? (args?.name ? args.source : undefined);
  if (typeof code === "string") return h("pre", {}, source(code, "js"));
  return h("pre", {}, source(JSON.stringify(args ?? {}, null, 2), "json"));
}

export class ToolRow {
  #summary = h("summary");
  #body = h("div", { class: "tool-body" });
  #details = h("details", {}, this.#summary, this.#body);
  #live = h("pre", { class: "tool-live", tabindex: 0, hidden: true });
  #links = h("div", { class: "tool-links" });
  #nested = h("div", { class: "tool-nested" });
  element = h("div", { class: "tool" }, this.#details, this.#live, this.#links, this.#nested);
  /** @type {Map<Call, ToolRow>} */
  #rows = new Map();
  #unfolded = false;
  #fold = h("button", { type: "button", class: "tool-fold" });
  #liveOutput = "";
  #drawn = "";
  #cardLeaving = new AbortController();

  /**
   * @param {Call} call
   * @param {Session} session
   */
  constructor(call, session) {
    this.call = call;
    this.session = session;
    this.#details.addEventListener("toggle", () => this.#body.hasChildNodes() || this.#drawBody());
    this.#fold.addEventListener("click", () => {
      this.#unfolded = !this.#unfolded;
      this.update();
    });
    this.update();
  }

  update() {
    const { subagents, start, result } = this.call;
    this.#drawNested();
    this.#drawLive();
    const cardSlot = cardSlotOf(this.call.name);
    const stage = `${start?.seq} ${result?.seq} ${subagents.length} ${cardSlot?.id}`;
    if (stage === this.#drawn) return;
    this.#drawn = stage;
    const changes = diffOf(this.call);
    if (cardSlot || (changes && changes.trimEnd().split("\n").length <= SHORT_DIFF))
      this.#details.open = true;
    this.element.dataset.status = statusOf(this.call);
    fill(this.#summary, drawSummary(this.call, this.session));
    this.#drawBody();
    fill(this.#links, subagents.map(subagentLink));
  }

  #drawLive() {
    const { start, result } = this.call;
    const output = (start && !result && this.session.log?.outputs.get(start.seq)) || "";
    if (output === this.#liveOutput) return;
    this.#liveOutput = output;
    const lines = output.trimEnd().split("\n").slice(-LIVE_LINES);
    this.#live.hidden = !output;
    fill(this.#live, output && revealed(lines.join("\n"), REORDERING));
  }

  #drawNested() {
    const { nested } = this.call;
    const failed = nested.filter((call) => statusOf(call) === "failed").length;
    const many = nested.length > FEW_CALLS;
    const notable = () => nested.filter((call) => statusOf(call) !== "done").slice(0, FEW_CALLS);
    const shown = many && !this.#unfolded ? notable() : nested;
    for (const call of shown) {
      if (this.#rows.has(call)) this.#rows.get(call)?.update();
      else this.#rows.set(call, new ToolRow(call, this.session));
    }
    this.#fold.textContent = foldLabel(this.#unfolded, nested.length, failed);
    this.#fold.ariaExpanded = String(this.#unfolded);
    const rows = shown.flatMap((call) => this.#rows.get(call)?.element ?? []);
    const wanted = many ? [this.#fold, ...rows] : rows;
    const { children } = this.#nested;
    // An element that is put in anew loses the focus.
    [...children]
      .filter((child) => !wanted.includes(/** @type {any} */ (child)))
      .forEach((child) => child.remove());
    wanted.forEach(
      (element, at) => children[at] === element || this.#nested.insertBefore(element, children[at] ?? null),
    );
  }

  #drawBody() {
    this.#cardLeaving.abort();
    if (!this.#details.open) return fill(this.#body);
    const cardSlot = cardSlotOf(this.call.name);
    if (cardSlot) {
      this.#cardLeaving = new AbortController();
      const signal = AbortSignal.any([this.#cardLeaving.signal, this.session.signal]);
      return fill(this.#body, card(cardSlot, this.call, this.session, signal));
    }
    const changes = diffOf(this.call);
    fill(this.#body, changes ? fileDiff(this.call, changes) : inputAndOutput(this.call, this.session));
    // They scroll, which the keyboard must be able to do.
    for (const part of this.#body.querySelectorAll(":scope > :not(footer, .pictures)"))
      part.setAttribute("tabindex", "0");
  }
}

/** @type {(call: Call, changes: string) => HTMLElement} */
function fileDiff({ args }, changes) {
  const lines = diffLines(changes);
  // The row names the file, and the lines have their numbers.
  const first = lines.findIndex(({ kind }) => kind !== "head");
  return diff(lines.slice(Math.max(0, first)), String(args?.file_path ?? args?.path ?? ""));
}

/** @type {(call: Call, session: Session) => Child[]} */
function inputAndOutput(call, session) {
  const { start, result, item } = call;
  const output = textOf(result?.data.content).replace(COLOURS, "");
  const href = `${sessionPath(session.id ?? "")}/trajectory?event=${(start ?? result ?? item.event).seq}`;
  const ownCall = callView(start?.data.view);
  const ownResult = resultView(result?.data.view);
  const plainResult = () => output && h("pre", { class: "tool-output" }, revealed(output, REORDERING));
  return [
    ...(ownCall.length ? ownCall : [input(call, kindOf(call, session))]),
    ...(ownResult.length ? ownResult : [plainResult()]),
    pictures(result?.data.content),
    h(
      "footer",
      {},
      h("a", { href }, t("Show in the trajectory")),
      output && copyButton(t("Copy the output"), output),
    ),
  ];
}

/** @type {(isOpen: boolean, count: number, failed: number) => string} */
function foldLabel(isOpen, count, failed) {
  if (failed === 0) return isOpen ? t("Hide {count} calls", { count }) : t("Show {count} calls", { count });
  if (isOpen) return t("Hide {count} calls, {failed} failed", { count, failed });
  return t("Show {count} calls, {failed} failed", { count, failed });
}

/** @param {{session: string, description: string}} subagent */
export function subagentLink({ session, description }) {
  return h(
    "a",
    { class: "subagent", href: sessionPath(session) },
    icon("agent"),
    t("Open subagent: {description}", { description }),
  );
}
