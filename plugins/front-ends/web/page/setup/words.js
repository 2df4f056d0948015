// What the Models view says of providers, their settings and their faults.

import { ApiError } from "../core/api.js";
import { messageOf } from "../core/format.js";
import { t } from "../core/language.js";

/**
 * @typedef {object} Setting
 * @property {string | null} value Null for a key.
 * @property {string} origin
 * @property {"default" | "env" | "config" | "layer" | "override"} source
 *
 * @typedef {object} Provider
 * @property {string} name
 * @property {boolean} custom
 * @property {boolean} local
 * @property {boolean} takes_key
 * @property {boolean} takes_address
 * @property {Setting | null} key
 * @property {Setting | null} address
 * @property {Setting | null} model
 * @property {string | null} address_in_force
 * @property {string | null} model_in_force
 * @property {string[]} shares_key_with
 * @property {"key" | "address" | "model" | "other" | null} lacks
 * @property {string | null} reason
 * @property {"accepted" | "refused" | null} verdict
 *
 * @typedef {object} Overview
 * @property {boolean} ready
 * @property {{name: string, model: string | null} | null} default
 * @property {Setting | null} chosen
 * @property {string} key_file
 * @property {boolean} can_add
 * @property {Provider[]} providers
 */

/** The products' names, which are the same in every language. The view lists them in this order. */
const TITLES = new Map([
  ["deepseek", "DeepSeek"],
  ["openai", "OpenAI"],
  ["anthropic", "Anthropic"],
  ["gemini", "Gemini"],
  ["ollama", "Ollama"],
  ["azure", "Azure OpenAI"],
  ["glm", "GLM"],
  ["groq", "Groq"],
  ["kimi", "Kimi"],
  ["llamacpp", "llama.cpp"],
  ["lmstudio", "LM Studio"],
  ["minimax", "MiniMax"],
  ["mistral", "Mistral"],
  ["openai-responses", "OpenAI Responses"],
  ["openrouter", "OpenRouter"],
  ["qwen", "Qwen"],
  ["together", "Together"],
  ["vllm", "vLLM"],
  ["xai", "xAI"],
]);

/** @param {string} name */
export const titleOf = (name) => TITLES.get(name) ?? name;

/** @param {Provider} provider */
export const rankOf = ({ name }) => [...TITLES.keys(), name].indexOf(name);

/** @param {Setting | null} setting */
export const isSaved = (setting) => setting?.source === "env" || setting?.source === "config";

/** @param {Setting | null} setting */
export const isSet = (setting) => setting !== null && setting.source !== "default";

/** @param {Setting} setting */
export function originOf({ source, origin }) {
  if (source === "default") return t("This is the default.");
  if (source === "override") return t("Set by {origin}, which this page cannot change.", { origin });
  if (source === "layer") return t("Set in {origin}.", { origin });
  return t("Saved in {origin}.", { origin });
}

/**
 * The badge of a provider that is set up. It is green only once the provider has taken the key.
 * @param {Provider} provider
 * @returns {[tone: string, text: string]}
 */
export function standingOf({ verdict, lacks, key, local }) {
  if (verdict === "refused") return ["bad", key ? t("Key refused") : t("Needs a key")];
  if (lacks === "key") return ["warn", t("Needs a key")];
  if (lacks === "address") return ["warn", t("Needs an address")];
  if (lacks === "model" && !local) return ["warn", t("Needs a model")];
  if (lacks === "other") return ["bad", t("Cannot be used")];
  return verdict === "accepted" ? ["good", t("Works")] : ["", t("Not tried yet")];
}

/**
 * Why a session cannot begin on it.
 * @param {Provider} provider
 */
export function lackOf({ lacks, local, reason, address_in_force }) {
  if (lacks === "key") return t("Enter a key first.");
  if (lacks === "address") return t("Enter an address first.");
  if (lacks !== "model") return reason ?? "";
  if (!local) return t("Pick a model first, or type its name.");
  return t("No model was found at {address}. Start the server, or type a model's name.", {
    address: address_in_force ?? "",
  });
}

/**
 * Why a provider gave no list of its models.
 * @param {string} code
 * @param {Provider} provider
 */
export function checkProblemOf(code, provider) {
  const values = { provider: titleOf(provider.name), address: provider.address_in_force ?? "" };
  if (code === "unconfigured") return lackOf(provider);
  if (code === "refused" && !provider.key) return t("{provider} asks for a key.", values);
  if (code === "refused")
    return t("{provider} has refused this key. Copy it again, or make a new one.", values);
  if (code === "no_list")
    return t("{address} gives no list of models, so your first message will try it.", values);
  return t("No usable answer came from {address}. Check the address and your connection.", values);
}

/** @type {Record<string, (() => string) | undefined>} */
const FAULTS = {
  bad_key: () => t("The key has a space, a quote or another odd character. Copy it again."),
  bad_address: () => t("The address must be a URL that begins with http:// or https://."),
  bad_model: () => t("That is no name of a model."),
  bad_name: () =>
    t("The name must begin with a letter, and have only lower-case letters, digits and hyphens."),
  name_taken: () => t("A provider has that name already."),
  is_default: () => t("New sessions use this provider. Choose another for them first."),
  outranked: () =>
    t("Nothing was saved, because dsh was started with another value, or this folder sets one."),
  not_in_force: () => t("It is saved, but does not count here."),
  shared_key: () => t("Nothing was saved, because another provider would get this key too."),
  key_would_move: () =>
    t("The address was not changed, because a secret that this page cannot remove would be sent there."),
  tied_setting: () =>
    t("Nothing was saved, because your config has a setting for the present provider alone."),
  model_needs_default: () => t("This provider's model can be saved only as you choose it for new sessions."),
};

/** The server's own words name the file and the line, which the user needs for these. */
const WITH_DETAIL = ["outranked", "not_in_force", "shared_key", "tied_setting"];

/**
 * @param {unknown} error
 * @returns {[text: string, detail?: string]}
 */
export function faultOf(error) {
  const code = error instanceof ApiError ? error.code : "";
  const text = FAULTS[code]?.();
  if (!text) return [t("That did not work."), messageOf(error)];
  return WITH_DETAIL.includes(code) ? [text, messageOf(error)] : [text];
}
