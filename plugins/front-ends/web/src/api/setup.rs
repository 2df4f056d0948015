//! Whether a model is ready, and setting one up in a single request.

use axum::Json;
use axum::extract::State;
use axum::routing::get;
use dsh_front_end::restarts::call_when_up;
use dsh_sdk::Fault;
use dsh_services::llm::{self, Resolve, Route};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Reply, Routes, Shared};
use crate::app::App;
use crate::providers::overview::{Overview, Provider};
use crate::providers::save::{self, Change};
use crate::{env_file, providers};

pub fn routes() -> Routes {
    Routes::new().route("/setup", get(show).post(save))
}

/// The route of a new session, or why there is none. A loop need not use `llm` at all, so only one fault counts.
pub async fn usual_route(app: &App) -> Result<Option<Route>, Fault> {
    match call_when_up(&app.client, Resolve::default()).await {
        Err(fault) if fault.code == llm::UNCONFIGURED => Err(fault),
        resolved => Ok(resolved.ok()),
    }
}

pub async fn show(State(app): Shared) -> Reply<Json<Value>> {
    let lacks = usual_route(&app).await.err();
    let providers = Overview::take(&app).await.map(|all| all.providers).unwrap_or_default();
    Ok(Json(json!({
        "ready": lacks.is_none(),
        "reason": lacks.map(|fault| fault.message),
        "file": env_file::path(&app),
        "providers": providers.iter().map(describe).collect::<Value>(),
    })))
}

fn describe(provider: &Provider) -> Value {
    json!({
        "name": provider.name(),
        "hint": provider.adapter.meta.hint,
        "configured": provider.adapter.meta.configured,
        "model": provider.offer.route.model,
        "key_variable": provider.key.variables.first(),
        "url_variable": provider.address.variables.first(),
        "base_url": provider.default_address(),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    adapter: String,
    key: Option<String>,
    base_url: Option<String>,
    model: Option<String>,
}

/// Saves what is given, and makes the provider the one for new sessions. An address without a key keeps the key.
pub async fn save(State(app): Shared, Json(choice): Json<Choice>) -> Reply<Json<Route>> {
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let Choice { adapter, key, base_url, model } = choice;
    let model = given(model);
    let default = model.is_some();
    let change =
        Change { key: given(key), base_url: given(base_url), model, keep_key: true, default }.tidied()?;
    let _lock = providers::lock(&app).await?;
    save::save(&app, &adapter, &change).await?;
    if app.client.call(Resolve::default()).await.ok().is_none_or(|usual| usual.name != adapter) {
        save::save(&app, &adapter, &Change { default: true, ..Change::default() }).await?;
    }
    Ok(Json(app.client.call(Resolve::default()).await?))
}
