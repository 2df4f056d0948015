// What the API gives. docs/web-api.md, the files that it links to, and docs/contracts.md define it.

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
 * @typedef {{row: string, name: string, text: string, level: string}} StatusItem
 *
 * @typedef {object} Question
 * @property {number} id
 * @property {string | null} session
 * @property {string | null} root
 * @property {string} [branch] The description of the branch that asks.
 * @property {string} title
 * @property {{kind: string, text: string}[]} details
 * @property {Choice[]} choices
 * @property {boolean} multiple
 * @property {boolean} free_text
 * @property {boolean} approval
 *
 * @typedef {object} Slot
 * @property {string} name
 * @property {number} id
 * @property {"card" | "status" | "pane" | "button" | "theme"} kind
 * @property {string} title
 * @property {Record<string, string>} titles
 * @property {string[]} tools
 *
 * @typedef {object} Notice
 * @property {"rejected" | "row_kept" | "row_failed" | "held" | "untrusted" | "warning"} kind
 * @property {string} [reason]
 * @property {string} [row]
 * @property {string} [file]
 *
 * @typedef {object} State
 * @property {Record<string, string | null>} open
 * @property {string[]} running
 * @property {{id: number, session: string, text: string}[]} queued
 * @property {State["queued"]} steering
 * @property {{session: string, time: number}[]} endings
 * @property {number} drafts_revision
 * @property {Question[]} questions
 * @property {{name: string, title: string, id: number}[]} panels
 * @property {Slot[]} slots
 * @property {Record<string, string>} failures
 * @property {string[]} [failed]
 * @property {number} revision
 * @property {number} rows_revision
 * @property {Notice[]} notices
 *
 * @typedef {{id: string, cwd: string, parent: string | null, forked_from?: string, updated: number, title: string | null}} Summary
 *
 * @typedef {{session: string, description: string, adopted: boolean, reason: string, files: number}} BranchEnd
 *
 * @typedef {{session: string, event: number, snippet: string}} Hit
 *
 * @typedef {object} Settings
 * @property {string | null} [mode]
 * @property {boolean | null} [plan]
 * @property {string | null} [route]
 * @property {string | null} [model]
 * @property {string | null} [effort]
 * @property {string | null} [permissions]
 *
 * @typedef {object} Options
 * @property {string} cwd
 * @property {Settings} settings
 * @property {{name: string, description: string}[]} modes
 * @property {{name: string, description: string}[]} permissions
 * @property {{route: {name: string, model: string | null, efforts?: string[]}, lacks: string | null}[]} models
 */

export {};
