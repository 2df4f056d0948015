//! The page's files, and the code of plugins' panels and slots. None of them needs the token.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use dsh_services::events::now;
use dsh_services::http::{Panels, Script, SlotKind, SlotSource, Slots, Source};

use crate::api::{Error, Reply};
use crate::app::App;

static EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/page.rs"));
const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

pub fn router() -> Router<Arc<App>> {
    Router::new()
        .route("/panel-scripts/{name}", get(panel))
        .route("/slot-code/{id}/{file}", get(slot_file))
        .route("/slot-themes/{name}", get(theme))
        .fallback(get(file))
}

/// What the page knows an entry's code by. A page keeps a module for as long as it lives, which may be longer than
/// dsh does, and the next dsh numbers its entries anew.
pub fn code_id(entry: u64) -> u64 {
    static START_MICROSECONDS: LazyLock<u64> = LazyLock::new(|| now() * 1000);
    *START_MICROSECONDS + entry
}

async fn slot_file(
    State(app): State<Arc<App>>,
    Path((id, file)): Path<(u64, String)>,
) -> Reply<impl IntoResponse> {
    let slot = app.client.list::<Slots>(None).await?.into_iter().find(|slot| code_id(slot.id) == id);
    let SlotSource { script, style, mut modules } =
        slot.ok_or_else(|| Error::missing("slot"))?.call(Source {}).await?;
    let (kind, text) = match file.as_str() {
        "script.js" => (SCRIPT, script),
        "style.css" => (STYLE, style),
        module => (SCRIPT, modules.remove(module).ok_or_else(|| Error::missing("module"))?),
    };
    Ok(([(CONTENT_TYPE, kind)], text))
}

/// The page asks for a theme by its name before the first paint, when it knows no ids yet. While the theme's plugin
/// is away, the sheet is empty.
async fn theme(State(app): State<Arc<App>>, Path(name): Path<String>) -> Reply<impl IntoResponse> {
    let slots = app.client.list::<Slots>(None).await?;
    let style = match slots.iter().find(|slot| slot.name == name && slot.meta.kind == SlotKind::Theme) {
        Some(slot) => slot.call(Source {}).await?.style,
        None => String::new(),
    };
    Ok(([(CONTENT_TYPE, STYLE)], style))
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
