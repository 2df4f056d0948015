// The Models view, which is also the first run: the providers, those that are set up first.

import { oneAtATime, request } from "../core/api.js";
import { fill, focusOnSlash, h } from "../core/dom.js";
import { t } from "../core/language.js";
import { live } from "../core/live.js";
import { guardLeaving } from "../shell/router.js";
import { addProviderForm } from "./add.js";
import { ProviderCard } from "./card.js";
import { originOf, rankOf, titleOf } from "./words.js";

/** @import { Overview } from "./words.js" */

/**
 * @param {HTMLElement} element
 * @param {{signal: AbortSignal, navigate: (path: string, how?: {unasked?: boolean}) => void}} context
 */
export async function mount(element, { signal, navigate }) {
  const revisions = () => `${live.state.revision} ${live.state.rows_revision}`;
  let seen = revisions();
  /** @type {Overview} */
  let overview = await request("GET", "providers", undefined, signal);
  const isFirstRun = !overview.ready;
  const view = {
    refresh,
    start: isFirstRun ? () => void (signal.aborted || navigate("/", { unasked: true })) : null,
  };
  /**
   * A provider is absent while its row restarts, so its card is kept, with what is typed in it.
   * @type {Map<string, ProviderCard>}
   */
  const cards = new Map();
  const lead = h("div", { class: "sheet-lead" });
  const label = t("Search providers");
  const search = h("input", { class: "field", type: "search", "aria-label": label, placeholder: label });
  const setUp = group(t("Set up"));
  const others = group(t("Available"));
  const nothing = h("p", { class: "muted" });
  const adding = addProviderForm(async (name) => {
    search.value = "";
    await refresh();
    await cards.get(name)?.introduce();
  });

  let asked = 0;
  let shown = 0;
  async function refresh() {
    const number = ++asked;
    const answer = await request("GET", "providers");
    // An older answer may come after a newer one.
    if (number < shown) return;
    shown = number;
    overview = answer;
    draw();
  }

  function draw() {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = [];
    for (const provider of overview.providers.toSorted((a, b) => rankOf(a) - rankOf(b))) {
      const card = cards.get(provider.name) ?? new ProviderCard(provider, view);
      cards.set(provider.name, card);
      card.update(provider, overview);
      const text =
        `${provider.name} ${titleOf(provider.name)} ${provider.model_in_force ?? ""}`.toLowerCase();
      if (words.every((word) => text.includes(word))) found.push(card);
    }
    const focused = document.activeElement;
    setUp.show(found.filter((card) => card.isSetUp));
    others.show(found.filter((card) => !card.isSetUp));
    // A card that has moved to the other group has lost the focus.
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus();
    fill(lead, leadOf(overview, isFirstRun));
    nothing.hidden = found.length > 0;
    fill(
      nothing,
      overview.providers.length > 0 ? t("No provider matches.") : t("No running plugin offers a provider."),
    );
    adding.hidden = !overview.can_add;
  }

  const follow = oneAtATime(refresh);
  function followChanges() {
    if (seen !== revisions()) follow();
    seen = revisions();
  }
  live.addEventListener("state", followChanges, { signal });
  followChanges();
  /** @returns {HTMLInputElement[]} */
  const inputs = () =>
    [...element.querySelectorAll(`form:not([data-sending]) input`)].filter(
      (it) => it instanceof HTMLInputElement,
    );
  guardLeaving(() => inputs().some((input) => input.value.trim() !== input.defaultValue), signal);
  search.addEventListener("input", draw);
  focusOnSlash(search, signal);
  draw();
  const title = h("h2", {}, isFirstRun ? t("Welcome to dsh") : t("Providers"));
  const parts = [title, lead, search, setUp.element, others.element, nothing, adding];
  fill(element, h("div", { class: "sheet" }, h("div", { class: "sheet-body" }, parts)));
}

/** @param {string} title */
function group(title) {
  const list = h("div", { class: "sheet-list" });
  const element = h("section", { "aria-label": title }, h("h3", {}, title), list);
  /** @param {ProviderCard[]} cards */
  function show(cards) {
    const wanted = cards.map((card) => card.element);
    element.hidden = wanted.length === 0;
    const isSame =
      wanted.length === list.children.length && wanted.every((it, at) => list.children[at] === it);
    if (!isSame) fill(list, wanted);
  }
  return { element, show };
}

/**
 * @param {Overview} overview
 * @param {boolean} isFirstRun
 */
function leadOf({ default: usual, chosen }, isFirstRun) {
  const origin = chosen && h("small", { class: "muted" }, originOf(chosen));
  if (!usual && chosen) {
    const provider = titleOf(chosen.value ?? "");
    return [h("p", {}, t("New sessions are to use {provider}, which is not ready.", { provider })), origin];
  }
  if (!usual || isFirstRun)
    return [h("p", {}, t("dsh needs a model to work with. Choose where it comes from."))];
  const values = { provider: titleOf(usual.name), model: usual.model ?? "" };
  return [
    h(
      "p",
      {},
      t("New sessions use {model} from {provider}. A session that has begun keeps its model.", values),
    ),
    origin ??
      h("small", { class: "muted" }, t("You have chosen none, so dsh takes the first that is set up.")),
  ];
}
