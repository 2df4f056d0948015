//! Server-sent events: the shared state, and one session's log from any place.
//!
//! A browser has six connections to a server, so a session's stream has the state too.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, HeaderValue};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use dsh_front_end::status::StatusFeed;
use dsh_front_end::tools::ToolKinds;
use dsh_sdk::{Fault, Next};
use dsh_services::archive::{self, verify};
use dsh_services::events::{EventData, ModelRequest, TurnEnd};
use dsh_services::log::{Latest, Subscribe, Update};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::{Error, Reply, Routes, Shared};
use crate::app::App;

/// Limit: The page follows a session that another process has at most this often, and less often for a large log.
///
/// The least pause between two reads of a session that a client follows and that is not open here. Another process
/// may add to it, and a store does not tell when.
const POLL_PAUSE: Duration = Duration::from_secs(1);
/// A store gives only whole logs, so the pause is also at least this many times as long as the read.
const POLL_FACTOR: u32 = 30;

/// It holds one event, so a client that stalls costs no memory, and catches up from the log.
type Outlet = mpsc::Sender<Event>;

pub fn routes() -> Routes {
    Routes::new()
        .route("/state", get(state))
        .route("/events", get(of_server))
        .route("/sessions/{id}/events", get(of_session))
}

pub async fn state(State(app): Shared) -> Response {
    Json(&*app.state.borrow()).into_response()
}

pub async fn of_server(State(app): Shared) -> Response {
    let (outlet, response) = stream(&app);
    tokio::spawn(async move {
        tokio::select! { biased; () = send_states(&app, &outlet) => {}, () = send_status(&app, None, &outlet) => {} }
    });
    response
}

#[derive(Deserialize)]
pub struct StreamParams {
    from: Option<u64>,
}

pub async fn of_session(
    State(app): Shared,
    Path(session): Path<String>,
    Query(StreamParams { from }): Query<StreamParams>,
    headers: HeaderMap,
) -> Reply<Response> {
    let next = match headers.get("last-event-id") {
        Some(id) => seq_after(id).ok_or_else(|| Error::invalid("Last-Event-ID is not an event's seq"))?,
        None => from.unwrap_or(0),
    };
    if app.folder_of(&session).await?.is_none() {
        archive::read(&app.client, &session).await?.next().await?;
    }
    let (outlet, response) = stream(&app);
    tokio::spawn(async move {
        let feed = Feed {
            app: Arc::clone(&app),
            session: session.clone(),
            next,
            outlet: outlet.clone(),
            tool_kinds: ToolKinds::default(),
        };
        let _in_use = app.sessions.pin(&session);
        tokio::select! {
            biased;
            () = send_states(&app, &outlet) => {}
            () = send_status(&app, Some(session.clone()), &outlet) => {}
            () = feed.run() => {}
        }
    });
    Ok(response)
}

fn seq_after(event_id: &HeaderValue) -> Option<u64> {
    let seq: u64 = event_id.to_str().ok()?.trim().parse().ok()?;
    seq.checked_add(1)
}

fn stream(app: &App) -> (Outlet, Response) {
    let (outlet, mut events) = mpsc::channel(1);
    let events = futures_util::stream::poll_fn(move |task| {
        events.poll_recv(task).map(|next| next.map(Ok::<_, Infallible>))
    });
    let stream = Sse::new(events);
    // Keep-alives wake an idle dsh. They are needed only over a network, where a proxy drops a silent connection,
    // and a client can vanish without closing it.
    let response = if app.is_local {
        stream.into_response()
    } else {
        stream.keep_alive(KeepAlive::default()).into_response()
    };
    (outlet, response)
}

fn event(name: &str, data: &impl Serialize) -> Event {
    let mut json = serde_json::to_string(data).unwrap_or_default();
    // An event's own JSON may be laid out on several lines. That is rare, and looking is faster than replacing.
    if json.contains('\n') || json.contains('\r') {
        json = json.replace(['\n', '\r'], " ");
    }
    Event::default().event(name).data(json)
}

/// Ends when the client has gone.
async fn send_states(app: &App, outlet: &Outlet) {
    let mut changes = app.state.subscribe();
    while let Ok(permit) = outlet.reserve().await {
        permit.send(event("state", &*changes.borrow_and_update()));
        tokio::select! { _ = changes.changed() => {}, () = outlet.closed() => return }
    }
}

