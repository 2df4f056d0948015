//! Renders Markdown and colours code for the page, many texts in one request.
//!
//! `POST /render` takes up to 256 `texts` with 4 MiB in all, and gives a result for each, by its `kind`:
//!
//! - `markdown`: `nodes`. Each is a string, or has a `type` and `children`. Nesting past 32 levels is flattened.
//! - `partial`: for a text that grows: `nodes`, how much of them is final (`settled_blocks`, `settled_children`), and
//!   the `rest` to send again before the new text.
//! - `code`, `diff`: for each line, its `colors` as `[start, end, class]`, in UTF-16 units. `language` is a name or an
//!   extension, or for a diff a path.
//!
//! For example, `{"kind": "markdown", "text": "*Hi*"}` gives
//! `{"nodes": [{"type": "paragraph", "children": [{"type": "emphasis", "children": ["Hi"]}]}]}`.

use axum::Json;
use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::post;
use serde::{Deserialize, Serialize};

use super::{Error, Reply, Routes};
use crate::markdown::{self, Color, Node, Partial};

/// Limit: Texts in one `POST /render`. A request with more is refused.
const MAX_TEXTS: usize = 256;
/// Limit: The texts of one `POST /render` together. A larger request is refused.
const MAX_TEXT_BYTES: usize = 4 << 20;

pub fn routes() -> Routes {
    // JSON's escapes take room too.
    Routes::new().route("/render", post(render).layer(DefaultBodyLimit::max(2 * MAX_TEXT_BYTES)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Batch {
    texts: Vec<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Text {
    kind: Kind,
    text: String,
    #[serde(default)]
    language: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Markdown,
    /// Markdown that is still growing.
    Partial,
    Code,
    Diff,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Rendered {
    Markdown { nodes: Vec<Node> },
    Partial(Partial),
    Lines { colors: Vec<Vec<Color>> },
}

async fn render(Json(Batch { texts }): Json<Batch>) -> Reply<impl IntoResponse> {
    let bytes: usize = texts.iter().map(|text| text.text.len()).sum();
    if texts.len() > MAX_TEXTS || bytes > MAX_TEXT_BYTES {
        let megabytes = MAX_TEXT_BYTES >> 20;
        return Err(Error::invalid(format!("send at most {MAX_TEXTS} texts, with {megabytes} MiB in all")));
    }
    // On another thread, so that a long text holds up no stream.
    let rendering = dsh_sdk::blocking(move || {
        let results: Vec<_> = texts.iter().map(render_one).collect();
        Ok(serde_json::to_vec(&results)?)
    });
    Ok(([(CONTENT_TYPE, "application/json")], rendering.await?))
}

fn render_one(Text { kind, text, language }: &Text) -> Rendered {
    match kind {
        Kind::Markdown => Rendered::Markdown { nodes: markdown::render(text) },
        Kind::Partial => Rendered::Partial(markdown::render_partial(text)),
        Kind::Code => Rendered::Lines { colors: markdown::color_code(text, language) },
        Kind::Diff => Rendered::Lines { colors: markdown::color_diff(text, language) },
    }
}
