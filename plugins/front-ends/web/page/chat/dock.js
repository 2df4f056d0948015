// What stays in sight above the composer: the goal, the to-do list, waiting messages, commands' words and
// plugins' status items.

import { fill, h } from "../core/dom.js";
import { icon, iconButton } from "../core/icons.js";
import { fromServer, t } from "../core/language.js";
import { live } from "../core/live.js";
import { attempt } from "../core/overlays.js";
import { sessionPath } from "../shell/router.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Session } from "../shell/session.js" */
/** @import { Outbox } from "./outbox.js" */
/** @import { Outline } from "./outline.js" */

/**
 * A part that is only drawn again when its data has changed, and so keeps the focus.
 * @template Data
 * @param {() => Data} read
 * @param {(data: Data) => Child | Child[]} build
 */
function part(read, build) {
  const element = h("div", { class: "dock-part" });
  /** @type {string | undefined} */
  let drawn;
  const draw = () => {
    const data = read();
    if (drawn !== (drawn = JSON.stringify(data))) fill(element, build(data));
  };
  return { element, draw };
}

/** @param {{status: string, rounds: number, max_rounds: number}} goal */
function goalStatus({ status, rounds, max_rounds }) {
  /** @type {Record<string, string>} */
  const words = {
    active: t("round {round} of {rounds}", { round: rounds, rounds: max_rounds }),
    blocked: t("blocked"),
    out_of_rounds: t("out of rounds"),
  };
  return words[status] ?? status.replaceAll("_", " ");
}

/** @param {Outline} outline */
export function goal(outline) {
  return part(
    () => outline.latest("goal.choice"),
    (goal) => {
      if (!goal || ["dropped", "complete"].includes(goal.status)) return null;
      const active = goal.status === "active";
      return h(
        "div",
        { class: "slip" },
        icon("goal"),
        h("strong", {}, t("Goal")),
        h("span", { class: "clip", title: goal.objective }, goal.objective),
        h("span", { class: active ? "badge" : "badge warn" }, goalStatus(goal)),
      );
    },
  );
}

/** @param {Outline} outline */
export function todos(outline) {
  let open = false;
  /** @returns {{content: string, status: string}[]} */
  const read = () => outline.latest("todo.list")?.todos ?? [];
  return part(read, (todos) => {
    if (!todos.length) return null;
    const done = todos.filter(({ status }) => status === "completed").length;
    const next =
      todos.find(({ status }) => status === "in_progress") ??
      todos.find(({ status }) => status !== "completed");
    const items = todos.map(({ content, status }) =>
      h(
        "li",
        { "data-status": status },
        icon(status === "completed" ? "done" : status === "in_progress" ? "goal" : "ring"),
        content,
      ),
    );
    return h(
      "details",
      { class: "todos", open, ontoggle: (event) => (open = event.target.open) },
      h(
        "summary",
        {},
        icon("list"),
        h("strong", {}, t("{done} of {count} done", { done, count: todos.length })),
        h("span", { class: "clip" }, next?.content),
        icon("next"),
      ),
      h("ul", { "aria-label": t("To-do list") }, items),
    );
  });
}

/** @type {(session: Session, outbox: Outbox) => ReturnType<typeof part>} */
export const waiting = (session, outbox) => {
  const read = () => {
    const steering = live.state.steering.map((message) => ({ ...message, id: null }));
    return [...steering, ...live.state.queued].filter((it) => it.session === session.id);
  };
  return part(read, (messages) =>
    messages.map(({ id, text }) =>
      h(
        "div",
        { class: "slip" },
        h("span", { class: "badge" }, id === null ? t("Steering") : t("Queued")),
        h("span", { class: "clip" }, text || t("An attachment")),
        id !== null && iconButton("close", t("Take back"), () => attempt(() => outbox.withdraw(id))),
      ),
    ),
  );
};

export function status() {
  return part(
    () => live.status,
    (items) =>
      items.length > 0 &&
      h(
        "ul",
        { class: "status-items", "aria-label": t("Status") },
        items.map(({ row, text, level }) =>
          h(
            "li",
            { class: level === "warning" ? "badge warn" : "badge", title: `${row}: ${text}` },
            h("span", { class: "clip" }, fromServer(text)),
          ),
        ),
      ),
  );
}

/**
 * Why text has come back into the box.
 * @param {import("./draft.js").Content["notice"]} notice
 * @returns {import("./outbox.js").Note | null}
 */
function explain(notice) {
  if (!notice) return null;
  const texts = {
    interrupted: t("dsh stopped before it delivered your message. It is back in the box."),
    failed: t("Your message was not sent, and is back in the box: {reason}", { reason: notice.reason ?? "" }),
    unanswered: t("The question has gone. What you had written for it is in the box."),
  };
  return { text: texts[notice.code], failed: true };
}

/** @param {Outbox} outbox */
export function note(outbox) {
  // A failure's notice has the error too.
  const read = () => {
    const { notice } = outbox.draft.content;
    return notice?.code === "failed" && outbox.note?.failed
      ? explain(notice)
      : (outbox.note ?? explain(notice));
  };
  return part(read, (note) => {
    if (!note) return null;
    const close = iconButton("close", t("Dismiss"), () => outbox.dismiss());
    if (note.failed)
      return h(
        "div",
        { class: "slip bad", role: "alert" },
        icon("alert"),
        h("span", { class: "gap" }, note.text),
        close,
      );
    return h(
      "div",
      { class: "output", role: "status" },
      h(
        "div",
        { class: "slip" },
        h("code", { class: "gap" }, note.title),
        note.busy ? h("span", { class: "spin" }) : close,
      ),
      note.text && h("pre", { tabindex: 0 }, note.text),
    );
  });
}

/**
 * Why the user cannot write here.
 * @param {Session} session
 */
export function readOnly(session) {
  const read = () => ({ parent: session.parent, reason: session.log?.problem ?? session.refusal });
  return part(read, ({ parent, reason }) => {
    /** @type {(text: string, action: Child) => HTMLElement} */
    const banner = (text, action) =>
      h(
        "div",
        { class: "slip roomy", role: "status" },
        h("span", { class: "badge warn" }, t("Read-only")),
        h("span", { class: "gap" }, text),
        action,
      );
    if (parent)
      return banner(
        session.branch === undefined
          ? t("This is a subagent's session.")
          : t("This is a branch of another session."),
        h("a", { class: "button", href: sessionPath(parent) }, t("Go to its parent")),
      );
    return (
      reason &&
      banner(
        reason,
        !session.log?.problem &&
          h(
            "button",
            { class: "button", onclick: () => session.resume() },
            session.elsewhere ? t("Resume here") : t("Try again"),
          ),
      )
    );
  });
}
