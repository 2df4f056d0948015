//! What the model has seen of each file, so that `write` replaces nothing that it does not know of.
//!
//! Each read and write logs a [`Seen`] event. So the knowledge outlasts a resume and a reload, passes
//! to a fork, and goes back with a rewind.
//!
//! A command such as `cat` does not count as reading. Lines that are read again may come in any number of pages.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_sdk::{Client, Host, Next};
use dsh_services::events::{Event, EventData, ModelRequest, Rewound, SessionStart, ToolResult, ToolStart};
use dsh_services::files::Status;
use dsh_services::live::Liveness;
use dsh_services::tools::ToolKind;
use dsh_services::{CallContext, SessionMap, log};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A file's time comes from a coarser clock than an event's, and may lag behind by this much.
const CLOCK_LAG_MS: u64 = 20;
/// How long after a command's end its result may be logged. After a crash, it is logged days later.
const LOGGING_DELAY_MS: u64 = 1000;

/// `tool-fs.seen`: the model has read a file, or has written it.
#[derive(Serialize, Deserialize)]
pub struct Seen {
    /// The real path.
    pub path: PathBuf,
    pub content: Fingerprint,
    /// The lines that it has read; none if it has written the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read: Option<Lines>,
    /// The content that it has written over, which a rewind may bring back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced: Option<Fingerprint>,
}

impl EventData for Seen {
    const TYPE: &'static str = "tool-fs.seen";
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Lines {
    pub first: u64,
    /// None if they reach the end of the file.
    pub last: Option<u64>,
}

/// Tells one content of a file from another.
#[derive(Serialize, Deserialize)]
pub struct Fingerprint {
    /// None if the file was too large to be read to its end.
    sha256: Option<String>,
    size: Option<u64>,
    modified_us: Option<u64>,
}

impl Fingerprint {
    pub fn new(sha256: Option<String>, status: &Status) -> Self {
        Self { sha256, size: status.size, modified_us: status.modified_us }
    }

    fn matches(&self, other: &Self) -> bool {
        match (&self.sha256, &other.sha256) {
            (Some(own), Some(others)) => own == others,
            _ => self.size == other.size && self.modified_us == other.modified_us,
        }
    }
}

pub fn sha256(content: &[u8]) -> String {
    format!("{:x}", Sha256::digest(content))
}

/// Whether the model knows enough of a file to replace it.
#[derive(Clone, Copy, PartialEq)]
pub enum Knowledge {
    /// It has seen this content; or it has seen none, and nobody else has written to the file lately.
    Sufficient,
    /// What it last saw was other content.
    Outdated,
    /// It has seen other content, and only some lines of the present one.
    PartlyRenewed,
    /// It has seen none, and somebody else has written to the file during the session.
    NeverSeen,
}

/// A failure is no reason to fail the call, whose work is done.
pub async fn record(client: &Client, seen: &Seen) {
    if CallContext::current().session.is_some()
        && let Err(error) = log::append(client, seen).await
    {
        tracing::warn!("cannot log that the model has seen {}: {error:#}", seen.path.display());
    }
}

/// The histories of the open sessions that have changed a file.
pub struct Histories(SessionMap<History>);

impl Histories {
    pub fn new(host: &Host) -> Self {
        Self(SessionMap::new(host))
    }

    /// A call outside any session has no model behind it, and may replace anything.
    pub async fn knowledge(&self, client: &Client, path: &Path, present: &Fingerprint) -> Result<Knowledge> {
        let knowledge = self.consult(client, |history| history.knowledge(path, present)).await?;
        Ok(knowledge.unwrap_or(Knowledge::Sufficient))
    }

    pub async fn has_seen(&self, client: &Client, path: &Path) -> Result<bool> {
        Ok(self.consult(client, |history| history.files.contains_key(path)).await?.unwrap_or(false))
    }

    async fn consult<T>(&self, client: &Client, question: impl FnOnce(&History) -> T) -> Result<Option<T>> {
        let Some(session) = CallContext::try_current()?.session else { return Ok(None) };
        // Taken out while it catches up. A call that comes meanwhile reads the log for itself.
        let mut history = self.0.remove(&session).unwrap_or_else(|| History::new(session.clone()));
        history.catch_up(client).await?;
        let answer = question(&history);
        self.0.insert(&session, history);
        Ok(Some(answer))
    }
}

/// What one session's log says. Times are in milliseconds since 1970.
#[derive(Default)]
struct History {
    session: String,
    /// The `seq` of the first event that has not been applied.
    next: u64,
    /// The events of each file, with their `seq`.
    files: HashMap<PathBuf, Vec<(u64, Seen)>>,
    liveness: Liveness,
    /// The `seq` and the turn of the latest request to the model.
    request: Option<(u64, u64)>,
    /// When the session began.
    began: u64,
    /// When the model's own commands ran. What changed then counts as its own work.
    commands: Vec<RangeInclusive<u64>>,
    /// When those that have no result yet began, by their calls' parent and id.
    running_commands: HashMap<(Option<u64>, String), u64>,
}

impl History {
    fn new(session: String) -> Self {
        Self { session, began: u64::MAX, ..Self::default() }
    }

