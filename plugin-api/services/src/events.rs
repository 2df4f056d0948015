//! The session format: an append-only list of events, from which all else is derived.
//!
//! A plugin may append types of its own, named after itself. Readers keep them and skip them.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::content::{Block, ToolSpec, Usage};
use crate::llm::{ModelError, Overrides, Stop};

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
    /// The rest, unparsed.
    pub data: Box<RawValue>,
}

impl Event {
    /// The data, if the event is a well-formed `T`.
    pub fn read<T: EventData>(&self) -> Option<T> {
        (self.kind == T::TYPE).then(|| serde_json::from_str(self.data.get()).ok())?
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
    };
}

event_types! {
    SessionStart = "session.start",
    TurnStart = "turn.start",
    TurnEnd = "turn.end",
    UserMessage = "user.message",
    Setup = "context.setup",
    Cleared = "context.clear",
    ModelRequest = "model.request",
    ModelReply = "model.reply",
    ModelFailure = "model.failure",
    ToolStart = "tool.call",
    ToolResult = "tool.result",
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

/// `turn.end`. Every tool call of the turn has its result before this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnEnd {
    /// How it ended.
    pub outcome: Outcome,
    /// Why, unless it is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How long it took.
    pub duration_ms: u64,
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

/// `context.clear`: later requests leave out all earlier messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cleared {}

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
    /// What the loop and the hooks changed.
    pub overrides: Overrides,
}

/// `model.reply`: a whole reply. Its parent is its request.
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
    /// From the request to the first delta.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_token_ms: Option<u64>,
    /// From the request to the reply's end.
    pub duration_ms: u64,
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
    /// From the request to the failure.
    pub duration_ms: u64,
}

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
    /// Whether the call failed or was refused.
    pub is_error: bool,
    /// Facts for programs and front ends, which the model does not read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// How long the tool ran.
    pub duration_ms: u64,
}
