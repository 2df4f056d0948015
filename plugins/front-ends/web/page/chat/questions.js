// Approvals and questions. One never takes the focus, so no key that was meant for the composer answers it.

import { request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { icon } from "../core/icons.js";
import { fromServer, t } from "../core/language.js";
import { live } from "../core/live.js";
import { attempt, isComposing } from "../core/overlays.js";
import { diff, diffLines, revealed, source } from "../markdown/code.js";
import { sessionPath } from "../shell/router.js";
import { outboxOf } from "./outbox.js";

/** @import { Question } from "../core/types.js" */

/** For so long a new question takes no answer: a click may be on its way to what was there before. */
const GRACE_MS = 500;

/** @param {{kind: string, text: string}} detail */
function drawDetail({ kind, text }) {
  if (kind === "command") return h("pre", { class: "command" }, source(text, "bash"));
  if (kind !== "diff") return h("p", {}, revealed(kind === "text" ? fromServer(text) : text));
  const lines = diffLines(text).filter(({ kind, line }) => kind !== "head" || line !== "--- /dev/null");
  return diff(lines, /^\+\+\+ .*\.(\w+)$/m.exec(text)?.[1]);
}

/**
 * @param {Question} question
 * @param {string | null} shown The session that is shown.
 * @param {() => void} onanswer
 */
function card(
  { id, session, branch, title, details, choices, multiple, free_text, approval },
  shown,
  onanswer,
) {
  const words = h("input", { class: "field", autocomplete: "off" });
  words.placeholder = words.ariaLabel = approval
    ? t("Refuse, and say what to do instead")
    : t("Your own answer");

  const { draft } = outboxOf(shown);
  words.addEventListener("input", () =>
    draft.set({ answers: { ...draft.content.answers, [id]: words.value } }),
  );

  /** @type {(chosen: string[], text?: string) => Promise<void>} */
  const answer = (chosen, text) =>
    attempt(async () => {
      controls.disabled = true;
      await request("POST", `questions/${id}`, { chosen, text: text || null }).finally(
        () => (controls.disabled = false),
      );
      onanswer();
    });

  const buttons = choices.map(({ value, description }, at) => {
    const button = h(
      "button",
      {
        type: "button",
        class: `button ${approval && at === 0 ? "primary" : ""}`,
        "aria-pressed": multiple && "false",
      },
      at < 9 && h("kbd", { "aria-hidden": "true" }, at + 1),
      h(
        "span",
        {},
        revealed(approval ? fromServer(description) || value : value),
        !approval && description && h("small", {}, revealed(description)),
      ),
    );
    button.addEventListener("click", () => {
      if (multiple) button.ariaPressed = String(button.ariaPressed !== "true");
      // A note is sent only with "no", since any text in the answer to an approval counts as a refusal.
      else answer([value], !approval || value === "no" ? words.value.trim() : "");
    });
    return button;
  });

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    const chosen = choices.filter((_, at) => buttons[at].ariaPressed === "true").map(({ value }) => value);
    if (chosen.length || words.value.trim()) answer(chosen, words.value.trim());
  }
  const own = h(
    "form",
    { onsubmit },
    free_text && words,
    (free_text || multiple) && h("button", { class: "button" }, approval ? t("Refuse") : t("Answer")),
    !approval && h("button", { type: "button", class: "button quiet", onclick: () => answer([]) }, t("Skip")),
  );
  const controls = h("fieldset", { disabled: true }, h("div", { class: "choices" }, buttons), own);
  setTimeout(() => (controls.disabled = false), GRACE_MS);

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (isComposing(event)) return event.key === "Enter" && event.preventDefault();
    if (event.key === "Escape") return onanswer();
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
    if (isPlain && event.target !== words && !controls.disabled) buttons[Number(event.key) - 1]?.click();
  }
  const asker =
    branch === undefined
      ? t("From a subagent")
      : t("From the branch: {description}", { description: branch });
  // This part scrolls, so that the buttons stay in sight.
  const subject = h(
    "div",
    { class: "question-subject", tabindex: 0, role: "group", "aria-label": t("What is asked") },
    h(
      "h2",
      {},
      icon(approval ? "shield" : "alert"),
      h("span", {}, revealed(approval ? fromServer(title) : title)),
    ),
    session && session !== shown && h("p", {}, h("a", { href: sessionPath(session) }, asker)),
    details.map(drawDetail),
  );
  const element = h(
    "section",
    {
      class: `question ${approval ? "approval" : ""}`,
      tabindex: -1,
      "aria-label": approval ? t("Approval") : t("Question"),
      onkeydown,
    },
    subject,
    controls,
  );
  function draw() {
    const text = draft.content.answers[id] ?? "";
    if (words.value !== text) words.value = text;
  }
  return { id, element, draw };
}

/**
 * @param {string | null} shown
 * @param {() => void} onanswer
 */
export function questions(shown, onanswer) {
  const element = h("div", { class: "questions", "aria-live": "polite" });
  /** @type {ReturnType<typeof card> | null} */
  let current = null;
  function draw() {
    const waiting = live.state.questions.filter(
      ({ session, root }) => !session || session === shown || root === shown,
    );
    // One at a time, so that none moves under the pointer when another goes.
    if (!waiting.some(({ id }) => id === current?.id)) {
      current = waiting.length ? card(waiting[0], shown, onanswer) : null;
      fill(element, current?.element);
    }
    current?.draw();
  }
  return { element, draw };
}
