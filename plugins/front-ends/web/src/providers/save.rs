//! Changing one provider's key, address and model.

use dsh_sdk::control::Secrets;
use serde::Deserialize;

use super::edits::Edits;
use super::overview::{Overview, Provider};
use super::setting::Source;
use super::{custom, default, refusal};
use crate::api::{Error, Reply};
use crate::app::App;

/// Limit: A provider's key, address or model that the web app saves. A longer one is refused.
const MAX_VALUE_BYTES: usize = 8192;

/// What is absent stays as it is, and an empty text clears the value.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Change {
    pub key: Option<String>,
    pub base_url: Option<String>,
    pub model: Option<String>,
    /// Whether the present key may go to a new address.
    pub keep_key: bool,
    /// Whether new sessions are to use this provider.
    pub default: bool,
}

impl Change {
    /// Trims the values, and fails if one cannot be right.
    pub fn tidied(self) -> Reply<Self> {
        let tidy = |text: Option<String>, what: &str| {
            let Some(text) = text else { return Ok(None) };
            let text = text.trim();
            // A line of `.env` has its value in single quotes. A model's name goes into TOML, and may have any.
            let is_odd =
                |c: char| if what == "model" { c.is_control() } else { !c.is_ascii_graphic() || c == '\'' };
            if text.len() > MAX_VALUE_BYTES || text.contains(is_odd) {
                let message =
                    format!("the {what} is too long, or has a space, a quote or another odd character");
                return Err(refusal(&format!("bad_{what}"), message));
            }
            Ok(Some(text.to_owned()))
        };
        let key = tidy(self.key, "key")?;
        let base_url = tidy(self.base_url, "address")?;
        let model = tidy(self.model, "model")?;
        let is_web =
            |url: &str| url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !given(&base_url).is_none_or(is_web) {
            return Err(refusal(
                "bad_address",
                "the address must be a URL that begins with http:// or https://",
            ));
        }
        Ok(Self { key, base_url, model, ..self })
    }
}

/// The new value, unless it is absent or cleared.
pub fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|text| !text.is_empty())
}

/// Hold the [lock](super::lock) for this.
pub async fn save(app: &App, name: &str, change: &Change) -> Reply<()> {
    let before = Overview::take(app).await?;
    let provider = before.find(name)?;
    let mut edits = Edits::default();
    if change.key.is_some() {
        plan_key(app, &before, provider, given(&change.key), &mut edits)?;
    }
    if change.base_url.is_some() {
        plan_address(app, provider, given(&change.base_url), &mut edits)?;
    }
    if change.model.is_some() {
        plan_model(app, &before, provider, change, &mut edits)?;
    }
    // The model of `llm` would beat the one that is saved for the usual provider.
    let is_model_hidden = before.is_usual(provider) && before.llm.setting(app, "model").is_some();
    let mut as_default = None;
    if change.default || change.model.is_some() && is_model_hidden {
        as_default = Some(default::plan(app, &before, provider, &change.model)?);
    }
    if moves(provider, &change.base_url) && !change.keep_key {
        keep_secrets_behind(app, &before, provider, change).await?;
    }

    edits.apply(app).await?;
    if change.default {
        default::ensure_usable(app, name, given(&change.model)).await?;
    }
    if let Some(edits) = as_default {
        edits.apply(app).await?;
    }
    ensure_in_force(app, name, change).await
}

fn plan_key(
    app: &App,
    all: &Overview,
    provider: &Provider,
    key: Option<&str>,
    edits: &mut Edits,
) -> Reply<()> {
    let field = &provider.key;
    if let Some(setting) = &field.setting {
        setting.ensure_yields_to(app, "key", key)?;
    }
    // Two dialects of one provider are meant to share all their settings.
    if let Some(other) = all.sharing_key(provider).find(|other| other.key.config_key != field.config_key) {
        let message = format!("the key is not saved, because it would also be that of `{}`", other.name());
        return Err(refusal("shared_key", message));
    }
    match (key, field.variables.first()) {
        _ if provider.is_custom => custom::plan_key(provider, key, edits),
        (None, _) => edits.clear(field),
        (Some(_), Some(variable)) => edits.variable(variable, key),
        (Some(_), None) => return Err(no_variable(provider)),
    }
    Ok(())
}

