// Notes on a project, in each of the web app's slots.

type HttpRequest = { method: string; path: string };

const MAX_NOTE_CHARS = 2000;

host.tool(
  {
    name: "note",
    description: "Leaves the user a short note on this project, such as something to follow up.",
    parameters: { properties: { text: { type: "string", maxLength: MAX_NOTE_CHARS } }, required: ["text"] },
  },
  async ({ text }: { text: string }, ctx) => {
    // The time comes first, so that the keys sort by age.
    await ctx.storage.workspace.set(`${Date.now()}-${Math.random().toString(36).slice(2)}`, text);
    return "Noted.";
  },
);

// A slot calls this through `session.request`, so `ctx.storage.workspace` is that of the session's folder.
host.route("notes", async ({ method, path }: HttpRequest, ctx) => {
  if (method === "GET") return { body: JSON.stringify(await ctx.storage.workspace.list()) };
  if (method !== "DELETE") return { status: 405, headers: { allow: "GET, DELETE" } };
  return { status: (await ctx.storage.workspace.delete(path)) ? 204 : 404 };
});

// The strings below run in the browser. This module calls `draw` with the notes, now and whenever they change.
const modules = {
  "follow.js": `
    export async function follow({ session, signal, ui }, draw) {
      const load = ui.oneAtATime(async () => draw(await session.request("GET", "notes")));
      const isNote = ({ type, data }) => type === "tool.result" && data.name === "note";
      let seen = session.events.length;
      let folder = session.cwd;
      session.onChange(() => {
        if (folder !== session.cwd || session.events.slice(seen).some(isNote)) load();
        seen = session.events.length;
        folder = session.cwd;
      });
      addEventListener("notes-changed", load, { signal });
      await load();
    }`,
};

host.slot("note", {
  kind: "card",
  tools: ["note"],
  style: `.note-slip { margin: 0; padding-left: 10px; border-left: 3px solid var(--warn); white-space: pre-wrap; }`,
  script: `
    export function mount(element, { call, ui }) {
      const failure = call.result?.is_error && ui.h("p", { class: "muted" }, ui.wordsOf(call.result.content));
      ui.fill(element, ui.h("p", { class: "note-slip" }, call.args?.text), failure);
    }`,
});

host.slot("notes", {
  kind: "pane",
  title: "Notes",
  titles: { zh: "笔记" },
  modules,
  style: `
    .note-row { display: flex; align-items: center; margin: 6px 6px 6px 14px; }
    .note-row span { flex: 1; overflow-wrap: anywhere; }`,
  script: `
    import { follow } from "./follow.js";
    export function mount(element, context) {
      const { session, ui } = context;
      const remove = async (key) => {
        await session.request("DELETE", "notes/" + key);
        dispatchEvent(new Event("notes-changed"));
      };
      const row = (...children) => ui.h("p", { class: "note-row" }, children);
      const noteRow = ({ key, value }) =>
        row(ui.h("span", {}, value), ui.iconButton("trash", "Remove the note", () => ui.attempt(() => remove(key))));
      return follow(context, (notes) => ui.fill(element, notes.length ? notes.map(noteRow) : row("No notes yet.")));
    }`,
});

host.slot("note-count", {
  kind: "status",
  modules,
  script: `
    import { follow } from "./follow.js";
    export function mount(element, context) {
      const { openPane, ui } = context;
      const button = ui.h("button", { class: "button quiet", hidden: true, onclick: () => openPane("notes") });
      element.append(button);
      return follow(context, ({ length }) => {
        button.textContent = ui.plural(length, "{count} note", "{count} notes");
        button.hidden = length === 0;
      });
    }`,
});

host.slot("quote-notes", {
  kind: "button",
  script: `
    export function mount(element, { session, ui }) {
      const quote = async () => {
        const notes = await session.request("GET", "notes");
        if (notes.length) session.addToDraft(notes.map(({ value }) => "- " + value).join("\\n"));
        else ui.toast("No notes yet.");
      };
      element.append(ui.iconButton("file", "Add the notes to the message", () => ui.attempt(quote)));
    }`,
});

host.slot("paper", {
  kind: "theme",
  title: "Paper",
  titles: { zh: "纸张" },
  style: `
    :root {
      --page: light-dark(#fdfaf3, #1c1915);
      --sunken: light-dark(#f7f2e7, #171411);
      --raised: light-dark(#fffdf8, #25211b);
      --hover: light-dark(#f1ead9, #2f2a22);
      --line: light-dark(#e4dbc6, #3a3329);
      --text: light-dark(#2b2418, #ece4d4);
      --muted: light-dark(#675c48, #b0a48e);
      --accent: light-dark(#9a4312, #f0a672);
    }`,
});
