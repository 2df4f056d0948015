//! A request's body, in parts that are shared with the encoded history and so need no copy.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use crc32fast::Hasher;
use dsh_services::llm::Checksum;
use http_body::{Frame, SizeHint};

/// A smaller body is sent as one buffer. That costs a copy, but the client can send it again by itself if the
/// server has closed an HTTP/2 connection without reading it.
const MAX_COPIED_BYTES: usize = 128 << 10;

/// Bytes with their CRC. A body's checksum is combined from those of its parts, so a part that many bodies share
/// is read only once.
#[derive(Clone)]
pub struct Part {
    bytes: Bytes,
    crc: u32,
}

impl Part {
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        let bytes = bytes.into();
        Self { crc: crc32fast::hash(&bytes), bytes }
    }

    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    pub fn slice(&self, range: Range<usize>) -> Self {
        if range.len() == self.bytes.len() { self.clone() } else { Self::new(self.bytes.slice(range)) }
    }
}

#[derive(Clone, Default)]
pub struct Body {
    parts: VecDeque<Part>,
}

impl Body {
    pub fn push(&mut self, part: impl Into<Bytes>) {
        self.push_part(Part::new(part));
    }

    pub fn push_part(&mut self, part: Part) {
        if !part.bytes.is_empty() {
            self.parts.push_back(part);
        }
    }

    /// Takes `count` bytes off the end. They must all be in the last part.
    pub fn pop(&mut self, count: usize) {
        if let Some(last) = self.parts.back_mut() {
            *last = last.slice(0..last.bytes.len().saturating_sub(count));
        }
    }

    pub fn len(&self) -> usize {
        self.parts.iter().map(|part| part.bytes.len()).sum()
    }

    pub fn checksum(&self) -> Checksum {
        let mut whole = Hasher::new();
        for part in &self.parts {
            whole.combine(&Hasher::new_with_initial_len(part.crc, part.bytes.len() as u64));
        }
        Checksum { bytes: self.len() as u64, crc32: whole.finalize() }
    }

    pub fn into_vec(self) -> Vec<u8> {
        let parts: Vec<_> = self.parts.into_iter().map(|part| part.bytes).collect();
        parts.concat()
    }
}

impl From<Body> for reqwest::Body {
    fn from(body: Body) -> Self {
        if body.len() <= MAX_COPIED_BYTES { body.into_vec().into() } else { Self::wrap(body) }
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.parts.pop_front().map(|part| Ok(Frame::data(part.bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.parts.is_empty()
    }

    /// It is exact, so the request has a `Content-Length`. Some servers take no other.
    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.len() as u64)
    }
}
