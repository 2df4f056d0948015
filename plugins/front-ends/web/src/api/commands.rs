//! Slash commands, and completions.

use std::path::PathBuf;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use dsh_front_end::completion::{self, Offers};
use dsh_front_end::idle::{InUse, Purpose};
use dsh_front_end::slash;
use dsh_sdk::{Entry, Fault};
use dsh_services::CallContext;
use dsh_services::agents::RunningSessions;
use dsh_services::slash::{Complete, Effect, Run, Slash};
use dsh_services::user::Choice;
use serde::Deserialize;
use serde_json::Value;

use super::{Error, Reply, Routes, Shared};
use crate::app::App;

pub fn routes() -> Routes {
    Routes::new()
        .route("/commands", get(list))
        .route("/commands/{name}", get(complete).post(run))
        .route("/completions", post(offers))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommandParams {
    session: Option<String>,
    args: String,
}

pub async fn list(
    State(app): Shared,
    Query(CommandParams { session, .. }): Query<CommandParams>,
) -> Reply<Json<Value>> {
    let _in_use = wake(&app, session.as_deref()).await;
    Ok(Json(slash::list(&app.client, session.as_deref()).await?.iter().map(slash::describe).collect()))
}

/// A session has its own commands only while it is open.
async fn wake(app: &App, session: Option<&str>) -> Option<InUse> {
    Some(super::sessions::wake(app, session?).await)
}

async fn find(app: &App, name: &str, session: Option<&str>) -> Reply<Entry<Slash>> {
    let found = slash::list(&app.client, session).await?.into_iter().find(|command| command.name == name);
    found.ok_or_else(|| Error::missing("command; /help lists them"))
}

pub async fn complete(
    State(app): Shared,
    Path(name): Path<String>,
    Query(line): Query<CommandParams>,
) -> Reply<Json<Vec<Choice>>> {
    let _in_use = wake(&app, line.session.as_deref()).await;
    let cwd = match &line.session {
        Some(session) => app.folder_of(session).await?,
        None => None,
    };
    let command = find(&app, &name, line.session.as_deref()).await?;
    let open_session = if cwd.is_some() { line.session } else { None };
    let context = CallContext { session: open_session, cwd, ..CallContext::default() };
    match context.scope(command.call(Complete { args: line.args })).await {
        Err(fault) if fault.code == Fault::UNKNOWN_METHOD => Ok(Json(Vec::new())),
        choices => Ok(Json(choices?)),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompletionParams {
    /// The input up to the cursor.
    text: String,
    session: Option<String>,
    /// The folder of a chat that has no session yet.
    cwd: Option<PathBuf>,
}

pub async fn offers(State(app): Shared, Json(input): Json<CompletionParams>) -> Reply<Json<Offers>> {
    let CompletionParams { text, session, cwd } = input;
    let _in_use = wake(&app, session.as_deref()).await;
    let folder = match &session {
        Some(session) => app.folder_of(session).await?,
        None => None,
    };
    let session = if folder.is_some() { session } else { None };
    let workspace = &app.environment.cwd;
    let cwd = folder.or(cwd.map(|cwd| workspace.join(cwd))).unwrap_or_else(|| workspace.clone());
    let context = CallContext { session, cwd: Some(cwd), ..CallContext::default() };
    Ok(Json(context.scope(completion::offers(&app.client, &text)).await))
}

pub async fn run(
    State(app): Shared,
    Path(name): Path<String>,
    Json(line): Json<CommandParams>,
) -> Reply<Json<Effect>> {
    let mut context = CallContext::default();
    let mut turn_guard = None;
    let _in_use;
    if let Some(session) = &line.session {
        (context, _in_use) = app.open(session, Purpose::Work).await?;
    }
    let command = find(&app, &name, line.session.as_deref()).await?;
    if let Some(session) = &line.session
        && !command.meta.runs_during_turn(&line.args)
    {
        turn_guard = app.turn_lock(session).try_lock_owned().ok();
        if turn_guard.is_none()
            || app.client.list::<RunningSessions>(None).await?.iter().any(|it| it.name == *session)
        {
            return Err(Error::new(
                StatusCode::CONFLICT,
                "busy",
                "a command cannot run during a turn; wait, or stop it",
            ));
        }
    }
    let effect = context.scope(command.call(Run { args: line.args.trim().to_owned() })).await;
    drop(turn_guard);
    app.bump_revision();
    Ok(Json(effect?))
}
