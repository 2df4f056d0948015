// The request that a model got: by message, or as it was sent.

import { request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { messageOf } from "../core/format.js";
import { plural, t } from "../core/language.js";
import { blocks, disclosure, fields, verbatim } from "./parts.js";
import { oneLine, parsed } from "./step.js";

/** @import { Step } from "./step.js" */
/** @typedef {{exact: boolean, code?: "changed" | "unchecked" | "unavailable", reason?: string, body: string}} Sent */

const MESSAGES_AT_ONCE = 50;
/** Holding an arrow key down passes many requests, each of which dsh would write out whole. */
const SETTLE_MS = 80;

/**
 * @param {Step} step
 * @param {boolean} raw
 * @param {AbortSignal} signal
 */
export function requestOf(step, raw, signal) {
  const element = h("div", {}, h("p", { class: "muted" }, t("Reading the request…")));
  setTimeout(async () => {
    try {
      const path = `sessions/${encodeURIComponent(step.session)}/requests/${step.event.seq}`;
      /** @type {Sent} */
      const sent = await request("GET", path, undefined, signal);
      fill(element, heading(step, sent), raw ? verbatim(sent.body) : readable(parsed(sent.body)));
    } catch (error) {
      fill(
        element,
        h(
          "p",
          { class: "trajectory-notice", role: "alert" },
          t("The request cannot be read: {reason}", { reason: messageOf(error) }),
        ),
      );
    }
  }, SETTLE_MS);
  return element;
}

/**
 * @param {Step} step
 * @param {Sent} sent
 */
function heading(step, { exact, code, reason, body }) {
  const copy = h("button", { class: "button", "aria-live": "polite" }, t("Copy"));
  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(body);
      fill(copy, t("Copied"));
    } catch {
      fill(copy, t("The browser forbids copying"));
    }
  };
  const size = plural(new Blob([body]).size, "{count} byte", "{count} bytes");
  return [
    h(
      "div",
      { class: "trajectory-sent" },
      h("span", { class: `badge ${exact ? "good" : "warn"}` }, exact ? t("Exact") : t("Rebuilt")),
      h("span", { class: "muted" }, exact ? t("{size}, with the checksum of what was sent", { size }) : size),
      copy,
    ),
    !exact && h("p", { class: "trajectory-notice" }, whyRebuilt(step, code, reason)),
  ];
}

/**
 * @param {Step} step
 * @param {Sent["code"]} code
 */
function whyRebuilt(step, code, reason = "") {
  if (code === "changed") {
    return t(
      "This differs from what was sent. It is rebuilt from the log, and dsh, the adapter or its settings have changed since.",
    );
  }
  if (code === "unavailable") {
    return t(
      "These are only the prompt and the messages, since the adapter cannot write the request again: {reason}",
      { reason },
    );
  }
  if (!step.outcome || step.status === "stopped") {
    return t(
      "This is rebuilt from the log, and cannot be checked: a request's checksum is only logged once its reply is whole.",
    );
  }
  return t(
    "This is rebuilt from the log, and cannot be checked: the log has no checksum of what was sent. Older versions of dsh and some adapters give none.",
  );
}

/**
 * The dialects differ little at this level: a prompt, tools, a list of messages, and settings.
 * @param {any} body
 */
function readable(body) {
  const { messages, input, system, instructions, tools, setup, ...settings } = body ?? {};
  const list = messages ?? input;
  if (!Array.isArray(list)) return [verbatim(body)];
  const prompt = system ?? instructions ?? setup?.system;
  const older = h("button", { class: "button trajectory-older" });
  const shown = h("div", { class: "trajectory-messages" });
  let first = list.length;
  const more = () => {
    const end = first;
    first = Math.max(0, end - MESSAGES_AT_ONCE);
    shown.prepend(...list.slice(first, end).map((it, at) => message(it, first + at === list.length - 1)));
    older.hidden = first === 0;
    fill(older, t("Show earlier messages ({count})", { count: first }));
  };
  older.onclick = more;
  more();
  return [
    Object.keys(settings).length > 0 &&
      disclosure(t("Settings"), Object.keys(settings).join(", "), () => fields(settings)),
    toolsOf(tools ?? setup?.tools),
    Boolean(prompt) && message({ role: "system", content: prompt }, false),
    older,
    shown,
  ];
}

/** @param {any[] | undefined} tools */
export function toolsOf(tools) {
  if (!tools?.length) return null;
  const specs = tools.map((tool) => tool.function ?? tool);
  const each = () =>
    specs.map(({ name, ...rest }) =>
      disclosure(name ?? rest.type, oneLine(rest.description ?? ""), () => fields(rest)),
    );
  return disclosure(
    plural(specs.length, "{count} tool", "{count} tools"),
    specs.map((spec) => spec.name).join(", "),
    each,
  );
}

/**
 * @param {any} item
 * @param {boolean} open
 */
function message(item, open) {
  const thought = item.reasoning_content ?? item.thinking;
  const said = item.role ? item.content : (item.output ?? item);
  const parts = [thought && { type: "reasoning", text: thought }, said, item.tool_calls]
    .flat()
    .filter(Boolean);
  const words = parts.map((it) =>
    typeof it === "string" ? it : (it.text ?? it.function?.name ?? it.name ?? it.type),
  );
  return disclosure(item.role ?? item.type, oneLine(words.join(" · ")), () => blocks(parts), open);
}
