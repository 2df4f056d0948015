//! The host's rows and settings.

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Extension, Json};
use dsh_sdk::control::{Dump, Inspect, Inspection, Mount, Restart, Ticket, Unmount, Wait};
use serde::Deserialize;
use serde_json::{Value, json};

use super::folders::real_path;
use super::{Error, Reply, Routes, Shared};
use crate::app::App;
use crate::servers::Servers;

pub fn routes() -> Routes {
    Routes::new()
        .route("/plugins", get(inspect))
        .route("/plugins/{row}/{action}", post(change))
        .route("/reload", post(reload))
        .route("/busy", get(busy))
        .route("/config", get(config))
}

pub async fn inspect(State(app): Shared) -> Reply<Json<Inspection>> {
    Ok(Json(app.client.call(Inspect {}).await?))
}

pub async fn config(State(app): Shared) -> Reply<Json<Value>> {
    Ok(Json(app.client.call(Dump {}).await?))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Enable,
    Disable,
    Restart,
}

pub async fn change(State(app): Shared, Path((id, action)): Path<(String, Action)>) -> Reply<StatusCode> {
    let rows = app.client.call(Inspect {}).await?.rows;
    let row = rows.iter().find(|row| row.id == id).ok_or_else(|| Error::missing("row"))?;
    if id == app.row || row.command.is_some() {
        return Err(Error::invalid(format!(
            "row `{id}` is a command, which runs only when dsh is started with it"
        )));
    }
    let ticket = match action {
        Action::Enable => app.client.call(Mount { id, ..Mount::default() }).await?,
        Action::Disable => app.client.call(Unmount { id }).await?,
        Action::Restart => app.client.call(Restart { id }).await?,
    };
    settle(&app, ticket).await
}

pub async fn reload(State(app): Shared) -> Reply<StatusCode> {
    let reloaded = dsh_sdk::control::reload(&app.client).await;
    app.bump_revision();
    Ok(reloaded.map(|()| StatusCode::NO_CONTENT)?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BusyParams {
    cwd: Option<PathBuf>,
}

async fn busy(
    State(app): Shared,
    Extension(servers): Extension<Arc<Servers>>,
    Query(BusyParams { cwd }): Query<BusyParams>,
) -> Reply<Json<Value>> {
    let folder = match cwd {
        Some(cwd) => Some(real_path(&app, cwd).await?),
        None => None,
    };
    Ok(Json(json!({ "busy": servers.is_busy(folder).await? })))
}

async fn settle(app: &App, Ticket { ticket }: Ticket) -> Reply<StatusCode> {
    let settled = app.client.call(Wait { ticket }).await;
    app.bump_revision();
    Ok(settled.map(|()| StatusCode::NO_CONTENT)?)
}
