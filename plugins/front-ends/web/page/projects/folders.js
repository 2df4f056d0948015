// Folders' paths and names.

const SEPARATOR = /[/\\]/;

/**
 * A path without `.`, `..` and a last slash. dsh now stores only such paths, but older sessions have others.
 * @param {string} path
 */
export function tidy(path) {
  if (!path.startsWith("/")) return path;
  const parts = [];
  for (const part of path.split("/")) {
    if (part === "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return `/${parts.join("/")}`;
}

/**
 * For each folder, as few of its last names as tell it from the others.
 * @param {string[]} folders
 * @returns {Map<string, string>}
 */
export function shortNames(folders) {
  const names = new Map();
  let open = [...new Set(folders)];
  for (let depth = 1; open.length; depth++) {
    const ending = (/** @type {string} */ folder) => {
      const parts = folder.split(SEPARATOR).filter(Boolean);
      return parts.length < depth ? folder : parts.slice(-depth).join("/");
    };
    const counts = new Map();
    for (const folder of open) counts.set(ending(folder), (counts.get(ending(folder)) ?? 0) + 1);
    for (const folder of open) if (counts.get(ending(folder)) === 1) names.set(folder, ending(folder));
    open = open.filter((folder) => !names.has(folder));
  }
  return names;
}

/**
 * What has been typed so far, as the folder to list and the start of a name in it.
 * @param {string} typed
 */
export function splitTyped(typed) {
  const prefix = typed.split(SEPARATOR).at(-1) ?? "";
  if (typed === "~" || prefix === "..") return { path: typed, prefix: "" };
  return { path: typed.slice(0, typed.length - prefix.length), prefix };
}

/**
 * A folder's path with a separator at its end, ready for a name.
 * @param {string} folder
 */
export function opened(folder) {
  const separator = folder.startsWith("/") ? "/" : "\\";
  return folder.endsWith(separator) ? folder : folder + separator;
}
