//! Listing, opening, changing and copying sessions.

use std::path::PathBuf;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use dsh_archive::Export;
use dsh_front_end::context_of;
use dsh_front_end::idle::{InUse, Purpose};
use dsh_front_end::settings::Settings;
use dsh_sdk::Fault;
use dsh_services::archive::{self, Events, Store};
use dsh_services::cost::{Costs, Tally};
use dsh_services::events::SessionStart;
use dsh_services::log::{Measure, Spent};
use dsh_services::sessions::{Hit, Search, Summary};
use dsh_services::{CallContext, approval, llm, modes};
use serde::Deserialize;
use serde_json::{Value, json};

use super::folders::real_folder;
use super::{Error, Reply, Routes, Shared, turns};
use crate::app::App;

/// The fault for viewing a session when opening it would move it into a shared store, or out of one.
pub const ELSEWHERE: &str = "elsewhere";
/// The fault for a new session that would have other permissions than its user has seen.
pub const PERMISSIONS_CHANGED: &str = "permissions_changed";
/// Limit: Hits of a search in the web app, unless the request gives a `limit`.
const HITS: u32 = 100;
/// Limit: Hits of one session in such a search.
const HITS_PER_SESSION: u32 = 3;

pub fn routes() -> Routes {
    Routes::new()
        .route("/options", get(options))
        .route("/search", get(search))
        .route("/stores", get(stores))
        .route("/sessions", get(list).post(create))
        .route("/sessions/{id}", get(show).patch(change).delete(delete))
        .route("/sessions/{id}/resume", post(resume))
        .route("/sessions/{id}/close", post(close))
        .route("/sessions/{id}/fork", post(fork))
        .route("/sessions/{id}/cost", get(cost))
        .route("/sessions/{id}/export", get(export))
}

/// What a new session can have, and would have.
pub async fn options(State(app): Shared) -> Json<Value> {
    let client = &app.client;
    let mode = |mode: modes::Mode| json!({ "name": mode.name, "description": mode.description });
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "cwd": app.environment.cwd,
        "settings": Settings::current(client).await,
        "modes": client.call(modes::List {}).await.unwrap_or_default().into_iter().map(mode).collect::<Value>(),
        "models": client.call(llm::List {}).await.unwrap_or_default(),
        "permissions": client.call(approval::Presets {}).await.unwrap_or_default(),
    }))
}

pub async fn list(State(app): Shared) -> Reply<Json<Vec<Summary>>> {
    Ok(Json(archive::list_without_branches(&app.client).await?))
}

pub async fn stores(State(app): Shared) -> Reply<Json<Vec<Store>>> {
    Ok(Json(archive::stores(&app.client).await?))
}

#[derive(Deserialize)]
pub struct SearchParams {
    text: String,
    limit: Option<u32>,
}

