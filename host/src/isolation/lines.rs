//! Frames as lines of JSON, which is how a program speaks. `docs/plugins.md` has the format.

use std::io::{self, BufRead, Read, Write};

use dsh_abi::Kind;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::PING;
use crate::kernel::Frame;

/// Limit: A line from a plugin that is a program. A longer one fails its row.
const MAX_LINE_BYTES: u64 = 64 << 20;
/// How much of a bad line a message shows.
const QUOTED_CHARS: usize = 100;

const KINDS: [(&str, Kind); 16] = [
    ("start", Kind::START),
    ("ready", Kind::READY),
    ("stop", Kind::STOP),
    ("exit", Kind::EXIT),
    ("add", Kind::ADD),
    ("remove", Kind::REMOVE),
    ("call", Kind::CALL),
    ("item", Kind::ITEM),
    ("done", Kind::DONE),
    ("fail", Kind::FAIL),
    ("cancel", Kind::CANCEL),
    ("credit", Kind::CREDIT),
    ("log", Kind::LOG),
    ("caching", Kind::CACHING),
    ("invalidate", Kind::INVALIDATE),
    ("ping", PING),
];

/// Many languages write an absent field as null.
#[derive(Deserialize)]
struct Line<'a> {
    kind: String,
    call: Option<u64>,
    entry: Option<u64>,
    credits: Option<u32>,
    service: Option<String>,
    method: Option<String>,
    #[serde(borrow)]
    context: Option<&'a RawValue>,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

pub(super) fn write(frame: &Frame, mut to: impl Write) -> io::Result<()> {
    let Some((name, _)) = KINDS.iter().find(|(_, kind)| *kind == frame.kind) else { return Ok(()) };
    let mut line = Vec::with_capacity(128 + frame.context.len() + frame.payload.len());
    write!(line, r#"{{"kind":"{name}""#)?;
    for (key, number) in [("call", frame.call), ("entry", frame.entry), ("credits", frame.credits.into())] {
        if number != 0 {
            write!(line, r#","{key}":{number}"#)?;
        }
    }
    for (key, text) in [("service", &frame.service), ("method", &frame.method)] {
        if !text.is_empty() {
            write!(line, r#","{key}":"#)?;
            serde_json::to_writer(&mut line, text)?;
        }
    }
    for (key, json) in [("context", &frame.context), ("payload", &frame.payload)] {
        if !json.is_empty() {
            write!(line, r#","{key}":"#)?;
            append_json(json, &mut line)?;
        }
    }
    line.extend(b"}\n");
    to.write_all(&line)
}

/// Another plugin wrote these bytes. If they are not one JSON value they go as a string, so that they cannot
/// add fields or lines.
fn append_json(json: &[u8], line: &mut Vec<u8>) -> io::Result<()> {
    if serde_json::from_slice::<&RawValue>(json).is_err() {
        return Ok(serde_json::to_writer(line, &String::from_utf8_lossy(json))?);
    }
    // In valid JSON, a line break is only ever white space.
    line.extend(json.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
    Ok(())
}

/// The next frame of a kind that this host knows. None at the end of the output.
pub(super) fn read(from: &mut impl BufRead) -> Result<Option<Frame>, String> {
    loop {
        let mut bytes = Vec::new();
        let length = from.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut bytes).unwrap_or(0);
        if length as u64 > MAX_LINE_BYTES {
            return Err(format!("it wrote a line of more than {} MiB", MAX_LINE_BYTES >> 20));
        }
        if length == 0 {
            return Ok(None);
        }
        // Some runtimes begin their output with a byte-order mark.
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        if text.is_empty() {
            continue;
        }
        let line: Line<'_> = match serde_json::from_slice(text) {
            Ok(line) => line,
            // The program has died in the middle of a line, and its exit says more about that.
            Err(error) if error.is_eof() && !bytes.ends_with(b"\n") => return Ok(None),
            Err(error) => return Err(not_a_frame(text, &error)),
        };
        let Some((_, kind)) = KINDS.iter().find(|(name, _)| *name == line.kind) else { continue };
        let raw = |json: Option<&RawValue>| json.map(|json| json.get().into()).unwrap_or_default();
        return Ok(Some(Frame {
            kind: *kind,
            credits: line.credits.unwrap_or(0),
            call: line.call.unwrap_or(0),
            entry: line.entry.unwrap_or(0),
            service: line.service.unwrap_or_default(),
            method: line.method.unwrap_or_default(),
            context: raw(line.context),
            payload: raw(line.payload),
        }));
    }
}

fn not_a_frame(line: &[u8], error: &serde_json::Error) -> String {
    let head = String::from_utf8_lossy(&line[..line.len().min(4 * QUOTED_CHARS)]);
    let quoted: String = head.chars().take(QUOTED_CHARS).collect();
    let cause: String = error.to_string().chars().take(2 * QUOTED_CHARS).collect();
    format!("it wrote a line that is not a frame ({cause}): {quoted:?}; other output belongs on stderr")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line_of(frame: &Frame) -> String {
        let mut bytes = Vec::new();
        write(frame, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    #[test]
    fn a_payload_cannot_add_a_field_or_a_line() {
        let done = |payload: &str| line_of(&Frame::new(Kind::DONE, 7, payload.into()));
        assert_eq!(done("{\r\n\"a\":1}\n"), "{\"kind\":\"done\",\"call\":7,\"payload\":{  \"a\":1} }\n");
        assert_eq!(
            done(r#"1,"call":8"#),
            "{\"kind\":\"done\",\"call\":7,\"payload\":\"1,\\\"call\\\":8\"}\n"
        );
    }

    #[test]
    fn marks_blank_lines_nulls_and_unknown_kinds_are_passed_over() {
        let mut output =
            "\u{feff}{\"kind\":\"later\"}\r\n\r\n{\"kind\":\"ready\",\"call\":null,\"new\":1}".as_bytes();
        assert_eq!(read(&mut output), Ok(Some(Frame::new(Kind::READY, 0, Vec::new()))));
        assert_eq!(read(&mut output), Ok(None));
    }

    #[test]
    fn fuzz_a_frame_that_was_read_is_written_as_one_line_that_reads_back() {
        let call = r#"{"kind":"call","call":3,"credits":2,"service":"水","method":"a\n","context":{"k":[1]},"payload":"x"}"#;
        dsh_fuzz::check(dsh_fuzz::text_like(&[call, r#"{"kind":"add","entry":1,"payload":{}}"#]), |text| {
            let Ok(Some(frame)) = read(&mut text.as_bytes()) else { return };
            let line = line_of(&frame);
            assert_eq!(line.lines().count(), 1);
            assert_eq!(line_of(&read(&mut line.as_bytes()).unwrap().unwrap()), line);
        });
    }
}
