// Tells the user when a session that they are not looking at ends, or waits for them.

import { iconButton } from "../core/icons.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { currentRoute, navigate, sessionPath } from "../shell/router.js";
import { sessions } from "../shell/sessions.js";

/** The tab that shows the session has this long to say that no notification is needed. */
const HEAD_START_MS = 500;
/** A hidden tab may learn of things late. For this long it finds that another has dealt with them. */
const CLAIM_MS = 10 * 60_000;

/** Over plain HTTP, only a page on loopback has these. */
const isSupported = "Notification" in window && "locks" in navigator;

/** @typedef {{tag: string, session: string, body: string}} News */

/** @returns {News[]} */
function currentNews() {
  const { endings, questions } = live.state;
  const ended = endings.map(({ session, time }) => ({
    tag: `ended.${session}.${time}`,
    session,
    body: t("The turn has ended."),
  }));
  const asked = questions.flatMap(({ id, root, approval }) => {
    const body = approval ? t("It waits for your approval.") : t("It waits for your answer.");
    return root ? [{ tag: `asked.${id}`, session: root, body }] : [];
  });
  return [...ended, ...asked];
}

/** @param {string} session */
const isInSight = (session) => currentRoute().id === session && !document.hidden && document.hasFocus();

/**
 * Only the first tab to claim a piece of news deals with it.
 * @param {News} news
 */
function claim({ tag, session, body }) {
  navigator.locks.request(`dsh.news.${tag}`, { ifAvailable: true }, async (lock) => {
    if (!lock) return;
    if (!isInSight(session)) {
      const notification = new Notification(sessions.find(session)?.title || "dsh", {
        body,
        tag,
        icon: "/icon-192.png",
      });
      notification.addEventListener("click", () => {
        window.focus();
        navigate(sessionPath(session));
        notification.close();
      });
    }
    await new Promise((resolve) => setTimeout(resolve, CLAIM_MS));
  });
}

/** @type {Set<string> | null} The tags of the last state. What was there when the page opened is no news. */
let known = null;
live.addEventListener("state", () => {
  if (!isSupported || live.connection !== "up") return;
  const all = currentNews();
  const fresh = all.filter(({ tag }) => known && !known.has(tag));
  known = new Set(all.map(({ tag }) => tag));
  if (Notification.permission !== "granted") return;
  for (const news of fresh) {
    if (isInSight(news.session)) claim(news);
    else setTimeout(() => claim(news), HEAD_START_MS);
  }
});

/** The button that asks for the browser's permission. It is there until the user has decided. */
export function notificationsButton() {
  if (!isSupported || Notification.permission !== "default") return null;
  return iconButton("bell", t("Notify me when a session ends or waits"), async (button) => {
    button.hidden = (await Notification.requestPermission()) !== "default";
  });
}
