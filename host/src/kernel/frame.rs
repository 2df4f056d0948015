//! The host's own copy of a frame.

use dsh_abi::Kind;
use dsh_abi::wire::Fault;
use serde::Serialize;

/// A [`dsh_abi::Frame`] that owns its bytes.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "the ABI's frame describes each field")]
pub struct Frame {
    pub kind: Kind,
    pub credits: u32,
    pub call: u64,
    pub entry: u64,
    pub service: String,
    pub method: String,
    pub context: Vec<u8>,
    pub payload: Vec<u8>,
}

impl Frame {
    /// A frame about a call.
    pub fn new(kind: Kind, call: u64, payload: Vec<u8>) -> Self {
        Self { kind, call, payload, ..Self::default() }
    }

    /// The frame that ends a call.
    pub fn end(call: u64, result: Result<Vec<u8>, Fault>) -> Self {
        match result {
            Ok(reply) => Self::new(Kind::DONE, call, reply),
            Err(fault) => Self::new(Kind::FAIL, call, json(&fault)),
        }
    }
}

/// The host's messages hold only strings and numbers, and paths that were checked to be UTF-8.
pub(crate) fn json(message: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(message).unwrap_or_default()
}
