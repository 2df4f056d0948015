//! Messages, their queue, stopping, and answers to questions.

use std::sync::Arc;

use axum::Json;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, post};
use dsh_front_end::attachments::message_content;
use dsh_front_end::idle::{InUse, Purpose};
use dsh_sdk::Fault;
use dsh_services::agents::{Cancel, Inject, Prepare, Prepared, Run, Steer, WhenIdle};
use dsh_services::content::text_of;
use dsh_services::events::{Outcome, UserMessage};
use dsh_services::input::{self, Origin};
use dsh_services::sessions::NOT_OPEN;
use dsh_services::turn::TurnResult;
use dsh_services::user::Answer;
use dsh_text::one_line;
use serde::Deserialize;
use serde_json::json;

use super::{Error, MAX_MESSAGE_BYTES, Reply, Routes, Shared};
use crate::app::{App, Queued};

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

pub async fn send(
    State(app): Shared,
    Path(session): Path<String>,
    Json(sent): Json<Message>,
) -> Reply<Response> {
    let Message { text, images, how, origin, wait } = sent;
    let content = message_content(&text, &images)?;
    if content.is_empty() || wait && how != Delivery::Queue {
        return Err(Error::invalid("a message needs a `text` or `images`, and only a queued one can `wait`"));
    }
    let (_, in_use) = app.open(&session, Purpose::Work).await?;
    let message = UserMessage { content, source: None };
    let delivery = match how {
        Delivery::Queue => input::Delivery::Run,
        Delivery::Steer => input::Delivery::Steer,
        Delivery::Inject => input::Delivery::Inject,
    };
    let written = text_of(&message.content);
    let request = Prepare { session: session.clone(), message, origin, delivery, ..Prepare::default() };
    let Prepared { message, notice } = app.client.call(request).await?;
    let Some(message) = message else {
        let reply = if wait { json!(TurnResult::done(notice)) } else { json!({ "consumed": notice }) };
        return Ok(Json(reply).into_response());
    };
    let mut accepted = json!({});
    // A page knows its message in the log by the text.
    let logged = text_of(&message.content);
    if logged != written {
        accepted["logged"] = logged.into();
    }
    match how {
        Delivery::Steer => app.client.call(Steer { session, message, prepared: true }).await?,
        Delivery::Inject => app.client.call(Inject { session, message, prepared: true }).await?,
        Delivery::Queue => {
            if app.state.borrow().queued.iter().filter(|queued| queued.session == session).count()
                >= MAX_QUEUED
            {
                let message = format!("{MAX_QUEUED} messages are waiting already");
                return Err(Error::new(StatusCode::TOO_MANY_REQUESTS, "queue_full", message));
            }
            let id = app.new_id();
            app.state.send_modify(|state| {
                state.failures.remove(&session);
                state.queued.push(Queued {
                    id,
                    session: session.clone(),
                    text: one_line(&text, PREVIEW_CHARS),
                });
            });
            // A task of its own, so that the turn goes on when the page is closed.
            let turn = tokio::spawn(take_turn(app, id, Run { session, message, prepared: true }, in_use));
            if wait {
                return Ok(Json(turn.await??).into_response());
            }
            accepted["id"] = id.into();
        }
    }
    Ok((StatusCode::ACCEPTED, Json(accepted)).into_response())
}

/// The message waits here and not in `agents`, so that pages can show it and take it back.
async fn take_turn(app: Arc<App>, id: u64, run: Run, _in_use: InUse) -> Result<TurnResult, Fault> {
    let session = run.session.clone();
    let turn_lock = app.turn_lock(&session);
    let ready = async {
        let turn_guard = turn_lock.lock().await;
        let _ = app.client.call(WhenIdle { session: session.clone() }).await;
        // It may have been closed meanwhile, or `agents` replaced.
        (turn_guard, app.open(&session, Purpose::Work).await)
    };
    let mut changes = app.state.subscribe();
    let withdrawn = async { drop(changes.wait_for(|state| state.queued.iter().all(|it| it.id != id)).await) };
    let taken_back = || Ok(TurnResult::ended(Outcome::Cancelled, "the message was taken back"));
    let (_turn_guard, opened) = tokio::select! {
        biased;
        () = withdrawn => return taken_back(),
        ready = ready => ready,
    };
    // Requests run on other tasks, so it may have been withdrawn just now.
    if !unqueue(&app, |queued| queued.id == id) {
        return taken_back();
    }
    let result = match opened {
        Ok(_) => app.client.call(run).await,
        Err(fault) => Err(fault),
    };
    result.inspect_err(|fault| {
        app.state.send_modify(|state| drop(state.failures.insert(session, fault.message.clone())));
    })
}

/// Removes messages from the queue, and gives whether there were any.
fn unqueue(app: &App, which: impl Fn(&Queued) -> bool) -> bool {
    app.state.send_if_modified(|state| state.queued.extract_if(.., |queued| which(queued)).count() > 0)
}

pub fn empty_queue(app: &App, session: &str) {
    unqueue(app, |queued| queued.session == session);
}

pub async fn withdraw(State(app): Shared, Path(id): Path<u64>) -> Reply<StatusCode> {
    if unqueue(&app, |queued| queued.id == id) {
        Ok(StatusCode::NO_CONTENT)
    } else {
        Err(Error::missing("message"))
    }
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
        let _ = state.questions.remove(at).reply.send(Answer { chosen: answer.chosen, text: answer.text });
        outcome = Ok(StatusCode::NO_CONTENT);
        true
    });
    outcome
}
