//! The routes that plugins add.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, ensure};
use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::header::{AUTHORIZATION, CONTENT_SECURITY_POLICY, CONTENT_TYPE, COOKIE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::response::IntoResponse;
use axum::routing::any;
use dsh_front_end::idle::{InUse, Purpose};
use dsh_sdk::{Fault, Next, Stream};
use dsh_services::CallContext;
use dsh_services::http::{PublicRequest, PublicRoutes, Request, Response, Routes};
use dsh_services::lineage::{End, Lineage};
use futures_util::{StreamExt, stream};
use serde::Deserialize;

use super::folders::new_chats_folder;
use super::sessions::refuse_move_with_shared_store;
use super::{Error, Reply, Shared};
use crate::app::App;
use crate::guard::Guard;

/// How the names of the headers begin that a route may not set. They frame the response, reach beyond the route, or
/// would open it to other sites.
const RESERVED_HEADERS: [&str; 11] = [
    "access-control-",
    "alt-svc",
    "clear-site-data",
    "connection",
    "content-length",
    "content-security-policy",
    "service-worker-",
    "set-cookie",
    "strict-transport-security",
    "transfer-encoding",
    "upgrade",
];

/// Marks a plugin's own response, which goes out as it is.
#[derive(Clone)]
pub struct Own;

#[derive(Deserialize)]
pub struct Target {
    /// The session, if the address names one.
    id: Option<String>,
    name: String,
    #[serde(default)]
    path: String,
}

/// Marks a request about a folder that has no session yet.
#[derive(Clone)]
struct InFolder;

struct Call {
    stream: Stream<Response, Response>,
    /// Keeps the call's sessions open for as long as it streams.
    _in_use: Vec<InUse>,
}

pub fn routes() -> super::Routes {
    let mut routes = super::Routes::new();
    for target in ["x/{name}", "x/{name}/", "x/{name}/{*path}"] {
        routes = routes
            .route(&format!("/{target}"), any(handle))
            .route(&format!("/sessions/{{id}}/{target}"), any(handle))
            .route(&format!("/folder/{target}"), any(handle).layer(Extension(InFolder)));
    }
    routes
}

async fn handle(
    State(app): Shared,
    (Extension(guard), in_folder): (Extension<Arc<Guard>>, Option<Extension<InFolder>>),
    Path(Target { id, name, path }): Path<Target>,
    Query(mut query): Query<BTreeMap<String, String>>,
    method: Method,
    mut headers: HeaderMap,
    body: String,
) -> Reply<axum::response::Response> {
    let route = app.client.list::<Routes>(None).await?.into_iter().find(|route| route.name == name);
    let route = route.ok_or_else(|| Error::missing("route"))?;
    let mut context = CallContext::default();
    let mut in_use = Vec::new();
    if let Some(session) = id {
        (context, in_use) = open_with_parents(&app, session).await?;
    } else if in_folder.is_some() {
        let folder = query.remove("cwd").ok_or_else(|| Error::invalid("give the folder as `cwd`"))?;
        context.cwd = Some(new_chats_folder(&app, folder.into()).await?);
    }
    // It may have a ticket in the token's place.
    headers.remove(AUTHORIZATION);
    let request =
        Request { method: method.to_string(), path, query, headers: for_plugins(&headers, &guard), body };
    let stream = context.scope(async { route.stream(request) }).await;
    let response = respond(Call { stream, _in_use: in_use }).await;
    // Other pages may show what it has changed.
    if !method.is_safe() {
        app.bump_revision();
    }
    response
}

/// A subagent's permissions follow from those of the sessions that it is nested in, so they must be open too.
async fn open_with_parents(app: &App, session: String) -> Reply<(CallContext, Vec<InUse>)> {
    let (context, own_use) = open_to_view(app, &session).await?;
    let mut in_use = vec![own_use];
    while let End::NotOpen(parent) = Lineage::of(&app.client, &session).await?.end {
        in_use.push(open_to_view(app, &parent).await?.1);
    }
    Ok((context, in_use))
}

async fn open_to_view(app: &App, session: &str) -> Reply<(CallContext, InUse)> {
    if app.folder_of(session).await?.is_none() {
        refuse_move_with_shared_store(app, session).await?;
    }
    Ok(app.open(session, Purpose::View).await?)
}

pub async fn handle_public(
    State(app): Shared,
    Extension(guard): Extension<Arc<Guard>>,
    Path(Target { name, path, .. }): Path<Target>,
    Query(query): Query<BTreeMap<String, String>>,
    method: Method,
    headers: HeaderMap,
    body: String,
) -> Reply<axum::response::Response> {
    let route = app.client.list::<PublicRoutes>(None).await?.into_iter().find(|route| route.name == name);
    let route = route.ok_or_else(|| Error::missing("route"))?;
    let request =
        Request { method: method.to_string(), path, query, headers: for_plugins(&headers, &guard), body };
    let call = Call { stream: route.stream(PublicRequest(request)), _in_use: Vec::new() };
    let mut response = respond(call).await.map_err(|Error(status, fault)| {
        // A fault may name files or quote code, which is not for strangers.
        tracing::warn!("the public route `{name}` of row `{}` failed: {fault}", route.row);
        Error::new(status, Fault::FAILED, "the route has failed")
    })?;
    // A browser can open this address. The page that it gets must not reach the token in this origin's storage.
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    Ok(response)
}

/// A browser sends the cookies of every other server on this host, and the token would give a route full control.
fn for_plugins(headers: &HeaderMap, guard: &Guard) -> BTreeMap<String, String> {
    let mut shown = BTreeMap::new();
    for name in headers.keys().filter(|name| **name != COOKIE) {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let value = values.collect::<Vec<_>>().join(", ");
        if !guard.is_in(&value) {
            shown.insert(name.to_string(), value);
        }
    }
    shown
}

async fn respond(mut call: Call) -> Reply<axum::response::Response> {
    let (head, rest) = match call.stream.next().await? {
        Next::Item(head) => (head, Some(call)),
        Next::Done(whole) => (whole, None),
    };
    let Response { status, content_type, headers, body } = head;
    let headers = response_headers(content_type, &headers)?;
    let body = match rest {
        Some(call) => {
            Body::from_stream(stream::iter([Ok(body)]).chain(stream::try_unfold(Some(call), next_piece)))
        }
        None => Body::from(body),
    };
    Ok((StatusCode::from_u16(status.unwrap_or(200))?, headers, Extension(Own), body).into_response())
}

/// A fault breaks the connection, so that the client does not take a part for the whole.
async fn next_piece(call: Option<Call>) -> Result<Option<(String, Option<Call>)>, Fault> {
    let Some(mut call) = call else { return Ok(None) };
    Ok(Some(match call.stream.next().await? {
        Next::Item(piece) => (piece.body, Some(call)),
        Next::Done(last) => (last.body, None),
    }))
}

fn response_headers(
    content_type: Option<String>,
    given: &BTreeMap<String, String>,
) -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let content_type = content_type.as_deref().map(|value| ("content-type", value));
    for (name, value) in given.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(content_type)
    {
        let malformed = || format!("the route's header {name:?} is malformed");
        let header = HeaderName::try_from(name).with_context(malformed)?;
        let is_reserved = RESERVED_HEADERS.iter().any(|start| header.as_str().starts_with(start));
        ensure!(!is_reserved, "a route may not set the header `{header}`");
        headers.try_insert(header, HeaderValue::try_from(value).with_context(malformed)?)?;
    }
    Ok(headers)
}
