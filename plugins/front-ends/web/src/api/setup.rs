//! Setting up a model: the variables that an adapter's manifest binds go into the user's `.env`.

use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Json;
use axum::extract::State;
use axum::routing::get;
use dsh_sdk::control::Inspect;
use dsh_sdk::{Class, Fault};
use dsh_services::llm::{self, Adapters, Overrides, Resolve, Route};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Error, Reply, Routes, Shared};
use crate::app::App;
use crate::env_file;

/// How long an adapter may take to start again with its new settings.
const RESTART_TIMEOUT: Duration = Duration::from_secs(3);

pub fn routes() -> Routes {
    Routes::new().route("/setup", get(show).post(save))
}

#[derive(Serialize)]
struct Provider {
    name: String,
    hint: Option<String>,
    configured: bool,
    model: Option<String>,
    key_variable: Option<String>,
    url_variable: Option<String>,
    base_url: Option<String>,
}

async fn providers(app: &App) -> Result<Vec<Provider>, Fault> {
    let client = &app.client;
    let rows = client.call(Inspect {}).await?.rows;
    let offers = client.call(llm::List {}).await?;
    let mut providers = Vec::new();
    for adapter in client.list::<Adapters>(None).await? {
        let Some(manifest) = rows.iter().find(|row| row.id == adapter.row).map(|row| &row.manifest) else {
            continue;
        };
        let mut bindings = manifest.bindings.iter();
        let key = bindings.clone().find(|binding| binding.class == Class::Secret);
        let url = bindings.find(|binding| binding.key == "base_url");
        let offer = offers.iter().find(|offer| offer.route.name == adapter.name);
        // A plugin with one provider need not say which of its variables are that one's.
        let meta = &adapter.meta;
        let is_one_of_many = manifest.bindings.iter().any(|binding| binding.key.ends_with(".api_key"));
        let key_variable =
            meta.key_variable.clone().or_else(|| key.filter(|_| !is_one_of_many)?.variable.clone());
        let url_variable = meta.url_variable.clone().or_else(|| url?.variable.clone());
        if key_variable.is_none() && url_variable.is_none() {
            continue;
        }
        let default_url = manifest.config["properties"]["base_url"]["default"].as_str().map(str::to_owned);
        providers.push(Provider {
            name: adapter.name.clone(),
            hint: meta.hint.clone(),
            configured: meta.configured,
            model: offer.and_then(|offer| offer.route.model.clone()),
            key_variable,
            url_variable,
            base_url: meta.default_url.clone().or(default_url),
        });
    }
    Ok(providers)
}

pub async fn show(State(app): Shared) -> Reply<Json<Value>> {
    // A loop need not use `llm` at all, so only this one fault counts.
    let lacks =
        app.client.call(Resolve::default()).await.err().filter(|fault| fault.code == llm::UNCONFIGURED);
    let file = env_file::path(&app);
    let providers = providers(&app).await.unwrap_or_default();
    Ok(Json(
        json!({ "ready": lacks.is_none(), "reason": lacks.map(|it| it.message), "file": file, "providers": providers }),
    ))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    adapter: String,
    key: Option<String>,
    base_url: Option<String>,
    model: Option<String>,
}

pub async fn save(State(app): Shared, Json(choice): Json<Choice>) -> Reply<Json<Route>> {
    let given = |text: Option<String>| Some(text?.trim().to_owned()).filter(|text| !text.is_empty());
    let adapter = choice.adapter;
    let key = given(choice.key);
    let url = given(choice.base_url);
    let model = given(choice.model);
    let provider = providers(&app).await?.into_iter().find(|provider| provider.name == adapter);
    let Provider { key_variable, url_variable, .. } = provider.ok_or_else(|| Error::missing("adapter"))?;
    let is_web = |url: &String| url.starts_with("http://") || url.starts_with("https://");
    if !url.as_ref().is_none_or(is_web) {
        return Err(Error::invalid("the address must begin with http:// or https://"));
    }
    if key.is_some() && key_variable.is_none() || url.is_some() && url_variable.is_none() {
        return Err(Error::invalid(format!(
            "`{adapter}` has no variable for that; set it in its row's config"
        )));
    }
    let mut values: Vec<_> = [key_variable.zip(key), url_variable.zip(url)].into_iter().flatten().collect();
    let chosen = || ("DSH_ADAPTER".to_owned(), adapter.clone());
    if let Some(model) = &model {
        values.extend([chosen(), ("DSH_MODEL".to_owned(), model.clone())]);
    }
    env_file::save(&app, &values).await?;
    let wanted = Overrides { route: Some(adapter.clone()), model, ..Overrides::default() };
    let route = resolved(&app, wanted, &adapter).await?;
    // A configured adapter outranks each session's earlier choice, so it is named only if it must be.
    if app.client.call(Resolve::default()).await.ok().is_none_or(|usual| usual.name != adapter) {
        let model = ("DSH_MODEL".to_owned(), route.model.clone().unwrap_or_default());
        env_file::save(&app, &[chosen(), model]).await?;
        resolved(&app, Overrides::default(), &adapter).await?;
    }
    app.bump_revision();
    Ok(Json(route))
}

/// Waits for the rows that a saved value restarts, until `overrides` lead to the route `name`.
async fn resolved(app: &App, overrides: Overrides, name: &str) -> Result<Route> {
    let overrides = &overrides;
    env_file::retry_as_rows_change(app, RESTART_TIMEOUT, || async move {
        let route = app.client.call(Resolve { overrides: overrides.clone() }).await?;
        ensure!(route.name == name, "it is saved, but a setting chooses `{}`", route.name);
        Ok(route)
    })
    .await
}
