//! The host's rows and settings.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use dsh_sdk::control::{Dump, Inspect, Inspection, Mount, Restart, Ticket, Unmount, Wait};
use serde::Deserialize;
use serde_json::Value;

use super::{Error, Reply, Routes, Shared};
use crate::app::App;

pub fn routes() -> Routes {
    Routes::new()
        .route("/plugins", get(inspect))
        .route("/plugins/{row}/{action}", post(change))
        .route("/reload", post(reload))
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

async fn settle(app: &App, Ticket { ticket }: Ticket) -> Reply<StatusCode> {
    let settled = app.client.call(Wait { ticket }).await;
    app.bump_revision();
    Ok(settled.map(|()| StatusCode::NO_CONTENT)?)
}
