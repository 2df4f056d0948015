// What a user does in the chat, for the tests to put together.

/** The box in which the user writes. */
export const box = (page) => page.getByRole("textbox", { name: "Message", exact: true });

export const button = (page, name) => page.getByRole("button", { name, exact: typeof name === "string" });

/** Waits until the conversation has this text. */
export const sees = (page, text) =>
  page.getByRole("region", { name: "Conversation" }).getByText(text).first().waitFor();

export async function say(page, text, key = "Enter") {
  await box(page).fill(text);
  await box(page).press(key);
}

/** Waits for the end of a turn. */
export async function ended(page, turn) {
  await sees(page, `Turn ${turn} ·`);
  await button(page, "Stop").waitFor({ state: "hidden" });
}

/** Waits until the draft is this. */
export const drafted = (page, text) =>
  page.waitForFunction((text) => document.querySelector("#message")?.value === text, text);

/** Waits until dsh has all that this browser's pages have written. */
export const saved = (page) =>
  page.waitForFunction(() => !Object.keys(localStorage).some((key) => key.startsWith("dsh.unsaved.")));

/** Attaches a file, as the browser's chooser does. */
export const attach = (page, name, content) =>
  page
    .locator(".composer [type=file]")
    .setInputFiles({ name, mimeType: "application/octet-stream", buffer: Buffer.from(content) });

export const sessionOf = (page) => new URL(page.url()).pathname.split("/")[2];

/** Opens a menu, and picks from it. */
export async function pick(page, menu, item) {
  await button(page, menu).click();
  await page.getByRole("menu").getByText(item, { exact: true }).click();
}

/** The user messages in a request to the model. */
export const saidIn = (request) =>
  request.messages.filter(({ role }) => role === "user").map(({ content }) => content);
