//! Splits a stream of server-sent events into their data, with a bound on what it holds.

use dsh_services::llm::ModelError;

use crate::failure;

/// Limit: A line or an event of a model's stream, which may be a whole reply. Past it, the request fails and is not
/// repeated.
pub const MAX_EVENT_BYTES: usize = 8 << 20;

/// Event names and ids are passed over: every dialect repeats in the data what it needs of them.
#[derive(Default)]
pub struct Framer {
    /// The beginning of a line whose end has not come.
    line: Vec<u8>,
    /// The data lines of the present event, each with a line feed.
    data: Vec<u8>,
    /// Whether the last byte was a carriage return, which a line feed may complete.
    after_return: bool,
    bare_lines: bool,
}

impl Framer {
    /// One for a stream in which each line is an event's data.
    pub fn of_lines() -> Self {
        Self { bare_lines: true, ..Self::default() }
    }

    /// Gives `each` the data of every event that `bytes` complete.
    pub fn feed(
        &mut self,
        mut bytes: &[u8],
        mut each: impl FnMut(&str) -> Result<(), ModelError>,
    ) -> Result<(), ModelError> {
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let piece = &bytes[..end.unwrap_or(bytes.len())];
            if self.data.len() + self.line.len() + piece.len() > MAX_EVENT_BYTES {
                return Err(failure::too_large("an event of the stream", MAX_EVENT_BYTES));
            }
            let Some(end) = end else {
                self.line.extend_from_slice(piece);
                break;
            };
            if self.line.is_empty() {
                take_line(piece, self.bare_lines, &mut self.data, &mut each)?;
            } else {
                self.line.extend_from_slice(piece);
                take_line(&self.line, self.bare_lines, &mut self.data, &mut each)?;
                self.line.clear();
            }
            self.after_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
        Ok(())
    }

    /// Gives `each` the last event if no empty line followed it. It may have been cut.
    pub fn finish(&mut self, each: impl FnMut(&str) -> Result<(), ModelError>) -> Result<(), ModelError> {
        self.after_return = false;
        self.feed(b"\n\n", each)
    }
}

fn take_line(
    line: &[u8],
    is_bare: bool,
    data: &mut Vec<u8>,
    each: &mut impl FnMut(&str) -> Result<(), ModelError>,
) -> Result<(), ModelError> {
    if is_bare {
        data.extend_from_slice(line);
    }
    if is_bare || line.is_empty() {
        if !data.trim_ascii().is_empty() {
            each(&String::from_utf8_lossy(data.trim_ascii()))?;
        }
        data.clear();
    } else if let Some(value) =
        line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).strip_prefix(b"data:")
    {
        data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
        data.push(b'\n');
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<String>, ModelError> {
        let mut framer = Framer::default();
        let mut events = Vec::new();
        let mut keep = |data: &str| {
            events.push(data.to_owned());
            Ok(())
        };
        for piece in pieces {
            framer.feed(piece, &mut keep)?;
        }
        framer.finish(&mut keep)?;
        Ok(events)
    }

    #[test]
    fn every_spelling_and_every_split_give_the_same_events() {
        let stream = "\u{feff}data: 水🙂\n\n: wait\n\nevent: x\nid: 1\ndata:a\n: between\ndata: b\n\n\ndata:\n\ndata: end";
        for ending in ["\n", "\r\n", "\r"] {
            let stream = stream.replace('\n', ending);
            for size in 1..=stream.len() {
                let events = events(stream.as_bytes().chunks(size)).unwrap();
                assert_eq!(events, ["水🙂", "a\nb", "end"], "{ending:?} in pieces of {size}");
            }
        }
    }

    #[test]
    fn an_endless_line_or_event_is_refused() {
        let line = vec![b'x'; 1 << 20];
        let data = [b"data:", &line[..], b"\n"].concat();
        for piece in [line, data] {
            let error = events(std::iter::repeat(&piece[..])).unwrap_err();
            assert_eq!(error.message, "an event of the stream is past the limit of 8 MiB");
        }
    }
}
