//! A list of all that is in a workspace at one moment.

use dsh_snapshot::Stat;
use serde::{Deserialize, Serialize};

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
