//! The messages of a request, encoded once and kept as they are sent.

use std::ops::Range;

use bytes::Bytes;
use serde::Serialize;

use crate::body::{Body, Part};

/// The size at which the newest bytes become a chunk. Until then, each request copies them.
const CHUNK_BYTES: usize = 64 << 10;

/// What a piece of a request is.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    User,
    Assistant,
    Result,
    /// It goes with a result, but must wait until all results of that reply have been given.
    Attachment,
}

/// JSON values, each with what separates it from the one before. A message becomes any number of them.
#[derive(Default)]
pub struct Pieces {
    /// The older bytes, which bodies share.
    chunks: Vec<Part>,
    /// The bytes that follow those.
    tail: Vec<u8>,
    pieces: Vec<Piece>,
}

struct Piece {
    kind: Kind,
    /// Where it ends, counted from the first chunk's start.
    end: usize,
}

impl Pieces {
    /// Adds the next item of a list.
    pub fn push(&mut self, kind: Kind, value: &impl Serialize) -> serde_json::Result<()> {
        let separator = if self.pieces.is_empty() { "" } else { "," };
        self.push_after(separator, kind, value)
    }

    pub fn push_after(
        &mut self,
        separator: &str,
        kind: Kind,
        value: &impl Serialize,
    ) -> serde_json::Result<()> {
        let tail_start = self.bytes() - self.tail.len();
        self.tail.extend_from_slice(separator.as_bytes());
        serde_json::to_writer(&mut self.tail, value)?;
        self.pieces.push(Piece { kind, end: tail_start + self.tail.len() });
        if self.tail.len() >= CHUNK_BYTES {
            self.chunks.push(Part::new(std::mem::take(&mut self.tail).into_boxed_slice()));
        }
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.pieces.len()
    }

    pub fn bytes(&self) -> usize {
        self.pieces.last().map_or(0, |piece| piece.end)
    }

    pub fn last_kind(&self) -> Option<Kind> {
        self.pieces.last().map(|piece| piece.kind)
    }

    /// Keeps the first `count` pieces.
    pub fn truncate(&mut self, count: usize) {
        let mut tail_start = self.bytes() - self.tail.len();
        self.pieces.truncate(count);
        let end = self.bytes();
        while end < tail_start
            && let Some(chunk) = self.chunks.pop()
        {
            tail_start -= chunk.bytes().len();
            if tail_start <= end {
                self.tail = chunk.bytes().to_vec();
            }
        }
        self.tail.truncate(end - tail_start);
    }

    /// Adds all of them to `body`, in the order that they are sent.
    pub fn write_to(&self, body: &mut Body) {
        let tail = Part::new(Bytes::copy_from_slice(&self.tail));
        for range in self.sending_order() {
            let mut start = 0;
            for chunk in self.chunks.iter().chain([&tail]) {
                let end = start + chunk.bytes().len();
                if range.start < end && start < range.end {
                    body.push_part(chunk.slice(range.start.max(start) - start..range.end.min(end) - start));
                }
                start = end;
            }
        }
    }

    /// Ranges of the bytes. There is only one, unless an attachment has to be moved behind later results.
    fn sending_order(&self) -> Vec<Range<usize>> {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        let mut add = |range: Range<usize>| match ranges.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => ranges.push(range),
        };
        let mut attachments = Vec::new();
        let mut start = 0;
        for piece in &self.pieces {
            let range = start..piece.end;
            start = piece.end;
            match piece.kind {
                Kind::Attachment => attachments.push(range),
                Kind::Result => add(range),
                Kind::User | Kind::Assistant => attachments.drain(..).chain([range]).for_each(&mut add),
            }
        }
        attachments.into_iter().for_each(add);
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(pieces: &Pieces) -> Vec<String> {
        let mut body = Body::default();
        body.push("[");
        pieces.write_to(&mut body);
        body.push("]");
        let checksum = body.checksum();
        let bytes = body.into_vec();
        assert_eq!((checksum.bytes, checksum.crc32), (bytes.len() as u64, crc32fast::hash(&bytes)));
        serde_json::from_slice(&bytes).unwrap()
    }

    #[test]
    fn any_prefix_of_many_chunks_can_be_kept_and_added_to() {
        let texts: Vec<_> = (0..12).map(|number| number.to_string().repeat(CHUNK_BYTES / 3)).collect();
        for count in 0..=texts.len() {
            let mut pieces = Pieces::default();
            texts.iter().try_for_each(|text| pieces.push(Kind::User, text)).unwrap();
            assert!(pieces.chunks.len() > 2);
            pieces.truncate(count);
            pieces.push(Kind::User, &"new").unwrap();
            assert!(sent(&pieces) == [&texts[..count], &["new".to_owned()]].concat(), "{count} pieces");
        }
    }

    #[test]
    fn attachments_wait_for_the_results_of_their_reply() {
        use Kind::{Assistant, Attachment, Result};
        let large = "2".repeat(CHUNK_BYTES);
        let mut pieces = Pieces::default();
        for (kind, text) in [
            (Result, "1"),
            (Attachment, "a"),
            (Result, &large),
            (Assistant, "r"),
            (Result, "3"),
            (Attachment, "b"),
        ] {
            pieces.push(kind, &text).unwrap();
        }
        assert!(sent(&pieces) == ["1", &large, "a", "r", "3", "b"]);
    }
}