pub async fn search(
    State(app): Shared,
    Query(SearchParams { text, limit }): Query<SearchParams>,
) -> Reply<Json<Vec<Hit>>> {
    let search = Search { text, cwd: None, limit: limit.or(Some(HITS)), per_session: Some(HITS_PER_SESSION) };
    Ok(Json(dsh_archive::search(&app.client, search).await?))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CreateParams {
    cwd: Option<PathBuf>,
    settings: Settings,
    shown: Option<Shown>,
}

/// What the client has shown of [`options`].
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shown {
    permissions: Option<String>,
}

/// It refuses, and does not choose what was shown: that may be wider than the config now is, and would outlast it.
async fn check_shown(app: &App, shown: Option<Shown>) -> Result<(), Fault> {
    let Some(Shown { permissions }) = shown else { return Ok(()) };
    if Settings::current(&app.client).await.permissions == permissions {
        return Ok(());
    }
    Err(Fault::new(PERMISSIONS_CHANGED, "a new session's permissions are no longer those that were shown"))
}

pub async fn create(State(app): Shared, new: Option<Json<CreateParams>>) -> Reply<impl IntoResponse> {
    let Json(CreateParams { cwd, settings, shown }) = new.unwrap_or_default();
    let cwd = match cwd {
        Some(cwd) => Some(real_folder(&app, cwd).await?),
        None => None,
    };
    let (opened, _in_use) = app.sessions.create(cwd).await?;
    let session = opened.session.clone();
    let context = context_of(&opened);
    let set_up = async {
        if settings.permissions.is_none() {
            check_shown(&app, shown).await?;
        }
        context.clone().scope(settings.apply(&app.client)).await
    };
    if let Err(error) = set_up.await {
        // Or it would be left with other permissions than were asked for.
        let _ = remove(&app, session).await;
        return Err(error.into());
    }
    Ok((StatusCode::CREATED, describe(&app, context).await?))
}

/// It opens only a session that was closed as idle. Any other closed one has only its id.
pub async fn show(State(app): Shared, Path(id): Path<String>) -> Reply<Json<Value>> {
    let _in_use = wake(&app, &id).await;
    match app.folder_of(&id).await? {
        Some(cwd) => {
            describe(&app, CallContext { session: Some(id), cwd: Some(cwd), ..CallContext::default() }).await
        }
        None => {
            archive::read(&app.client, &id).await?.next().await?;
            Ok(Json(json!({ "id": id, "open": false })))
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ResumeParams {
    /// Whether the user only looks at the session, and has not asked to go on with it.
    look: bool,
}

pub async fn refuse_move_with_shared_store(app: &App, id: &str) -> Reply<()> {
    let home = archive::locate(&app.client, id).await?;
    if !home.earlier {
        return Ok(());
    }
    let present = archive::stores(&app.client).await?.into_iter().next().unwrap_or_default();
    if home.shared || present.shared {
        let message = format!("This session is in {}. Resuming moves it to {}.", home.name, present.name);
        return Err(Fault::new(ELSEWHERE, message).into());
    }
    Ok(())
}

/// Opens a session that was closed as idle, unless a swap of the store since then makes that a move.
pub async fn wake(app: &App, id: &str) -> InUse {
    let in_use = app.sessions.pin(id);
    if app.sessions.is_suspended(id) && refuse_move_with_shared_store(app, id).await.is_ok() {
        // If another process has taken it, it stays closed.
        let _ = app.sessions.open(id, Purpose::Work).await;
    }
    in_use
}

/// The folder of any session, also of one that is closed.
pub async fn stored_folder(app: &App, id: &str) -> Reply<PathBuf> {
    if let Some(folder) = app.folder_of(id).await? {
        return Ok(folder);
    }
    let first = Events::of(&app.client, id).await?.next().await?;
    let start = first.and_then(|(event, _)| event.read::<SessionStart>());
    Ok(start.ok_or_else(|| Error::missing("session"))?.cwd)
}

pub async fn resume(
    State(app): Shared,
    Path(id): Path<String>,
    Query(ResumeParams { look }): Query<ResumeParams>,
) -> Reply<Json<Value>> {
    // The server of its folder may have its lock, and the config is the reason that the user can act on.
    if let Ok(folder) = stored_folder(&app, &id).await {
        app.sessions.check_config(&folder).await?;
    }
    if look {
        refuse_move_with_shared_store(&app, &id).await?;
    }
    let (context, _in_use) = app.open(&id, Purpose::View).await?;
    describe(&app, context).await
}

pub async fn change(
    State(app): Shared,
    Path(id): Path<String>,
    Json(settings): Json<Settings>,
) -> Reply<Json<Value>> {
    let (context, _in_use) = app.open(&id, Purpose::Work).await?;
    let applied = context.clone().scope(settings.apply(&app.client)).await;
    app.bump_revision();
    applied?;
    describe(&app, context).await
}

async fn describe(app: &App, context: CallContext) -> Reply<Json<Value>> {
    let client = &app.client;
    let id = context.session.clone().unwrap_or_default();
    let cwd = context.cwd.clone();
    let size = client.call(Measure { session: id.clone() }).await?;
    let cost = client.call(Spent { session: id.clone() }).await?;
    let settings = context.clone().scope(Settings::current(client)).await;
    let route = context.scope(client.call(llm::Resolve::default())).await;
    let window = route.ok().and_then(|route| route.context_window);
    Ok(Json(json!({
        "id": id, "open": true, "cwd": cwd, "settings": settings, "size": size, "window": window, "cost": cost,
    })))
}

/// What any session has spent. A closed one is read from its store, and stays closed.
pub async fn cost(State(app): Shared, Path(id): Path<String>) -> Reply<Json<Costs>> {
    if let Ok(costs) = app.client.call(Spent { session: id.clone() }).await {
        return Ok(Json(costs));
    }
    let mut events = Events::of(&app.client, &id).await?;
    let mut tally = Tally::default();
    while let Some((event, _)) = events.next().await? {
        tally.apply(&event);
    }
    Ok(Json(tally.costs))
}

pub async fn close(State(app): Shared, Path(id): Path<String>) -> Reply<StatusCode> {
    turns::empty_queue(&app, &id);
    app.sessions.close(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn delete(State(app): Shared, Path(id): Path<String>) -> Reply<StatusCode> {
    remove(&app, id).await.map(|()| StatusCode::NO_CONTENT)
}

async fn remove(app: &std::sync::Arc<App>, session: String) -> Reply<()> {
    close(State(app.clone()), Path(session.clone())).await?;
    archive::delete(&app.client, vec![session.clone()]).await?;
    app.state.send_if_modified(|state| state.failed.remove(&session));
    app.bump_revision();
    Ok(())
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ForkParams {
    turn: Option<u64>,
}

pub async fn fork(
    State(app): Shared,
    Path(id): Path<String>,
    params: Option<Json<ForkParams>>,
) -> Reply<impl IntoResponse> {
    let fork = dsh_archive::fork(&app.client, &id, params.unwrap_or_default().turn).await?;
    app.bump_revision();
    Ok((
        StatusCode::CREATED,
        Json(json!({ "id": fork.session, "turns": fork.turns, "salvaged": fork.salvaged })),
    ))
}

pub async fn export(State(app): Shared, Path(id): Path<String>) -> Reply<impl IntoResponse> {
    let mut export = Export::new(&app.client, &id, true).await?;
    let mut lines = String::new();
    while let Some(more) = export.next().await? {
        lines += &more;
    }
    if let Some(damage) = export.damage {
        return Err(damage.into());
    }
    Ok(([(CONTENT_TYPE, "application/jsonl")], lines))
}
