// One provider, with a form of its own. What is typed here is only ever sent under this provider's name.

import { ApiError, request } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { icon } from "../core/icons.js";
import { t } from "../core/language.js";
import { dialog, menu } from "../core/overlays.js";
import { restarting } from "../plugins/restarts.js";
import { button, field, Outcome } from "./forms.js";
import { checkProblemOf, faultOf, isSaved, isSet, lackOf, originOf, standingOf, titleOf } from "./words.js";

/** @import { Overview, Provider, Setting } from "./words.js" */

/**
 * @typedef {{key?: string, base_url?: string, model?: string, keep_key?: boolean, default?: boolean}} Change
 * @typedef {{verdict: string | null, models: {name: string}[], problem: {code: string} | null}} Check
 *
 * @typedef {object} View
 * @property {() => Promise<void>} refresh Updates every card.
 * @property {(() => void) | null} start Leaves the first run; null if this is not the first run.
 */

export class ProviderCard {
  isSetUp = false;
  #isDefault = false;
  #view;
  #provider;
  #path;
  #outcome = new Outcome();
  #summary = h("summary");
  #note = h("p", { class: "muted" });
  #suggestions = h("datalist");
  #clearKey = button(t("Clear key"), () => this.#run(() => this.#removeKey()));
  #clearAddress = button(t("Clear address"), () => this.#write(() => this.#save({ base_url: "" })));
  #clearModel = button(t("Clear model"), () => this.#write(() => this.#save({ model: "" })));
  #pick = button(t("Pick…"), (anchor) => this.#run(() => this.#pickModel(anchor)));
  #key = field(t("API key"), { type: "password", autocomplete: "new-password" }, this.#clearKey);
  #address = field(t("Address"), { type: "url" }, this.#clearAddress);
  #model = field(t("Model"), {}, this.#pick, this.#clearModel, this.#suggestions);
  #use = button(t("Use for new sessions"), () => this.#submit(true));
  #check = button(t("Check"), () => this.#run(() => this.#ask()));
  #remove = button(t("Remove"), () => this.#run(() => this.#removeProvider()), "danger");