async fn send_status(app: &App, session: Option<String>, outlet: &Outlet) {
    let mut feed = StatusFeed::new(&app.client, session);
    loop {
        feed.changed().await;
        if outlet.send(event("status", &feed.items())).await.is_err() {
            return;
        }
    }
}

/// The data of an `update` event.
#[derive(Serialize)]
struct UpdateData<'a> {
    #[serde(flatten)]
    update: &'a Update,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_kinds: Option<&'a ToolKinds>,
    /// Whether more of the log follows at once. A page waits for that, or it would draw each part in turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    more: bool,
}

struct Feed {
    app: Arc<App>,
    session: String,
    next: u64,
    outlet: Outlet,
    /// As the client last got them.
    tool_kinds: ToolKinds,
}

impl Feed {
    /// It follows the session while that is open, and reads the store when it is not. It opens nothing.
    async fn run(mut self) {
        let mut changes = self.app.state.subscribe();
        loop {
            let seen = changes.borrow().openings;
            let backlog_end = self.backlog_end().await;
            let mut updates =
                self.app.client.stream(Subscribe { session: self.session.clone(), from: self.next });
            while let Ok(Next::Item(update)) = updates.next().await {
                let more = update.events.last().is_some_and(|last| last.seq < backlog_end);
                self.send(update, more).await;
            }
            let reading = Instant::now();
            let pause = match self.send_stored().await {
                Ok(stalled) => POLL_PAUSE.max(reading.elapsed().saturating_sub(stalled) * POLL_FACTOR),
                Err(fault) => {
                    let _ = self.outlet.send(event("problem", &fault)).await;
                    Duration::MAX
                }
            };
            // It may have been opened, written and closed again while the client was stalled.
            let opening = async { changes.wait_for(|state| state.openings != seen).await.is_ok() };
            if let Ok(false) = tokio::time::timeout(pause, opening).await {
                return;
            }
        }
    }

    /// The `seq` of an event at or near the end of the session's log, or 0 if the session is not open.
    async fn backlog_end(&self) -> u64 {
        let mut end = 0;
        for kind in [ModelRequest::TYPE, TurnEnd::TYPE] {
            let latest = Latest { session: self.session.clone(), kind: kind.to_owned() };
            if let Ok(Some(event)) = self.app.client.call(latest).await {
                end = end.max(event.seq);
            }
        }
        end
    }

    /// Gives how much of its time went to waiting for the client.
    async fn send_stored(&mut self) -> Result<Duration, Fault> {
        let mut stalled = Duration::ZERO;
        let mut batches = archive::read(&self.app.client, &self.session).await?;
        let mut seq = 0;
        let mut upcoming = batches.next().await;
        while let Next::Item(batch) = upcoming? {
            upcoming = batches.next().await;
            let mut events = Vec::new();
            let mut damage = None;
            for (raw, seq) in batch.iter().zip(seq..).filter(|(_, seq)| *seq >= self.next) {
                match verify(&self.session, seq, raw) {
                    Ok(event) => events.push(event),
                    Err(fault) => {
                        damage = Some(fault);
                        break;
                    }
                }
            }
            seq += batch.len() as u64;
            if !events.is_empty() {
                let sending = Instant::now();
                let more = damage.is_none() && matches!(&upcoming, Ok(Next::Item(next)) if !next.is_empty());
                self.send(Update { events, ..Update::default() }, more).await;
                stalled += sending.elapsed();
            }
            if let Some(fault) = damage {
                return Err(fault);
            }
        }
        Ok(stalled)
    }

    async fn send(&mut self, update: Update, more: bool) {
        let kinds_changed =
            self.tool_kinds.refresh(&self.app.client, Some(&self.session), &update.events).await;
        let tool_kinds = if kinds_changed { Some(&self.tool_kinds) } else { None };
        let mut message = event("update", &UpdateData { update: &update, tool_kinds, more });
        if let Some(last) = update.events.last() {
            message = message.id(last.seq.to_string());
            self.next = last.seq + 1;
        }
        let _ = self.outlet.send(message).await;
    }
}
