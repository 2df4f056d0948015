// The Files pane: the session's folder as a tree, and a preview of one file.

import { Preview } from "./preview.js";
import { keepFresh, mayChangeFiles, problem } from "./shared.js";
import { Tree } from "./tree.js";

/** @import { Context } from "./shared.js" */

/**
 * @param {HTMLElement} element
 * @param {Context} context
 */
export function mount(element, context) {
  const { session } = context;
  const { h, fill } = context.ui;
  const notes = h("div");
  const preview = new Preview(context, () => tree.deselect());
  /** @type {Tree} */
  const tree = new Tree(context, (path) => preview.show(path));
  fill(element, h("div", { class: "pane files" }, notes, tree.element, preview.element));

  const refresh = keepFresh(context, {
    // Other permissions may hide other files.
    isDueAfter: (event) => mayChangeFiles(event) || event.type.endsWith(".choice"),
    async load() {
      await Promise.all([tree.reload(), preview.reload()]);
      fill(notes);
    },
    fail: (error) => fill(notes, problem(context, error)),
  });
  // The user may have been in an editor.
  addEventListener("focus", refresh, { signal: context.signal });

  // A new chat can be moved to another folder.
  let folder = session.cwd;
  session.onChange(() => {
    if (folder === session.cwd) return;
    const hasMoved = folder !== undefined;
    folder = session.cwd;
    if (!hasMoved) return;
    tree.clear();
    preview.close();
    refresh();
  });
}
