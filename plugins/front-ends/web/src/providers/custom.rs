//! The providers that the user adds: any server that speaks OpenAI's Chat Completions.

use serde::Deserialize;

use super::edits::Edits;
use super::overview::{Overview, Provider};
use super::refusal;
use super::save::{Change, ensure_in_force, given};
use super::setting::Source;
use crate::api::{Error, Reply};
use crate::app::App;

const MAX_NAME_BYTES: usize = 40;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewProvider {
    pub name: String,
    base_url: String,
    key: Option<String>,
    model: Option<String>,
}

/// Hold the [lock](super::lock) for this.
pub async fn add(app: &App, NewProvider { name, base_url, key, model }: NewProvider) -> Reply<()> {
    let is_plain =
        name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    if !is_plain || !name.starts_with(|c: char| c.is_ascii_lowercase()) || name.len() > MAX_NAME_BYTES {
        let rule = format!("a letter and then lower-case letters, digits and `-`, {MAX_NAME_BYTES} at most");
        return Err(refusal("bad_name", format!("the name must be {rule}")));
    }
    let change = Change { key, base_url: Some(base_url), model, ..Change::default() }.tidied()?;
    let address = given(&change.base_url).ok_or_else(needs_address)?;
    let all = Overview::take(app).await?;
    let many =
        all.many.as_ref().ok_or_else(|| Error::invalid("no running plugin takes further providers"))?;
    // `/model default` and `--adapter lm-studio` mean something already.
    if name == "default" || all.names.contains(&name) || all.names.contains(&name.replace('-', "")) {
        return Err(refusal("name_taken", format!("there is a provider or a route `{name}` already")));
    }

    let table = many.child(&name);
    let mut edits = Edits::default();
    edits.key(table.config_key("base_url"), Some(address));
    if let Some(model) = given(&change.model) {
        edits.key(table.config_key("model"), Some(model));
    }
    let variable = own_variable(&name);
    if let Some(key) = given(&change.key) {
        // A key that an earlier provider of this name has left must go before the config names its variable.
        crate::env_file::amend(app, &[(variable.clone(), None)])?;
        edits.key(table.config_key("key_variable"), Some(&variable));
        edits.variable(&variable, Some(key));
    }
    edits.apply(app).await?;
    ensure_in_force(app, &name, &change).await
}

/// Hold the [lock](super::lock) for this.
pub async fn remove(app: &App, name: &str) -> Reply<()> {
    let all = Overview::take(app).await?;
    let provider = all.find(name)?;
    let is_removable = provider.is_custom && provider.address.source() == Source::Config;
    let Some(many) = all.many.as_ref().filter(|_| is_removable) else {
        return Err(Error::invalid(format!("`{name}` is not a provider that your config.toml adds")));
    };
    let mut edits = Edits::default();
    if all.llm.setting(app, "adapter").is_some_and(|adapter| adapter.value.as_deref() == Some(name)) {
        return Err(refusal("is_default", "new sessions use this provider; choose another first"));
    }
    edits.key(many.config_key(name), None);
    edits.variable(&own_variable(name), None);
    edits.apply(app).await
}

pub(super) fn plan_key(provider: &Provider, key: Option<&str>, edits: &mut Edits) {
    let table = &provider.table;
    let variable = provider.key.variables.first().cloned().unwrap_or_else(|| own_variable(provider.name()));
    // A key in the config would beat the variable.
    if provider.key.source() == Source::Config {
        edits.key(table.config_key("api_key"), None);
    }
    // A provider that names a variable needs a key.
    edits.key(table.config_key("key_variable"), key.and(Some(&variable)));
    edits.variable(&variable, key);
}

pub(super) fn needs_address() -> Error {
    refusal("bad_address", "a provider that you add needs an address")
}

/// Its prefix keeps it from being that of another provider, or of another program.
fn own_variable(name: &str) -> String {
    format!("DSH_PROVIDER_{}_KEY", name.to_ascii_uppercase().replace('-', "_"))
}
