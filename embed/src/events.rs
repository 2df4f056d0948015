//! A session's events, typed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dsh_sdk::{Fault, Next};
use dsh_services::events::{self, EventData};
use dsh_services::llm::Delta;
use dsh_services::log::{LiveOutput, Subscribe, Update};
use dsh_services::sessions::NOT_OPEN;
use dsh_services::{CallContext, plan, subagents};
use tokio::sync::mpsc;

use crate::agent::Session;
use crate::call::{Call, block_on};

/// How many events wait for a slow reader here. The rest wait in the log.
const BACKLOG: usize = 64;

/// The data of a stored event, and its place in the log.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Logged<T> {
    /// Its place in the session, from 0 and without gaps.
    pub seq: u64,
    /// When it was appended, in milliseconds since 1970.
    pub time: u64,
    /// The turn that it belongs to, from 1.
    pub turn: Option<u64>,
    /// The `seq` of the event that it is nested under.
    pub parent: Option<u64>,
    /// What happened.
    pub data: T,
}

impl<T: EventData> Logged<T> {
    fn read(event: &events::Event) -> Option<Self> {
        let events::Event { seq, time, turn, parent, .. } = *event;
        Some(Self { seq, time, turn, parent, data: event.read()? })
    }
}

macro_rules! typed_events {
    ($($(#[$doc:meta])* $variant:ident($data:ty),)*) => {
        /// Something that has happened in a session.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub enum Event {
            /// A piece of the reply in progress. It is not stored, and a slow reader may miss some.
            Delta(Delta),
            /// More lines of a running command. They are not stored either, and may be missed.
            Output(LiveOutput),
            $($(#[$doc])* $variant(Logged<$data>),)*
            /// Any other stored event, such as a plugin's own, whole. A type that comes here always will.
            Other(events::Event),
        }

        impl Event {
            /// Its place in the log, if it is stored.
            pub fn seq(&self) -> Option<u64> {
                match self {
                    Self::Delta(_) | Self::Output(_) => None,
                    $(Self::$variant(logged) => Some(logged.seq),)*
                    Self::Other(event) => Some(event.seq),
                }
            }
        }

        impl From<events::Event> for Event {
            fn from(event: events::Event) -> Self {
                $(if let Some(logged) = Logged::read(&event) {
                    return Self::$variant(logged);
                })*
                Self::Other(event)
            }
        }
    };
}

typed_events! {
    /// The session's first event.
    SessionStart(events::SessionStart),
    /// The session has been named.
    Titled(events::Titled),
    /// A turn has begun.
    TurnStart(events::TurnStart),
    /// A turn has ended.
    TurnEnd(events::TurnEnd),
    /// The model has been given a message.
    UserMessage(events::UserMessage),
    /// The system prompt or the tools have changed.
    Setup(events::Setup),
    /// The model has forgotten the conversation.
    Cleared(events::Cleared),
    /// Some messages have been shortened.
    Pruned(events::Pruned),
    /// A summary has replaced the first messages.
    Summary(events::Summary),
    /// The conversation has gone back to an earlier place.
    Rewound(events::Rewound),
    /// The model is being asked.
    ModelRequest(events::ModelRequest),
    /// The model has replied. This has all that the deltas had.
    ModelReply(events::ModelReply),
    /// An attempt has failed, and its deltas are void.
    ModelFailure(events::ModelFailure),
    /// A tool is about to run.
    ToolStart(events::ToolStart),
    /// A call has its result.
    ToolResult(events::ToolResult),
    /// The session has entered or left plan mode.
    Planning(plan::Planning),
    /// The to-do list has changed.
    Todos(plan::Todos),
    /// The goal has changed.
    Goal(plan::Goal),
    /// A subagent or a branch has begun, in a session of its own.
    SubagentStart(subagents::SubagentStart),
    /// A branch has been adopted or discarded.
    BranchEnd(dsh_services::branches::BranchEnd),
}

/// A subscription: iterate over it, or await [`recv`](Self::recv). It ends when the session is closed,
/// or after an error. A slow reader holds up nobody, and misses no stored event unless dsh shuts down first:
/// then, if it was behind, the last item is the error [`Fault::GONE`].
pub struct Events {
    events: mpsc::Receiver<Result<Event, Fault>>,
    _feeding: Call<()>,
    /// Set while events are waiting for room.
    is_behind: Arc<AtomicBool>,
}

impl Events {
    pub(crate) fn new(session: Arc<Session>, mut from: u64) -> Self {
        let (deliver, events) = mpsc::channel(BACKLOG);
        let is_behind = Arc::<AtomicBool>::default();
        let behind = Arc::clone(&is_behind);
        let _feeding = Arc::clone(&session.bus).spawn(async move {
            while let Err(fault) = feed(&session, &mut from, &deliver, &behind).await {
                // The log has been reloaded, and its successor has not opened the session yet.
                let reloaded = [Fault::GONE, NOT_OPEN].contains(&fault.code.as_str());
                let reopened = if reloaded { session.open().await } else { Err(fault) };
                match reopened {
                    Ok(_) => {}
                    Err(_) if session.is_closed() || session.bus.is_closing() => break,
                    Err(fault) => {
                        let _ = deliver.send(Err(fault)).await;
                        break;
                    }
                }
            }
            Ok(())
        });
        Self { events, _feeding, is_behind }
    }

    /// Waits for the next event, on any executor. Dropping the future loses none.
    pub async fn recv(&mut self) -> Option<Result<Event, Fault>> {
        let event = self.events.recv().await;
        if event.is_none() && self.is_behind.swap(false, Ordering::SeqCst) {
            return Some(Err(Fault::new(Fault::GONE, "dsh has shut down before these events were all read")));
        }
        event
    }
}

impl Iterator for Events {
    type Item = Result<Event, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        block_on(self.recv())
    }
}

/// Delivers the events from `next` on, and keeps that up to date.
async fn feed(
    session: &Session,
    next: &mut u64,
    deliver: &mpsc::Sender<Result<Event, Fault>>,
    is_behind: &AtomicBool,
) -> Result<(), Fault> {
    let request = Subscribe { session: session.id.clone(), from: *next };
    let mut updates = session.bus.stream(&CallContext::default(), &request)?;
    while let Next::Item(Update { events, deltas, outputs }) = updates.next().await? {
        is_behind.store(true, Ordering::SeqCst);
        *next += events.len() as u64;
        let live = deltas.into_iter().map(Event::Delta).chain(outputs.into_iter().map(Event::Output));
        for event in events.into_iter().map(Event::from).chain(live) {
            // Whoever drops the receiver ends this task too.
            let _ = deliver.send(Ok(event)).await;
        }
        is_behind.store(false, Ordering::SeqCst);
    }
    Ok(())
}
