//! Messages, their queue, stopping, and answers to questions.

use std::sync::Arc;

use axum::Json;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, post};
use dsh_front_end::attachments::message_content;
use dsh_front_end::idle::{InUse, Purpose};
use dsh_services::agents::{Cancel, Inject, Prepare, Prepared};
use dsh_services::content::{Block, text_of};
use dsh_services::events::UserMessage;
use dsh_services::input::{self, Origin};
use dsh_services::sessions::NOT_OPEN;
use dsh_services::turn::TurnResult;
use dsh_services::user::Answer;
use dsh_text::one_line;
use serde::Deserialize;
use serde_json::json;

use super::drafts::check_key;
use super::{Error, MAX_MESSAGE_BYTES, Reply, Routes, Shared};
use crate::app::App;
use crate::drafts::attachments::{self, MAX_FILES};
use crate::drafts::record::{Attachment, KeyState, Notice, Pending, Record};
use crate::queue::{self, Ticket};

/// How many answered questions are remembered.
const MAX_ANSWERED: usize = 100;
/// Limit: Messages that wait in one session of the web app. Past it, the answer is 429.
const MAX_QUEUED: usize = 100;
/// How much of a queued message every page is told.
const PREVIEW_CHARS: usize = 300;

pub fn routes() -> Routes {
    Routes::new()
        .route("/sessions/{id}/messages", post(send).layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES)))
        .route("/sessions/{id}/cancel", post(cancel))
        .route("/queue/{id}", delete(withdraw))
        .route("/questions/{id}", post(answer))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Message {
    text: String,
    /// Files, in Base64.
    images: Vec<String>,
    /// Files that have been uploaded to the session's draft, or to the new chat's.
    files: Vec<Attachment>,
    /// A message that is sent again with the same key is delivered once.
    key: Option<String>,
    how: Delivery,
    origin: Origin,
    /// Whether the reply waits for the turn, and is its result.
    wait: bool,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Delivery {
    #[default]
    Queue,
    Steer,
    Inject,
}

impl Message {
    /// Whether it goes back into the draft if it is not delivered. A sender that waits learns of that itself.
    fn is_kept(&self) -> bool {
        !self.wait && self.how != Delivery::Inject
    }

    fn check(&self) -> Reply<()> {
        let is_empty = self.text.trim().is_empty() && self.images.is_empty() && self.files.is_empty();
        if is_empty || self.wait && self.how != Delivery::Queue {
            return Err(Error::invalid(
                "a message needs a `text`, `images` or `files`, and only a queued one can `wait`",
            ));
        }
        if self.files.len() > MAX_FILES {
            return Err(Error::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "too_many_files",
                format!("a message takes {MAX_FILES} files"),
            ));
        }
        if self.key.is_some() && !self.is_kept() {
            return Err(Error::invalid("a message with a `key` can neither `wait` nor be injected"));
        }
        self.key.as_deref().map_or(Ok(()), check_key)
    }
}

pub async fn send(
    State(app): Shared,
    Path(session): Path<String>,
    Json(sent): Json<Message>,
) -> Reply<Response> {
    sent.check()?;
    // A task of its own, so that a client which leaves cuts nothing short.
    tokio::spawn(accept(app, session, sent)).await?
}

async fn accept(app: Arc<App>, session: String, sent: Message) -> Reply<Response> {
    let content = message_content(&sent.text, &sent.images)?;
    let (_, in_use) = app.open(&session, Purpose::Work).await?;
    let ticket = Ticket { id: app.new_id(), app, session, is_kept: sent.is_kept() };
    if ticket.is_kept {
        match keep(&ticket, &sent, &content).await? {
            None => {}
            Some(KeyState::Accepted) => {
                return Ok((StatusCode::ACCEPTED, Json(json!({ "duplicate": true }))).into_response());
            }
            Some(KeyState::Returned | KeyState::Abandoned) => {
                let message = "the message with this key has been taken back";
                return Err(Error::new(StatusCode::CONFLICT, "taken_back", message));
            }
        }
    }
    let has_key = sent.key.is_some();
    let reply = deliver(ticket.clone(), sent, content, in_use).await;
    match &reply {
        // The sender counts on the server from the moment that it knows the key.
        Err(error) if has_key => {
            ticket.give_back(Vec::new(), Some(Notice::Failed { reason: error.1.message.clone() })).await;
        }
        Err(_) => ticket.discard(Vec::new()).await?,
        Ok(_) => {}
    }
    reply
}

