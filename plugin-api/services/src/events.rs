//! The session format: an append-only list of events, from which all else is derived.
//!
//! A plugin may append types of its own, named after itself, as in `poll.answer`. Readers keep them and
//! skip them. A type that ends in `.choice` is a [setting](crate::settings).
//!
//! dsh keeps for itself, and for its later versions, the types that begin with `session.`, `turn.`, `user.`,
//! `context.`, `model.`, `tool.`, `side.` or the name of a bundled plugin.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use dsh_sdk::control::ComposedRow;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::branches::BranchEnd;
use crate::content::{Block, Message, ToolSpec, Usage};
use crate::cost::NestedUsage;
use crate::limits::ExternalUsage;
use crate::llm::{Checksum, ModelError, Overrides, Stop};
use crate::plan::{Goal, Planning, Todos};
use crate::subagents::SubagentStart;
use crate::tools::ToolKind;
use crate::turn::LoopChoice;
use crate::view::ToolView;

/// The format that this version writes, recorded in each session's first event.
pub const FORMAT: u32 = 1;

/// The present time as events record it.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// One event. As JSON it is one line of a log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// Its place in the session, from 0 and without gaps.
    pub seq: u64,
    /// When it was appended, in milliseconds since 1970.
    pub time: u64,
    /// Its type, which says what `data` holds.
    #[serde(rename = "type")]
    pub kind: String,
    /// The turn that it belongs to, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
    /// The `seq` of the event that it is nested under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<u64>,
    /// Whether it changes what the model sees, so that a reader that does not know its type must
    /// refuse the session. It is for dsh's own later types; those of format 1 go without it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub must_understand: bool,
    /// The rest, unparsed.
    pub data: Box<RawValue>,
}

impl Event {
    /// The data, if the event is a well-formed `T`.
    pub fn read<T: EventData>(&self) -> Option<T> {
        if self.kind != T::TYPE {
            return None;
        }
        serde_json::from_str(self.data.get()).ok()
    }

    /// Fails if requests cannot be derived past this event: its type is one of this module's and its
    /// data is malformed, or its type is unknown and must be understood.
    pub fn check(&self) -> Result<()> {
        let Self { kind, data, must_understand, .. } = self;
        let Some(read) = read_known(kind, data.get()) else {
            ensure!(!must_understand, "the type {kind:?} must be understood, and needs a later dsh");
            return Ok(());
        };
        ensure!(data.get().starts_with('{'), "the data of a `{kind}` must be an object");
        read.with_context(|| format!("the data of this `{kind}` is malformed"))
    }
}

/// The data of one type of event.
pub trait EventData: Serialize + DeserializeOwned {
    /// The type's name.
    const TYPE: &'static str;
}

macro_rules! event_types {
    ($($data:ty = $name:literal,)*) => {
        $(impl EventData for $data {
            const TYPE: &'static str = $name;
        })*

        /// Whether `data` fits, if the type is one of these.
        fn read_known(kind: &str, data: &str) -> Option<serde_json::Result<()>> {
            match kind {
                $($name => Some(serde_json::from_str::<$data>(data).map(drop)),)*
                _ => None,
            }
        }
    };
}

event_types! {
    SessionStart = "session.start",
    Titled = "session.title",
    Provenance = "session.provenance",
    LoopChoice = "loop.choice",
    TurnStart = "turn.start",
    TurnEnd = "turn.end",
    UserMessage = "user.message",
    Setup = "context.setup",
    CopiedMessage = "context.message",
    Cleared = "context.clear",
    Pruned = "context.prune",
    Summary = "context.summary",
    Rewound = "context.rewind",
    ModelRequest = "model.request",
    ModelReply = "model.reply",
    ModelFailure = "model.failure",
    ToolStart = "tool.call",
    ToolResult = "tool.result",
    View = "side.view",
    Side<ModelRequest> = "side.request",
    Side<ModelReply> = "side.reply",
    Side<ModelFailure> = "side.failure",
    ExternalUsage = "side.usage",
    Planning = "plan.choice",
    Todos = "todo.list",
    Goal = "goal.choice",
    SubagentStart = "subagent.start",
    NestedUsage = "subagent.usage",
    Denial = "subagent.denial",
    BranchEnd = "branch.end",
}

/// `session.start`: always event 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionStart {
    /// The session's [`FORMAT`].
    pub format: u32,
    /// Its id: ASCII letters, digits, `-` and `_`.
    pub id: String,
    /// Its folder.
    pub cwd: PathBuf,
    /// The activity in another session that opened it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<Parent>,
    /// For a [branch](crate::branches), its description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// For a fork, the last event that was copied. Each event has the `seq` that it has there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<Parent>,
    /// How many of its events were written in another folder, before an import gave it this one. The files
    /// that they name are not this session's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported_events: Option<u64>,
    /// The [`folder_id`] of its folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder_id: Option<String>,
    /// Where its folder was before it was moved. Its earlier events name files by those paths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub moved_from: Vec<PathBuf>,
}

