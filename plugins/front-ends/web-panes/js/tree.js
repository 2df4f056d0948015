// A tree of folders, each of which is listed when it is opened. Its keys are those of ARIA's tree view.

import { get } from "./shared.js";

/** @import { Context } from "./shared.js" */

/** @typedef {{entries: {name: string, is_folder: boolean}[], total: number, problem?: string}} Folder */
/** @typedef {{path: string, name: string, isFolder: boolean, parent: string, element: HTMLElement}} Row */

const ROOT = ".";

export class Tree {
  #context;
  #choose;
  #list;
  /** @type {Map<string, Folder | null>} The open folders by path, each null until it has been listed. */
  #open = new Map([[ROOT, null]]);
  /** @type {Row[]} */
  #rows = [];
  /** The path of the row that Tab goes to. */
  #current = "";
  #selected = "";

  /**
   * @param {Context} context
   * @param {(path: string) => void} choose
   */
  constructor(context, choose) {
    const { h, t } = context.ui;
    this.#context = context;
    this.#choose = choose;
    this.#list = h("div", {
      role: "tree",
      "aria-label": t("Files"),
      onkeydown: (event) => this.#onKey(event),
    });
    this.element = h("div", { class: "files-tree" }, this.#list);
  }

  /** Lists the open folders again. */
  async reload() {
    await Promise.all([...this.#open.keys()].map((path) => this.#load(path)));
  }

  clear() {
    this.#open = new Map([[ROOT, null]]);
    this.#selected = "";
    this.#draw();
  }

  deselect() {
    this.#selected = "";
    this.#draw();
    this.#focus(this.#current);
  }

  /** @param {string} path */
  async #load(path) {
    const open = this.#open;
    /** @type {Folder} */
    let folder;
    try {
      folder = await get(this.#context, "folder", { path });
    } catch (error) {
      if (path === ROOT) throw error;
      folder = { entries: [], total: 0, problem: this.#context.ui.messageOf(error) };
    }
    const isWanted = open === this.#open && open.has(path);
    if (!isWanted || JSON.stringify(folder) === JSON.stringify(open.get(path))) return;
    open.set(path, folder);
    this.#draw();
  }

  /** @param {Row} row */
  #activate({ path, isFolder }) {
    this.#current = path;
    if (!isFolder) {
      this.#selected = path;
      this.#choose(path);
    } else if (this.#open.has(path)) {
      for (const open of this.#open.keys()) if (`${open}/`.startsWith(`${path}/`)) this.#open.delete(open);
    } else {
      this.#open.set(path, null);
      this.#load(path);
    }
    this.#draw();
    this.#focus(path);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const at = this.#rows.findIndex(({ element }) => element === event.target);
    if (at < 0 || event.ctrlKey || event.metaKey || event.altKey) return;
    const row = this.#rows[at];
    const next = this.#rows[at + 1];
    const isOpen = this.#open.has(row.path);
    /** @type {Record<string, () => unknown>} */
    const actions = {
      ArrowDown: () => this.#focus(next?.path),
      ArrowUp: () => this.#focus(this.#rows[at - 1]?.path),
      ArrowRight: () => {
        if (row.isFolder && !isOpen) this.#activate(row);
        else if (next?.parent === row.path) this.#focus(next.path);
      },
      ArrowLeft: () => (isOpen ? this.#activate(row) : this.#focus(row.parent)),
      Home: () => this.#focus(this.#rows[0].path),
      End: () => this.#focus(this.#rows.at(-1)?.path),
      Enter: () => this.#activate(row),
      " ": () => this.#activate(row),
    };
    if (event.key in actions) actions[event.key]();
    else if (event.key.length === 1) this.#focusNextWith(event.key, at);
    else return;
    event.preventDefault();
  }

  /**
   * @param {string} letter
   * @param {number} at
   */
  #focusNextWith(letter, at) {
    const inTurn = [...this.#rows.slice(at + 1), ...this.#rows.slice(0, at)];
    this.#focus(inTurn.find(({ name }) => name.toLowerCase().startsWith(letter.toLowerCase()))?.path);
  }

  /** @param {string | undefined} path */
  #focus(path) {
    const row = this.#rows.find((row) => row.path === path);
    if (!row) return;
    this.#current = row.path;
    for (const { element } of this.#rows) element.tabIndex = element === row.element ? 0 : -1;
    row.element.focus();
  }

  #draw() {
    const hadFocus = this.#list.contains(document.activeElement);
    this.#rows = [];
    this.#context.ui.fill(this.#list, this.#elementsOf(ROOT, 1));
    const current = this.#rows.find(({ path }) => path === this.#current) ?? this.#rows[0];
    if (current) current.element.tabIndex = 0;
    if (hadFocus) current?.element.focus({ preventScroll: true });
  }

  /**
   * The rows of an open folder, with those of the open folders in it.
   * @param {string} parent
   * @param {number} level
   * @returns {HTMLElement[]}
   */
  #elementsOf(parent, level) {
    const folder = this.#open.get(parent);
    if (!folder) return [];
    const { h, icon } = this.#context.ui;
    const elements = folder.entries.flatMap(({ name, is_folder: isFolder }) => {
      const path = `${parent}/${name}`;
      const element = this.#item(level, [
        icon(isFolder ? "next" : "file"),
        h("span", { class: "clip" }, name),
      ]);
      element.title = name;
      if (isFolder) element.ariaExpanded = String(this.#open.has(path));
      else element.ariaSelected = String(path === this.#selected);
      const row = { path, name, isFolder, parent, element };
      element.addEventListener("click", () => this.#activate(row));
      this.#rows.push(row);
      return [element, ...this.#elementsOf(path, level + 1)];
    });
    const remark = this.#remarkOn(folder);
    if (remark) elements.push(Object.assign(this.#item(level, [remark]), { ariaDisabled: "true" }));
    return elements;
  }

  /** @param {Folder} folder */
  #remarkOn({ entries, total, problem }) {
    const { t, plural } = this.#context.ui;
    if (problem) return problem;
    if (total === 0) return t("This folder is empty.");
    const unlisted = total - entries.length;
    return unlisted > 0 && plural(unlisted, "{count} more is not listed.", "{count} more are not listed.");
  }

  /**
   * @param {number} level
   * @param {(Node | string)[]} content
   */
  #item(level, content) {
    const element = this.#context.ui.h(
      "div",
      { role: "treeitem", "aria-level": level, tabindex: -1 },
      content,
    );
    element.style.setProperty("--level", String(level));
    return element;
  }
}
