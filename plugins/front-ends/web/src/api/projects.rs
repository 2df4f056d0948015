//! A folder's project config: whether this server has it, trusting it, and going to a server that has it.
//!
//! A review runs none of the folder's code, so a plugin's own files are offered in a second round.
//!
//! - `GET /folders?path=&prefix=`: the real `path`, its `parent`, up to 200 `folders` and `more`. With `other_config`,
//!   it lists none. Fails as `not_a_folder` or `hidden`.
//! - `GET /project?cwd=`: the real `cwd`, whether it `exists`, `other_config` (a `control::Difference` or null), why it
//!   is `not_applied`, its `untrusted` folders, and the `parent` server's folder and `parent_url`.
//! - `GET /trust?cwd=`: a `control::TrustOffer`, with secrets masked. A hidden or binary file, or one past 1 MiB, has
//!   no `text`.
//! - `POST /trust` takes `cwd`, `digest`. It gives whether `more` files wait. Fails as `offer_changed` or
//!   `not_applied`.
//! - `POST /visits` takes `cwd` and any `with_draft`, or `session`. It gives the `url`, with a ticket, of the server
//!   for that folder. `with_draft` moves the new chat's draft there, with its folder and settings. Fails as `remote`,
//!   `server_failed` or `other_draft`.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{ConnectInfo, Query, State};
use axum::http::header::HOST;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Extension, Json};
use dsh_front_end::trust::NOT_APPLIED;
use dsh_sdk::control::{Review, Secrets, Trust, TrustOffer, Untrusted};
use dsh_services::project;
use dsh_services::sandbox::check_read;
use serde::Deserialize;
use serde_json::{Value, json};

use super::folders::{real_folder, real_path, visible_folder};
use super::sessions::stored_folder;
use super::{Error, Reply, Routes, Shared};
use crate::app::App;
use crate::masking::masked;
use crate::servers::{Servers, Visit, url_of};

/// The fault for a visit by a browser that could not reach another port on loopback.
const REMOTE: &str = "remote";

pub fn routes() -> Routes {
    Routes::new()
        .route("/project", get(show))
        .route("/trust", get(review).post(trust))
        .route("/visits", post(visit))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FolderParams {
    cwd: PathBuf,
}

async fn show(
    State(app): Shared,
    Extension(servers): Extension<Arc<Servers>>,
    Query(FolderParams { cwd }): Query<FolderParams>,
) -> Reply<Json<Value>> {
    let cwd = real_path(&app, cwd).await?;
    let mismatch = project::mismatch(&app.client, &app.environment.cwd, &cwd).await?;
    let rejection = app.sessions.check_config(&cwd).await.err().filter(|fault| fault.code == NOT_APPLIED);
    let mut untrusted = Vec::new();
    let mut exists = None;
    if check_read(&app.client, &cwd).await.is_ok() {
        untrusted = app.client.call(Untrusted { folder: cwd.clone() }).await?;
        exists = Some(cwd.is_dir());
    }
    Ok(Json(json!({
        "cwd": cwd,
        "exists": exists,
        "other_config": mismatch.map(|mismatch| mismatch.difference),
        "not_applied": rejection.map(|fault| fault.message),
        "untrusted": untrusted,
        "parent": servers.parent.as_ref().map(|parent| &parent.folder),
        "parent_url": servers.parent.as_ref().map(|parent| url_of(parent.address)),
    })))
}

async fn review(
    State(app): Shared,
    Query(FolderParams { cwd }): Query<FolderParams>,
) -> Reply<Json<TrustOffer>> {
    let folder = visible_folder(&app, cwd).await?;
    let mut offer = app.client.call(Review { folder: folder.clone() }).await?;
    let known = app.client.call(Secrets {}).await?;
    for file in &mut offer.files {
        let is_hidden = check_read(&app.client, &folder.join(&file.name)).await.is_err();
        file.text =
            if is_hidden { None } else { file.text.take().map(|text| masked(&file.name, &text, &known)) };
    }
    Ok(Json(offer))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TrustParams {
    #[serde(default)]
    cwd: PathBuf,
    digest: String,
}

async fn trust(
    State(app): Shared,
    Extension(servers): Extension<Arc<Servers>>,
    Json(TrustParams { cwd, digest }): Json<TrustParams>,
) -> Reply<Json<Value>> {
    let folder = visible_folder(&app, cwd).await?;
    app.client.call(Trust { folder: folder.clone(), digest }).await?;
    let applied = servers.apply_trust(folder.clone()).await;
    // A plugin that is trusted now may ask for more files, and the config may not work without them.
    let has_more = !app.client.call(Review { folder }).await?.is_trusted;
    if !has_more {
        applied?;
    }
    Ok(Json(json!({ "more": has_more })))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct VisitParams {
    cwd: Option<PathBuf>,
    session: Option<String>,
    with_draft: bool,
}

async fn visit(
    State(app): Shared,
    Extension(servers): Extension<Arc<Servers>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    Json(VisitParams { cwd, session, with_draft }): Json<VisitParams>,
) -> Reply<Json<Value>> {
    let cwd = match (cwd, &session) {
        (Some(cwd), None) => cwd,
        (None, Some(session)) if !with_draft => stored_folder(&app, session).await?,
        _ => return Err(Error::invalid("give either a `cwd` and any `with_draft`, or a `session`")),
    };
    let cwd = real_folder(&app, cwd).await?;
    if !peer.ip().to_canonical().is_loopback() || is_through_tunnel(&app, &headers, servers.address.port()) {
        let folder = cwd.display().to_string().replace('\'', r"'\''");
        let message = format!(
            "this browser may be on another machine, and so could not reach a second dsh. \
             Start one yourself: dsh web --cwd '{folder}' --port 0"
        );
        return Err(Error::new(StatusCode::CONFLICT, REMOTE, message));
    }
    if let Some(session) = &session
        && project::mismatch(&app.client, &app.environment.cwd, &cwd).await?.is_some()
    {
        // It may have been opened before trust changed, and the other server needs its lock.
        app.sessions.close(session).await?;
    }
    Ok(Json(json!({ "url": servers.visit(Visit { cwd, session, with_draft }).await? })))
}

/// A tunnel looks like loopback. It is told by its other name or port, or else by the ssh login that dsh runs in.
fn is_through_tunnel(app: &App, headers: &HeaderMap, port: u16) -> bool {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host else { return true };
    let name = host.host().trim_matches(['[', ']']);
    let is_loopback =
        name == "localhost" || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let is_over_ssh = app.environment.variables.get("SSH_CONNECTION").is_some_and(|value| !value.is_empty());
    !is_loopback || host.port_u16().unwrap_or(80) != port || is_over_ssh
}