/// What a folder is known by after it has been renamed or moved within its disk. None if the file system does
/// not say when it was made, since an inode's number alone is used again.
pub fn folder_id(folder: &Path) -> Option<String> {
    let metadata = folder.metadata().ok()?;
    let made = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos();
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
    #[cfg(not(unix))]
    let inode = 0;
    if made == 0 { None } else { Some(format!("{inode:x}-{made:x}")) }
}

/// `session.title`: the user has named the session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Titled {
    /// Its name.
    pub title: String,
}

/// `session.provenance`: what runs the session from here on. It comes before the first turn, and after each change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// dsh's version.
    pub version: String,
    /// The rows, in order.
    pub rows: Vec<ComposedRow>,
}

/// An event of another session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Parent {
    /// That session.
    pub session: String,
    /// The event's `seq`.
    pub event: Option<u64>,
}

/// `turn.start`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnStart {}

/// The reason with which a fork ends a turn that was unfinished when it was copied.
pub const FORKED_IN_TURN: &str = "the session was forked during this turn";

/// `turn.end`. Every tool call of the turn has its result before this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnEnd {
    /// How it ended.
    pub outcome: Outcome,
    /// Why, unless it is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How long it took. After a crash, that is up to its last event.
    pub duration_ms: u64,
    /// The loop's answer, or as much of it as there is.
    pub answer: String,
    /// Whether no `model.reply` of the turn has the answer as its text, so that a front end must show it from here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub answer_is_new: bool,
    /// The tokens that were billed during the turn, with side requests and nested sessions. Older logs lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// What those cost, in dollars. It is null if that is unknown.
    pub cost_usd: Option<f64>,
    /// Then, how many requests have an unknown cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unpriced_requests: Option<u64>,
    /// And the dollars for the other requests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priced_usd: Option<f64>,
    /// The first 1,000 calls that were denied during the turn, with those of nested sessions.
    pub denied: Vec<Denial>,
}

impl TurnEnd {
    /// The answer, unless a reply has shown it.
    pub fn new_answer(&self) -> Option<&str> {
        if self.answer_is_new { Some(&self.answer) } else { None }
    }
}

/// A call that a policy, a guard, a hook or the user has denied. As `subagent.denial`, that of a nested session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Denial {
    /// The call's id.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The start of what the model was told.
    pub reason: String,
    /// The session that made the call, if it is a nested one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The model answered.
    Done,
    /// Somebody cancelled it.
    Cancelled,
    /// It reached a limit.
    Limit,
    /// It failed. An outcome from a later version reads as this.
    #[default]
    #[serde(other)]
    Failed,
}

/// `user.message`: what the model reads in the user's role.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserMessage {
    /// Text and images.
    pub content: Vec<Block>,
    /// The plugin that wrote it, if the user did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
}

/// `context.setup`: the system prompt and the tools of every request until the next such event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// The system prompt.
    pub system: String,
    /// The tools.
    pub tools: Vec<ToolSpec>,
}

/// `context.message`: a message of another session, which the model reads as one of this session's. It is how a
/// nested session gets its parent's conversation, and a parent that of a branch. It must be understood.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopiedMessage {
    /// The session that it is copied from.
    pub session: String,
    /// The plugin that wrote it, for a user message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The message.
    pub message: Message,
}

/// `context.clear`: later requests leave out all earlier messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cleared {}

/// `context.prune`: later requests have only the start and the end of some messages' text, and none
/// of their images. A model's own messages stay whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pruned {
    /// The messages, each by the `seq` of its event.
    pub messages: Vec<u64>,
    /// How many bytes of each one's text stay.
    pub keep_bytes: usize,
    /// What to tell the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

/// `context.summary`: in later requests, one user message stands for the conversation's first ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// The last message that it replaces, by the `seq` of its event. The results that follow that one
    /// go too. If it is no longer in the conversation, or results are owed to it, nothing changes.
    pub through: u64,
    /// The user messages among them that stay, ahead of the summary.
    pub kept: Vec<u64>,
    /// What the model reads.
    pub content: Vec<Block>,
    /// What to tell the user.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

/// `context.rewind`: the messages are again what they were just before an earlier event, whatever has
/// become of them since. The latest [`Setup`] stays. It is refused during a turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rewound {
    /// That event's `seq`.
    pub before: u64,
    /// What to tell the user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

