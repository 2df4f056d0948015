//! A past model request, for the inspector.

use axum::Json;
use axum::extract::{Path, State};
use axum::routing::get;
use dsh_front_end::idle::Purpose;
use dsh_sdk::Next;
use dsh_services::events::{EventData, ModelRequest, Side};
use dsh_services::llm;
use dsh_services::log::{self, MessageChanges, Messages, Read};
use serde_json::{Value, json};

use super::sessions::refuse_move_with_shared_store;
use super::{Error, Reply, Routes, Shared};

pub fn routes() -> Routes {
    Routes::new().route("/sessions/{id}/requests/{event}", get(request))
}

/// The body of a past model request. If its adapter cannot write it again, this gives the prompt and the messages.
pub async fn request(State(app): Shared, Path((id, event)): Path<(String, u64)>) -> Reply<Json<Value>> {
    refuse_move_with_shared_store(&app, &id).await?;
    let (context, _in_use) = app.open(&id, Purpose::View).await?;
    let first =
        match app.client.stream(Read { session: id.clone(), from: event, types: Vec::new() }).next().await? {
            Next::Item(batch) => batch.into_iter().next(),
            _ => None,
        };
    let request_kinds = [ModelRequest::TYPE, Side::<ModelRequest>::TYPE];
    if !first.is_some_and(|first| request_kinds.contains(&first.kind.as_str())) {
        return Err(Error::missing("request"));
    }
    Ok(Json(match context.scope(app.client.call(llm::Recall { event })).await {
        Ok(body) => json!({ "exact": true, "body": body }),
        Err(fault) => {
            let mut seen = MessageChanges::default();
            let request = Messages { session: id, last_event: Some(event), ..Messages::default() };
            let gather = |page: MessageChanges| {
                seen.setup = page.setup.or(seen.setup.take());
                seen.messages.truncate(page.keep);
                seen.messages.extend(page.messages);
                Ok(())
            };
            log::messages(&app.client, request, gather).await?;
            let body = json!({ "setup": seen.setup, "messages": seen.messages }).to_string();
            json!({ "exact": false, "reason": fault.message, "body": body })
        }
    }))
}
