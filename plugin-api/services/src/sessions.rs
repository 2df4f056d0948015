//! `sessions`: where logs are stored. Only `agents` adds to a session that exists.
//!
//! A store keeps each event's JSON as it was given, so that it loses nothing that it does not know.
//! It never reads or compares events: it counts them, gives back the last, and appends only at the
//! end. From that, `agents` tells what a store lacks, and whether it has another history.
//!
//! `search` and `describe` are optional. Front ends go through [`archive`](crate::archive), which also has
//! the sessions of earlier stores, and builds forks, imports and a search on the other methods.

use std::path::{Path, PathBuf};

use dsh_sdk::Fault;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::events::{Event, SessionStart, now};
use crate::search::title;

dsh_sdk::contract! {
    /// A session store.
    service Sessions = "sessions" {
        "open": Open => Opened;
        "append": Append => ();
        "close": Close => ();
        "read": Read => (), streams Vec<RawEvent>;
        "list": List => Vec<Summary>;
        "delete": Delete => ();
        "search": Search => Vec<Hit>;
        "describe": Describe => Description;
    }
}

/// The fault for a session that the store does not have.
pub const NOT_FOUND: &str = "not_found";
/// The fault for appending to a session that this instance of the store has not opened.
pub const NOT_OPEN: &str = "not_open";
/// The fault for opening or deleting a session that has a writer. Its message says who that is.
pub const LOCKED: &str = "locked";
/// The fault for appending anywhere but at a session's end.
pub const CONFLICT: &str = "conflict";
/// The fault for a session of which only a first part can be read.
pub const DAMAGED: &str = "damaged";

/// The [`NOT_FOUND`] fault.
pub fn not_found(session: &str) -> Fault {
    Fault::new(NOT_FOUND, format!("there is no session {session:?}"))
}

/// The [`NOT_OPEN`] fault.
pub fn not_open(session: &str) -> Fault {
    Fault::new(NOT_OPEN, format!("session {session:?} is not open"))
}

/// The [`LOCKED`] fault. `holder` is such as `process 12`.
pub fn locked(session: &str, holder: &str) -> Fault {
    Fault::new(
        LOCKED,
        format!("session {session} is in use by {holder}; end that first, or fork the session"),
    )
}

/// The [`DAMAGED`] fault, for a session whose first `whole` events can be read.
pub fn damaged(session: &str, whole: u64, what: &str) -> Fault {
    let advice = match whole {
        0 => "No event comes before the damage".to_owned(),
        _ => format!(
            "`dsh session fork {session}` saves what comes before the damage: events 0 to {}",
            whole - 1
        ),
    };
    Fault::new(DAMAGED, format!("{what}. {advice}"))
}

/// An id that no session has. Later ones sort later.
pub fn new_id() -> String {
    format!("{:011x}-{:08x}", now(), fastrand::u32(..))
}

/// Fails as [`NOT_FOUND`] unless `session` has 1 to 128 ASCII letters, digits, `-` or `_`. Users type
/// ids, so a store asks this before it makes a path of one.
pub fn check_id(session: &str) -> Result<(), Fault> {
    let plain = session.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if plain && (1..=128).contains(&session.len()) { Ok(()) } else { Err(not_found(session)) }
}

/// An [`Event`] as JSON.
pub type RawEvent = Box<RawValue>;

/// The first of `events`, up to about `bytes` but at least one, so that a batch fits in a frame.
pub fn batch(events: &[RawEvent], bytes: usize) -> &[RawEvent] {
    let mut taken = 0;
    for (at, event) in events.iter().enumerate() {
        taken += event.get().len();
        if taken >= bytes {
            return &events[..=at];
        }
    }
    events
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
    /// Their size, if the store knows it.
    pub bytes: Option<u64>,
}

/// Adds events, all or none. By the reply they survive the process, and within a second the machine.
///
/// An overlap or a gap is a [`CONFLICT`]. A caller that is unsure of an earlier call opens again.
/// A crash may keep only the first few events, but never of a session's first append.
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
    /// The time to list as the session's last write, instead of the present. It is set when a session is moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub updated: Option<u64>,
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
///
/// At damage, it streams all that comes before, and then fails as [`DAMAGED`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Read {
    /// The session's id.
    pub session: String,
}

/// Lists the sessions that have events, the one most recently written first.
///
/// One that cannot be read is listed as [such](Summary::unreadable). If the fault is not that session's, as
/// when descriptors have run out, the call fails.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct List {}

/// Removes a session, even a damaged one. It fails as [`LOCKED`] while that is open, here or elsewhere.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Delete {
    /// The session's id.
    pub session: String,
}

