// Numbers, times and calls, as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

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
  return priced_usd ? `at least ${dollars(priced_usd)}` : "cost unknown";
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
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
  return textOf(
    content?.filter(
      ({ text }) => !(text?.startsWith("<attachment from=") && text.endsWith("\n</attachment>")),
    ),
  );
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
  if (Array.isArray(args?.todos)) return `${args.todos.length} items`;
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
  if (ended || denied) return ended ?? "refused";
  if (data?.timed_out) return "timed out";
  if (data?.signal) return `signal ${data.signal}`;
  if (data?.exit_code) return `exit ${data.exit_code}`;
  return is_error ? "failed" : null;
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