/// `model.request`: one attempt. The model gets what the events before this one derive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelRequest {
    /// The route's name.
    pub route: String,
    /// Its adapter.
    pub adapter: String,
    /// Its model.
    pub model: String,
    /// How hard the model was told to think, if it was told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// What the loop and the hooks changed.
    pub overrides: Overrides,
}

/// `model.reply`: a reply. Its parent is its request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelReply {
    /// Reasoning, text and tool calls.
    pub content: Vec<Block>,
    /// Why the model stopped.
    pub stop: Stop,
    /// The adapter that produced it.
    pub adapter: String,
    /// The model that produced it.
    pub model: String,
    /// The tokens, if the provider told them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// What it cost, in dollars, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// From the request to the first delta.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_token_ms: Option<u64>,
    /// From the request to the reply's end.
    pub duration_ms: u64,
    /// Of the body that was sent, if the adapter told it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<Checksum>,
}

/// `model.failure`: an attempt that gave no reply. Its parent is its request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelFailure {
    /// What went wrong.
    pub error: ModelError,
    /// The wait before the next attempt, if there will be one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_in_ms: Option<u64>,
    /// The route that takes over instead, for the rest of the turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    /// The tokens, if a whole reply came and was billed, but was of no use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// What it cost, in dollars, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// From the request to the failure.
    pub duration_ms: u64,
    /// Of the body that was sent, if the adapter told it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<Checksum>,
}

/// `side.view`: what a side request shows a model, such as one for a summary or a review. It has no
/// tools, and is no part of the conversation. Pass its `seq` to [`Generate`](crate::llm::Generate).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    /// The plugin that asks.
    pub source: String,
    /// The system prompt.
    pub system: String,
    /// How many of the conversation's first messages come first, as they stand at this event. The
    /// results of the last one's calls come with it.
    pub history: usize,
    /// The user message that follows them.
    pub content: Vec<Block>,
}

/// `side.request`, `side.reply` and `side.failure`: as their `model.` namesakes, for a side request.
/// The request's parent is its [`View`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Side<T>(pub T);

/// `tool.call`: a tool is about to run. A call that is refused has only a result.
///
/// Its parent is the reply that made the call or, for a call from inside a tool, that `tool.call`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolStart {
    /// The call's id, unique under its parent.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The arguments that it gets, after checks and hooks.
    pub arguments: Value,
    /// What sort of thing the tool does.
    pub kind: ToolKind,
    /// How the tool wants the call to be shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<ToolView>,
}

/// `tool.result`: the one result of a call. It has the call's parent and id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolResult {
    /// The call's id.
    pub id: String,
    /// The tool.
    pub name: String,
    /// What the model reads.
    pub content: Vec<Block>,
    /// Whether the call failed, or was refused or stopped.
    pub is_error: bool,
    /// Whether a policy, a guard, a hook or the user refused it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub denied: bool,
    /// Why it did not get to its own end, if that was no failure. Older logs have only `denied`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<Ended>,
    /// Facts for programs and front ends, which the model does not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// What front ends show in the place of the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<ToolView>,
    /// How long the tool ran, without the waits for the user.
    pub duration_ms: u64,
    /// How long the call waited for the user, before the tool began or beneath it. Nested calls and awaited
    /// subagents count too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waited_ms: Option<u64>,
    /// When it waited.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<Wait>,
}

impl ToolResult {
    /// The result with these waits, and their sum.
    pub fn with_waits(self, waits: Vec<Wait>) -> Self {
        let waited_ms = if waits.is_empty() { None } else { Some(Wait::total_ms(&waits)) };
        Self { waited_ms, waits, ..self }
    }

    /// Whether the call was refused or stopped, also in an older log.
    pub fn ending(&self) -> Option<Ended> {
        if self.denied { Some(Ended::Refused) } else { self.ended }
    }
}

/// Why a call did not get to its own end, though it did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ended {
    /// The user, a rule, a guard or a hook refused it.
    Refused,
    /// Its turn was cancelled or reached a limit, or its caller gave it up. A reason from a later version reads
    /// as this.
    #[serde(other)]
    Stopped,
}

impl Ended {
    /// The word for it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Stopped => "stopped",
        }
    }
}

/// A time in which a call waited for the user.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wait {
    /// When it began, in milliseconds since 1970.
    pub time: u64,
    /// How long it lasted.
    pub duration_ms: u64,
}

impl Wait {
    /// How long these lasted together.
    pub fn total_ms<'a>(waits: impl IntoIterator<Item = &'a Self>) -> u64 {
        waits.into_iter().map(|wait| wait.duration_ms).sum()
    }
}
