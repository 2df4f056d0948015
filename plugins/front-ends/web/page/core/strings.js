// Every text of the page in Chinese, by its English wording.

/** @type {Record<string, string>} */
export const CHINESE = {
  "New chat": "新对话",
};
