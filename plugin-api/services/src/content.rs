//! What users, models and tools say to each other, in no provider's dialect.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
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

    /// A text block that has what came with a message, such as a file, and says where that is from.
    pub fn attachment(from: &str, text: &str) -> Self {
        Self::text(format!("{ATTACHMENT_START}{from:?}>\n{text}{ATTACHMENT_END}"))
    }

    /// Whether it is an [attachment](Self::attachment), and so not among the user's own words.
    pub fn is_attachment(&self) -> bool {
        matches!(self, Self::Text { text } if text.starts_with(ATTACHMENT_START) && text.ends_with(ATTACHMENT_END))
    }

    /// An image block from a file's content: PNG, JPEG, GIF or WebP, of at most [`MAX_IMAGE_BYTES`].
    /// [`images::block`](crate::images::block) takes a larger one.
    pub fn image(bytes: &[u8]) -> Result<Self> {
        let media_type = image_type(bytes).context("it is not a PNG, JPEG, GIF or WebP image")?;
        ensure!(
            bytes.len() <= MAX_IMAGE_BYTES,
            "the image is past the limit of {MAX_IMAGE_BYTES} bytes; make a smaller copy"
        );
        Ok(Self::Image { media_type: media_type.to_owned(), data: BASE64_STANDARD.encode(bytes) })
    }
}

const ATTACHMENT_START: &str = "<attachment from=";
const ATTACHMENT_END: &str = "\n</attachment>";

/// Limit: An image that is sent as it is; in Base64 that is the most that some providers take. A larger one is
/// scaled, or left out if the row `images` is off.
pub const MAX_IMAGE_BYTES: usize = 3_750_000;

/// The media type of a file that begins with these bytes, if it is an image that models take.
pub fn image_type(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', b'\r', b'\n', 0x1a, b'\n', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        // Text may begin with these letters too, but has no such byte where a GIF's height ends.
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', _, _, _, 0..0x20, ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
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

/// The same without the [attachments](Block::attachment): a message as it is shown.
pub fn words_of(content: &[Block]) -> String {
    let texts = content.iter().filter_map(|block| match block {
        Block::Text { text } if !block.is_attachment() => Some(text.as_str()),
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
    /// For a [program](crate::CallContext::program) only: a JSON Schema of its result's `data`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returns: Option<Value>,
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

impl Usage {
    /// Adds the tokens of another request.
    pub fn add(&mut self, other: &Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
    }
}
