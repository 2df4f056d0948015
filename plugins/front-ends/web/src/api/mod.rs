//! The JSON API. It only ever grows. `docs/web-api.md` defines its core, and each module the page's own routes.
//!
//! The core has these further parts for the page:
//!
//! - `POST /token` gives the `token`, in exchange for the ticket that a browser was opened with.
//! - `POST /sessions` takes `shown`: `{permissions}`, as `GET /options` gave them. It fails with 409
//!   `permissions_changed` if `settings` has no permissions, and a new session's are not those shown.
//! - A session that was closed as idle is missing from the state's `open`, and opens again when it or its commands are
//!   asked for. One that is resumed is closed after 5 s without a stream, if nothing happens in it. With `?look=true`,
//!   `resume` fails as `elsewhere` rather than move it to or from a shared store.
//! - A message that cannot be delivered goes into the draft, unless it waits or is injected.
//! - `GET /busy?cwd=` looks only at the servers in or below that folder.
//! - An `update` has `tool_kinds`, each present tool's `tools::ToolKind` by name, for calls whose kind is not in the
//!   log. It comes with the first reply or call, and again when it has changed.
//! - The state's `endings` are the last 20 times that a session ran out of work: `session`, `time`.
//! - Its `panels` and `slots` have what each says about itself, its `name`, and an `id` that changes at a reload.
//! - Its `notices` say what is amiss, by `kind`. `rejected`, `warning` and `untrusted` have a `reason`. `row_kept` (it
//!   goes on as it was) and `row_failed` also have a `row`. `held` has the `file` that waits for a reload.
//! - Its `revision` also grows after a plugin's route has got anything but a read.

mod commands;
mod drafts;
mod extensions;
mod feed;
mod folders;
mod plugins;
mod projects;
mod providers;
mod render;
mod requests;
mod sessions;
mod setup;
mod turns;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, post};
use axum::{Json, Router};
use dsh_sdk::Fault;
use dsh_services::sessions::{CONFLICT, LOCKED, NOT_FOUND, NOT_OPEN};
use serde_json::json;

pub use self::folders::real_path;
use crate::app::App;
use crate::guard::Guard;
use crate::servers::OTHER_DRAFT;

/// Limit: A request's body in the web API. Past it, the answer is 413.
const MAX_BODY_BYTES: usize = 1 << 20;
/// Limit: The body of a message or a draft in the web API, with its images in Base64. Past it, the answer is 413.
const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub type Reply<T> = Result<T, Error>;
type Routes = Router<Arc<App>>;
type Shared = axum::extract::State<Arc<App>>;

pub fn router(guard: &Guard) -> Router<Arc<App>> {
    let token = Json(json!({ "token": guard.token() }));
    Router::new()
        .route("/token", post(async || token))
        .merge(commands::routes())
        .merge(drafts::routes())
        .merge(feed::routes())
        .merge(folders::routes())
        .merge(plugins::routes())
        .merge(projects::routes())
        .merge(providers::routes())
        .merge(render::routes())
        .merge(requests::routes())
        .merge(sessions::routes())
        .merge(setup::routes())
        .merge(turns::routes())
        .merge(extensions::routes())
        .fallback(async || Error::missing("route"))
        .layer(map_response(as_json))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

/// The routes that need no token, because their plugins authenticate requests themselves.
pub fn public_router() -> Router<Arc<App>> {
    Router::new()
        .route("/{name}", any(extensions::handle_public))
        .route("/{name}/", any(extensions::handle_public))
        .route("/{name}/{*path}", any(extensions::handle_public))
        .layer(map_response(as_json))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

/// Gives axum's own refusals the form of all others.
async fn as_json(response: Response) -> Response {
    let status = response.status();
    if !status.is_client_error()
        || response.extensions().get::<extensions::Own>().is_some()
        || response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json")
    {
        return response;
    }
    if status == StatusCode::PAYLOAD_TOO_LARGE {
        let message = format!(
            "the body is past the limit of {} MiB, or {} MiB for a message",
            MAX_BODY_BYTES >> 20,
            MAX_MESSAGE_BYTES >> 20
        );
        return Error::new(status, Fault::TOO_LARGE, message).into_response();
    }
    let message = axum::body::to_bytes(response.into_body(), MAX_BODY_BYTES).await.unwrap_or_default();
    let message =
        if message.is_empty() { status.to_string() } else { String::from_utf8_lossy(&message).into_owned() };
    Error::new(status, Fault::INVALID, message).into_response()
}

pub struct Error(StatusCode, pub Fault);

impl Error {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self(status, Fault::new(code, message))
    }

    pub fn missing(what: &str) -> Self {
        Fault::new(NOT_FOUND, format!("there is no such {what}")).into()
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Fault::new(Fault::INVALID, message).into()
    }
}

impl<E: Into<anyhow::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let code = error.downcast_ref::<Fault>().map_or(Fault::FAILED, |fault| &fault.code);
        let status = match code {
            NOT_FOUND => StatusCode::NOT_FOUND,
            LOCKED | CONFLICT | NOT_OPEN | sessions::ELSEWHERE => StatusCode::CONFLICT,
            dsh_services::project::OTHER_CONFIG | dsh_sdk::control::OFFER_CHANGED => StatusCode::CONFLICT,
            OTHER_DRAFT | sessions::PERMISSIONS_CHANGED => StatusCode::CONFLICT,
            Fault::TOO_LARGE => StatusCode::PAYLOAD_TOO_LARGE,
            Fault::UNAVAILABLE | Fault::GONE => StatusCode::SERVICE_UNAVAILABLE,
            Fault::PANIC => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self::new(status, code, format!("{error:#}"))
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
