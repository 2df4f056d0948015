//! Running, following and stopping turns.

use std::pin::pin;

use anyhow::ensure;
use dsh_front_end::attachments::message_content;
use dsh_front_end::conversation::resume;
use dsh_sdk::{Fault, Method, Next, Result};
use dsh_services::agents::{
    Agents, Cancel, Clear, Inject, Prepare, Prepared, Run, RunningSessions, Steer, WhenIdle,
};
use dsh_services::cost::Costs;
use dsh_services::events::{Event, Outcome, UserMessage};
use dsh_services::input::{Delivery, Origin};
use dsh_services::llm::Delta;
use dsh_services::log::{LiveOutput, Spent, Subscribe, Update};
use dsh_services::turn::TurnResult;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::rpc::invalid;
use crate::sessions::SessionParams;
use crate::{Request, Server};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    session: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    images: Vec<String>,
    #[serde(default)]
    origin: Origin,
}

impl Message {
    fn for_hooks(self, delivery: Delivery) -> Result<Prepare> {
        let Self { session, text, images, origin } = self;
        ensure!(
            !text.trim().is_empty() || !images.is_empty(),
            invalid("a message needs a `text` or `images`")
        );
        let message = UserMessage { content: message_content(&text, &images)?, source: None };
        Ok(Prepare { session, message, origin, delivery, ..Prepare::default() })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubscribeParams {
    session: String,
    #[serde(default)]
    from: u64,
}

#[derive(Serialize)]
struct SessionUpdate<'a> {
    session: &'a str,
    request: &'a Option<Value>,
    events: Vec<Event>,
    deltas: Vec<Delta>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outputs: Vec<LiveOutput>,
}

impl Server {
    pub(crate) async fn run(&self, request: &Request, message: Message) -> Result<TurnResult> {
        let prepare = message.for_hooks(Delivery::Run)?;
        let session = prepare.session.clone();
        let (state, request_guard) = self.lock_open_session(&session).await?;
        let mut cancels = state.cancels.subscribe();
        let waiting = async {
            // A turn that a steering message has started does not hold the turn lock.
            let running = self.host.list::<RunningSessions>(None).await.unwrap_or_default();
            // A run that can start at once keeps the request lock, so that a later steer cannot overtake it.
            let (turn_guard, request_guard) = match state.turn_lock.try_lock() {
                Ok(turn_guard) if running.iter().all(|other| other.name != session) => {
                    (turn_guard, Some(request_guard))
                }
                held => {
                    drop(request_guard);
                    let turn_guard =
                        if let Ok(turn_guard) = held { turn_guard } else { state.turn_lock.lock().await };
                    let _ = self.host.call(WhenIdle { session: session.clone() }).await;
                    (turn_guard, None)
                }
            };
            let prepared = async {
                let opened = resume(&self.host, &session).await?;
                anyhow::Ok((opened, self.host.call(prepare).await?))
            };
            (turn_guard, request_guard, prepared.await)
        };
        let cancelled = || Ok(TurnResult::ended(Outcome::Cancelled, "the turn was cancelled"));
        let (_turn_guard, request_guard, prepared) = tokio::select! {
            biased;
            _ = cancels.changed() => return cancelled(),
            () = request.withdrawn.notified() => return cancelled(),
            ready = waiting => ready,
        };
        let (opened, Prepared { message, notice }) = prepared?;
        let Some(message) = message else { return Ok(TurnResult::done(notice)) };
        let next_seq = watch::Sender::new(opened.events);
        let updates = self.host.stream(Subscribe { session: session.clone(), from: *next_seq.borrow() });
        let running = self.host.stream(Run { session: session.clone(), message, prepared: true });
        drop(request_guard);

        let turn = async {
            let withdrawal = async {
                request.withdrawn.notified().await;
                let _ = self.host.call(Cancel { session: session.clone() }).await;
                std::future::pending().await
            };
            tokio::select! { result = running.reply() => result, never = withdrawal => never }
        };
        self.with_updates(request, &session, updates, &next_seq, turn, self.event_count(&session)).await
    }

