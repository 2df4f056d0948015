//! What differs between the providers' protocols.

use std::borrow::Cow;
use std::collections::BTreeSet;

use dsh_services::content::{Block, Message, ToolSpec, Usage};
use dsh_services::llm::{Completion, Delta, ModelError, Route, Stop};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::chat::{Chat, REASONING_FIELD};
use crate::failure;
use crate::fields::Fields;
use crate::messages::Messages;
use crate::native::Native;
use crate::pieces::Pieces;
use crate::plan::Plan;
use crate::responses::Responses;

/// Limit: The text, reasoning and arguments of one reply. Past it, the request fails and is not repeated.
pub const MAX_REPLY_BYTES: usize = 8 << 20;
/// Limit: Tool calls, or other parts, in one reply. Past it, the request fails and is not repeated.
pub const MAX_CALLS: usize = 1024;

/// The key, in a signed reasoning block's `opaque`, of the address that signed it.
const ORIGIN: &str = "origin";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    #[default]
    Chat,
    Responses,
    Messages,
    Ollama,
}

impl Protocol {
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Chat => &Chat,
            Self::Responses => &Responses,
            Self::Messages => &Messages,
            Self::Ollama => &Native,
        }
    }

    /// Whether it is one of OpenAI's two, which share a base URL.
    pub fn is_openai(self) -> bool {
        matches!(self, Self::Chat | Self::Responses)
    }

    /// Where a server lists its models.
    pub fn models_path(self) -> &'static str {
        match self {
            Self::Chat | Self::Responses => "/models",
            Self::Messages => "/v1/models?limit=1000",
            Self::Ollama => "/api/tags",
        }
    }
}

/// How to write a protocol's requests.
pub trait Dialect {
    /// What follows the base URL.
    fn path(&self) -> &'static str;

    /// A reader for one reply.
    fn reader(&self) -> Box<dyn Reader>;

    /// The headers of a request, or with no plan those of an inquiry.
    fn headers(&self, _: Option<&Plan>) -> Headers {
        Headers::default()
    }

    fn call_ids(&self) -> CallIds {
        CallIds::Plain
    }

    /// The request's fields, but for the messages, the limit on output and the sampling.
    fn fields(&self, plan: &Plan, system: &str, tools: &[Cow<ToolSpec>]) -> Fields;

    /// The path of the limit on output.
    fn output_field(&self) -> &'static str {
        "max_tokens"
    }

    /// That limit, where a request cannot go without one.
    fn default_max_tokens(&self) -> Option<u64> {
        None
    }

    /// The path of `temperature`, `top_p` or `seed`, if the protocol has it.
    fn sampling_field(&self, name: &str) -> Option<String> {
        Some(name.to_owned())
    }

    /// The field that has the messages.
    fn list(&self) -> &'static str {
        "messages"
    }

    /// The first message, where the system prompt is one.
    fn system_message(&self, _: &Plan, _system: &str) -> Option<Value> {
        None
    }

    /// Adds a [portable](crate::portable) message. This happens once, so nothing else may shape the bytes.
    fn encode(&self, message: &Message, target: &Target, out: &mut Pieces) -> serde_json::Result<()>;

    /// What closes whatever the last piece has left open.
    fn after_pieces(&self) -> &'static str {
        ""
    }

    /// Where the cache mark goes in the last message, if it needs one: just before these last bytes of its piece.
    fn mark_before(&self, _: &Plan) -> Option<&'static str> {
        None
    }

    /// Fails a whole reply that only the route shows to be a failure.
    fn review(&self, _: &Route, _: &Completion) -> Result<(), ModelError> {
        Ok(())
    }
}

/// A protocol's own headers.
#[derive(Default)]
pub struct Headers {
    /// The one that has the key, unless that is a bearer token.
    pub key: Option<&'static str>,
    pub fixed: Vec<(&'static str, &'static str)>,
}

/// The call ids that a server takes.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum CallIds {
    #[default]
    Any,
    /// Letters, digits, `_` and `-`.
    Plain,
    /// So many letters and digits.
    Exactly(usize),
}

/// All that shapes the encoding of a message.
#[derive(Clone, Default, PartialEq)]
pub struct Target {
    pub protocol: Protocol,
    pub adapter: String,
    pub model: String,
    /// Where the request goes, without credentials.
    pub address: String,
    pub images: bool,
    /// The digests of those that the server does not take.
    pub refused_images: BTreeSet<u64>,
    pub call_ids: CallIds,
    /// Whether it is a side request, whose system prompt is not the one that thinking was signed for.
    pub side: bool,
    /// Whether the last message will get a cache mark, for which each must have room.
    pub cache_marks: bool,
    /// Whether plain reasoning may go back in a field of its message.
    pub takes_reasoning_text: bool,
    /// These three are as in [`Quirks`](crate::catalog::Quirks).
    pub reasoning_field: Option<String>,
    pub shares_reasoning: bool,
    pub unsigned_call: Fields,
}

