// What the API gives. docs/web-api.md and docs/reference.md define it.

/**
 * @typedef {object} LogEvent
 * @property {number} seq
 * @property {number} time
 * @property {string} type
 * @property {number} [turn]
 * @property {number} [parent]
 * @property {any} data
 *
 * @typedef {{type: "text" | "reasoning", text: string} | {type: "tool_call", name: string}} Delta
 *
 * @typedef {{value: string, description: string}} Choice
 *
 * @typedef {object} Question
 * @property {number} id
 * @property {string | null} session
 * @property {string | null} root
 * @property {string} title
 * @property {{kind: string, text: string}[]} details
 * @property {Choice[]} choices
 * @property {boolean} multiple
 * @property {boolean} free_text
 * @property {boolean} approval
 *
 * @typedef {object} State
 * @property {Record<string, string | null>} open
 * @property {string[]} running
 * @property {{id: number, session: string, text: string}[]} queued
 * @property {Question[]} questions
 * @property {{name: string, title: string, id: number}[]} panels
 * @property {Record<string, string>} failures
 * @property {number} revision
 */

export {};
