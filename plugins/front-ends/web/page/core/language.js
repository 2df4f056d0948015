// The page's language, which is the browser's first choice among English and Chinese.

const preferred = navigator.languages.find((code) => /^(en|zh)\b/i.test(code)) ?? "en";

export const language = /^zh/i.test(preferred) ? "zh" : "en";

const PLACE = /\{(\w+)\}/g;

const strings = language === "zh" ? await import("./strings.js") : null;
const translations = strings?.CHINESE ?? {};
const serverTexts = Object.entries(strings?.FROM_SERVER ?? {}).map(([english, translation]) => ({
  pattern: patternOf(english),
  translation,
}));

document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";

/**
 * A text in the page's language. Write `english` as a literal, so that the test of `strings.js` finds it.
 * @param {string} english It may have places such as `{name}`.
 * @param {Record<string, string | number>} [values] What goes into those places.
 */
export function t(english, values = {}) {
  const text = Object.hasOwn(translations, english) ? translations[english] : english;
  return fillPlaces(text, values);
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

/**
 * A text that dsh has sent, in the page's language if it is one of the fixed ones of `FROM_SERVER`.
 * @param {string} text Never what a user or a model wrote, though that may stand in its places.
 */
export function fromServer(text) {
  for (const { pattern, translation } of serverTexts) {
    const match = pattern.exec(text);
    if (match) return fillPlaces(translation, match.groups ?? {});
  }
  return text;
}

/**
 * Matches the whole of a text, with a named group for each place.
 * @param {string} english
 */
function patternOf(english) {
  const escaped = english.replace(/[$()*+.?[\\\]^|]/g, "\\$&");
  return new RegExp(`^${escaped.replace(PLACE, "(?<$1>.*)")}$`, "s");
}

/**
 * @param {string} text
 * @param {Record<string, string | number>} values
 */
function fillPlaces(text, values) {
  return text.replace(PLACE, (place, name) => String(values[name] ?? place));
}
