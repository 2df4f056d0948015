//! The routes of the Models view. No key is ever in a reply.
//!
//! - `GET /setup`: whether a model is `ready`, or the `reason`; the `file` for keys; the `providers`.
//! - `POST /setup` takes `adapter`, `key`, `base_url`, `model`. Saves them, makes the provider the default, and gives
//!   the `llm::Route`. A new address keeps the key.
//! - `GET /providers`: `ready`, the `default`, where it is `chosen`, and the `providers`. Each has `key`, `address` and
//!   `model` as `{value, origin, source}`, what it `lacks`, and a `verdict`: `accepted`, `refused` or null. A key has
//!   no value.
//! - `PATCH /providers/NAME` takes `key`, `base_url`, `model`, each of up to 8 KiB and cleared by `""`; `default`;
//!   `keep_key`. Saves them. A new address fails as `key_would_move` without `key` or `keep_key`.
//! - `POST /providers`, `DELETE /providers/NAME` takes `name`, `base_url`, `key`, `model`. Adds or removes a provider
//!   of your own. Its key is in `DSH_PROVIDER_NAME_KEY`.
//! - `GET /providers/NAME/models`: the models that dsh knows.
//! - `POST /providers/NAME/check`: asks the provider: its `models`, the `verdict`, and any `problem`.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, patch, post};
use dsh_services::llm::{ModelInfo, Models};
use serde_json::{Value, json};

use super::{Reply, Routes, Shared, setup};
use crate::app::App;
use crate::providers::custom::{self, NewProvider};
use crate::providers::overview::{Overview, Provider};
use crate::providers::save::{self, Change};
use crate::providers::verdicts::{self, Check};
use crate::{env_file, providers};

pub fn routes() -> Routes {
    Routes::new()
        .route("/providers", get(list).post(add))
        .route("/providers/{name}", patch(change).delete(remove))
        .route("/providers/{name}/models", get(models))
        .route("/providers/{name}/check", post(check))
}

async fn list(State(app): Shared) -> Reply<Json<Value>> {
    let usual = setup::usual_route(&app).await;
    let all = Overview::take(&app).await?;
    let mut providers = Vec::new();
    for provider in &all.providers {
        providers.push(describe(&app, &all, provider).await);
    }
    Ok(Json(json!({
        "ready": usual.is_ok(),
        "default": usual.ok().flatten().map(|route| json!({ "name": route.name, "model": route.model })),
        "chosen": all.llm.setting(&app, "adapter"),
        "key_file": env_file::path(&app),
        "can_add": all.many.is_some(),
        "providers": providers,
    })))
}

async fn describe(app: &App, all: &Overview, provider: &Provider) -> Value {
    json!({
        "name": provider.name(),
        "custom": provider.is_custom,
        "local": provider.adapter.meta.finds_model,
        "takes_key": provider.is_custom || !provider.key.variables.is_empty(),
        "takes_address": provider.is_custom || !provider.address.variables.is_empty(),
        "key": provider.key.setting,
        "address": provider.address.setting,
        "model": all.model_of(app, provider),
        "address_in_force": provider.address_in_force(),
        "model_in_force": provider.offer.route.model,
        "shares_key_with": all.sharing_key(provider).map(Provider::name).collect::<Vec<_>>(),
        "lacks": provider.lack(app).await,
        "reason": provider.offer.lacks,
        "verdict": verdicts::of(app, provider).await,
    })
}

async fn add(State(app): Shared, Json(new): Json<NewProvider>) -> Reply<StatusCode> {
    let _lock = providers::lock(&app).await?;
    custom::add(&app, new).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn change(
    State(app): Shared,
    Path(name): Path<String>,
    Json(change): Json<Change>,
) -> Reply<StatusCode> {
    let change = change.tidied()?;
    let _lock = providers::lock(&app).await?;
    save::save(&app, &name, &change).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn remove(State(app): Shared, Path(name): Path<String>) -> Reply<StatusCode> {
    let _lock = providers::lock(&app).await?;
    custom::remove(&app, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Those that dsh knows of. Nobody is contacted.
async fn models(State(app): Shared, Path(route): Path<String>) -> Reply<Json<Vec<ModelInfo>>> {
    Ok(Json(app.client.call(Models { route, ask: false }).await?))
}

async fn check(State(app): Shared, Path(name): Path<String>) -> Reply<Json<Check>> {
    let all = Overview::take(&app).await?;
    let check = verdicts::check(&app, all.find(&name)?).await;
    app.bump_revision();
    Ok(Json(check))
}
