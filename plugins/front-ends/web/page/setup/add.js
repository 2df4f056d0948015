// The form for a provider that the catalogue lacks.

import { request } from "../core/api.js";
import { h } from "../core/dom.js";
import { icon } from "../core/icons.js";
import { t } from "../core/language.js";
import { restarting } from "../plugins/restarts.js";
import { field, Outcome } from "./forms.js";
import { faultOf } from "./words.js";

/** @param {(name: string) => Promise<unknown>} added */
export function addProviderForm(added) {
  const name = field(t("Name"), { placeholder: "my-gateway" });
  const address = field(t("Address"), { type: "url", placeholder: "https://llm.example.com/v1" });
  const key = field(t("API key"), {
    type: "password",
    autocomplete: "new-password",
    placeholder: t("Optional"),
  });
  const model = field(t("Model"), { placeholder: t("Optional") });
  const outcome = new Outcome();

  async function add() {
    const chosen = name.input.value.trim();
    outcome.progress(t("Saving…"));
    const provider = {
      name: chosen,
      base_url: address.input.value,
      key: key.input.value,
      model: model.input.value,
    };
    await restarting(() => request("POST", "providers", provider));
    form.reset();
    outcome.say();
    element.open = false;
    await added(chosen);
  }

  const form = h(
    "form",
    { novalidate: true, "aria-label": t("Add a provider") },
    h("p", { class: "muted" }, t("Any server that is compatible with OpenAI's Chat Completions.")),
    [name, address, key, model].map((it) => it.element),
    h("div", { class: "form-row" }, h("button", { class: "button primary" }, t("Add"))),
    outcome.element,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    outcome.run(add, faultOf);
  });
  const summary = h("summary", {}, icon("plus"), h("b", {}, t("Add a provider")));
  const element = h("details", { class: "provider" }, summary, form);
  return element;
}
