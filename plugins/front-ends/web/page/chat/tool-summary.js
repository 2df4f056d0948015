// The one line that stands for a tool call.

import { h } from "../core/dom.js";
import { baseName, duration, subjectOf, troubleOf } from "../core/format.js";
import { icon } from "../core/icons.js";
import { t } from "../core/language.js";
import { diffLines, revealed } from "../markdown/code.js";

/** @import { IconName } from "../core/icons.js" */
/** @import { Session } from "../shell/session.js" */
/** @import { Call } from "./outline.js" */

const SUBJECT_CHARS = 400;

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
export function kindOf({ name, start }, session) {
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

/**
 * @param {Call} call
 * @returns {"waiting" | "running" | "done" | "failed" | "refused" | "stopped"}
 */
export function statusOf({ start, result }) {
  if (!result) return start ? "running" : "waiting";
  if (result.data.ended === "refused" || result.data.ended === "stopped") return result.data.ended;
  if (result.data.denied) return "refused";
  if (!troubleOf(result.data)) return "done";
  // A copied call has no start.
  return start || result.data.isCopy ? "failed" : "refused";
}

/**
 * The diff of a call that has changed a file, unless its tool has a view of its own.
 * @param {Call} call
 * @returns {string}
 */
export function diffOf({ result }) {
  const changes = result?.data.view ? null : result?.data.data?.diff;
  return typeof changes === "string" ? changes : "";
}

/**
 * Where a path is too long, its folders give way and the file's name stays.
 * @type {(call: Call, cwd: string | undefined) => HTMLElement}
 */
function drawSubject(call, cwd) {
  const text = subject(call, cwd);
  const shorten = (/** @type {string} */ part) =>
    revealed(part.slice(0, SUBJECT_CHARS).replaceAll("\n", " ⏎ ") + (part.length > SUBJECT_CHARS ? "…" : ""));
  const path = call.args?.file_path ?? call.args?.path;
  const name = typeof path === "string" ? baseName(path) : "";
  if (!name || !text.endsWith(name)) return h("code", { class: "clip" }, shorten(text));
  const folders = h("span", { class: "clip" }, shorten(text.slice(0, -name.length)));
  return h("code", { class: "tool-path", title: text }, folders, h("span", { class: "clip" }, shorten(name)));
}

/** @param {Call} call */
function drawCounts(call) {
  const changes = diffOf(call);
  if (!changes) return null;
  let { added, removed } = call.result?.data.data ?? {};
  if (typeof added !== "number" || typeof removed !== "number") {
    // Without the tool's own counts, only a whole diff tells.
    if (changes.endsWith("\\ The rest is left out\n")) return null;
    const kinds = diffLines(changes).map(({ kind }) => kind);
    added = kinds.filter((kind) => kind === "added").length;
    removed = kinds.filter((kind) => kind === "removed").length;
  }
  return h("span", { class: "tool-counts" }, h("ins", {}, `+${added}`), " ", h("del", {}, `−${removed}`));
}

/** @param {Call} call */
function drawTime({ start, result }) {
  if (!start || !result || result.data.ended === "refused") return null;
  const { duration_ms = 0, waited_ms } = result.data;
  const title = waited_ms ? t("It also waited {time} for you", { time: duration(waited_ms) }) : null;
  return h("small", { title }, duration(duration_ms));
}

/** @param {Call} call */
function drawStatus(call) {
  switch (statusOf(call)) {
    case "waiting":
      return h("span", { class: "tool-mark", role: "img", "aria-label": t("waiting") }, icon("ring"));
    case "running":
      return h("span", { class: "spin", role: "img", "aria-label": t("running") });
    case "done":
      return h("span", { class: "tool-mark", role: "img", "aria-label": t("done") }, icon("check"));
    case "refused":
      return h("span", { class: "badge" }, t("refused"));
    case "stopped":
      return h("span", { class: "badge" }, t("stopped"));
    case "failed":
      return h("span", { class: "badge bad" }, troubleOf(call.result?.data));
  }
}

/**
 * @param {Call} call
 * @param {Session} session
 */
export function drawSummary(call, session) {
  return [
    icon(ICONS[kindOf(call, session)] ?? "tool"),
    h("strong", { class: "clip" }, call.name),
    drawSubject(call, session.cwd),
    drawCounts(call),
    drawTime(call),
    drawStatus(call),
  ];
}
