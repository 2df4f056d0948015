//! What differs between the providers' protocols.

use dsh_services::content::Message;
use dsh_services::llm::{Completion, Delta, ModelError, Route};
use reqwest::{RequestBuilder, Url};

use crate::history::Transcript;

/// The most text, reasoning and arguments in one reply, which is far past any model's output.
pub const MAX_REPLY_BYTES: usize = 8 << 20;

/// How to write a protocol's requests.
pub trait Dialect: 'static {
    /// What reads its replies.
    type Reader: Reader + Default;

    /// What follows the base URL.
    const PATH: &str;

    /// Adds the key and any headers of the protocol's own.
    fn sign(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder;

    /// Appends a message to `out`. This happens once, so nothing else may shape the bytes.
    fn encode(&self, message: &Message, model: &str, out: &mut Vec<u8>) -> serde_json::Result<()>;

    /// The whole body of a request to `url`.
    fn body(&self, route: &Route, url: &Url, transcript: &Transcript) -> serde_json::Result<Vec<u8>>;
}

/// Assembles one reply from the bytes of a response, however they are split.
pub trait Reader {
    /// Takes the next bytes, and adds what they show to `deltas`.
    fn feed(&mut self, bytes: &[u8], deltas: &mut Deltas) -> Result<(), ModelError>;

    /// Whether any of the bytes so far were in the protocol.
    fn has_begun(&self) -> bool;

    /// Whether the stream's end marker has come.
    fn has_ended(&self) -> bool;

    /// Gives the reply once no more bytes will come, or `None` if it is not whole.
    fn finish(&mut self, deltas: &mut Deltas) -> Result<Option<Completion>, ModelError>;
}

/// The deltas that have not been sent yet, with neighbours of one kind joined.
#[derive(Default)]
pub struct Deltas(pub Vec<Delta>);

impl Deltas {
    pub fn text(&mut self, more: &str) {
        match self.0.last_mut() {
            Some(Delta::Text { text }) => text.push_str(more),
            _ => self.0.push(Delta::Text { text: more.to_owned() }),
        }
    }

    pub fn reasoning(&mut self, more: &str) {
        match self.0.last_mut() {
            Some(Delta::Reasoning { text }) => text.push_str(more),
            _ => self.0.push(Delta::Reasoning { text: more.to_owned() }),
        }
    }

    pub fn call(&mut self, name: &str) {
        self.0.push(Delta::ToolCall { name: name.to_owned() });
    }
}
