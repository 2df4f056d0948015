// Putting a file back, and undoing that.

/** @import { ChangedFile, Context } from "./shared.js" */

/**
 * Asks first, and again if somebody else has changed the file too.
 * @param {Context} context
 * @param {ChangedFile} file
 * @param {number | null} turn
 */
export async function revert({ session, ui }, { path, kind }, turn) {
  const { h, dialog, t } = ui;
  const effect =
    turn === null
      ? t("{path} goes back to what it was before this session.", { path })
      : t("{path} goes back to what it was before turn {turn}. The changes of later turns go too.", {
          path,
          turn,
        });
  const copy = t("A copy of what it is now is kept, so you can undo this.");
  const texts = [effect, kind === "added" && t("It did not exist then, so it is deleted."), copy];
  const paragraphs = texts.map((text) => text && h("p", { class: "pane-wrapped" }, text));
  if (!(await dialog(t("Revert this file?"), paragraphs, t("Revert"), "danger"))) return;
  try {
    await session.request("POST", "panes/revert", { path, turn });
  } catch (error) {
    if (/** @type {{code?: string}} */ (error).code !== "conflict") throw error;
    const body = [
      h("p", { class: "pane-wrapped muted" }, ui.messageOf(error)),
      h(
        "p",
        {},
        t("Reverting it also takes away changes that are not the agent's. Cancel leaves it as it is."),
      ),
      h("p", {}, copy),
    ];
    if (!(await dialog(t("Somebody else has changed this file"), body, t("Revert anyway"), "danger"))) return;
    await session.request("POST", "panes/revert", { path, turn, force: true });
  }
}

/**
 * Offers to undo the last revert or rewind, until the next turn.
 * @param {Context} context
 */
export function undoStrip({ session, request, ui }) {
  const { h, t } = ui;
  /** @type {number | null} */
  let number = null;
  const undo = async () => {
    button.disabled = true;
    await ui.attempt(async () => {
      const { text } = await request("POST", "commands/rewind", {
        session: session.id,
        args: `undo ${number}`,
      });
      ui.dialog(t("Undo"), [h("p", { class: "pane-wrapped" }, text)]);
    });
    button.disabled = false;
  };
  const button = h("button", { class: "button", onclick: undo }, t("Undo"));
  const strip = h(
    "div",
    { class: "pane-bar changes-undo" },
    h("span", {}, t("You have put files back.")),
    button,
  );
  /** @type {number | null} One that has begun. It may yet be refused, and then there is nothing to undo. */
  let begun = null;
  let seen = 0;
  function catchUp() {
    for (const { type, data } of session.events.slice(seen)) {
      if (type === "rewind.restoring") begun = data.number;
      else if (type === "rewind.after") number = begun;
      else if (type === "turn.start") number = begun = null;
    }
    seen = session.events.length;
    strip.hidden = number === null || session.readOnly;
  }
  session.onChange(catchUp);
  catchUp();
  return strip;
}
