// Numbers, times and calls, as people read them.

import { language, plural, t } from "./language.js";

const ATTACHMENT = /^<attachment from=(.*)>\n/;
const ATTACHMENT_END = "\n</attachment>";

const compact = new Intl.NumberFormat(language, { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} count */
export function tokens(count) {
  return compact.format(count).replace("K", "k");
}

/** @param {number} usd Only zero is shown as zero. */
function dollars(usd) {
  if (usd >= 1 || usd <= 0) return `$${usd.toFixed(2)}`;
  const digits = Math.max(usd, 1e-6).toFixed(usd >= 0.001 ? 4 : 6);
  return `$${digits.replace(/0+$/, "").padEnd(4, "0")}`;
}

/**
 * The cost of a request, a turn or a session, as `dsh_services::cost::amount` words it.
 * @param {{cost_usd?: number | null, priced_usd?: number}} spent
 */
export function cost({ cost_usd, priced_usd }) {
  if (typeof cost_usd === "number") return dollars(cost_usd);
  return priced_usd ? t("at least {amount}", { amount: dollars(priced_usd) }) : t("cost unknown");
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return t("{ms} ms", { ms: Math.round(ms) });
  if (ms < 60_000) return t("{seconds} s", { seconds: (ms / 1000).toFixed(1) });
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return t("{minutes} min {seconds} s", { minutes, seconds: seconds % 60 });
  return t("{hours} h {minutes} min", { hours: Math.floor(minutes / 60), minutes: minutes % 60 });
}

/**
 * The text blocks of a message or a result.
 * @param {{type: string, text?: string}[] | undefined} content
 */
export function textOf(content) {
  return (content ?? [])
    .filter((block) => block.type === "text")
    .map((block) => block.text)
    .join("\n");
}

/**
 * A message's own words, without the files that were attached to it.
 * @param {{type: string, text?: string}[] | undefined} content
 */
export function wordsOf(content) {
  return textOf(content?.filter(({ text }) => !attachmentOf(text)));
}

/**
 * The files that were attached to a message: where each is from, and what the model got of it.
 * @param {{type: string, text?: string}[] | undefined} content
 */
export function attachmentsOf(content = []) {
  return content.flatMap(({ text }) => attachmentOf(text) ?? []);
}

function attachmentOf(text = "") {
  const head = ATTACHMENT.exec(text);
  if (!head || !text.endsWith(ATTACHMENT_END)) return null;
  // The name is quoted as Rust does it.
  const from = head[1]
    .replace(/^"|"$/g, "")
    .replace(
      /\\u\{([\da-f]{1,5})\}|\\(["\\])/g,
      (_, code, plain) => plain ?? String.fromCodePoint(parseInt(code, 16)),
    );
  return { from, text: text.slice(head[0].length, -ATTACHMENT_END.length) };
}

/**
 * The argument that says most about a call: for a command, the real one and not the model's words for it.
 * @param {any} args
 * @returns {string}
 */
export function subjectOf(args) {
  if (typeof args?.path === "string" && typeof args.command === "string")
    return `${args.command} ${args.path}`;
  const keys = ["command", "pattern", "file_path", "url", "query", "name", "code", "description"];
  if (Array.isArray(args?.todos)) return plural(args.todos.length, "{count} item", "{count} items");
  return (
    keys.map((key) => args?.[key]).find((value) => typeof value === "string") ?? JSON.stringify(args ?? {})
  );
}

/**
 * What went wrong with a call, if anything did.
 * @param {any} result
 * @returns {string | null}
 */
export function troubleOf({ is_error, denied, ended, data }) {
  if (ended === "refused" || denied) return t("refused");
  if (ended === "stopped") return t("stopped");
  if (data?.timed_out) return t("timed out");
  if (data?.signal) return t("signal {signal}", { signal: data.signal });
  if (data?.exit_code) return t("exit {code}", { code: data.exit_code });
  return is_error ? t("failed") : null;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * The last part of a path.
 * @param {string} path
 */
export function baseName(path) {
  return path.split(/[/\\]/).findLast(Boolean) ?? path;
}
