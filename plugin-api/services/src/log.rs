//! `log`: the open sessions' events, and the messages derived from them. `agents` provides it.
//!
//! A plugin that calls it declares [`.uses::<Log>()`](dsh_sdk::Plugin::uses). That orders no start, so it suits
//! also what `agents` itself needs: a loop, and all that a loop needs. Such plugins work only on behalf of an open
//! session, and then `log` is there.
//!
//! [`settings`](crate::settings), [`lineage`](crate::lineage) and [`live`](crate::live) are built on it.

use anyhow::Result;
use dsh_sdk::{Client, Fault};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::CallContext;
use crate::content::Message;
use crate::cost::Costs;
use crate::events::{Event, EventData, Setup};
use crate::llm::Delta;

dsh_sdk::contract! {
    /// The logs of the open sessions.
    service Log = "log" {
        "append": Append => Appended;
        "messages": Messages => MessageChanges;
        "measure": Measure => Size;
        "spent": Spent => Costs;
        "outline": Outline => Vec<Part>;
        "parts": Parts => (), streams Vec<Part>;
        "latest": Latest => Option<Event>;
        "read": Read => (), streams Vec<Event>;
        "publish": Publish => ();
        "subscribe": Subscribe => (), streams Update;
    }
}

/// The fault for adding to the conversation on behalf of a turn that has ended.
pub const TURN_OVER: &str = "turn_over";

/// Appends an event. By the reply it is in the store, so it may be acted on.
///
/// One that fails [`Event::check`] is refused as [`Fault::INVALID`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Append {
    /// The session's id.
    pub session: String,
    /// The turn on whose behalf it is appended.
    pub turn: Option<u64>,
    /// The event that it is nested under.
    pub parent: Option<u64>,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its data.
    pub data: Box<RawValue>,
    /// Appends nothing if the latest event of this type has the same data, and gives that one.
    pub if_changed: bool,
}

impl Append {
    /// Appends `data` to the session and turn of the running handler, under its parent.
    pub fn of<T: EventData>(data: &T) -> Result<Self> {
        let CallContext { turn, parent, .. } = CallContext::try_current()?;
        let session = CallContext::session()?;
        let kind = T::TYPE.to_owned();
        Ok(Self { session, turn, parent, kind, data: to_raw_value(data)?, if_changed: false })
    }

    /// Nests the event under another one instead.
    pub fn under(self, parent: u64) -> Self {
        Self { parent: Some(parent), ..self }
    }
}

/// Where an event went.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Appended {
    /// Its place.
    pub seq: u64,
}

/// Appends `data` to the log of the running handler's session, and gives its `seq`.
pub async fn append<T: EventData>(client: &Client, data: &T) -> Result<u64> {
    Ok(client.call(Append::of(data)?).await?.seq)
}

/// The same for an event that is about the whole session, and so is not nested under a running tool call.
pub async fn append_unnested<T: EventData>(client: &Client, data: &T) -> Result<u64> {
    Ok(client.call(Append { parent: None, ..Append::of(data)? }).await?.seq)
}

/// Asks for the last event of a type. The reply is cached until the next such event, or the session's close.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Latest {
    /// The session's id.
    pub session: String,
    /// The type.
    #[serde(rename = "type")]
    pub kind: String,
}

/// The last `T` in the log of the running handler's session, and its time.
pub async fn latest<T: EventData>(client: &Client) -> Result<Option<(T, u64)>> {
    let event = latest_event::<T>(client).await?;
    Ok(event.and_then(|event| Some((event.read()?, event.time))))
}

/// The whole event of that `T`.
pub async fn latest_event<T: EventData>(client: &Client) -> Result<Option<Event>> {
    Ok(client.call(Latest { session: CallContext::session()?, kind: T::TYPE.to_owned() }).await?)
}

/// Streams an open session's events so far, in batches. It is not for use at each step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Read {
    /// The session's id.
    pub session: String,
    /// The `seq` of the first event wanted.
    pub from: u64,
    /// The types wanted; all if this is empty.
    pub types: Vec<String>,
}

