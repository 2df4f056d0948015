// The row of a tool call.

import { fill, h } from "../core/dom.js";
import { duration, subjectOf, textOf, troubleOf } from "../core/format.js";
import { icon } from "../core/icons.js";
import { copyButton } from "../core/overlays.js";
import { diff, diffLines, revealed, source } from "../markdown/code.js";
import { Markdown } from "../markdown/render.js";
import { sessionPath } from "../shell/router.js";
import { card, cardSlotOf } from "../slots/card.js";
import { pictures } from "./parts.js";
import { callView, resultView } from "./tool-view.js";

/** @import { IconName } from "../core/icons.js" */
/** @import { Session } from "../shell/session.js" */
/** @import { Call } from "./outline.js" */

const SUBJECT_CHARS = 400;
/** A diff of up to so many lines is open from the start. */
const SHORT_DIFF = 40;
/** More nested calls than this are folded, but for the first that run or have failed. */
const FEW_CALLS = 5;
/** How many of a running command's last lines are shown. */
const LIVE_LINES = 12;
// eslint-disable-next-line no-control-regex -- a terminal's colours
const COLOURS = /\x1b\[[\d;]{0,40}m/g;
const REORDERING = /(\p{Bidi_Control})/u;

/** @type {Record<string, IconName>} By the tool's kind. */
const ICONS = {
  read: "file",
  search: "search",
  edit: "edit",
  command: "terminal",
  program: "terminal",
  fetch: "globe",
  plan: "list",
  progress: "list",
  delegate: "agent",
};

/**
 * The log has no kind for a call that has not begun, was refused, or is from an earlier version.
 * @type {(call: Call, session: Session) => string}
 */
function kindOf({ name, start }, session) {
  const logged = start?.data.kind ?? "other";
  return logged === "other" ? (session.log?.toolKinds.get(name) ?? "other") : logged;
}

/** @type {(call: Call, cwd: string | undefined) => string} */
function subject({ args, start }, cwd) {
  if (start?.data.view?.title?.trim()) return String(start.data.view.title);
  if (typeof args?.file_path === "string" && args.file_path.startsWith(`${cwd}/`))
    return args.file_path.slice(`${cwd}/`.length);
  const text = [args?.questions?.[0]?.question, args?.plan].find((value) => typeof value === "string");
  return text ?? subjectOf(args);
}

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
  #live = h("pre", { class: "tool-live", hidden: true });
  #links = h("div", { class: "tool-links" });
  #nested = h("div", { class: "tool-nested" });
  element = h("div", { class: "tool" }, this.#details, this.#live, this.#links, this.#nested);
  /** @type {Map<Call, ToolRow>} */
  #rows = new Map();
  #unfolded = false;
  #fold = h("button", { type: "button", class: "tool-fold" });
  /** @type {ReturnType<typeof diffLines> | null} */
  #lines = null;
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
    const changes = !result?.data.view && result?.data.data?.diff;
    this.#lines = changes && typeof changes === "string" ? diffLines(changes) : null;
    if (cardSlot || (this.#lines && this.#lines.length <= SHORT_DIFF)) this.#details.open = true;
    this.#drawSummary();
    this.#drawBody();
    fill(this.#links, subagents.map(subagentLink));
  }

  #drawLive() {
    const { start, result } = this.call;
    const output = (start && !result && this.session.log?.outputs.get(start.seq)) || "";
    const lines = output.replace(COLOURS, "").trimEnd().split("\n").slice(-LIVE_LINES);
    this.#live.hidden = !output;
    fill(this.#live, output && revealed(lines.join("\n"), REORDERING));
  }

  #drawNested() {
    const { nested } = this.call;
    const failed = nested.filter(({ result }) => result && troubleOf(result.data));
    const many = nested.length > FEW_CALLS;
    const notable = () => nested.filter((call) => !call.result || failed.includes(call)).slice(0, FEW_CALLS);
    const shown = many && !this.#unfolded ? notable() : nested;
    for (const call of shown) {
      if (this.#rows.has(call)) this.#rows.get(call)?.update();
      else this.#rows.set(call, new ToolRow(call, this.session));
    }
    const trouble = failed.length ? `, ${failed.length} failed` : "";
    this.#fold.textContent = `${this.#unfolded ? "Hide" : "Show"} ${nested.length} calls${trouble}`;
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

  #drawSummary() {
    const { name, start, result } = this.call;
    const trouble = result && troubleOf(result.data);
    const count = (/** @type {string} */ kind) => this.#lines?.filter((line) => line.kind === kind).length;
    const text = subject(this.call, this.session.cwd);
    const shown =
      text.slice(0, SUBJECT_CHARS).replaceAll("\n", " ⏎ ") + (text.length > SUBJECT_CHARS ? "…" : "");
    const status = result ? (trouble ? "failed" : "done") : start ? "running" : "waiting";
    this.element.dataset.status = status;
    fill(
      this.#summary,
      icon(ICONS[kindOf(this.call, this.session)] ?? "tool"),
      h("strong", { class: "clip" }, name),
      h("code", { class: "clip" }, revealed(shown)),
      this.#lines &&
        h(
          "span",
          { class: "tool-counts" },
          h("ins", {}, `+${count("added")}`),
          " ",
          h("del", {}, `−${count("removed")}`),
        ),
      trouble &&
        h("span", { class: `badge ${result.data.ended || result.data.denied ? "warn" : "bad"}` }, trouble),
      start && result && h("small", {}, duration(result.data.duration_ms ?? 0)),
      !trouble &&
        h(
          "span",
          { class: start && !result ? "spin" : "tool-mark", role: "img", "aria-label": status },
          result ? icon("check") : !start && icon("ring"),
        ),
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
    const { args, start, result, item } = this.call;
    const lines = this.#lines?.filter(({ kind, line }, at) => kind !== "head" || (at > 2 && line[0] !== "+"));
    if (lines)
      return fill(
        this.#body,
        diff(
          lines,
          String(args?.file_path ?? args?.path)
            .split(".")
            .at(-1),
        ),
      );
    const output = textOf(result?.data.content).replace(COLOURS, "");
    const href = `${sessionPath(this.session.id ?? "")}/trajectory?event=${(start ?? result ?? item.event).seq}`;
    const ownCall = callView(start?.data.view);
    const ownResult = resultView(result?.data.view);
    fill(
      this.#body,
      ownCall.length ? ownCall : input(this.call, kindOf(this.call, this.session)),
      ownResult.length
        ? ownResult
        : output && h("pre", { class: "tool-output" }, revealed(output, REORDERING)),
      pictures(result?.data.content),
      h(
        "footer",
        {},
        h("a", { href }, "Show in the trajectory"),
        output && copyButton("Copy the output", output),
      ),
    );
  }
}

/** @param {{session: string, description: string}} subagent */
export function subagentLink({ session, description }) {
  return h(
    "a",
    { class: "subagent", href: sessionPath(session) },
    icon("agent"),
    `Open subagent: ${description}`,
  );
}
