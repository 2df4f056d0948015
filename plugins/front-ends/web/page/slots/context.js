// What a slot's `mount` gets. docs/web-plugins.md defines it, so it only ever grows.

import { outboxOf } from "../chat/outbox.js";
import { request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { icon, iconButton } from "../core/icons.js";
import { language, plural, t } from "../core/language.js";
import { attempt, dialog, toast } from "../core/overlays.js";
import { diff, diffLines, source } from "../markdown/code.js";
import { Markdown } from "../markdown/render.js";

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

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function contextOf(session, signal) {
  return {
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
      /** @param {() => void} listener */
      onChange(listener) {
        session.addEventListener("change", () => listener(), { signal });
        session.log?.addEventListener("change", () => listener(), { signal });
      },
      /** @param {string} text */
      addToDraft: (text) => outboxOf(session.id).append(text),
    },
  };
}