/// Asks what the model sees, as changes since an earlier answer, so that nobody reads a long
/// history twice. The derivation lives behind this call, so old adapters follow new event types.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Messages {
    /// The session's id.
    pub session: String,
    /// The last event to take into account; by default, the latest. If it is a `side.request`, the
    /// answer is that request's [`View`](crate::events::View) instead of the conversation.
    pub last_event: Option<u64>,
    /// The cursor of the answer that the caller has applied, if any.
    pub cursor: Option<String>,
    /// Whether the answer may stop early, and say that there is [more](MessageChanges::more). Without this,
    /// messages that do not fit in one frame cannot be had. [`messages`] sets it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paged: bool,
}

/// Asks for [`Messages`] a page at a time, and has `apply` apply each as it would a whole answer.
pub async fn messages(
    client: &Client,
    mut request: Messages,
    mut apply: impl FnMut(MessageChanges) -> Result<()>,
) -> Result<()> {
    request.paged = true;
    loop {
        let page = client.call(request.clone()).await?;
        if !page.more {
            return apply(page);
        }
        request.cursor = Some(page.cursor.clone());
        apply(page)?;
    }
}

/// How to bring a copy of a session's messages up to date.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MessageChanges {
    /// The system prompt and the tools, unless the caller has them already.
    pub setup: Option<Setup>,
    /// How many of its messages the caller keeps.
    pub keep: usize,
    /// The messages that follow those.
    pub messages: Vec<Message>,
    /// What to pass next time.
    pub cursor: String,
    /// Whether messages are still missing, so that the caller must ask again with this cursor.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub more: bool,
}

/// Asks how large the next request would be. It reads no message, so it suits every step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Measure {
    /// The session's id.
    pub session: String,
}

/// Asks what a session has spent. It reads no event.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Spent {
    /// The session's id.
    pub session: String,
}

/// The size of a request, in tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Size {
    /// The best figure for all of it: the provider's last count, with an estimate of the change since.
    pub tokens: u64,
    /// Whether there is such a count. If not, `tokens` is the sum of the estimates.
    pub counted: bool,
    /// An estimate for the system prompt.
    pub system: u64,
    /// An estimate for the tools.
    pub tools: u64,
    /// An estimate for the messages.
    pub messages: u64,
}

/// Asks for the conversation's messages with their origins, but for results of a reply that lacks
/// some. It is not for use at each step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outline {
    /// The session's id.
    pub session: String,
}

/// Streams what an [`Outline`] gives, in batches and with the data of each image left empty, so that a
/// conversation of any size fits. Call [`outline`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parts {
    /// The session's id.
    pub session: String,
}

/// The messages of the running handler's session, with their origins. Images may lack their data.
pub async fn outline(client: &Client) -> Result<Vec<Part>> {
    let session = CallContext::session()?;
    match client.stream(Parts { session: session.clone() }).concat().await {
        Err(fault) if fault.code == Fault::UNKNOWN_METHOD => Ok(client.call(Outline { session }).await?),
        parts => Ok(parts?),
    }
}

/// A message of the conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The `seq` of its event. A result that was never recorded has that of its reply.
    pub event: u64,
    /// That event's turn.
    #[serde(default)]
    pub turn: Option<u64>,
    /// The plugin that wrote a user message, or `context.summary` for a summary.
    #[serde(default)]
    pub source: Option<String>,
    /// An estimate of its tokens.
    #[serde(default)]
    pub tokens: u64,
    /// The message.
    pub message: Message,
}

/// Shows subscribers a piece of the reply that is being streamed, or of a running call's output. It is not stored.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Publish {
    /// The session's id.
    pub session: String,
    /// The pieces.
    pub deltas: Vec<Delta>,
    /// What running calls have written. Secrets must be hidden in it already.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<LiveOutput>,
}

/// More lines of a running call's output. The call's result replaces them all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LiveOutput {
    /// The `seq` of its `tool.call`.
    pub call: u64,
    /// Whole lines, each with its line feed. If it begins with a carriage return, its first line replaces the last
    /// one before it, as in a progress bar.
    pub text: String,
}

/// Streams a session's stored events, and then what happens, until the session is closed.
///
/// A slow subscriber holds up nobody and misses no event. It may miss the last deltas of a reply, and
/// any live output.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Subscribe {
    /// The session's id.
    pub session: String,
    /// The `seq` of the first event wanted.
    pub from: u64,
}

/// What a subscriber gets: events, and then deltas that came after them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Update {
    /// The next events.
    pub events: Vec<Event>,
    /// The next pieces of the reply to the latest `model.request`.
    pub deltas: Vec<Delta>,
    /// The next output of calls that have begun and have no result yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<LiveOutput>,
}
