//! `session.cleanup`: for plugins that keep files or other things for sessions, outside their logs.
//!
//! When a session is [deleted](crate::archive::Discard), each entry says which of its things the session's
//! events refer to, and which those of the remaining sessions do. It then removes what nobody needs.

use serde::{Deserialize, Serialize};

use crate::events::Event;

dsh_sdk::contract! {
    /// Removes what a plugin has kept for deleted sessions.
    point Cleaners<Cleaner> = "session.cleanup" {
        "references": References => Vec<String>;
        "clean": Clean => ();
    }
}

/// Which events refer to a plugin's things.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cleaner {
    /// A text that the JSON of every such event contains, such as its type. Without one, the entry gets
    /// no [`References`] call, which suits things that belong to one session alone.
    pub marker: Option<String>,
}

/// Asks for the names of the things that these events refer to. The plugin chooses the names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct References {
    /// Events that have the marker, from any number of sessions. An imported log may say anything.
    pub events: Vec<Event>,
}

/// Has the plugin remove things, just before the logs go. A fault keeps the logs, so that the user can try again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Clean {
    /// The sessions that are being deleted.
    pub sessions: Vec<String>,
    /// The things that they refer to, and no other session does.
    pub unused: Vec<String>,
    /// The things that they refer to, and that another session, such as a fork, still needs.
    pub needed: Vec<String>,
    /// When the logs began to be read, in milliseconds since 1970. A running session may need what it has
    /// used since.
    pub read_at: u64,
}
