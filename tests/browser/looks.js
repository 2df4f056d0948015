// Checks that any view must pass: light and dark, wide and narrow.

import assert from "node:assert/strict";
import path from "node:path";
import { required } from "./harness.js";

const WIDTHS = { wide: 1280, narrow: 320 };

/**
 * Fails if axe-core finds something serious in what the page shows now, or if a control lies outside a narrow
 * window. With `DSH_SCREENSHOTS` set to a folder, it saves four pictures there under `name`.
 */
export async function looksRight(page, name) {
  const before = page.viewportSize();
  await page.evaluate(required("axe-core").source);
  for (const [size, width] of Object.entries(WIDTHS)) {
    await page.setViewportSize({ width, height: before.height });
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
      await page.evaluate(
        () => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))),
      );
      const label = `${name}-${size}-${colorScheme}`;
      const folder = process.env.DSH_SCREENSHOTS;
      if (folder) await page.screenshot({ path: path.join(folder, `${label}.png`), caret: "initial" });
      assert.deepEqual(await page.evaluate(seriousViolations), [], label);
    }
    assert.deepEqual(await page.evaluate(controlsOutOfReach), [], `${name}-${size}`);
  }
  await page.emulateMedia({ colorScheme: null, reducedMotion: null });
  await page.setViewportSize(before);
}

async function seriousViolations() {
  const { violations } = await globalThis.axe.run({ preload: false, resultTypes: ["violations"] });
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  return serious.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
  );
}

/** The controls that stick out at the side, unless they lie in something that scrolls sideways. */
function controlsOutOfReach() {
  const scrolls = (element) =>
    element !== null &&
    ((/auto|scroll/.test(getComputedStyle(element).overflowX) && element.scrollWidth > element.clientWidth) ||
      scrolls(element.parentElement));
  const sticksOut = (control) => {
    const { left, right } = control.getBoundingClientRect();
    return control.checkVisibility({ visibilityProperty: true }) && (left < -1 || right > innerWidth + 1);
  };
  const controls = [...document.querySelectorAll("button, a, input, select, textarea")];
  return controls
    .filter((control) => sticksOut(control) && !scrolls(control))
    .map(({ outerHTML }) => outerHTML);
}