  /**
   * @param {Provider} provider
   * @param {View} view
   */
  constructor(provider, view) {
    this.#view = view;
    this.#provider = provider;
    this.#path = `providers/${encodeURIComponent(provider.name)}`;
    this.#suggestions.id = `${this.#model.input.id}-models`;
    this.#model.input.setAttribute("list", this.#suggestions.id);
    /** @param {SubmitEvent} event */
    const onsubmit = (event) => {
      event.preventDefault();
      this.#submit(view.start !== null);
    };
    const submit = h("button", { class: "button primary" }, view.start ? t("Save and start") : t("Save"));
    const form = h(
      "form",
      { novalidate: true, "aria-label": titleOf(provider.name), onsubmit },
      this.#note,
      [this.#key, this.#address, this.#model].map(({ element }) => element),
      h("div", { class: "form-row" }, submit, this.#use, this.#check, this.#remove),
      this.#outcome.element,
    );
    this.element = h("details", { class: "provider" }, this.#summary, form);
    this.element.addEventListener("toggle", () => {
      if (this.element.open) this.#knownModels().catch(() => {});
      else this.#outcome.say();
    });
  }

  /**
   * Shows what is in force, but leaves what the user has typed and not saved.
   * @param {Provider} provider
   * @param {Overview} overview
   */
  update(provider, overview) {
    this.#provider = provider;
    const { name, key, address, model, shares_key_with: sharing } = provider;
    const isDefault = name === (overview.default?.name ?? overview.chosen?.value);
    const hasOwnServer = isSet(address) && (provider.local || provider.lacks !== "key");
    this.isSetUp = isDefault || provider.custom || key !== null || hasOwnServer || isSaved(address);
    this.#isDefault = isDefault;
    this.#drawSummary();

    this.#note.hidden = sharing.length === 0;
    fill(this.#note, t("It has the same key as {provider}.", { provider: sharing.map(titleOf).join(", ") }));
    this.#key.element.hidden = !provider.takes_key;
    this.#key.input.readOnly = key?.source === "override";
    this.#key.input.placeholder = key ? "••••••••" : provider.local ? t("Optional") : "";
    const keyPlace = t("It is saved in {file}, which only you can read.", { file: overview.key_file });
    fill(this.#key.help, key ? originOf(key) : keyPlace);
    this.#address.element.hidden = !provider.takes_address;
    show(this.#address, address, provider.address_in_force);
    show(this.#model, model, provider.model_in_force);

    this.#clearKey.hidden = !isSaved(key);
    this.#clearAddress.hidden = !isSaved(address) || provider.custom;
    this.#clearModel.hidden = !isSaved(model);
    this.#pick.hidden = this.#model.input.readOnly;
    // A choice in `.env` beats config.toml, and choosing again moves it there.
    const isChosen = isDefault && overview.chosen !== null && overview.chosen.source !== "env";
    this.#use.hidden = isChosen || this.#view.start !== null;
    this.#check.hidden = !this.#canBeAsked();
    this.#remove.hidden = !provider.custom;
  }

  /** Opens the card of a provider that has just been added, and checks it. */
  introduce() {
    this.element.open = true;
    this.#summary.focus();
    return this.#run(() => this.#ask());
  }

  /** Asks the provider for its models, and tells whether nothing seems to be wrong. */
  async #ask() {
    const provider = titleOf(this.#provider.name);
    this.#outcome.progress(t("Asking {provider}…", { provider }));
    /** @type {Check} */
    const { verdict, models, problem } = await request("POST", `${this.#path}/check`);
    await this.#view.refresh();
    if (models.length > 0) this.#suggest(models);
    const code = verdict === "refused" ? "refused" : problem?.code;
    if (code && code !== "no_list") {
      this.#outcome.fail(checkProblemOf(code, this.#provider));
      return false;
    }
    if (code) this.#outcome.say(checkProblemOf(code, this.#provider));
    else if (verdict) this.#outcome.say(t("{provider} works.", { provider }));
    else this.#outcome.say(t("{provider} answers. Your first message will try the key.", { provider }));
    return true;
  }

  #drawSummary() {
    const { name, model_in_force } = this.#provider;
    const [tone, standing] = standingOf(this.#provider);
    fill(
      this.#summary,
      icon("next"),
      h("b", {}, titleOf(name)),
      h("span", { class: "provider-model muted" }, this.isSetUp && model_in_force),
      this.#isDefault && h("span", { class: "badge provider-default" }, t("For new sessions")),
      this.isSetUp && h("span", { class: `badge ${tone}` }, standing),
    );
  }

  #canBeAsked() {
    const { lacks } = this.#provider;
    return lacks === null || lacks === "model";
  }

  /** @param {() => Promise<unknown>} act */
  #run(act) {
    return this.#outcome.run(act, (error) => {
      const isUnusable = error instanceof ApiError && error.code === "unconfigured";
      return isUnusable ? [lackOf(this.#provider)] : faultOf(error);
    });
  }

  /** @param {() => Promise<unknown>} act It changes the config. */
  #write(act) {
    return this.#run(() => restarting(act));
  }

  /** @param {boolean} makesDefault */
  #submit(makesDefault) {
    // The write may wait, and what is typed meanwhile has not been submitted.
    const change = this.#typed();
    return this.#write(() => (makesDefault ? this.#saveAndUse(change) : this.#save(change)));
  }

  /** @returns {Change} */
  #typed() {
    /** @param {HTMLInputElement} input */
    const edited = (input) => (input.value.trim() === input.defaultValue ? undefined : input.value.trim());
    return {
      key: edited(this.#key.input),
      base_url: edited(this.#address.input),
      model: edited(this.#model.input),
    };
  }

  /**
   * Tells whether it is saved and nothing seems to be wrong.
   * @param {Change} change
   */
  async #save(change) {
    if (!(await this.#send(change))) return false;
    const hasNewAccess = Boolean(change.key) || change.base_url !== undefined;
    if (hasNewAccess && this.#canBeAsked()) return this.#ask();
    this.#outcome.say(t("Saved."));
    return true;
  }

  /** @param {Change} change */
  async #saveAndUse(change) {
    if (!(await this.#save(change))) return;
    const { start } = this.#view;
    if (start && this.#provider.verdict === "refused")
      return this.#outcome.fail(checkProblemOf("refused", this.#provider));
    await this.#send({ default: true });
    this.#outcome.say(t("New sessions now use {provider}.", { provider: titleOf(this.#provider.name) }));
    start?.();
  }

  /**
   * Gives false if the user has thought better of it.
   * @param {Change} change
   */
  async #send(change) {
    this.#outcome.progress(t("Saving…"));
    try {
      await request("PATCH", this.#path, change);
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "key_would_move")) throw error;
      this.#outcome.say();
      const answer = await askAboutKey(this.#provider, change);
      if (!answer) return false;
      await request("PATCH", this.#path, { ...change, ...answer });
    }
    if (change.key !== undefined) this.#key.input.value = "";
    await this.#view.refresh();
    if (change.base_url !== undefined) this.#address.input.value = this.#address.input.defaultValue;
    if (change.model !== undefined) this.#model.input.value = this.#model.input.defaultValue;
    // The button that was pressed may be gone now.
    if (!this.element.contains(document.activeElement) || !document.activeElement?.checkVisibility())
      this.#summary.focus();
    return true;
  }

  async #removeKey() {
    const title = t("Clear the key of {provider}?", { provider: titleOf(this.#provider.name) });
    const warning = h("p", {}, t("Sessions that use this provider stop working until it has a key again."));
    if (await dialog(title, [warning], t("Clear key"), "danger"))
      await restarting(() => this.#save({ key: "" }));
  }

  async #removeProvider() {
    const title = t("Remove {provider}?", { provider: this.#provider.name });
    const warning = h(
      "p",
      {},
      t("Its key goes too. Sessions that use it stop until you pick another model."),
    );
    if (!(await dialog(title, [warning], t("Remove"), "danger"))) return;
    await restarting(() => request("DELETE", this.#path));
    await this.#view.refresh();
  }

  /** @param {HTMLElement} anchor */
  async #pickModel(anchor) {
    await this.#knownModels();
    if (this.#canBeAsked()) await this.#ask();
    const { input } = this.#model;
    const items = [...this.#suggestions.options].map(({ value }) => ({
      label: value,
      checked: value === (input.value || input.placeholder),
      act: () => {
        input.value = value;
        input.focus();
      },
    }));
    if (items.length > 0) menu(anchor, items);
    else this.#outcome.say(t("No list of its models is known. Type a model's name."));
  }

  /** Those of the catalogue, until the provider has given its own list. */
  async #knownModels() {
    const models = await request("GET", `${this.#path}/models`);
    if (this.#suggestions.options.length === 0) this.#suggest(models);
  }

  /** @param {{name: string}[]} models */
  #suggest(models) {
    fill(
      this.#suggestions,
      models.map(({ name }) => h("option", { value: name })),
    );
  }
}

/**
 * @param {ReturnType<typeof field>} field
 * @param {Setting | null} setting
 * @param {string | null} inForce
 */
function show({ input, help }, setting, inForce) {
  const isEdited = input.value !== input.defaultValue;
  input.defaultValue = (isSet(setting) && setting?.value) || "";
  if (!isEdited) input.value = input.defaultValue;
  input.placeholder = inForce ?? "";
  input.readOnly = setting?.source === "override";
  fill(help, setting ? originOf(setting) : inForce && t("This is the default."));
}

/**
 * Asks what becomes of the present key when the address changes. It gives null if the user declines.
 * @param {Provider} provider
 * @param {Change} change
 * @returns {Promise<Change | null>}
 */
async function askAboutKey(provider, { key, base_url }) {
  const canClear = isSaved(provider.key) && key === undefined;
  const clear = h("input", { type: "radio", name: "key", checked: canClear });
  const keep = h("input", { type: "radio", name: "key", checked: !canClear });
  const warning = base_url
    ? t("The key of {provider} would be sent to {address}.", {
        provider: titleOf(provider.name),
        address: base_url,
      })
    : t("The key of {provider} would be sent to its usual address.", { provider: titleOf(provider.name) });
  const body = [
    h("p", {}, warning),
    canClear && h("label", {}, clear, t("Clear the key")),
    h("label", {}, keep, t("Send the key there")),
  ];
  if (!(await dialog(t("Change the address?"), body, t("Change address")))) return null;
  return keep.checked ? { keep_key: true } : { key: "" };
}
