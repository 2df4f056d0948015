// What a page has not yet handed to dsh. It is kept in the browser, and another page takes it over when this one has
// gone.

/** A name that nothing else has. `crypto.randomUUID` is missing over plain HTTP. */
export const newKey = () =>
  [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("");

const PAGE = newKey();
/** @param {string} chat */
const prefixOf = (chat) => `dsh.unsaved.${chat}.`;
/** @param {string} page */
const lockOf = (page) => `dsh.page.${page}`;

// The browser frees the lock when the page goes.
navigator.locks?.request(lockOf(PAGE), () => new Promise(() => {}));

/**
 * @param {string} chat
 * @param {object | null} entry Null once dsh has it all.
 */
export function writeJournal(chat, entry) {
  const key = prefixOf(chat) + PAGE;
  try {
    if (entry) localStorage.setItem(key, JSON.stringify(entry));
    else localStorage.removeItem(key);
  } catch {
    // The browser's store is full. An older entry would bring back words that have since been sent.
    localStorage.removeItem(key);
  }
}

/**
 * Gives `take` the entries that other pages have now, each as soon as its page has gone.
 * @param {string} chat
 * @param {(entry: any) => void} take It must write what it needs into this page's journal.
 */
export function inheritJournals(chat, take) {
  const prefix = prefixOf(chat);
  for (const key of Object.keys(localStorage)) {
    if (!key.startsWith(prefix) || key === prefix + PAGE) continue;
    const inherit = () => {
      const entry = localStorage.getItem(key);
      if (entry) take(JSON.parse(entry));
      localStorage.removeItem(key);
    };
    // Over plain HTTP, only a page on loopback has locks.
    if (navigator.locks) navigator.locks.request(lockOf(key.slice(prefix.length)), inherit);
    else inherit();
  }
}
