//! A list of all that is in a workspace at one moment.

use std::fs::Metadata;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

pub const SECOND: i64 = 1_000_000_000;

/// What tells that a file has changed, without reading it. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Stat {
    pub size: u64,
    pub modified: i64,
    /// When its content or its metadata last changed. No program can set this back.
    pub changed: i64,
    pub inode: u64,
    pub mode: Option<u32>,
}

pub fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64
}

impl Stat {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(0, nanoseconds);
        let portable = Self { size: metadata.len(), modified, changed: modified, inode: 0, mode: None };
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let changed = metadata.ctime().saturating_mul(SECOND).saturating_add(metadata.ctime_nsec());
            Self { changed, inode: metadata.ino(), mode: Some(metadata.mode() & 0o777), ..portable }
        }
        #[cfg(not(unix))]
        portable
    }

    /// `changed` in milliseconds, as events have it.
    pub fn changed_at(&self) -> Option<u64> {
        u64::try_from(self.changed / 1_000_000).ok().filter(|time| *time > 0)
    }

    /// Whether a write after `now` could leave the same times, since a file system's clock moves in steps.
    pub fn is_racy(&self, now: i64) -> bool {
        let step = if self.changed % SECOND == 0 { 2 * SECOND } else { SECOND / 50 };
        self.changed.saturating_add(step) >= now
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    /// It is ignored, hidden, or no regular file. Nothing is known of it, nor of what is in it.
    Skipped,
    Folder,
    Link(String),
    /// A file that has not been read.
    Unread,
    /// A file too large to keep.
    Large,
    /// A file of which the store has a copy, by its SHA-256.
    Copied([u8; 32]),
    /// A file whose content the repository has, by git's id.
    InGit([u8; 20]),
    /// Its name is not Unicode, which the log cannot hold. So its path is only a likeness, and it is never read.
    Misnamed,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// From the workspace, with `/` between its names.
    pub path: String,
    pub kind: Kind,
    pub stat: Stat,
    /// Whether it must be read again even if its `stat` stays.
    pub is_racy: bool,
}

/// The entries are sorted by path.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest(pub Vec<Entry>);

impl Manifest {
    pub fn get(&self, path: &str) -> Option<&Entry> {
        let index = self.0.binary_search_by(|entry| entry.path.as_str().cmp(path)).ok()?;
        Some(&self.0[index])
    }

    /// Each path of either manifest, with its entry in this one and in the `other`.
    pub fn beside<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a str, Option<&'a Entry>, Option<&'a Entry>)> {
        let mut left = self.0.iter().peekable();
        let mut right = other.0.iter().peekable();
        std::iter::from_fn(move || {
            let heads = [left.peek().copied(), right.peek().copied()];
            let path = heads.into_iter().flatten().map(|entry| entry.path.as_str()).min()?;
            Some((path, left.next_if(|entry| entry.path == path), right.next_if(|entry| entry.path == path)))
        })
    }

    /// Whether the path, or a folder above it, was skipped.
    pub fn skips(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        folders.chain([path]).any(|path| self.get(path).is_some_and(|entry| entry.kind == Kind::Skipped))
    }

    /// The names of the copies that it needs.
    pub fn copies(&self) -> impl Iterator<Item = [u8; 32]> {
        self.0.iter().filter_map(|entry| if let Kind::Copied(hash) = entry.kind { Some(hash) } else { None })
    }
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}
