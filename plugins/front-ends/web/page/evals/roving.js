// A table's links as one stop for Tab, between which the arrow keys move.

/** @param {HTMLTableElement} table */
export function roveWithArrows(table) {
  table.addEventListener(
    "focusin",
    ({ target }) => target instanceof HTMLAnchorElement && setTabStop(table, target),
  );
  table.addEventListener("keydown", (event) => {
    const hasModifier = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (hasModifier || !(event.target instanceof HTMLAnchorElement)) return;
    const next = neighbour(table, event.target, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}

/**
 * @param {HTMLTableElement} table
 * @param {HTMLElement | null} link
 */
export function setTabStop(table, link) {
  table.querySelector("a[tabindex='0']")?.setAttribute("tabindex", "-1");
  link?.setAttribute("tabindex", "0");
}

/**
 * The link that a key leads to, if any.
 * @param {HTMLTableElement} table
 * @param {HTMLAnchorElement} link
 * @param {string} key
 */
function neighbour(table, link, key) {
  const cell = /** @type {HTMLTableCellElement} */ (link.closest("td"));
  const row = /** @type {HTMLTableRowElement} */ (link.closest("tr"));
  const inRow = linksIn(row);
  if (key === "ArrowLeft") return inRow[inRow.indexOf(link) - 1];
  if (key === "ArrowRight") return inRow[inRow.indexOf(link) + 1];
  if (key === "Home") return linksIn(table)[0];
  if (key === "End") return linksIn(table).at(-1);
  if (key !== "ArrowUp" && key !== "ArrowDown") return undefined;

  const step = key === "ArrowUp" ? -1 : 1;
  for (let index = row.rowIndex + step; table.rows[index]; index += step) {
    const inColumn = linksIn(table.rows[index].cells[cell.cellIndex]);
    // Where this arm has not finished, any of the row's links will do, so that each can be reached.
    const next = inColumn[linksIn(cell).indexOf(link)] ?? inColumn.at(-1) ?? linksIn(table.rows[index])[0];
    if (next) return next;
  }
  return undefined;
}

/** @param {Element} element */
function linksIn(element) {
  return [...element.querySelectorAll("a")];
}
