// The page's language, which is the browser's first choice among English and Chinese.

const preferred = navigator.languages.find((code) => /^(en|zh)\b/i.test(code)) ?? "en";

export const language = /^zh/i.test(preferred) ? "zh" : "en";

/** @type {Record<string, string>} */
const translations = language === "zh" ? (await import("./strings.js")).CHINESE : {};

document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";

/**
 * A text in the page's language. Write `english` as a literal, so that the test of `strings.js` finds it.
 * @param {string} english It may have places such as `{name}`.
 * @param {Record<string, string | number>} [values] What goes into those places.
 */
export function t(english, values = {}) {
  const text = Object.hasOwn(translations, english) ? translations[english] : english;
  return text.replace(/\{(\w+)\}/g, (place, name) => String(values[name] ?? place));
}

/**
 * A text with a `{count}`, for which English has two forms. The table has only the second.
 * @param {number} count
 * @param {string} one
 * @param {string} many
 * @param {Record<string, string | number>} [values]
 */
export function plural(count, one, many, values = {}) {
  const english = count === 1 && language === "en" ? one : many;
  return t(english, { ...values, count: count.toLocaleString(language) });
}
