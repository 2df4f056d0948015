//! What users, models and tools say to each other, in no provider's dialect.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One part of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    /// Text.
    Text {
        /// The text.
        text: String,
    },
    /// A model's thinking.
    Reasoning {
        /// The text, which may be empty.
        text: String,
        /// What the provider wants back with it, such as a signature. Only its adapter reads this.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        opaque: Option<Value>,
    },
    /// A picture.
    Image {
        /// Such as `image/png`.
        media_type: String,
        /// The file, in Base64.
        data: String,
    },
    /// A model's call of a tool.
    ToolCall(ToolCall),
    /// A kind from a later version. Skip it.
    #[serde(other)]
    Unknown,
}

impl Block {
    /// A text block.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }
}

/// The text blocks of `content`, joined by line breaks.
pub fn text_of(content: &[Block]) -> String {
    let texts = content.iter().filter_map(|block| match block {
        Block::Text { text } => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// The tool calls of `content`, in order.
pub fn calls_of(content: &[Block]) -> impl Iterator<Item = &ToolCall> {
    content.iter().filter_map(|block| match block {
        Block::ToolCall(call) => Some(call),
        _ => None,
    })
}

/// A call as the model made it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    /// In the log, not empty and unique within its reply. In a [`Message`], unique in the session.
    pub id: String,
    /// The tool.
    pub name: String,
    /// In the log, the model's text, even if that is cut or empty. In a [`Message`], a JSON object.
    pub arguments: String,
}

/// A tool as the model is told of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolSpec {
    /// Its name.
    pub name: String,
    /// What it does.
    pub description: String,
    /// A JSON Schema of its arguments.
    pub parameters: Value,
}

/// One message of a request, derived from the log.
///
/// Each assistant message is followed at once by one result for each of its calls, in their order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    /// From the user, or from a plugin in the user's place.
    User {
        /// Text and images.
        content: Vec<Block>,
    },
    /// From a model.
    Assistant {
        /// Reasoning, text and tool calls.
        content: Vec<Block>,
        /// The adapter that produced it.
        adapter: String,
        /// The model that produced it.
        model: String,
    },
    /// The result of a call.
    Tool {
        /// The call's id.
        id: String,
        /// The tool's name.
        name: String,
        /// Text and images. It may be empty.
        content: Vec<Block>,
        /// Whether the call failed.
        is_error: bool,
    },
    /// A role from a later version. Skip it.
    #[serde(other)]
    Unknown,
}

/// The tokens of one request, as the provider counted them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All input, cached or not.
    pub input: u64,
    /// The part of the input that was read from the provider's cache.
    pub cache_read: u64,
    /// The part of the input that was written to it.
    pub cache_write: u64,
    /// All output, reasoning included.
    pub output: u64,
    /// The part of the output that was reasoning.
    pub reasoning: u64,
}
