// How each item of the conversation looks.

import { h } from "../core/dom.js";
import { cost, duration, textOf, wordsOf } from "../core/format.js";
import { icon, iconButton } from "../core/icons.js";
import { fromServer, t } from "../core/language.js";
import { attempt, copyButton, dialog } from "../core/overlays.js";
import { Markdown } from "../markdown/render.js";
import { fork } from "../shell/sessions.js";
import { outboxOf } from "./outbox.js";
import { attachedFiles, fold, pictures } from "./parts.js";
import { rewindPreview } from "./rewind-preview.js";
import { subagentLink } from "./tools.js";

/** @import { Child } from "../core/dom.js" */
/** @import { IconName } from "../core/icons.js" */
/** @import { Session } from "../shell/session.js" */
/** @import { Item } from "./outline.js" */

const SCOPES = [
  ["both", t("The conversation and the files that the agent changed")],
  ["conversation", t("Only the conversation")],
  ["files", t("Only the files")],
];

/** @type {(name: IconName, text: string, tone?: string) => HTMLElement} */
const notice = (name, text, tone = "") =>
  h("p", { class: `notice ${tone}` }, icon(name), h("span", {}, text));
/** @param {string} text */
const divider = (text) => h("p", { class: "divider" }, text);
/** @param {string} text */
const markdown = (text) => new Markdown().show(text).element;

/** @type {(session: Session, turn: number) => Promise<void>} */
async function rewind(session, turn) {
  const inputs = SCOPES.map(([value], at) =>
    h("input", { type: "radio", name: "scope", value, checked: at === 0 }),
  );
  const choices = inputs.map((input, at) => h("label", {}, input, SCOPES[at][1]));
  const warning = h(
    "p",
    {},
    t("This goes back to just before the message. What commands did outside the workspace is not undone."),
  );
  const preview = await rewindPreview(session, turn);
  if (!(await dialog(t("Rewind to here?"), [warning, preview, ...choices], t("Rewind")))) return;
  await outboxOf(session.id).command(
    session,
    "rewind",
    `${turn} ${inputs.find((input) => input.checked)?.value}`,
  );
}

/** @type {(item: Item, session: Session) => Child} */
function rewindButton({ event: { turn }, opensTurn }, session) {
  if (!opensTurn || !turn) return null;
  const button = iconButton("rewind", t("Rewind to here"), () => attempt(() => rewind(session, turn)));
  button.classList.add("changes");
  return button;
}

/** @type {(item: Item, session: Session) => Child} */
function adoption(item, session) {
  const line = notice(
    "fork",
    t("Adopted the branch: {description}", { description: item.event.data.description }),
  );
  line.append(h("span", { class: "actions ending" }, rewindButton(item, session)));
  return line;
}

/** @type {(item: Item, session: Session) => Child} */
function userMessage(item, session) {
  const { data } = item.event;
  const text = data.source ? textOf(data.content) : wordsOf(data.content);
  if (data.source) {
    const summary = [
      icon("plug"),
      h("span", {}, data.source),
      h("span", { class: "clip" }, wordsOf(data.content).slice(0, 200)),
    ];
    return fold(summary, () => h("pre", {}, text));
  }
  const back = rewindButton(item, session);
  return h(
    "div",
    { class: "said" },
    h("div", { class: "actions" }, copyButton(t("Copy the message"), text), back),
    h("div", { class: "bubble", dir: "auto" }, pictures(data.content), attachedFiles(data.content), text),
  );
}

/** @type {(item: Item, streamed: Markdown | undefined) => Child[]} */
function reply({ event: { data } }, streamed) {
  /** @type {{type: string, text?: string}[]} */
  const content = data.content ?? [];
  const firstText = content.findIndex(({ type, text }) => type === "text" && text?.trim());
  const blocks = content.map(({ type, text }, at) => {
    if (!text?.trim()) return null;
    if (type === "reasoning") return fold([h("span", {}, t("Reasoning"))], () => markdown(text));
    return streamed && at === firstText ? streamed.show(text).element : markdown(text);
  });
  return [
    ...blocks,
    data.stop === "length" && notice("alert", t("The reply was cut at the model's limit."), "warn"),
  ];
}

/** @type {(item: Item, session: Session) => Child[]} */
function turnEnd({ event: { data, turn }, previous }, session) {
  const text = data.answer || (previous?.event.type === "model.reply" && textOf(previous.event.data.content));
  const facts = [t("Turn {turn}", { turn: turn ?? "" }), duration(data.duration_ms ?? 0)];
  // An older log has no cost, and a turn without a request has none to speak of.
  if (data.usage && data.cost_usd !== 0) facts.push(cost(data));
  const trouble =
    data.outcome === "cancelled"
      ? notice("stop", t("Stopped"))
      : data.outcome !== "done" &&
        notice(
          "alert",
          data.reason ?? t("The turn failed."),
          `boxed ${data.outcome === "limit" ? "warn" : "bad"}`,
        );
  const branch = iconButton("fork", t("Fork from here"), () => attempt(() => fork(session.id ?? "", turn)));
  return [
    data.answer_is_new && markdown(data.answer),
    trouble,
    h(
      "div",
      { class: "actions ending" },
      text && copyButton(t("Copy the reply"), text),
      branch,
      h("small", {}, facts.join(" · ")),
    ),
  ];
}

/** @param {any} data */
function retry({ error, retry_in_ms, fallback }) {
  const reason = error?.message;
  if (fallback)
    return notice("alert", t("Changing to {model}: {reason}", { model: fallback, reason }), "warn");
  // If nothing follows, the turn's end gives the reason.
  if (retry_in_ms === undefined) return null;
  const pause = duration(retry_in_ms);
  return notice("alert", t("Trying again after {pause}: {reason}", { pause, reason }), "warn");
}

/**
 * All of an item but its calls.
 * @param {Item} item
 * @param {Session} session
 * @param {Markdown} [streamed] A reply's text as it was drawn while it streamed.
 * @returns {Child | Child[]}
 */
export function drawItem(item, session, streamed) {
  const { type, data } = item.event;
  switch (type) {
    case "user.message":
      return userMessage(item, session);
    case "model.reply":
      return reply(item, streamed);
    case "model.failure":
      return retry(data);
    case "turn.end":
      return turnEnd(item, session);
    case "context.clear":
      return divider(t("Cleared: the model no longer sees what is above"));
    case "context.rewind":
      return divider(data.notice ? fromServer(data.notice) : t("Rewound"));
    case "context.summary":
      return fold([icon("layers"), h("span", { class: "clip" }, data.notice ?? t("Summarized"))], () =>
        markdown(textOf(data.content)),
      );
    case "plan.choice":
      return notice("list", data.on ? t("Plan mode is on") : t("Plan mode is off"));
    case "subagent.start":
      return !data.branch && subagentLink(data);
    case "branch.end":
      return adoption(item, session);
    default:
      return data.notice && notice(type === "goal.choice" ? "goal" : "alert", data.notice);
  }
}
