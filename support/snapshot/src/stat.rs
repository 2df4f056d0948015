//! Telling that a file has changed, without reading it.

use std::fs::Metadata;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// In nanoseconds.
pub const SECOND: i64 = 1_000_000_000;

/// What tells that a file has changed, without reading it. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Stat {
    /// In bytes.
    pub size: u64,
    /// When its content last changed.
    pub modified: i64,
    /// When its content or its metadata last changed. No program can set this back.
    pub changed: i64,
    /// Its number on its disk, or 0.
    pub inode: u64,
    /// Its permission bits, where there are any.
    pub mode: Option<u32>,
}

/// A time as a [`Stat`] has it.
pub fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64
}

impl Stat {
    /// The parts of `metadata` that matter.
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
