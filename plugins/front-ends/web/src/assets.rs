//! The page's files, and the code of plugins' panels and slots. None of them needs the token.

use std::borrow::Cow;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use dsh_services::http::{Panels, Script, SlotSource, Slots, Source};

use crate::api::{Error, Reply};
use crate::app::App;

static EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/page.rs"));
const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

pub fn router() -> Router<Arc<App>> {
    Router::new()
        .route("/panel-scripts/{name}", get(panel))
        .route("/slot-code/{id}/script.js", get(slot_script))
        .route("/slot-code/{id}/style.css", get(slot_style))
        .fallback(get(file))
}

async fn slot_script(State(app): State<Arc<App>>, Path(id): Path<u64>) -> Reply<impl IntoResponse> {
    Ok(([(CONTENT_TYPE, SCRIPT)], slot_source(&app, id).await?.script))
}

async fn slot_style(State(app): State<Arc<App>>, Path(id): Path<u64>) -> Reply<impl IntoResponse> {
    Ok(([(CONTENT_TYPE, STYLE)], slot_source(&app, id).await?.style))
}

async fn slot_source(app: &App, id: u64) -> Reply<SlotSource> {
    let slot = app.client.list::<Slots>(None).await?.into_iter().find(|slot| slot.id == id);
    Ok(slot.ok_or_else(|| Error::missing("slot"))?.call(Source {}).await?)
}

async fn panel(State(app): State<Arc<App>>, Path(name): Path<String>) -> Reply<impl IntoResponse> {
    let panel = app.client.list::<Panels>(None).await?.into_iter().find(|panel| panel.name == name);
    Ok(([(CONTENT_TYPE, SCRIPT)], panel.ok_or_else(|| Error::missing("panel"))?.call(Script {}).await?))
}

/// A path that names no file is one of the page's views.
async fn file(uri: Uri) -> Reply<impl IntoResponse> {
    let path = uri.path().trim_start_matches('/');
    let (name, kind) = match path.rsplit_once('.').map(|(_, extension)| extension) {
        Some("js") => (path, SCRIPT),
        Some("css") => (path, STYLE),
        Some("svg") => (path, "image/svg+xml"),
        Some("png") => (path, "image/png"),
        Some("webmanifest") => (path, "application/manifest+json"),
        Some(_) if !path.starts_with("panels/") => return Err(Error::missing("file")),
        _ => ("index.html", "text/html; charset=utf-8"),
    };
    Ok(([(CONTENT_TYPE, kind)], content(name).ok_or_else(|| Error::missing("file"))?))
}

fn content(name: &str) -> Option<Cow<'static, [u8]>> {
    if !cfg!(debug_assertions) {
        return EMBEDDED.iter().find(|(other, _)| *other == name).map(|(_, bytes)| Cow::Borrowed(*bytes));
    }
    let page = std::path::Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/page"));
    let is_inside = !name.contains("..") && !name.contains([':', '\\']);
    if is_inside { std::fs::read(page.join(name)).ok().map(Cow::Owned) } else { None }
}