/// Stores a message as pending. If its key is known, it gives what has become of that one instead.
async fn keep(ticket: &Ticket, sent: &Message, content: &[Block]) -> Reply<Option<KeyState>> {
    let Ticket { app, session, id, .. } = ticket;
    let mut files = sent.files.clone();
    let images: Vec<_> =
        content.iter().filter(|block| matches!(block, Block::Image { .. })).cloned().collect();
    files.extend(attachments::detach(app, session, &images).await?);
    let pending = Pending {
        id: *id,
        owner: app.drafts.owner.clone(),
        key: sent.key.clone(),
        text: sent.text.clone(),
        files,
        expected: None,
    };
    // First, or a message that an earlier server has left would be mistaken for this one in the log.
    app.drafts.recover(session).await?;
    let add = move |record: &mut Record| {
        if let Some(key) = &pending.key {
            if let Some(state) = record.key_state(key) {
                return Some(state);
            }
            record.set_key_state(key.clone(), KeyState::Accepted);
        }
        record.pending.push(pending);
        None
    };
    Ok(app.drafts.update(session, add).await?.0)
}

async fn deliver(ticket: Ticket, sent: Message, content: Vec<Block>, in_use: InUse) -> Reply<Response> {
    let Message { text, files, how, origin, wait, .. } = sent;
    let app = Arc::clone(&ticket.app);
    let session = ticket.session.clone();
    let delivery = match how {
        Delivery::Queue => input::Delivery::Run,
        Delivery::Steer => input::Delivery::Steer,
        Delivery::Inject => input::Delivery::Inject,
    };
    let content = attachments::attach(&app, &session, &files, content).await?;
    let written = text_of(&content);
    let message = UserMessage { content, source: None };
    let request = Prepare { session: session.clone(), message, origin, delivery, ..Prepare::default() };
    let Prepared { message, notice } = app.client.call(request).await?;
    let Some(message) = message else {
        // A hook, such as that of `!command`, has taken the words. No model has seen the files.
        ticket.discard(files).await?;
        let reply = if wait { json!(TurnResult::done(notice)) } else { json!({ "consumed": notice }) };
        return Ok(Json(reply).into_response());
    };
    let mut accepted = json!({});
    let logged = text_of(&message.content);
    if logged != written {
        accepted["logged"] = logged.into();
    }
    let preview = one_line(&text, PREVIEW_CHARS);
    match how {
        Delivery::Steer => ticket.steer(message, preview, in_use).await?,
        Delivery::Inject => app.client.call(Inject { session, message, prepared: true }).await?,
        Delivery::Queue => {
            if app.state.borrow().queued.iter().filter(|queued| queued.session == session).count()
                >= MAX_QUEUED
            {
                let message = format!("{MAX_QUEUED} messages are waiting already");
                return Err(Error::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", message));
            }
            accepted["id"] = ticket.id.into();
            let turn = ticket.enqueue(message, preview, in_use);
            if wait {
                return Ok(Json(turn.await??).into_response());
            }
        }
    }
    Ok((StatusCode::ACCEPTED, Json(accepted)).into_response())
}

/// Moves a session's queued messages back into its draft.
pub fn empty_queue(app: &App, session: &str) {
    queue::take_back(app, |queued| queued.session == session);
}

pub async fn withdraw(State(app): Shared, Path(id): Path<u64>) -> Reply<StatusCode> {
    queue::take_back(&app, |queued| queued.id == id).ok_or_else(|| Error::missing("message"))?.await?;
    Ok(StatusCode::NO_CONTENT)
}

pub async fn cancel(State(app): Shared, Path(session): Path<String>) -> Reply<StatusCode> {
    empty_queue(&app, &session);
    match app.client.call(Cancel { session }).await {
        Err(fault) if fault.code != NOT_OPEN => Err(fault.into()),
        _ => Ok(StatusCode::NO_CONTENT),
    }
}

/// An [`Answer`], but a misspelt field must not dismiss the question.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AnswerParams {
    chosen: Vec<String>,
    text: Option<String>,
}

pub async fn answer(
    State(app): Shared,
    Path(id): Path<u64>,
    Json(answer): Json<AnswerParams>,
) -> Reply<StatusCode> {
    let mut outcome = Err(Error::missing("question; it may have been answered or withdrawn"));
    app.state.send_if_modified(|state| {
        let Some(at) = state.questions.iter().position(|question| question.id == id) else { return false };
        if !state.questions[at].ask.admits(&answer.chosen) {
            outcome = Err(Error::invalid(
                "`chosen` must be among the question's choices, and only one unless it takes several",
            ));
            return false;
        }
        if answer.text.is_some() {
            state.answered_in_words.insert(0, id);
            state.answered_in_words.truncate(MAX_ANSWERED);
        }
        let _ = state.questions.remove(at).reply.send(Answer { chosen: answer.chosen, text: answer.text });
        outcome = Ok(StatusCode::NO_CONTENT);
        true
    });
    outcome
}
