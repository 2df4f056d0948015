//! A past model request, for the inspector.
//!
//! Its body is not stored, so its adapter writes it again from the log. If that is not `exact`, the `code` says why:
//!
//! - `changed`: dsh, the adapter or its settings have changed since, or the adapter has learnt from a later refusal.
//! - `unchecked`: the log has no checksum: it is older, the request was cut off, or the adapter gives none.
//! - `unavailable`: the adapter cannot write it. The body has only the prompt and the messages.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::get;
use dsh_front_end::idle::Purpose;
use dsh_sdk::Client;
use dsh_services::attempts;
use dsh_services::llm::{Checksum, Recall};
use dsh_services::log::{self, MessageChanges, Messages};
use serde_json::{Value, json};

use super::sessions::refuse_move_with_shared_store;
use super::{Error, Reply, Routes, Shared};

const UNCHECKED: &str = "the log has no checksum of the body that was sent";
const CHANGED: &str =
    "it differs from the body that was sent, since dsh, the adapter or its settings have changed";

pub fn routes() -> Routes {
    Routes::new().route("/sessions/{id}/requests/{event}", get(request))
}

/// The body of a past model request, as its adapter writes it again. It is `exact` only if it has the checksum of
/// the body that was sent.
pub async fn request(State(app): Shared, Path((id, event)): Path<(String, u64)>) -> Reply<Json<Value>> {
    refuse_move_with_shared_store(&app, &id).await?;
    let (context, _in_use) = app.open(&id, Purpose::View).await?;
    let Some(attempt) = attempts::find(&app.client, &id, event).await? else {
        return Err(Error::missing("request"));
    };
    let body = match context.scope(app.client.call(Recall { event })).await {
        Ok(body) => body,
        Err(fault) => {
            let body = prompt_and_messages(&app.client, id, event).await?;
            return Ok(rebuilt("unavailable", &fault.message, body));
        }
    };
    let checksum = Checksum { bytes: body.len() as u64, crc32: crc32fast::hash(body.as_bytes()) };
    Ok(match attempt.sent {
        Some(sent) if sent == checksum => Json(json!({ "exact": true, "body": body })),
        Some(_) => rebuilt("changed", CHANGED, body),
        None => rebuilt("unchecked", UNCHECKED, body),
    })
}

fn rebuilt(code: &str, reason: &str, body: String) -> Json<Value> {
    Json(json!({ "exact": false, "code": code, "reason": reason, "body": body }))
}

/// What the model saw, in the log's own form, for when no adapter can write the request.
async fn prompt_and_messages(client: &Client, session: String, event: u64) -> Reply<String> {
    let mut seen = MessageChanges::default();
    let request = Messages { session, last_event: Some(event), ..Messages::default() };
    let gather = |page: MessageChanges| {
        seen.setup = page.setup.or(seen.setup.take());
        seen.messages.truncate(page.keep);
        seen.messages.extend(page.messages);
        Ok(())
    };
    log::messages(client, request, gather).await?;
    Ok(json!({ "setup": seen.setup, "messages": seen.messages }).to_string())
}
