// A line above the composer that sums up the session's changes, and opens their pane.

import { get, keepFresh, summary } from "./shared.js";

/** @import { ChangedFile, Context, LogEvent } from "./shared.js" */

/** @param {LogEvent} event */
const recordsChange = ({ type, data }) =>
  type === "rewind.after" || (type === "rewind.compared" && data.files?.length > 0);

/**
 * @param {HTMLElement} element
 * @param {Context} context
 */
export function mount(element, context) {
  const { session, openPane, ui } = context;
  const button = ui.h("button", { class: "button quiet", hidden: true, onclick: () => openPane("changes") });
  element.append(button);
  keepFresh(context, {
    isDueAfter: recordsChange,
    async load() {
      // A session that has changed nothing is not worth a request, nor a start of the plugin that answers it.
      if (!session.events.some(recordsChange)) return;
      // During a turn, each request would walk the whole workspace.
      if (session.running && !button.hidden) return;
      /** @type {{files: ChangedFile[]}} */
      const { files } = await get(context, "changes");
      ui.fill(button, ui.icon("edit"), summary(context, files));
      button.hidden = files.length === 0;
    },
    // The pane says why.
    fail: () => (button.hidden = true),
  });
}
