//! The files that hold the whole of long results: `spill/SESSION/SEQ.txt` in the data folder.
//!
//! A front end may keep the files that the user attaches to a message beside them, and they are removed alike.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Context;
use dsh_sdk::{Host, Result, blocking};
use dsh_services::claim::private_file;
use dsh_services::cleanup::{Clean, Cleaner, Cleaners, References};
use dsh_services::content::{Block, text_of};
use dsh_services::events::{ToolResult, UserMessage};
use dsh_services::sessions::check_id;

/// What follows a file's path in a result.
pub const ADVICE: &str = "; read or search that";

/// The folder's name. Each event that refers to a file has it, as part of the path.
const FOLDER: &str = "spill";
const MAX_NAME_BYTES: usize = 255;

pub fn folder(host: &Host) -> PathBuf {
    host.environment().folders.data.join(FOLDER)
}

/// Writes a text as it comes, with a marker in the place of each secret.
pub struct SpillFile {
    file: File,
    /// How many more bytes the file may take.
    room: usize,
    /// Each secret with its marker, the longest first.
    markers: Vec<(String, String)>,
    /// The end of the text so far, while it may be the start of a secret.
    held: String,
}

impl SpillFile {
    pub fn create(path: &Path, room: usize, markers: Vec<(String, String)>) -> io::Result<Self> {
        let file = private_file(path)?;
        file.set_len(0)?;
        Ok(Self { file, room, markers, held: String::new() })
    }

    pub fn push(&mut self, piece: &str) -> io::Result<()> {
        if self.room == 0 {
            return Ok(());
        }
        let mut text = std::mem::take(&mut self.held) + piece;
        self.held = text.split_off(self.end_of_certain(&text));
        self.write(text)
    }

    /// Writes what was held back, since the text has ended.
    pub fn finish(&mut self) -> io::Result<()> {
        let held = std::mem::take(&mut self.held);
        self.write(held)
    }

    /// How much of `text` can be written whatever follows, without dividing a secret.
    fn end_of_certain(&self, text: &str) -> usize {
        let longest = self.markers.first().map_or(0, |(secret, _)| secret.len());
        let may_begin_secret = |at: &usize| {
            let rest = text.get(*at..);
            rest.is_some_and(|rest| self.markers.iter().any(|(secret, _)| secret.starts_with(rest)))
        };
        let mut tail = text.len().saturating_sub(longest)..text.len();
        let end = tail.find(may_begin_secret).unwrap_or(text.len());
        // That place may lie within a whole secret.
        let spans_end = |at: &usize| {
            let spans = |secret: &str| {
                at + secret.len() > end && text.as_bytes()[*at..].starts_with(secret.as_bytes())
            };
            self.markers.iter().any(|(secret, _)| spans(secret))
        };
        (end.saturating_sub(longest)..end).find(spans_end).unwrap_or(end)
    }

    fn write(&mut self, mut text: String) -> io::Result<()> {
        for (secret, marker) in &self.markers {
            if text.contains(secret) {
                text = text.replace(secret, marker);
            }
        }
        let kept = &text[..text.floor_char_boundary(self.room)];
        self.room = self.room.saturating_sub(text.len());
        self.file.write_all(kept.as_bytes())
    }
}

pub fn add_cleaner(host: &Host) {
    host.entry::<Cleaners>("spill", Cleaner { marker: Some(FOLDER.to_owned()) })
        .state(Rc::new(folder(host)))
        .on(async |_: &PathBuf, request| Ok(references(request)))
        .on(async |folder: &PathBuf, request| {
            let folder = folder.clone();
            blocking(move || clean(&folder, request)).await
        })
        .add();
}

/// The files that results and attachments point to, each as `SESSION/FILE`.
fn references(References { events }: References) -> Vec<String> {
    let mut names = Vec::new();
    for result in events.iter().filter_map(|event| event.read::<ToolResult>()) {
        let text = text_of(&result.content);
        names.extend(text.match_indices(ADVICE).filter_map(|(at, _)| name_at_end(&text[..at])));
    }
    for message in events.iter().filter_map(|event| event.read::<UserMessage>()) {
        names.extend(message.content.iter().filter_map(attached_name));
    }
    names
}

/// An attachment's first line ends with its quoted path.
fn attached_name(block: &Block) -> Option<String> {
    match block {
        Block::Text { text } if block.is_attachment() => {
            name_at_end(text.lines().next()?.strip_suffix("\">")?)
        }
        _ => None,
    }
}

/// The log may be anybody's, so the name must not lead out of the folder.
fn name_at_end(text: &str) -> Option<String> {
    let mut parts = text.rsplit(['/', '\\']).filter(|part| !part.is_empty());
    let file = parts.next().filter(|file| is_plain_name(file))?;
    let session = parts.next().filter(|session| check_id(session).is_ok())?;
    (parts.next()? == FOLDER).then(|| format!("{session}/{file}"))
}

fn is_plain_name(file: &str) -> bool {
    file.len() <= MAX_NAME_BYTES && !file.starts_with('.') && !file.contains(['\0', ':'])
}

fn clean(folder: &Path, Clean { sessions, unused, needed, .. }: Clean) -> Result<()> {
    // A fork refers to the files of its original, which may have been deleted before it.
    let mut files: HashSet<_> = unused.iter().map(|name| folder.join(name)).collect();
    let mut folders: HashSet<_> = files.iter().filter_map(|file| file.parent()).map(Path::to_owned).collect();
    for session in sessions.iter().filter(|session| check_id(session).is_ok()) {
        let own = folder.join(session);
        match fs::read_dir(&own) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            entries => {
                let entries = entries.with_context(|| format!("cannot read {}", own.display()))?;
                files.extend(entries.flatten().map(|entry| entry.path()));
            }
        }
        folders.insert(own);
    }
    for name in needed {
        files.remove(&folder.join(name));
    }
    for file in files {
        match fs::remove_file(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {}", file.display()))?,
        }
    }
    for folder in folders {
        // It stays if it has files that are still needed.
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}
