//! Making a provider the one for new sessions.

use std::path::Path;

use dsh_sdk::Fault;
use dsh_services::llm::{Overrides, Resolve, UNCONFIGURED};
use serde_json::Value;

use super::edits::Edits;
use super::overview::{Overview, Provider, Table};
use super::refusal;
use super::save::given;
use super::setting::Source;
use crate::api::Reply;
use crate::app::App;
use crate::env_file;

/// Names it in `config.toml`. Lines in `.env` would beat that file for good, so they go. So does the model of `llm`,
/// which would be asked of every later default provider; it stays with the one that it was for.
pub fn plan(app: &App, all: &Overview, provider: &Provider, new_model: &Option<String>) -> Reply<Edits> {
    let llm = &all.llm;
    let name = provider.name();
    let usual = all.usual.as_deref().unwrap_or(name);
    if let Some(adapter) = llm.setting(app, "adapter") {
        adapter.ensure_yields_to(app, "default provider", Some(name))?;
    }
    if usual != name {
        ensure_nothing_tied(app, llm, "adapter")?;
    }
    ensure_nothing_returns(app, llm)?;

    let mut edits = Edits::default();
    let old_model = llm.setting(app, "model");
    if let Some(old) = &old_model {
        if usual != name {
            old.ensure_yields_to(app, "default provider", None)?;
        }
        let is_replaced = usual == name && new_model.is_some();
        if let Some(key) =
            own_model_key(all, usual).filter(|_| !is_replaced && old.source != Source::Override)
        {
            edits.key(key, old.value.as_deref());
        }
        edits.key(llm.config_key("model"), None);
    }
    edits.key(llm.config_key("adapter"), Some(name));
    let model = match provider.model.config_key {
        Some(_) => None,
        None if new_model.is_none() && usual == name => {
            old_model.as_ref().and_then(|old| old.value.as_deref())
        }
        None => given(new_model),
    };
    // A new table begins as a copy of the profile's, and so may have the old model again.
    if model.is_some() || old_model.is_some() {
        edits.key(llm.config_key("model"), model);
    }
    for variable in [llm.variables("adapter"), llm.variables("model")].concat() {
        edits.variable(&variable, None);
    }
    Ok(edits)
}

/// The key for the model of the route or the provider `name`.
fn own_model_key(all: &Overview, name: &str) -> Option<String> {
    if all.llm.dump["config"]["routes"]["fields"][name].is_object() {
        return Some(all.llm.child("routes").child(name).config_key("model"));
    }
    all.find(name).ok()?.model.config_key.clone()
}

/// The keys of `llm` that are meant only for the present value of `anchor`.
fn tied_to<'a>(llm: &'a Table, anchor: &'a str) -> impl Iterator<Item = &'a String> {
    let is_tied =
        move |schema: &Value| schema["x-tied-to"].as_array().is_some_and(|all| all.contains(&anchor.into()));
    let keys = llm.row.manifest.config["properties"].as_object().into_iter().flatten();
    keys.filter(move |(_, schema)| is_tied(schema)).map(|(key, _)| key)
}

/// A key such as `key_command` or `headers` would otherwise go to another provider.
pub fn ensure_nothing_tied(app: &App, llm: &Table, anchor: &str) -> Reply<()> {
    match tied_to(llm, anchor).find_map(|key| Some((key, llm.setting(app, key)?))) {
        Some((key, setting)) => Err(tied(key, &setting.origin)),
        None => Ok(()),
    }
}

/// Such a key is dropped while a line of `.env` replaces the adapter beside it, and would count again without that.
fn ensure_nothing_returns(app: &App, llm: &Table) -> Reply<()> {
    let is_by_env = |dropped: &&Value| {
        let by = dropped["by"].as_str().and_then(|origin| origin.rsplit_once(':'));
        by.is_some_and(|(file, _line)| Path::new(file) == env_file::path(app))
    };
    match llm.dump["dropped"].as_array().into_iter().flatten().find(is_by_env) {
        Some(it) => {
            Err(tied(it["key"].as_str().unwrap_or_default(), it["origin"].as_str().unwrap_or_default()))
        }
        None => Ok(()),
    }
}

fn tied(key: &str, origin: &str) -> crate::api::Error {
    let message =
        format!("`{key}` at {origin} is meant for another provider or model; move it into a route first");
    refusal("tied_setting", message)
}

/// Fails as [`UNCONFIGURED`] if a session could not begin on it. A local server may be asked for its model.
pub async fn ensure_usable(app: &App, name: &str, model: Option<&str>) -> Reply<()> {
    let route = Some(name.to_owned());
    let overrides = Overrides { route, model: model.map(str::to_owned), ..Overrides::default() };
    let resolved = app.client.call(Resolve { overrides }).await;
    resolved.map_err(|fault| Fault::new(UNCONFIGURED, fault.message))?;
    Ok(())
}