/// Finds the events in which users, models or tools said every word of a text, in any case, and as
/// any part of a longer word. Hits are in the order of a [`List`], and then of the events.
///
/// A store need not have this method, so call [`archive::search`](crate::archive::search).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    /// The words, with white space between them. Without any, nothing is found.
    pub text: String,
    /// The folder whose sessions to search; by default, all.
    pub cwd: Option<PathBuf>,
    /// The most hits; by default, any number.
    pub limit: Option<u32>,
    /// The most hits of one session, likewise.
    pub per_session: Option<u32>,
}

/// Asks a store where it keeps its sessions. It answers from its config, and opens nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Describe {}

/// What dsh notes of a store, in order to find its sessions after a swap. It has no secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Description {
    /// Tells this storage from others of the same plugin, and is shown to users: a path, say.
    pub location: String,
    /// Whether other people may read it.
    pub shared: bool,
    /// Whether its sessions end with the plugin.
    pub volatile: bool,
    /// Rows that may open it again, each with `use` and `config`, to be tried in order. Without any, dsh notes
    /// the store's own row. A store that gives some has one writer among processes, and heeds [`Append::updated`].
    pub rows: Vec<Map<String, Value>>,
}

impl Description {
    /// The description of storage at `location`, which the plugin of this name opens with one of `configs`.
    pub fn of(plugin: &str, location: String, configs: impl IntoIterator<Item = Value>) -> Self {
        let row = |config| Map::from_iter([("use".to_owned(), plugin.into()), ("config".to_owned(), config)]);
        Self { location, rows: configs.into_iter().map(row).collect(), ..Self::default() }
    }
}

/// One event that a [`Search`] found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hit {
    /// Its session.
    pub session: String,
    /// Its `seq`.
    pub event: u64,
    /// Its turn.
    pub turn: Option<u64>,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its time.
    pub time: u64,
    /// The text around the first word, on one line.
    pub snippet: String,
}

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
    /// Whether it is a [branch](crate::branches) of that session.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub branch: bool,
    /// The session that it is a copy of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<String>,
    /// When it began, in milliseconds since 1970.
    pub created: u64,
    /// When it was last written, likewise.
    pub updated: u64,
    /// The name that the user gave it, or else the start of their first message. A store may leave this out.
    pub title: Option<String>,
    /// Why its start cannot be read. Its folder and its parent are then unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The name of the earlier store that it is in. Only the [`archive`](crate::archive) sets this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub store: Option<String>,
}

impl Summary {
    /// The summary of the session `id`, if `first` is a session's first event.
    pub fn of(id: &str, first: &str, updated: u64) -> Option<Self> {
        let event: Event = serde_json::from_str(first).ok()?;
        let SessionStart { cwd, parent, branch, forked_from, .. } = event.read()?;
        Some(Self {
            id: id.to_owned(),
            cwd,
            parent: parent.map(|parent| parent.session),
            branch: branch.is_some(),
            forked_from: forked_from.map(|original| original.session),
            created: event.time,
            updated,
            ..Self::default()
        })
    }

    /// The summary of a session whose start cannot be read. Its title says so, for lists that show no more.
    pub fn unreadable(id: &str, updated: u64, problem: &str) -> Self {
        Self {
            id: id.to_owned(),
            updated,
            title: Some(format!("[cannot be read: {problem}]")),
            problem: Some(problem.to_owned()),
            ..Self::default()
        }
    }

    /// As [`of`](Self::of), or else [`unreadable`](Self::unreadable).
    pub fn of_any(id: &str, first: &str, updated: u64) -> Self {
        Self::of(id, first, updated)
            .unwrap_or_else(|| Self::unreadable(id, updated, "its first event is damaged"))
    }

    /// Whether a list of this folder's sessions has it. An unreadable one may be of any folder.
    pub fn may_be_in(&self, folder: &Path) -> bool {
        self.cwd == folder || self.problem.is_some()
    }

    /// Takes the title from the session's events, and reads no further than it must.
    pub fn titled(self, events: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { title: events.into_iter().find_map(|event| title(event.as_ref())), ..self }
    }

    /// How long ago it was last written, such as `5 min ago`.
    pub fn age(&self) -> String {
        match now().saturating_sub(self.updated) / 60_000 {
            0 => "just now".to_owned(),
            minutes @ ..120 => format!("{minutes} min ago"),
            minutes @ ..2880 => format!("{} h ago", minutes / 60),
            minutes => format!("{} days ago", minutes / 1440),
        }
    }

    /// Puts summaries in the order of a [`List`].
    pub fn newest_first(summaries: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut summaries: Vec<_> = summaries.collect();
        summaries.sort_by(|a, b| (b.updated, b.created, &b.id).cmp(&(a.updated, a.created, &a.id)));
        summaries
    }
}
