// What steps are called, and what their rows say.

import { textOf } from "../core/format.js";
import { plural, t } from "../core/language.js";
import { speakerOf, titled } from "./branches.js";

/** @import { LogEvent } from "../core/types.js" */
/** @import { Kind } from "./step.js" */

/**
 * The kind, the title and the summary of a step that is one event alone. A plugin's data may have any shape.
 * @param {LogEvent} event
 * @returns {[Kind, string, string]}
 */
export function describe({ type, data }) {
  switch (type) {
    case "user.message":
      return ["input", data.source ?? t("User"), textOf(data.content) || t("(an image)")];
    case "subagent.start":
      if (data.branch) return ["agent", titled(t("Branch"), data.description), ""];
      return ["agent", t("Subagent"), data.description ?? ""];
    case "branch.end": {
      const summary = [data.description, data.reason].filter(Boolean).join(": ");
      return ["context", data.adopted ? t("Branch adopted") : t("Branch discarded"), summary];
    }
    case "context.message":
      return ["context", speakerOf(data), gist(data.message?.content ?? [])];
    case "approval.decision":
      return ["approval", data?.allowed ? t("Allowed") : t("Denied"), decision(data?.by, data?.subject)];
    case "session.start":
      return ["other", t("Session"), data.cwd ?? ""];
    case "loop.choice":
      return ["other", t("Loop"), data.name ?? ""];
    case "context.setup": {
      const tools = data.tools?.length ?? 0;
      const summary = plural(
        tools,
        "The system prompt and {count} tool",
        "The system prompt and {count} tools",
      );
      return ["context", t("Setup"), summary];
    }
    case "context.clear":
      return ["context", t("Cleared"), t("Later requests leave out all before this")];
    case "context.rewind":
      return ["context", t("Rewind"), data.notice ?? ""];
    case "context.prune":
    case "context.summary":
    case "compaction.notice":
      return ["context", t("Compaction"), String(data?.notice ?? "")];
    default:
      return ["other", type, JSON.stringify(data) ?? ""];
  }
}

/**
 * @param {string} by
 * @param {string} subject
 */
function decision(by, subject) {
  switch (by) {
    case "user":
      return t("by you: {subject}", { subject });
    case "rule":
      return t("by a rule: {subject}", { subject });
    case "policy":
      return t("by the policy: {subject}", { subject });
    case "reviewer":
      return t("by the reviewing model: {subject}", { subject });
    case "nobody":
      return t("as nobody could be asked: {subject}", { subject });
    default:
      return String(subject ?? "");
  }
}

/**
 * What a reply says, or else calls, or else thinks.
 * @param {{type: string, text?: string, name?: string}[]} blocks
 */
export function gist(blocks) {
  const calls = blocks.filter((block) => block.type === "tool_call").map((call) => call.name);
  return textOf(blocks).trim() || (calls.length ? `→ ${calls.join(", ")}` : (blocks[0]?.text ?? ""));
}