    async fn catch_up(&mut self, client: &Client) -> Result<()> {
        let types = [
            SessionStart::TYPE,
            ModelRequest::TYPE,
            ToolStart::TYPE,
            ToolResult::TYPE,
            Rewound::TYPE,
            Seen::TYPE,
        ];
        let types = types.map(str::to_owned).into();
        let mut batches = client.stream(log::Read { session: self.session.clone(), from: self.next, types });
        while let Next::Item(events) = batches.next().await? {
            for event in &events {
                self.apply(event);
            }
        }
        Ok(())
    }

    fn apply(&mut self, event: &Event) {
        self.next = event.seq + 1;
        // A fork's events may be older than its start.
        self.began = self.began.min(event.time);
        self.liveness.apply(event);
        if let Some(seen) = event.read::<Seen>() {
            self.files.entry(seen.path.clone()).or_default().push((event.seq, seen));
        } else if event.kind == ModelRequest::TYPE {
            self.request = event.turn.map(|turn| (event.seq, turn));
        } else if let Some(ToolStart { id, kind: ToolKind::Command, .. }) = event.read() {
            self.running_commands.insert((event.parent, id), event.time);
        } else if !self.running_commands.is_empty()
            && let Some(ToolResult { id, duration_ms, waited_ms, .. }) = event.read()
            && let Some(began) = self.running_commands.remove(&(event.parent, id))
        {
            let lasted_ms = duration_ms.saturating_add(waited_ms.unwrap_or_default());
            let latest_end = began.saturating_add(lasted_ms).saturating_add(LOGGING_DELAY_MS);
            self.commands.push(began.saturating_sub(CLOCK_LAG_MS)..=event.time.min(latest_end));
        }
    }

    fn knowledge(&self, path: &Path, present: &Fingerprint) -> Knowledge {
        let events = self.files.get(path).into_iter().flatten().rev();
        let mut parts = Vec::new();
        for (_, seen) in events.filter(|(seq, seen)| self.was_known(*seq, seen)) {
            if !seen.content.matches(present) {
                if parts.is_empty() {
                    return Knowledge::Outdated;
                }
                return if cover_all(parts) { Knowledge::Sufficient } else { Knowledge::PartlyRenewed };
            }
            match seen.read {
                Some(lines) => parts.push(lines),
                None => return Knowledge::Sufficient,
            }
        }
        if parts.is_empty() && self.is_by_others(path, present) {
            return Knowledge::NeverSeen;
        }
        Knowledge::Sufficient
    }

    /// Whether the model knew of an event when it made the running call.
    fn was_known(&self, seq: u64, seen: &Seen) -> bool {
        let context = CallContext::current();
        let is_of_this_reply =
            self.request.is_some_and(|(request, turn)| request < seq && context.turn == Some(turn));
        // The model writes all calls of a reply before it gets any result. A program gets each at once.
        let is_pending = is_of_this_reply && seen.read.is_some() && !context.program;
        !is_pending && !self.liveness.is_rewound(seq)
    }

    /// Whether somebody else has put this content there during the session. Rewound events count here.
    fn is_by_others(&self, path: &Path, present: &Fingerprint) -> bool {
        let events = || self.files.get(path).into_iter().flatten().map(|(_, seen)| seen);
        if events().any(|seen| seen.read.is_none() && seen.content.matches(present)) {
            return false;
        }
        // A rewind gives old content a new time, so go by the time that the content had at first.
        let mut earlier = events().flat_map(|seen| seen.replaced.iter().chain([&seen.content]));
        let first = earlier.find(|content| content.matches(present)).unwrap_or(present);
        let Some(modified_us) = first.modified_us else { return false };
        let modified = modified_us / 1000;
        modified > self.began && !self.commands.iter().rev().any(|command| command.contains(&modified))
    }
}

/// Whether the parts together hold every line.
fn cover_all(mut parts: Vec<Lines>) -> bool {
    parts.sort_by_key(|part| part.first);
    let mut covered = 0_u64;
    for part in parts {
        if part.first.saturating_sub(1) > covered {
            return false;
        }
        match part.last {
            Some(last) => covered = covered.max(last),
            None => return true,
        }
    }
    false
}
