//! The drafts that all pages share, and their files.
//!
//! `CHAT` is a session's id, or `new` for the workspace's new chat. A draft is
//! `{text, files, answers, planned, notice}`.
//!
//! - `GET /drafts/CHAT`: `revision`, `draft`.
//! - `PUT /drafts/CHAT` takes `key`, the `revision` that you changed, `draft`. It gives the same, and `saved`. If that
//!   is false, merge and save again with a new key.
//! - `POST /drafts/CHAT/files?name=` takes the bytes; 24 MB. It gives the file: `id`, `name`, `size`, `image`. One that
//!   no draft has is removed after a day.
//! - `GET /drafts/CHAT/files/ID`: the bytes.
//! - `POST /drafts/ID/turns/N/files`: the files of that turn's message, uploaded again.
//! - `POST /drafts/CHAT/abandon` takes a message's `key`. It gives whether it was `received`. If not, it is refused
//!   from now on.

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use dsh_sdk::Fault;
use dsh_services::archive::{self, Events};
use dsh_services::content::image_type;
use dsh_services::events::UserMessage;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Error, MAX_MESSAGE_BYTES, Reply, Routes, Shared};
use crate::app::App;
use crate::drafts::NEW_CHAT;
use crate::drafts::attachments::{self, MAX_FILE_BYTES};
use crate::drafts::record::{Attachment, Draft, KeyState, Record};

/// Limit: The `key` of a message or a draft in the web API. A longer one is refused.
const MAX_KEY_BYTES: usize = 64;

pub fn routes() -> Routes {
    Routes::new()
        .route("/drafts/{chat}", get(show).put(save).layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES)))
        .route("/drafts/{chat}/abandon", post(abandon))
        .route("/drafts/{chat}/files", post(upload))
        .route("/drafts/{chat}/files/{id}", get(download))
        .route("/drafts/{chat}/turns/{turn}/files", post(files_of_turn))
}

pub fn check_key(key: &str) -> Reply<()> {
    if (1..=MAX_KEY_BYTES).contains(&key.len()) {
        Ok(())
    } else {
        Err(Error::invalid(format!("a `key` has 1 to {MAX_KEY_BYTES} bytes")))
    }
}

/// Nothing is stored for a session that does not exist, since nothing would ever remove it.
async fn check_chat(app: &App, chat: &str) -> Reply<()> {
    if chat != NEW_CHAT && app.folder_of(chat).await?.is_none() {
        archive::read(&app.client, chat).await?.next().await?;
    }
    Ok(())
}

/// The record, once all that has lost its way is back in the draft.
async fn up_to_date(app: &App, chat: &str) -> Reply<Record> {
    let record = app.drafts.recover(chat).await?;
    let mut gone: Vec<_> = record.draft.answers.keys().copied().collect();
    gone.retain(|id| app.state.borrow().questions.iter().all(|question| question.id != *id));
    if gone.is_empty() {
        return Ok(record);
    }
    let answered = app.state.borrow().answered_in_words.clone();
    let keep_answers = move |record: &mut Record| {
        for id in gone {
            if let Some(text) = record.draft.answers.remove(&id)
                && !answered.contains(&id)
            {
                record.draft.keep_answer(&text);
            }
        }
    };
    Ok(app.drafts.update(chat, keep_answers).await?.1)
}

pub async fn show(State(app): Shared, Path(chat): Path<String>) -> Reply<Json<Value>> {
    let Record { revision, draft, .. } = up_to_date(&app, &chat).await?;
    Ok(Json(json!({ "revision": revision, "draft": draft })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SaveParams {
    /// A save that is repeated with the same key is made once.
    key: String,
    /// That of the draft which the client has changed.
    revision: u64,
    draft: Draft,
}

/// A client that has not seen the latest draft gets that one, merges, and saves again.
pub async fn save(
    State(app): Shared,
    Path(chat): Path<String>,
    Json(SaveParams { key, revision, draft }): Json<SaveParams>,
) -> Reply<Json<Value>> {
    check_key(&key)?;
    check_chat(&app, &chat).await?;
    let (saved, _) = app.drafts.update(&chat, move |record| record.save(key, revision, draft)).await?;
    let Record { revision, draft, .. } = up_to_date(&app, &chat).await?;
    Ok(Json(json!({ "saved": saved, "revision": revision, "draft": draft })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AbandonParams {
    key: String,
}

/// Tells a client that has had no answer whether its message arrived. If not, it will be refused from now on.
pub async fn abandon(
    State(app): Shared,
    Path(chat): Path<String>,
    Json(AbandonParams { key }): Json<AbandonParams>,
) -> Reply<Json<Value>> {
    check_key(&key)?;
    check_chat(&app, &chat).await?;
    let abandon = move |record: &mut Record| {
        let state = record.key_state(&key).unwrap_or(KeyState::Abandoned);
        record.set_key_state(key, state);
        state != KeyState::Abandoned
    };
    let (received, _) = app.drafts.update(&chat, abandon).await?;
    Ok(Json(json!({ "received": received })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UploadParams {
    name: String,
}

pub async fn upload(
    State(app): Shared,
    Path(chat): Path<String>,
    Query(UploadParams { name }): Query<UploadParams>,
    body: Body,
) -> Reply<(StatusCode, Json<Attachment>)> {
    let too_large =
        |_| Fault::new(Fault::TOO_LARGE, format!("a file may have {} MB", MAX_FILE_BYTES / 1_000_000));
    let bytes = to_bytes(body, MAX_FILE_BYTES).await.map_err(too_large)?;
    check_chat(&app, &chat).await?;
    Ok((StatusCode::CREATED, Json(attachments::upload(&app, &chat, &name, bytes.into()).await?)))
}

pub async fn download(State(app): Shared, Path((chat, id)): Path<(String, u64)>) -> Reply<impl IntoResponse> {
    let bytes = app.drafts.file(&chat, id).await?.ok_or_else(|| Error::missing("file"))?;
    Ok(([(CONTENT_TYPE, image_type(&bytes).unwrap_or("application/octet-stream"))], bytes))
}

/// Uploads the files of the message that began a turn again, as a rewind needs.
pub async fn files_of_turn(
    State(app): Shared,
    Path((session, turn)): Path<(String, u64)>,
) -> Reply<Json<Vec<Attachment>>> {
    let mut events = Events::of(&app.client, &session).await?;
    while let Some((event, _)) = events.next().await? {
        if event.turn == Some(turn)
            && let Some(UserMessage { content, source: None }) = event.read()
        {
            return Ok(Json(attachments::detach(&app, &session, &content).await?));
        }
    }
    Ok(Json(Vec::new()))
}