fn plan_address(app: &App, provider: &Provider, address: Option<&str>, edits: &mut Edits) -> Reply<()> {
    let field = &provider.address;
    if let Some(setting) = &field.setting {
        setting.ensure_yields_to(app, "address", address)?;
    }
    match (address, field.variables.first()) {
        (None, _) if provider.is_custom => return Err(custom::needs_address()),
        (None, _) => edits.clear(field),
        (Some(_), Some(variable)) => edits.variable(variable, address),
        (Some(_), None) if provider.is_custom => edits.key(provider.table.config_key("base_url"), address),
        (Some(_), None) => return Err(no_variable(provider)),
    }
    Ok(())
}

fn plan_model(
    app: &App,
    all: &Overview,
    provider: &Provider,
    change: &Change,
    edits: &mut Edits,
) -> Reply<()> {
    let field = &provider.model;
    let model = given(&change.model);
    if let Some(setting) = all.model_of(app, provider) {
        setting.ensure_yields_to(app, "model", model)?;
    }
    if all.is_usual(provider) {
        default::ensure_nothing_tied(app, &all.llm, "model")?;
    }
    match &field.config_key {
        Some(key) => {
            edits.key(key.clone(), model);
            field.variables.iter().for_each(|name| edits.variable(name, None));
        }
        None if change.default || model.is_none() => {}
        None => {
            return Err(refusal(
                "model_needs_default",
                "only the default provider can have this model saved",
            ));
        }
    }
    Ok(())
}

fn no_variable(provider: &Provider) -> Error {
    Error::invalid(format!("`{}` has no variable for that; set it in its row's config", provider.name()))
}

/// Whether its requests would go elsewhere. A gateway's paths may belong to different parties, so any change counts.
fn moves(provider: &Provider, address: &Option<String>) -> bool {
    let present = provider.address_in_force().map(|present| present.trim_end_matches('/'));
    match address.as_deref() {
        None => false,
        Some("") => provider.address.is_saved(),
        Some(address) => present != Some(address.trim_end_matches('/')),
    }
}

/// Sees to it that no secret of the old address reaches the new one, not even for a moment.
async fn keep_secrets_behind(app: &App, all: &Overview, provider: &Provider, change: &Change) -> Reply<()> {
    let would_move = || refusal("key_would_move", "the present key would be sent to the new address");
    if all.has_other_credentials(app, provider) {
        return Err(would_move());
    }
    if provider.key.setting.is_none() {
        return Ok(());
    }
    if change.key.is_none() {
        return Err(would_move());
    }
    let has_new_key = given(&change.key).is_some();
    let is_address_in_env = match given(&change.base_url) {
        Some(_) => !provider.is_custom,
        None => provider.address.source() == Source::Env,
    };
    if has_new_key && is_address_in_env {
        // One write of `.env` changes both.
        return Ok(());
    }
    let mut edits = Edits::default();
    edits.clear(&provider.key);
    edits.apply(app).await?;
    let has_another = Overview::take(app).await?.find(provider.name())?.key.setting.is_some();
    if has_another && !has_new_key { Err(would_move()) } else { Ok(()) }
}

/// A later layer may beat what was saved, and a profile that is broken elsewhere is not applied at all.
pub async fn ensure_in_force(app: &App, name: &str, change: &Change) -> Reply<()> {
    let not_in_force = |what: &str, why: Option<String>| {
        let why = why.map_or_else(|| "its warnings say why".to_owned(), |origin| format!("{origin} counts"));
        Err(refusal("not_in_force", format!("the {what} is saved, but dsh has not applied it; {why}")))
    };
    let now = Overview::take(app).await?;
    let Ok(provider) = now.find(name) else { return not_in_force("provider", None) };
    if let Some(key) = given(&change.key)
        && !app.client.call(Secrets {}).await?.values.iter().any(|secret| secret == key)
    {
        return not_in_force("key", None);
    }
    let differs = |shown: Option<&str>, wanted: &str| shown != Some(wanted);
    // An address with credentials or a query is shown masked.
    if given(&change.base_url)
        .is_some_and(|url| !url.contains(['@', '?']) && differs(provider.address.value(), url))
    {
        return not_in_force("address", None);
    }
    let model = now.model_of(app, provider);
    let shown = model.as_ref().and_then(|model| model.value.as_deref());
    if given(&change.model).is_some_and(|wanted| differs(shown, wanted)) {
        return not_in_force("model", model.filter(|it| it.source == Source::Layer).map(|it| it.origin));
    }
    if change.default && !now.is_usual(provider) {
        let chosen = now.llm.setting(app, "adapter").filter(|it| it.source == Source::Layer);
        let replaced_by = now.llm.dump["dropped"][0]["by"].as_str().map(str::to_owned);
        return not_in_force("default provider", chosen.map(|it| it.origin).or(replaced_by));
    }
    Ok(())
}
