//! Reading an export, of any size, and checking all of it before any is stored.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, Result, anyhow, ensure};
use dsh_services::archive;
use dsh_services::events::{Event, EventData, SessionStart};
use dsh_services::sessions::RawEvent;
use encoding_rs::{DecoderResult, UTF_8};
use tempfile::SpooledTempFile;

/// Limit: A line of `dsh session import`. Past it, nothing is stored.
///
/// An event travels in one frame, with room for the batch that it ends.
const MAX_LINE_BYTES: usize = 240 << 20;
/// A larger export waits in a temporary file that has no name.
const MEMORY_BYTES: usize = 32 << 20;

/// An export that has been checked.
pub struct ExportFile {
    /// At least one. The first is the exported session, and the others are its subagents.
    pub logs: Vec<Log>,
    lines: BufReader<SpooledTempFile>,
}

pub struct Log {
    pub start: SessionStart,
    pub events: u64,
}

impl ExportFile {
    /// A shell may have saved the export with a byte-order mark, as UTF-16, or with CRLF.
    pub fn check(input: impl Read) -> Result<Self> {
        let mut copy = BufWriter::new(SpooledTempFile::new(MEMORY_BYTES));
        let mut logs: Vec<Log> = Vec::new();
        let mut number = 0;
        for_each_line(input, |line| {
            number += 1;
            if line.trim().is_empty() {
                return Ok(());
            }
            let raw: RawEvent = serde_json::from_str(line)
                .map_err(|error| anyhow!("line {number} is not whole JSON (column {})", error.column()))?;
            let seq = if begins_log(&raw) { 0 } else { logs.last().map_or(0, |log| log.events) };
            let event = archive::examine(seq, &raw).with_context(|| format!("line {number}"))?;
            match logs.last_mut() {
                Some(log) if seq > 0 => log.events += 1,
                _ => logs.push(Log { start: event.read().unwrap_or_default(), events: 1 }),
            }
            writeln!(copy, "{}", raw.get()).context("cannot write a temporary file")
        })?;
        ensure!(!logs.is_empty(), "it is empty");
        let mut file = copy.into_inner().context("cannot write a temporary file")?;
        file.rewind()?;
        Ok(Self { logs, lines: BufReader::new(file) })
    }

    /// The next event of the logs, which follow one another.
    pub fn next_event(&mut self) -> Result<RawEvent> {
        let mut line = String::new();
        self.lines.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

fn begins_log(raw: &RawEvent) -> bool {
    raw.get().contains(SessionStart::TYPE)
        && serde_json::from_str(raw.get()).is_ok_and(|event: Event| event.seq == 0)
}

fn for_each_line(mut input: impl Read, mut each: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut decoder = UTF_8.new_decoder();
    let mut bytes = vec![0; 64 << 10];
    // What has been decoded of the line that is not yet whole.
    let mut text = String::new();
    loop {
        let count = match input.read(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            count => count?,
        };
        let is_last = count == 0;
        let mut decoded = String::with_capacity(4 * bytes.len());
        let (result, _) =
            decoder.decode_to_string_without_replacement(&bytes[..count], &mut decoded, is_last);
        ensure!(result == DecoderResult::InputEmpty, "it is not UTF-8, nor UTF-16 with a byte-order mark");
        for piece in decoded.split_inclusive('\n') {
            text.push_str(piece);
            ensure!(text.len() <= MAX_LINE_BYTES, "a line is past the limit of {} MiB", MAX_LINE_BYTES >> 20);
            if text.ends_with('\n') {
                each(text.trim_end())?;
                text.clear();
            }
        }
        if is_last {
            return each(&text);
        }
    }
}
