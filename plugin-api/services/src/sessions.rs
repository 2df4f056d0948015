//! `sessions`: where logs are stored. Only `agents` writes here.
//!
//! A store keeps each event's JSON as it was given, so that it loses nothing that it does not know.
//! It never reads or compares events: it counts them, gives back the last, and appends only at the
//! end. From that, `agents` tells what a store lacks, and whether it has another history.

use std::path::PathBuf;

use dsh_sdk::Fault;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::events::{Event, SessionStart};

dsh_sdk::contract! {
    /// A session store.
    service Sessions = "sessions" {
        "open": Open => Opened;
        "append": Append => ();
        "close": Close => ();
        "read": Read => (), streams Vec<RawEvent>;
        "list": List => Vec<Summary>;
    }
}

/// The fault for a session that the store does not have.
pub const NOT_FOUND: &str = "not_found";
/// The fault for appending to a session that this instance of the store has not opened.
pub const NOT_OPEN: &str = "not_open";
/// The fault for opening a session that another process is writing.
pub const LOCKED: &str = "locked";
/// The fault for appending anywhere but at a session's end.
pub const CONFLICT: &str = "conflict";

/// An [`Event`] as JSON.
pub type RawEvent = Box<RawValue>;

/// The first of `events`, up to about `bytes` but at least one, so that a batch fits in a frame.
pub fn batch(events: &[RawEvent], bytes: usize) -> &[RawEvent] {
    let mut taken = 0;
    let last = events.iter().position(|event| {
        taken += event.get().len();
        taken >= bytes
    });
    &events[..last.map_or(events.len(), |last| last + 1)]
}

/// Makes this process the session's one writer. Opening it again is harmless.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Open {
    /// The session's id.
    pub session: String,
    /// Whether to create it, empty, if it does not exist.
    pub create: bool,
}

/// The state of an opened session.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Opened {
    /// How many events it has.
    pub events: u64,
    /// The last of them.
    pub last: Option<RawEvent>,
}

/// Adds events, all or none. By the reply they survive the process, and within a second the machine.
///
/// An overlap or a gap is a [`CONFLICT`]. A caller that is unsure of an earlier call opens again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Append {
    /// The session's id.
    pub session: String,
    /// The `seq` of the first event.
    pub from: u64,
    /// The events.
    pub events: Vec<RawEvent>,
    /// Whether they must survive the machine by the reply.
    pub sync: bool,
}

impl Append {
    /// Fails as [`CONFLICT`] unless the events begin at the end of a session with `stored` events.
    pub fn check(&self, stored: u64) -> Result<(), Fault> {
        let Self { session, from, .. } = self;
        let message = || format!("session {session} has {stored} events, so event {from} cannot come next");
        if *from == stored { Ok(()) } else { Err(Fault::new(CONFLICT, message())) }
    }
}

/// Syncs a session and gives up writing it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Close {
    /// The session's id.
    pub session: String,
}

/// Streams a session's events in batches. It need not be open, and is not changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Read {
    /// The session's id.
    pub session: String,
}

/// Lists the sessions, the one most recently written first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct List {}

/// One stored session.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// Its id.
    pub id: String,
    /// Its folder.
    pub cwd: PathBuf,
    /// The session that opened it.
    pub parent: Option<String>,
    /// When it began, in milliseconds since 1970.
    pub created: u64,
    /// When it was last written, likewise.
    pub updated: u64,
}

impl Summary {
    /// The summary of the session `id`, if `first` is a session's first event.
    pub fn of(id: &str, first: &str, updated: u64) -> Option<Self> {
        let event: Event = serde_json::from_str(first).ok()?;
        let SessionStart { cwd, parent, .. } = event.read()?;
        let parent = parent.map(|parent| parent.session);
        Some(Self { id: id.to_owned(), cwd, parent, created: event.time, updated })
    }

    /// Puts summaries in the order of a [`List`].
    pub fn newest_first(summaries: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut summaries: Vec<_> = summaries.collect();
        summaries.sort_by(|a, b| (b.updated, b.created, &b.id).cmp(&(a.updated, a.created, &a.id)));
        summaries
    }
}