impl Target {
    /// Marks what is signed or encrypted in a reply's reasoning as having come from here.
    pub fn stamp(&self, content: &mut [Block]) {
        for block in content {
            if let Block::Reasoning { opaque: Some(Value::Object(fields)), .. } = block
                && fields.keys().any(|key| key != REASONING_FIELD)
            {
                fields.insert(ORIGIN.to_owned(), self.address.as_str().into());
            }
        }
    }

    /// Whether plain reasoning that came through `adapter` from `author` may go back here.
    pub fn has_reasoned(&self, adapter: &str, author: &str) -> bool {
        adapter == self.adapter && (self.shares_reasoning || author == self.model)
    }

    /// Whether signed reasoning that `author` wrote may go back here.
    pub fn has_signed(&self, author: &str, opaque: &Value) -> bool {
        !self.side && author == self.model && opaque[ORIGIN] == *self.address
    }
}

/// The completion of a whole reply, unless it is past the limits or holds nothing.
pub fn completed(
    mut content: Vec<Block>,
    stop: Stop,
    usage: Option<Usage>,
) -> Result<Completion, ModelError> {
    content.retain(|block| match block {
        Block::Text { text } => !text.is_empty(),
        Block::Reasoning { text, opaque } => !text.is_empty() || opaque.is_some(),
        _ => true,
    });
    if content.iter().any(|block| matches!(block, Block::ToolCall(call) if call.name.is_empty())) {
        return Err(failure::transient("the server sent a tool call without a name"));
    }
    match (content.last_mut(), stop) {
        (None, Stop::End) => return Err(failure::transient("the model's reply was empty")),
        // It was cut before its arguments began, and must not run as a call that has none.
        (Some(Block::ToolCall(call)), Stop::Length) if call.arguments.is_empty() => call.arguments.push('{'),
        _ => {}
    }
    Ok(Completion { content, stop, usage, ..Completion::default() })
}

/// Fails a reply that has grown to so many bytes and parts.
pub fn ensure_bounded(bytes: usize, parts: usize) -> Result<(), ModelError> {
    if bytes > MAX_REPLY_BYTES {
        return Err(failure::too_large("the reply", MAX_REPLY_BYTES));
    }
    if parts > MAX_CALLS {
        return Err(failure::permanent(format!(
            "the reply is past the limit of {MAX_CALLS} tool calls or blocks"
        )));
    }
    Ok(())
}

/// A string field, with any other type as empty.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A call's arguments, which servers give as text, as an object or not at all.
pub fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        whole => whole.to_string(),
    }
}

/// How much of a reply has come.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Progress {
    /// The size of its text, reasoning and tool calls.
    pub bytes: usize,
    /// Whether the model has said why it stopped. The usage and the end marker may still follow.
    pub has_stopped: bool,
}

/// Assembles one reply from the bytes of a response, however they are split.
pub trait Reader {
    /// Takes the next bytes, and adds what they show to `deltas`.
    fn feed(&mut self, bytes: &[u8], deltas: &mut Deltas) -> Result<(), ModelError>;

    /// Whether any of the bytes so far were in the protocol.
    fn has_begun(&self) -> bool;

    /// How much of the reply has come. Keep-alives, in whatever form, do not change it.
    fn progress(&self) -> Progress;

    /// Whether the stream says that it comes from Ollama.
    fn is_from_ollama(&self) -> bool {
        false
    }

    /// Whether the stream's end marker has come.
    fn has_ended(&self) -> bool;

    /// The tokens that the server has reported, also after a failure.
    fn usage(&self) -> Option<Usage>;

    /// Gives the reply once no more bytes will come, or `None` if it is not whole.
    fn finish(&mut self, deltas: &mut Deltas) -> Result<Option<Completion>, ModelError>;
}

/// The deltas that have not been sent yet, with neighbours of one kind joined.
#[derive(Default)]
pub struct Deltas(pub Vec<Delta>);

impl Deltas {
    pub fn text(&mut self, more: &str) {
        match self.0.last_mut() {
            _ if more.is_empty() => {}
            Some(Delta::Text { text }) => text.push_str(more),
            _ => self.0.push(Delta::Text { text: more.to_owned() }),
        }
    }

    pub fn reasoning(&mut self, more: &str) {
        match self.0.last_mut() {
            _ if more.is_empty() => {}
            Some(Delta::Reasoning { text }) => text.push_str(more),
            _ => self.0.push(Delta::Reasoning { text: more.to_owned() }),
        }
    }

    pub fn call(&mut self, name: &str) {
        self.0.push(Delta::ToolCall { name: name.to_owned() });
    }
}
