// What a slot's `mount` gets. docs/agent.md lists it and links here for `ui`, so it only ever grows.

import { outboxOf } from "../chat/outbox.js";
import { oneAtATime, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { messageOf, wordsOf } from "../core/format.js";
import { icon, iconButton } from "../core/icons.js";
import { language, plural, t } from "../core/language.js";
import { live } from "../core/live.js";
import { attempt, dialog, isComposing, toast } from "../core/overlays.js";
import { diff, diffLines, source } from "../markdown/code.js";
import { Markdown } from "../markdown/render.js";
import { rewoundBy } from "../trajectory/rewinds.js";

/** @import { Session } from "../shell/session.js" */

/** The page's own building blocks, so that a slot looks like the rest. */
const ui = {
  h,
  fill,
  icon,
  iconButton,
  dialog,
  toast,
  attempt,
  messageOf,
  wordsOf,
  isComposing,
  oneAtATime,
  // It takes the `context.rewind` events, and gives a test of a `seq`.
  rewoundBy,
  t,
  plural,
  /** @type {(text: string) => HTMLElement} */
  markdown: (text) => new Markdown().show(text).element,
  /** @type {(text: string, language?: string) => HTMLElement} */
  code: (text, language = "") => h("pre", {}, source(text, language)),
  /** @type {(text: string, language?: string) => HTMLElement} */
  diff: (text, language = "") => diff(diffLines(text), language),
};

/** @typedef {ReturnType<typeof contextOf>} SlotContext */

/** The side pane mounts slots, and so cannot be imported before them. */
const sidePane = () => import("./side-pane.js");

/**
 * The address at which a plugin's route is called for this session, or for the folder of a new chat.
 * @param {Session} session
 * @param {string} path The route's name, and what follows it.
 */
function routeFor({ id, cwd }, path) {
  if (id !== null) return `sessions/${encodeURIComponent(id)}/x/${path}`;
  return `folder/x/${path}${path.includes("?") ? "&" : "?"}cwd=${encodeURIComponent(cwd ?? ".")}`;
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 * @param {(error: unknown) => void} fail Shows a fault of the slot's code.
 */
export function contextOf(session, signal, fail) {
  return {
    /** @param {string} name */
    openPane: async (name) => (await sidePane()).openPane(name),
    request,
    signal,
    language,
    ui,
    session: {
      id: session.id,
      get cwd() {
        return session.cwd;
      },
      get running() {
        return session.running;
      },
      get events() {
        return session.log?.events ?? [];
      },
      get readOnly() {
        return session.readOnly;
      },
      get hasRunningSubagents() {
        return live.state.running.some((id) => session.id !== null && live.state.open[id] === session.id);
      },
      /** @returns {ReadonlyMap<number, string>} */
      get outputs() {
        return session.log?.outputs ?? new Map();
      },
      /** @type {typeof request} */
      request: (method, path, ...rest) => request(method, routeFor(session, path), ...rest),
      /** @param {() => unknown} listener */
      onChange(listener) {
        const listen = async () => {
          try {
            await listener();
          } catch (error) {
            fail(error);
          }
        };
        session.addEventListener("change", listen, { signal });
        session.log?.addEventListener("change", listen, { signal });
      },
      /** @param {string} text */
      async addToDraft(text) {
        outboxOf(session.id).append(text);
        if ((await sidePane()).coversChat()) toast(t("It was added to your message."));
      },
    },
  };
}