    /// Passes on updates during a `turn`, and then up to the `seq` that `end` gives.
    pub(crate) async fn with_updates(
        &self,
        request: &Request,
        session: &str,
        updates: dsh_sdk::Stream<Update, ()>,
        next_seq: &watch::Sender<u64>,
        turn: impl Future<Output = Result<TurnResult, Fault>>,
        end: impl Future<Output = Result<u64, Fault>>,
    ) -> Result<TurnResult> {
        let mut forwarding = pin!(self.forward_updates(request, session, updates, next_seq));
        let mut has_forwarded_all = false;
        let mut turn = pin!(turn);
        let result = loop {
            tokio::select! {
                result = &mut turn => break result?,
                _ = &mut forwarding, if !has_forwarded_all => has_forwarded_all = true,
            }
        };
        let catching_up = async {
            // If the session has been closed, its updates end by themselves after the last event.
            let end = end.await.unwrap_or(u64::MAX);
            let _ = next_seq.subscribe().wait_for(|next| *next >= end).await;
        };
        if !has_forwarded_all {
            tokio::select! { () = catching_up => {}, _ = forwarding => {} }
        }
        Ok(result)
    }

    /// How many events the session has, if the client still has it open.
    async fn event_count(&self, session: &str) -> Result<u64, Fault> {
        let _locked = self.lock_open_session(session).await?;
        Ok(resume(&self.host, session).await?.events)
    }

    /// Passes on updates until the session closes, and keeps the `seq` of the next event in `next_seq`.
    async fn forward_updates(
        &self,
        request: &Request,
        session: &str,
        mut updates: dsh_sdk::Stream<Update, ()>,
        next_seq: &watch::Sender<u64>,
    ) -> Result<(), Fault> {
        loop {
            match updates.next().await {
                Ok(Next::Item(Update { events, deltas, outputs })) => {
                    let count = events.len() as u64;
                    self.peer
                        .notify(
                            "session.update",
                            SessionUpdate { session, request: &request.id, events, deltas, outputs },
                        )
                        .await;
                    next_seq.send_modify(|next| *next += count);
                }
                Ok(Next::Done(())) => return Ok(()),
                // `agents` is being replaced.
                Err(fault) if fault.code == Fault::GONE => {
                    self.event_count(session).await?;
                    updates =
                        self.host.stream(Subscribe { session: session.to_owned(), from: *next_seq.borrow() });
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    /// A running subagent's session can be followed too, although the client has not opened it.
    pub(crate) async fn subscribe(
        &self,
        request: &Request,
        SubscribeParams { session, from }: SubscribeParams,
    ) -> Result<()> {
        let locked = self.lock_open_session(&session).await;
        if locked.is_ok() {
            resume(&self.host, &session).await?;
        }
        let updates = self.host.stream(Subscribe { session: session.clone(), from });
        drop(locked);
        Ok(self.forward_updates(request, &session, updates, &watch::Sender::new(from)).await?)
    }

    /// Steers or injects.
    pub(crate) async fn post(
        &self,
        request: &Request,
        message: Message,
        delivery: Delivery,
    ) -> Result<Value> {
        let prepare = message.for_hooks(delivery)?;
        let session = prepare.session.clone();
        let _locked = self.lock_open_session(&session).await?;
        resume(&self.host, &session).await?;
        let preparing = async { Ok(self.host.call(prepare).await?) };
        let Prepared { message, notice } = request.unless_withdrawn(preparing).await?;
        let Some(message) = message else { return Ok(json!({ "consumed": notice })) };
        if delivery == Delivery::Steer {
            self.host.call(Steer { session, message, prepared: true }).await?;
        } else {
            self.host.call(Inject { session, message, prepared: true }).await?;
        }
        Ok(json!({}))
    }

    pub(crate) async fn cancel(&self, SessionParams { session }: SessionParams) -> Result<()> {
        self.stop(&session, Cancel { session: session.clone() }).await
    }

    pub(crate) async fn clear(&self, SessionParams { session }: SessionParams) -> Result<()> {
        self.stop(&session, Clear { session: session.clone() }).await
    }

    async fn stop(&self, session: &str, call: impl Method<Of = Agents, Reply = ()>) -> Result<()> {
        let (state, _request_guard) = self.lock_open_session(session).await?;
        state.cancels.send_replace(());
        resume(&self.host, session).await?;
        Ok(self.host.call(call).await?)
    }

    pub(crate) async fn cost(&self, SessionParams { session }: SessionParams) -> Result<Costs> {
        let _locked = self.lock_open_session(&session).await?;
        resume(&self.host, &session).await?;
        Ok(self.host.call(Spent { session }).await?)
    }

    pub(crate) async fn when_idle(&self, SessionParams { session }: SessionParams) -> Result<()> {
        let (state, request_guard) = self.lock_open_session(&session).await?;
        drop(request_guard);
        drop(state.turn_lock.lock().await);
        // A session that has been closed meanwhile is idle too.
        let Ok(locked) = self.lock_open_session(&session).await else { return Ok(()) };
        resume(&self.host, &session).await?;
        let idle = self.host.stream(WhenIdle { session });
        drop(locked);
        Ok(idle.reply().await?)
    }
}
