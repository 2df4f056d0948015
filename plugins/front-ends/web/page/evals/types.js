// What the routes of `web-evals` give. The crate `dsh-eval-results` defines it.

/** @typedef {{task: string, arm: string, repeat: number}} RunId */
/** @typedef {"passed" | "failed" | "error"} Status */
/** @typedef {[number, number]} Interval */
/** @typedef {{steps: number, usage: {input: number, output: number}, cost_usd: number | null, duration_ms: number}} Effort */
/** @typedef {RunId & Effort & {status: Status, reason: string | null, session: string | null}} Run */

/**
 * @typedef {object} Score
 * @property {string} name
 * @property {number} runs
 * @property {number} passed
 * @property {number} failed
 * @property {number} errors
 * @property {number | null} pass_rate
 * @property {Interval | null} interval
 * @typedef {Score & Effort} Arm
 */

/**
 * @typedef {object} Pair
 * @property {string} first
 * @property {string} second
 * @property {number} tasks
 * @property {number | null} difference
 * @property {Interval | null} interval
 * @property {string | null} better
 */

/** @typedef {{tasks: string[], repeat: number, arms: Arm[], pairs: Pair[], runs: Run[], missing: RunId[]}} Report */
/** @typedef {{id: string, path: string}} Found */
/** @typedef {Found & ({problem: string} | {created: number, tasks: number, arms: string[], repeat: number})} Listed */

export {};
