//! Reading a session's file.
//!
//! A crash can leave the last line cut. Readers skip such a line, and the next writer removes it.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::PathBuf;

use anyhow::Context;
use dsh_sdk::{Fault, Result};
use dsh_services::sessions::{RawEvent, damaged};

/// Limit: A line of a session's file. A longer one counts as damage.
///
/// An event travels in one frame, so a longer line is none.
pub const MAX_LINE_BYTES: u64 = 256 << 20;

pub struct Reader {
    path: PathBuf,
    lines: BufReader<File>,
    /// How many events have been read.
    pub events: u64,
    /// Where the last of them ends.
    pub end: u64,
    /// Whether the last of them lacks its line break.
    unterminated: bool,
    /// What is wrong with the line after it.
    damage: Option<Fault>,
}

impl Reader {
    pub fn new(path: PathBuf, file: File) -> Self {
        Self { path, lines: BufReader::new(file), events: 0, end: 0, unterminated: false, damage: None }
    }

    pub fn open(path: PathBuf) -> Result<Option<Self>> {
        match File::open(&path) {
            Ok(file) => Ok(Some(Self::new(path, file))),
            // A link that leads nowhere is listed, as a log that cannot be read.
            Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// The next events, up to about `bytes`; none at the end. It fails only once all before the damage is given.
    pub fn batch(&mut self, bytes: usize) -> Result<Vec<RawEvent>> {
        let mut batch = Vec::new();
        let start = self.end;
        let mut line = Vec::new();
        while self.end - start < bytes as u64 && !self.unterminated && self.damage.is_none() {
            line.clear();
            (&mut self.lines)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)
                .with_context(|| format!("cannot read {}", self.path.display()))?;
            if line.len() as u64 == MAX_LINE_BYTES {
                self.note_damage(&format!("the line is past the limit of {} MiB", MAX_LINE_BYTES >> 20));
                break;
            }
            self.unterminated = !line.ends_with(b"\n");
            match serde_json::from_slice(&line) {
                Ok(event) => batch.push(event),
                Err(_) if self.unterminated => break,
                Err(error) => {
                    self.note_damage(&format!("column {}", error.column()));
                    break;
                }
            }
            self.events += 1;
            self.end += line.len() as u64;
        }
        match &self.damage {
            Some(damage) if batch.is_empty() => Err(damage.clone().into()),
            _ => Ok(batch),
        }
    }

    fn note_damage(&mut self, detail: &str) {
        let what = format!("{}:{}: the log is damaged here ({detail})", self.path.display(), self.events + 1);
        let session = self.path.file_stem().unwrap_or_default().to_string_lossy();
        self.damage = Some(damaged(&session, self.events, &what));
    }
}
