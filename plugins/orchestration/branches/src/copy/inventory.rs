//! Lists what is to be copied. It reads no file, so a workspace that is too large is refused quickly.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::{Hidden, files};

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_files: usize,
    pub max_bytes: u64,
}

/// Counts what a walk has found against the limits.
pub struct Tally {
    limits: Limits,
    /// What is counted, for the refusal.
    subject: String,
    files: usize,
    bytes: u64,
}

impl Tally {
    pub fn new(limits: Limits, subject: String) -> Self {
        Self { limits, subject, files: 0, bytes: 0 }
    }

    pub fn add(&mut self, metadata: &Metadata) -> Result<()> {
        self.files += 1;
        if metadata.is_file() {
            self.bytes = self.bytes.saturating_add(metadata.len());
        }
        let Self { limits: Limits { max_files, max_bytes }, subject, files, bytes } = self;
        ensure!(files <= max_files, "{subject} has more than {max_files} files (`branches.max_files`)");
        ensure!(bytes <= max_bytes, "{subject} has more than {max_bytes} bytes (`branches.max_bytes`)");
        Ok(())
    }
}

pub enum Item {
    /// A file, a link or a folder, without what is in it.
    Copied { source: PathBuf, metadata: Metadata },
    /// A file that is made anew.
    Written(Vec<u8>),
}

pub struct Inventory<'a> {
    pub hidden: &'a Hidden,
    pub tally: Tally,
    /// By relative path, so a folder comes before what is in it.
    pub items: BTreeMap<PathBuf, Item>,
}

impl Inventory<'_> {
    /// Adds what is at the real path `source`, and all within it, as `destination`. What cannot be read is left
    /// out, since the parent cannot read it either.
    pub fn add_tree(&mut self, source: &Path, destination: &Path) -> Result<()> {
        let mut entries = WalkDir::new(source).follow_root_links(false).into_iter();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let relative: PathBuf =
                destination.join(entry.path().strip_prefix(source)?).components().collect();
            let is_added = match entry.metadata() {
                Ok(metadata) => self.add(entry.path(), relative, metadata)?,
                Err(_) => false,
            };
            if !is_added && entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
        }
        Ok(())
    }

    /// Gives whether the walk goes on within it.
    fn add(&mut self, source: &Path, destination: PathBuf, metadata: Metadata) -> Result<bool> {
        // The top is copied whatever it is called or tagged as.
        let is_top = destination.as_os_str().is_empty();
        if !is_top && self.hidden.skips(source) {
            return Ok(false);
        }
        if destination.ends_with(".git") {
            self.add_repository(source, &destination)?;
            return Ok(false);
        }
        let is_wanted = if metadata.is_dir() {
            fs::read_dir(source).is_ok() && (is_top || !files::is_cache(source))
        } else {
            metadata.is_file() || metadata.is_symlink()
        };
        if is_wanted {
            self.tally.add(&metadata)?;
            self.items.insert(destination, Item::Copied { source: source.to_owned(), metadata });
        }
        Ok(is_wanted)
    }
}
