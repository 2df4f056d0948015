//! An open log's events as they were given, so that a copy into another store loses nothing.
//!
//! The older ones wait in a file that has no name, and so goes with the process.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result};
use dsh_services::sessions::RawEvent;
use serde_json::value::RawValue;

/// Limit: An open session's events in memory, under a store that keeps sessions off the disk. Older ones wait in a
/// file without a name.
const MAX_MEMORY_BYTES: usize = 32 << 20;
/// Limit: An open session's events in memory, under any other store. Older ones wait in a file without a name.
const USUAL_MEMORY_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct EventList {
    /// Where the file is made.
    folder: PathBuf,
    file: Option<File>,
    /// Where each of the first events lies in the file.
    ranges: Vec<Range<u64>>,
    /// The events that follow those.
    recent: Vec<RawEvent>,
    /// By `seq`, the events that are given in the place of others.
    pub substitutes: BTreeMap<usize, RawEvent>,
    /// How many bytes have come since the last attempt to move events to the file.
    added_bytes: usize,
    /// How many have come since [`has_grown`](Self::has_grown) last said so.
    unreported_bytes: usize,
}

impl EventList {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.ranges.len() + self.recent.len()
    }

    pub fn push(&mut self, event: RawEvent) {
        if self.added_bytes > MAX_MEMORY_BYTES {
            self.free_memory();
        }
        self.added_bytes += event.get().len();
        self.unreported_bytes += event.get().len();
        self.recent.push(event);
    }

    /// Whether so much has come since it last said so that it is worth [freeing](Self::free_memory).
    pub fn has_grown(&mut self) -> bool {
        let has_grown = self.unreported_bytes > USUAL_MEMORY_BYTES;
        if has_grown {
            self.unreported_bytes = 0;
        }
        has_grown
    }

    /// Moves the events in memory to the file, if it can.
    pub fn free_memory(&mut self) {
        self.added_bytes = 0;
        if let Err(error) = self.move_to_file() {
            tracing::debug!("a large session stays in memory: {error}");
        }
    }

    fn move_to_file(&mut self) -> io::Result<()> {
        let mut file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(&self.folder)?),
        };
        let mut end = self.ranges.last().map_or(0, |range| range.end);
        file.seek(SeekFrom::Start(end))?;
        let mut writer = BufWriter::with_capacity(64 << 10, file);
        for event in &self.recent {
            writer.write_all(event.get().as_bytes())?;
        }
        writer.flush()?;
        for event in self.recent.drain(..) {
            let start = end;
            end += event.get().len() as u64;
            self.ranges.push(start..end);
        }
        Ok(())
    }

    pub fn get(&self, seq: usize) -> Result<RawEvent> {
        self.substitutes.get(&seq).map_or_else(|| self.original(seq), |event| Ok(event.clone()))
    }

    /// The event as it was pushed, even if it has a substitute.
    pub fn original(&self, seq: usize) -> Result<RawEvent> {
        let (Some(range), Some(mut file)) = (self.ranges.get(seq), self.file.as_ref()) else {
            let event = self.recent.get(seq - self.ranges.len());
            return event.cloned().with_context(|| format!("there is no event {seq}"));
        };
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut bytes).with_context(|| format!("cannot read event {seq} back"))?;
        Ok(RawValue::from_string(String::from_utf8(bytes)?)?)
    }

    /// The first events of `range`, up to about `bytes` but at least one, so that a batch fits in a frame.
    pub fn batch(&self, range: Range<usize>, bytes: usize) -> Result<Vec<RawEvent>> {
        let mut batch = Vec::new();
        let mut taken = 0;
        for seq in range {
            let event = self.get(seq)?;
            taken += event.get().len();
            batch.push(event);
            if taken >= bytes {
                break;
            }
        }
        Ok(batch)
    }
}
